package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
)

// APIServer is one kube-apiserver. It keeps its address across restarts.
type APIServer struct {
	URL string
	// Kubeconfig, Config and Clientset are an administrator's, for this server alone.
	Kubeconfig string
	Config     *rest.Config
	Clientset  kubernetes.Interface

	cluster *Cluster
	address netip.AddrPort
	flags   []string
	process atomic.Pointer[process.Process]
	audit   auditReader
}

// AddAPIServer starts another API server on the cluster's etcd.
func (c *Cluster) AddAPIServer(ctx context.Context, flags ...string) (*APIServer, error) {
	address, err := c.ports.Reserve()
	if err != nil {
		return nil, err
	}
	s, err := c.apiServerAt(address)
	if err != nil {
		return nil, err
	}
	s.flags = flags
	if err := s.Start(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apiServers = append(c.apiServers, s)
	return s, nil
}

func (c *Cluster) apiServerAt(address netip.AddrPort) (_ *APIServer, err error) {
	s := &APIServer{URL: "https://" + address.String(), cluster: c, address: address}
	s.Config = &rest.Config{
		Host:            s.URL,
		BearerToken:     c.credentials.adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.credentials.certificate},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	if s.Clientset, err = kubernetes.NewForConfig(s.Config); err != nil {
		return nil, err
	}
	s.Kubeconfig, err = s.writeKubeconfig("admin", c.credentials.adminToken)
	return s, err
}

// Start runs a stopped server again, with extra flags for this run, and waits until it is ready.
func (s *APIServer) Start(ctx context.Context, flags ...string) error {
	if p := s.Process(); p != nil && p.Running() {
		return errors.New("the API server is running already")
	}
	c := s.cluster
	args := []string{
		"--etcd-servers=" + c.etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", s.address.Port()),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.path(certificateFile),
		"--tls-private-key-file=" + c.path(keyFile),
		"--token-auth-file=" + c.path(tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path(signingKeyFile),
		"--service-account-signing-key-file=" + c.path(signingKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged",
		// The simulated nodes are ready from the start, with or without a controller manager to say so.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if !c.options.NoAudit {
		policy := c.path(s.name() + "-audit.yaml")
		if err := os.WriteFile(policy, []byte(auditPolicy(c.options.AuditPods)), 0o600); err != nil {
			return err
		}
		args = append(args, "--audit-policy-file="+policy, "--audit-log-path="+s.auditLog(), "--audit-log-maxsize=100000")
	}
	p, err := c.launch(s.name(), c.options.APIServerEnv, c.program("kube-apiserver"), slices.Concat(args, c.options.APIServerFlags, s.flags, flags)...)
	if err != nil {
		return err
	}
	s.process.Store(p)
	return p.Await(ctx, func(ctx context.Context) error {
		return s.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// Stop kills the server. A graceful stop would wait a minute for open watches.
func (s *APIServer) Stop() { s.Process().Kill() }

// Restart is Stop and then Start.
func (s *APIServer) Restart(ctx context.Context, flags ...string) error {
	s.Stop()
	return s.Start(ctx, flags...)
}

// Process is the server's latest run.
func (s *APIServer) Process() *process.Process { return s.process.Load() }

func (s *APIServer) name() string     { return fmt.Sprintf("kube-apiserver-%d", s.address.Port()) }
func (s *APIServer) auditLog() string { return s.cluster.path(s.name() + "-audit.log") }

func (c *Cluster) allAPIServers() []*APIServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.apiServers)
}

func (c *Cluster) runningAPIServers() []kubernetes.Interface {
	var clients []kubernetes.Interface
	for _, s := range c.allAPIServers() {
		if c.guest || s.Process().Running() {
			clients = append(clients, s.Clientset)
		}
	}
	return clients
}
