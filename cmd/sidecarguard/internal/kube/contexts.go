package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// fleetTimeout bounds each request where --request-timeout is not given, so that a silent cluster hides no other.
const fleetTimeout = 30 * time.Second

// AddFleetFlags is AddFlags with a --context that may be repeated, and --all-contexts.
func AddFleetFlags(cmd *cobra.Command, namespaceUsage string) *Flags {
	f := AddFlags(cmd, namespaceUsage)
	flag := cmd.Flags().Lookup("context")
	flag.Value, flag.Usage = contextsValue{f}, "The kubeconfig context to use; may be repeated, for several clusters"
	cmd.Flags().BoolVar(&f.allContexts, "all-contexts", false, "Use every context of the kubeconfig")
	return f
}

// contextsValue keeps every --context. The last is also kubectl's own.
type contextsValue struct{ flags *Flags }

func (v contextsValue) String() string { return "" }
func (v contextsValue) Type() string   { return "stringArray" }

func (v contextsValue) Set(name string) error {
	v.flags.contexts, *v.flags.config.Context = append(v.flags.contexts, name), name
	return nil
}

// IsFleet tells whether the flags ask for several clusters.
func (f *Flags) IsFleet() bool { return f.allContexts || len(f.contexts) > 1 }

// Context is the name of the context that was asked for, if any.
func (f *Flags) Context() string { return cmp.Or(f.member, *f.config.Context) }

// members gives the flags of each of several clusters.
func (f *Flags) members() ([]*Flags, error) {
	names, err := f.contextNames()
	if err != nil {
		return nil, err
	}
	var all []*Flags
	for i, name := range names {
		if slices.Index(names, name) == i {
			*f.config.Context = name // a loader copies the flags as they are now
			all = append(all, &Flags{
				config: f.config, member: name, unattended: "several clusters are read at once",
				stderr: f.stderr, commandContext: f.commandContext, loaded: f.config.ToRawKubeConfigLoader(),
			})
		}
	}
	*f.config.Context = ""
	return all, nil
}

func (f *Flags) contextNames() ([]string, error) {
	for _, flag := range [][2]string{{"--server", *f.config.APIServer}, {"--cluster", *f.config.ClusterName}, {"--token", *f.config.BearerToken}} {
		if flag[1] != "" {
			return nil, fmt.Errorf("%s would hold for every cluster: give one --context with it", flag[0])
		}
	}
	switch {
	case f.allContexts && len(f.contexts) > 0:
		return nil, errors.New("give either --context or --all-contexts")
	case slices.Contains(f.contexts, ""):
		return nil, errors.New("one --context is empty")
	case !f.allContexts:
		return f.contexts, nil
	}
	raw, err := f.loader().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if len(raw.Contexts) == 0 {
		return nil, errors.New("the kubeconfig has no context: set KUBECONFIG, or pass --kubeconfig")
	}
	return slices.Sorted(maps.Keys(raw.Contexts)), nil
}

// reach waits for any answer from the API server. Unlike a request's timeout, it also outlasts a credential plugin that hangs.
func (f *Flags) reach(ctx context.Context) error {
	config, err := f.restConfig()
	if err != nil {
		return err
	}
	config.WarningHandler = rest.NoWarnings{}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	timeout := cmp.Or(config.Timeout, fleetTimeout)
	answer := make(chan error, 1)
	go func() { answer <- server.RESTClient().Get().AbsPath("/version").Do(ctx).Error() }()
	select {
	case err := <-answer:
		if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
			return nil
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(timeout):
		return fmt.Errorf("no answer from %s, or from the context's credential plugin, in %s", config.Host, timeout)
	}
}
