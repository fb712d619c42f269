// Package cluster runs the local Kubernetes that tests, demo and benchmarks
// share: a real etcd, kube-apiserver and kube-controller-manager on loopback,
// simulated nodes, sidecar injectors, and the product itself.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
)

const defaultNodes = 3

// NoNodes is the Options.Nodes of a test that adds its own.
const NoNodes = -1

// Options shape a cluster. The zero value is a good one, with nothing installed.
type Options struct {
	// Version is 1.30, 1.34 or 1.37. It defaults to K8S, and then to 1.34.
	Version string
	// Install applies config/default before the controller manager starts. The
	// garbage collector then knows our kinds at once, not up to 40 s later.
	Install bool
	// Nodes defaults to 3.
	Nodes int
	// StartDelay is how long pods take to start, unless the kubelet is steered.
	StartDelay time.Duration
	// NoKubelet leaves out the simulated nodes, so that pods stay as they are written.
	NoKubelet bool
	// NoControllerManager leaves it to StartControllerManager. Until then
	// namespaces get no default ServiceAccount and nothing is collected.
	NoControllerManager bool
	// NoAudit spares the API server its audit log, and makes Requests fail.
	NoAudit bool
	// AuditPods also logs who else creates pods, for PodCreations.
	AuditPods bool
	// Extra flags come after ours, and so override them.
	EtcdFlags, APIServerFlags, ControllerManagerFlags []string
	// APIServerEnv holds extra KEY=value pairs.
	APIServerEnv []string
	// Progress is told about installs and builds. It defaults to standard error.
	Progress io.Writer
}

// Cluster is a running local cluster. Its clients are administrators and are not rate limited.
type Cluster struct {
	// Dir holds logs, kubeconfigs and etcd's data until Stop.
	Dir string
	// BinDir holds the Kubernetes programs.
	BinDir string
	// Version is what the API server says it is.
	Version *version.Version

	Kubeconfig string
	Config     *rest.Config
	Clientset  kubernetes.Interface
	// Client reads straight from the API server, and knows the product's kinds.
	Client client.WithWatch

	Etcd              *process.Process
	APIServer         *APIServer
	ControllerManager *process.Process
	Kubelet           *kubelet.Kubelet

	options     Options
	guest       bool
	credentials *credentials
	etcdURL     string
	etcdPeerURL string
	ports       process.Ports

	mu          sync.Mutex
	cleanups    []func()
	apiServers  []*APIServer
	controllers []*Controller
}

// Start brings a cluster up. The context bounds the start only: it runs until Stop.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Progress == nil {
		options.Progress = os.Stderr
	}
	binDir, err := binaries.Kubernetes(ctx, options.Version, options.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sidecarguard-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, BinDir: binDir, options: options}
	if err := c.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the local cluster: %w", err), c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if c.credentials, err = writeCredentials(c.Dir); err != nil {
		return err
	}
	if err := c.reserveEtcd(); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if c.APIServer, err = c.AddAPIServer(ctx); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if c.options.Install {
		if err := c.Install(ctx); err != nil {
			return err
		}
	}
	if !c.options.NoKubelet {
		c.Kubelet, err = kubelet.Start(ctx, c.Clientset, cmp.Or(c.options.Nodes, defaultNodes), c.options.StartDelay)
		if err != nil {
			return err
		}
		c.onStop(c.Kubelet.Stop)
	}
	if c.options.NoControllerManager {
		return nil
	}
	if err := c.StartControllerManager(ctx); err != nil || !c.options.Install {
		return err
	}
	return c.ControllerManager.Await(ctx, c.installHasItsPods)
}

func (c *Cluster) connect() error {
	c.Kubeconfig, c.Config, c.Clientset = c.APIServer.Kubeconfig, c.APIServer.Config, c.APIServer.Clientset
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, openreports.Install)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	info, err := c.Clientset.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("asking for the server's version: %w", err)
	}
	if c.Version, err = version.ParseGeneric(info.GitVersion); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme})
	return err
}

// Stop ends everything that the cluster started and, unless it is a guest, removes its files.
func (c *Cluster) Stop() error {
	c.mu.Lock()
	cleanups := c.cleanups
	c.cleanups = nil
	c.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	c.ports.Release()
	if c.guest {
		return nil
	}
	return os.RemoveAll(c.Dir)
}

// StartInjector runs a sidecar injector, and returns once config.Mode is in effect.
func (c *Cluster) StartInjector(ctx context.Context, config injector.Config) (*injector.Injector, error) {
	address, err := c.ports.Reserve()
	if err != nil {
		return nil, err
	}
	i, err := injector.Start(ctx, injector.Host{
		Client:      c.Clientset,
		APIServers:  c.runningAPIServers,
		Address:     address,
		Certificate: c.credentials.certificate,
		Key:         c.credentials.key,
	}, config)
	if err != nil {
		return nil, err
	}
	c.onStop(i.Close)
	return i, nil
}

// ReserveAddress returns a loopback host:port that no other local cluster will take.
func (c *Cluster) ReserveAddress() (string, error) {
	address, err := c.ports.Reserve()
	return address.String(), err
}

func (c *Cluster) onStop(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

// launch runs a program that Stop will end.
func (c *Cluster) launch(logName string, env []string, program string, args ...string) (*process.Process, error) {
	p, err := process.Start(c.path(logName+".log"), env, program, args...)
	if err != nil {
		return nil, err
	}
	c.onStop(p.Kill)
	return p, nil
}

func (c *Cluster) path(name string) string    { return filepath.Join(c.Dir, name) }
func (c *Cluster) program(name string) string { return filepath.Join(c.BinDir, name) }
