package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Connect returns the command's one client for this cluster, which it builds on the first call.
func (f *Flags) Connect() (client.WithWatch, error) {
	if err := f.connect(); err != nil {
		return nil, err
	}
	return f.client, nil
}

func (f *Flags) connect() error {
	if f.client != nil {
		return nil
	}
	config, err := f.restConfig()
	if err != nil {
		return err
	}
	f.client, err = newConnection(f.commandContext(), config)
	return err
}

// Lookups reads what a plan of healing needs besides its lists, such as owners of any kind.
func (f *Flags) Lookups() (*cache.Lookups, error) {
	if err := f.connect(); err != nil {
		return nil, err
	}
	return cache.NewLookups(f.client, f.client.discovery, f.client.metadata), nil
}

// ServerTime is the API server's clock, in whole seconds. This machine's stands in where a proxy drops the header.
func (f *Flags) ServerTime(ctx context.Context) (time.Time, error) {
	if err := f.connect(); err != nil {
		return time.Time{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.client.discovery.RESTClient().Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := f.client.http.Do(request) // even a refusal is dated
	if err != nil {
		return time.Time{}, fmt.Errorf("reading the API server's clock: %w", err)
	}
	defer response.Body.Close()
	date, _ := http.ParseTime(response.Header.Get("Date"))
	return cmp.Or(date, time.Now()).UTC().Truncate(time.Second), nil
}

// IsNotInstalled tells whether an error means that the cluster lacks the kind that was listed.
func IsNotInstalled(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

func (f *Flags) restConfig() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if err := f.checkServer(config); err != nil {
		return nil, err
	}
	if f.member != "" {
		config.Timeout = cmp.Or(config.Timeout, fleetTimeout)
	}
	if config.ExecProvider != nil && f.unattended != "" {
		config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, f.unattended
	}
	silenceLibraries()
	config.QPS = -1 // each command bounds its own requests, and the API server has flow control
	config.WarningHandler = warningPrinter{f.stderr()}
	return config, nil
}

// checkServer refuses kubectl's last resort, which is whatever listens on localhost:8080.
// One of several clusters must not fall back on the one that this pod runs in, either.
func (f *Flags) checkServer(config *rest.Config) error {
	if *f.config.APIServer != "" || f.member == "" && config.Host != clientcmd.ClusterDefaults.Server {
		return nil
	}
	raw, _ := f.loader().RawConfig() // it has just loaded
	name, cluster := cmp.Or(f.Context(), raw.CurrentContext), *f.config.ClusterName
	if context := raw.Contexts[name]; context != nil {
		cluster = cmp.Or(cluster, context.Cluster)
	} else if cluster == "" {
		return errors.New("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")
	}
	if raw.Clusters[cluster] == nil || raw.Clusters[cluster].Server == "" {
		return fmt.Errorf("the kubeconfig has no server for context %q", name)
	}
	return nil
}

// The client libraries would log, unescaped, what they also return as errors.
var silenceLibraries = sync.OnceFunc(func() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
})

type warningPrinter struct{ out io.Writer }

func (w warningPrinter) HandleWarningHeader(_ int, _, warning string) {
	_, _ = fmt.Fprintln(w.out, "warning:", text.Clean(warning))
}
