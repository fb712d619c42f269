package consul

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
)

type variables map[string]string

func (v variables) get(name string) string { return v[name] }

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestConsulsVariablesAreHonoured(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved/" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		user, password, _ := r.BasicAuth()
		caller := "anonymous"
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			caller = "identified"
		}
		_, _ = w.Write([]byte(`"` + caller + " token=" + r.Header.Get("X-Consul-Token") + " auth=" + user + ":" + password + " " + r.URL.RawQuery + `"`))
	})
	plain, secure := httptest.NewServer(echo), httptest.NewUnstartedServer(echo)
	secure.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	local := &httptest.Server{Listener: listener, Config: &http.Server{Handler: echo}}
	local.Start()
	defer local.Close()
	ca := fileWith(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	own, key, err := cert.GenerateSelfSignedCertKey("client", nil, nil)
	if err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct {
		address string
		env     variables
		want    string
	}{
		{"", nil, "--address or CONSUL_HTTP_ADDR"},
		{"", variables{"CONSUL_HTTP_ADDR": plain.Listener.Addr().String(), "CONSUL_HTTP_TOKEN": "a"}, "token=a "},
		{plain.URL + "/", variables{"CONSUL_HTTP_ADDR": secure.URL}, "token= auth=: consistent"},
		{"unix://" + socket, nil, "token="},
		{plain.URL, variables{"CONSUL_HTTP_TOKEN": "a", "CONSUL_HTTP_TOKEN_FILE": fileWith(t, "\ufeffb\r\n")}, "token=b "},
		{plain.URL, variables{"CONSUL_HTTP_TOKEN_FILE": fileWith(t, "\n")}, "is empty"},
		{plain.URL, variables{"CONSUL_HTTP_AUTH": "me:a:b"}, "auth=me:a:b "},
		{plain.URL, variables{"CONSUL_NAMESPACE": "*", "CONSUL_PARTITION": "p"}, "ns=%2A&partition=p"},
		{plain.URL + "/moved", nil, "302 Found"},
		{secure.URL, nil, "failed to verify certificate"},
		{secure.URL, variables{"CONSUL_CACERT": ca}, "token="},
		{secure.URL, variables{"CONSUL_CAPATH": filepath.Dir(ca)}, "token="},
		{secure.URL, variables{"CONSUL_CACERT": ca, "CONSUL_TLS_SERVER_NAME": "other.test"}, "not other.test"},
		{secure.Listener.Addr().String(), variables{"CONSUL_HTTP_SSL": "true", "CONSUL_HTTP_SSL_VERIFY": "false"}, "token="},
		{secure.URL, variables{"CONSUL_HTTP_SSL_VERIFY": "no"}, "write true or false"},
		{secure.URL, variables{"CONSUL_CLIENT_CERT": ca}, "reading CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY"},
		{secure.URL, variables{"CONSUL_CACERT": fileWith(t, "no certificate")}, "reading Consul's CA"},
		{secure.URL, variables{"CONSUL_CACERT": ca, "CONSUL_CLIENT_CERT": fileWith(t, string(own)), "CONSUL_CLIENT_KEY": fileWith(t, string(key))}, "identified token="},
		{"ftp://" + plain.Listener.Addr().String(), nil, "write Consul's address as"},
		{"http://me:secret@" + plain.Listener.Addr().String(), nil, "CONSUL_HTTP_AUTH"},
	} {
		var got string
		client, err := NewClient(c.address, c.env.get)
		if err == nil {
			err = client.call(t.Context(), http.MethodGet, "/", nil, &got)
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q with %v: got %q, want %q in it", c.address, c.env, got, c.want)
		}
	}
}
