// Package kube reaches a cluster as kubectl would.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Flags are kubectl's flags for choosing a cluster, a user and a namespace.
type Flags struct {
	config *genericclioptions.ConfigFlags
	// contexts and allContexts may name several clusters. The flags of each then have its context as member.
	contexts    []string
	allContexts bool
	member      string
	loaded      clientcmd.ClientConfig
}

func (f *Flags) loader() clientcmd.ClientConfig {
	if f.loaded == nil {
		f.loaded = f.config.ToRawKubeConfigLoader()
	}
	return f.loaded
}

// AddFlags gives a command kubectl's flags. Its help lists only the common ones.
func AddFlags(cmd *cobra.Command, namespaceUsage string) *Flags {
	f := &Flags{config: genericclioptions.NewConfigFlags(false)}
	f.config.CacheDir = nil
	set := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	f.config.AddFlags(set)
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace", "as", "request-timeout"}, flag.Name)
	})
	set.Lookup("namespace").Usage = namespaceUsage
	set.Lookup("as").Usage = "User or service account to impersonate"
	set.Lookup("request-timeout").Usage = "How long to wait for each request, such as 30s; 0 is for ever"
	cmd.Flags().AddFlagSet(set)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		raw, _ := f.loader().RawConfig() // without one, there is nothing to offer
		return slices.Sorted(maps.Keys(raw.Contexts)), cobra.ShellCompDirectiveNoFileComp
	}))
	return f
}

// GivenNamespace is the value of -n, if any.
func (f *Flags) GivenNamespace() (string, error) {
	if *f.config.Namespace == "" {
		return "", nil
	}
	return *f.config.Namespace, CheckNamespace("--namespace", *f.config.Namespace)
}

// Namespace is the value of -n, or else the context's namespace.
func (f *Flags) Namespace() (string, error) {
	if given, err := f.GivenNamespace(); given != "" {
		return given, err
	}
	namespace, _, err := f.loader().Namespace()
	return namespace, err
}

// CheckNamespace refuses flag values that cannot be namespaces.
func CheckNamespace(flag string, names ...string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%s: %q cannot be a namespace: write up to 63 lower-case letters, digits and inner dashes", flag, name)
		}
	}
	return nil
}

// ClusterWords are the flags that a suggested command needs to reach the same
// cluster as the same user. Credentials are left out, since output gets shared.
func (f *Flags) ClusterWords() []string {
	var words []string
	for _, flag := range [][2]string{
		{"--kubeconfig", *f.config.KubeConfig},
		{"--context", f.Context()},
		{"--cluster", *f.config.ClusterName},
		{"--server", *f.config.APIServer},
		{"--user", *f.config.AuthInfoName},
		{"--as", *f.config.Impersonate},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return words
}

// Config loads the configuration. The API server's warnings go to warnings.
func (f *Flags) Config(warnings io.Writer) (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if err := f.checkServer(config); err != nil {
		return nil, err
	}
	if f.member != "" {
		config.Timeout = cmp.Or(config.Timeout, fleetTimeout)
		if config.ExecProvider != nil {
			config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, "several clusters are read at once"
		}
	}
	silenceLibraries()
	config.QPS, config.Burst = 50, 100
	config.WarningHandler = warningPrinter{warnings}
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

func (w warningPrinter) HandleWarningHeader(_ int, _, text string) {
	_, _ = fmt.Fprintln(w.out, "warning:", terminal.Safe(text))
}

// Client returns a client that knows the built-in kinds and sidecarguard's.
func (f *Flags) Client(warnings io.Writer) (client.Client, error) {
	config, err := f.Config(warnings)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

const pageSize = 500

// Each visits the objects of a list's kind, holding one page at a time.
func Each[T client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) error {
	for token := ""; ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList) // a copy has the same type
		err := c.List(ctx, page, slices.Concat(options, []client.ListOption{client.Limit(pageSize), client.Continue(token)})...)
		// A long list can outlive its snapshot. The server then offers to go on from the same key in a newer one.
		if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
			if next := expired.ErrStatus.Continue; next != "" && next != token {
				token = next
				continue
			}
		}
		if err != nil {
			return err
		}
		err = meta.EachListItem(page, func(object runtime.Object) error {
			item, ok := object.(T)
			if !ok {
				return fmt.Errorf("a %T holds no %T", page, item)
			}
			visit(item)
			return nil
		})
		if token = page.GetContinue(); err != nil || token == "" {
			return err
		}
	}
}

// IsNotInstalled tells whether an error means that the cluster lacks sidecarguard's CRDs.
func IsNotInstalled(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }
