package consul_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// serverNode is the node of a server's own agent.
const serverNode = "server"

// server is a Consul agent. rootToken is empty where ACLs are off.
type server struct{ url, gossip, rootToken string }

// startAgent runs an agent that listens on loopback, and waits until the catalog has it.
func startAgent(ctx context.Context, env *fixture.Env, name, rootToken string, flags ...string) *server {
	GinkgoHelper()
	port := func() string {
		address, err := env.ReserveAddress()
		Expect(err).NotTo(HaveOccurred())
		_, port, err := net.SplitHostPort(address)
		Expect(err).NotTo(HaveOccurred())
		return port
	}
	// Gossip needs its port for UDP too, which ReserveAddress holds on 127.0.0.1.
	const gossipHost = "127.0.0.2"
	httpPort, gossipPort := port(), port()
	s := &server{url: "http://127.0.0.1:" + httpPort, gossip: gossipHost + ":" + gossipPort, rootToken: rootToken}
	config := fmt.Sprintf(`disable_update_check = true
		connect { enabled = false }
		ports { http = %s, server = %s, serf_lan = %s, serf_wan = -1, dns = -1, grpc = -1 }`, httpPort, port(), gossipPort)
	agent, err := process.Start(filepath.Join(env.Dir, "consul-"+httpPort+".log"), nil, shell.Tool(ctx, "consul"),
		append([]string{"agent", "-node", name, "-bind", gossipHost, "-client", "127.0.0.1", "-log-level", "info", "-hcl", config}, flags...)...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(agent.Kill)
	Expect(agent.Await(ctx, func(ctx context.Context) error {
		var checks []struct{ CheckID string }
		if err := s.try(ctx, http.MethodGet, "/v1/health/node/"+name, nil, &checks); err != nil || len(checks) == 0 {
			return errors.Join(err, errors.New("the agent is not in the catalog"))
		}
		return nil
	})).To(Succeed())
	return s
}

// startWithACLs runs a server that joins nothing. policy is what it does by default: allow or deny.
func startWithACLs(ctx context.Context, env *fixture.Env, policy string) *server {
	GinkgoHelper()
	root := string(uuid.NewUUID())
	s := startAgent(ctx, env, serverNode, root, "-dev", "-hcl", fmt.Sprintf(`acl { enabled = true, default_policy = %q, tokens { master = %[2]q, agent = %[2]q } }`, policy, root))
	Eventually(ctx, s.try).WithArguments(http.MethodGet, "/v1/acl/policies", struct{}{}, &[]struct{}{}).Should(Succeed())
	return s
}

func (s *server) try(ctx context.Context, method, path string, body, reply any) error {
	payload, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("X-Consul-Token", s.rootToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, fmt.Errorf("%s: %s: %s", path, response.Status, data))
	}
	if reply == nil {
		return nil
	}
	return json.Unmarshal(data, reply)
}

func (s *server) call(ctx context.Context, method, path string, body, reply any) {
	GinkgoHelper()
	Expect(s.try(ctx, method, path, body, reply)).To(Succeed())
}

func (s *server) token(ctx context.Context, rules string) string {
	GinkgoHelper()
	type policy struct{ Name, Rules string }
	p := policy{string(uuid.NewUUID()), rules}
	s.call(ctx, http.MethodPut, "/v1/acl/policy", p, nil)
	var token struct{ SecretID string }
	s.call(ctx, http.MethodPut, "/v1/acl/token", struct{ Policies []struct{ Name string } }{[]struct{ Name string }{{p.Name}}}, &token)
	return token.SecretID
}

type node struct {
	Node, Address string
	NodeMeta      map[string]string
}

type service struct {
	ID, Service, Address string
	Kind                 string `json:",omitempty"`
	Port                 int
	Meta                 map[string]string
	Proxy                map[string]string `json:",omitempty"`
}

// register adds an entry with a passing check, until the spec ends.
func (s *server) register(ctx context.Context, on node, entry service) {
	GinkgoHelper()
	type check struct{ CheckID, Name, Status, ServiceID string }
	s.call(ctx, http.MethodPut, "/v1/catalog/register", struct {
		node
		Service service
		Check   check
	}{on, entry, check{"shop/" + entry.ID, "Kubernetes Readiness Check", "passing", entry.ID}}, nil)
	DeferCleanup(func(ctx context.Context) {
		s.call(ctx, http.MethodPut, "/v1/catalog/deregister", struct{ Node, ServiceID string }{on.Node, entry.ID}, nil)
	})
}

// passing lists the IDs of the entries to which callers are sent.
func (s *server) passing(ctx context.Context) []string {
	GinkgoHelper()
	var services map[string][]string
	s.call(ctx, http.MethodGet, "/v1/catalog/services", nil, &services)
	delete(services, "consul")
	var ids []string
	for name := range services {
		var entries []struct{ Service struct{ ID string } }
		s.call(ctx, http.MethodGet, "/v1/health/service/"+name+"?passing", nil, &entries)
		for _, e := range entries {
			ids = append(ids, e.Service.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
