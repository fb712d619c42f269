package consul

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
)

const requestTimeout = 30 * time.Second

// NewClient reaches Consul as its own command line would, by the variables that getenv gives.
// Unlike that, it has no default address: whatever listens on this machine may be another datacenter.
func NewClient(address string, getenv func(string) string) (*Client, error) {
	address = cmp.Or(address, getenv("CONSUL_HTTP_ADDR"))
	if address == "" {
		return nil, errors.New("name Consul's address with --address or CONSUL_HTTP_ADDR")
	}
	base, err := baseURL(address, getenv)
	if err != nil {
		return nil, err
	}
	token, err := readToken(getenv)
	if err != nil {
		return nil, err
	}
	secure, err := tlsConfig(getenv)
	if err != nil {
		return nil, err
	}
	connections := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, MaxIdleConnsPerHost: readsAtOnce}
	if base.Scheme == "unix" {
		socket := base.Path
		base, connections.Proxy = &url.URL{Scheme: "http", Host: "consul"}, nil
		connections.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	}
	c := &Client{base: strings.TrimSuffix(base.String(), "/"), header: http.Header{}, scope: url.Values{}, http: &http.Client{
		Transport: connections, Timeout: requestTimeout,
		// A redirect would take the token to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if token != "" {
		c.header.Set(tokenHeader, token)
	}
	if auth := getenv("CONSUL_HTTP_AUTH"); auth != "" {
		user, password, _ := strings.Cut(auth, ":")
		(&http.Request{Header: c.header}).SetBasicAuth(user, password)
	}
	for parameter, variable := range map[string]string{"ns": "CONSUL_NAMESPACE", "partition": "CONSUL_PARTITION"} {
		if value := getenv(variable); value != "" {
			c.scope.Set(parameter, value)
		}
	}
	return c, nil
}

func baseURL(address string, getenv func(string) string) (*url.URL, error) {
	secure, err := boolean(getenv, "CONSUL_HTTP_SSL", false)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	// The errors do not quote the address, which may hold a password.
	base, err := url.Parse(address)
	switch {
	case err == nil && base.Scheme == "unix" && base.Path != "":
		return base, nil
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" || base.RawQuery+base.Fragment != "":
		return nil, errors.New("write Consul's address as HOST:PORT, http://HOST:PORT, https://HOST:PORT or unix://PATH")
	case base.User != nil:
		return nil, errors.New("put the user and password in CONSUL_HTTP_AUTH, not in Consul's address")
	case secure:
		base.Scheme = "https"
	}
	return base, nil
}

func readToken(getenv func(string) string) (string, error) {
	path := getenv("CONSUL_HTTP_TOKEN_FILE")
	if path == "" {
		return strings.TrimSpace(getenv("CONSUL_HTTP_TOKEN")), nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("CONSUL_HTTP_TOKEN_FILE: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if token == "" {
		return "", fmt.Errorf("CONSUL_HTTP_TOKEN_FILE: %s is empty", path)
	}
	return token, nil
}

func tlsConfig(getenv func(string) string) (*tls.Config, error) {
	verify, err := boolean(getenv, "CONSUL_HTTP_SSL_VERIFY", true)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: !verify, ServerName: getenv("CONSUL_TLS_SERVER_NAME")}
	if file, folder := getenv("CONSUL_CACERT"), getenv("CONSUL_CAPATH"); file+folder != "" {
		authorities, err := readAuthorities(file, folder)
		if err == nil {
			config.RootCAs, err = cert.NewPoolFromBytes(authorities)
		}
		if err != nil {
			return nil, fmt.Errorf("reading Consul's CA from %s: %w", cmp.Or(file, folder), err)
		}
	}
	if certificate, key := getenv("CONSUL_CLIENT_CERT"), getenv("CONSUL_CLIENT_KEY"); certificate+key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("reading CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readAuthorities(file, folder string) ([]byte, error) {
	if file != "" {
		return os.ReadFile(file)
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var all []byte
	for _, entry := range entries {
		// A mounted Secret keeps its own links under names that begin with dots.
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		data, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		all = append(append(all, data...), '\n')
	}
	return all, nil
}

func boolean(getenv func(string) string, variable string, otherwise bool) (bool, error) {
	if getenv(variable) == "" {
		return otherwise, nil
	}
	value, err := strconv.ParseBool(getenv(variable))
	if err != nil {
		return false, fmt.Errorf("%s is %q: write true or false", variable, getenv(variable))
	}
	return value, nil
}
