// Package kube reaches a cluster as kubectl would.
package kube

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"
)

// Flags are kubectl's flags for choosing a cluster, a user and a namespace.
type Flags struct {
	config *genericclioptions.ConfigFlags
	// contexts and allContexts may name several clusters. The flags of each then have its context as member.
	contexts    []string
	allContexts bool
	member      string
	loaded      clientcmd.ClientConfig
	client      *connection
	// unattended, if set, is why a credential plugin may not ask for input.
	unattended string
	// stderr gets the API server's warnings.
	stderr func() io.Writer
	// commandContext ends on Ctrl-C.
	commandContext func() context.Context
}

func (f *Flags) loader() clientcmd.ClientConfig {
	if f.loaded == nil {
		f.loaded = f.config.ToRawKubeConfigLoader()
	}
	return f.loaded
}

func newFlags(cmd *cobra.Command) *Flags {
	f := &Flags{config: genericclioptions.NewConfigFlags(false), stderr: cmd.ErrOrStderr, commandContext: cmd.Context}
	f.config.CacheDir = nil
	return f
}

// AddFlags gives a command kubectl's flags. Its help lists only the common ones.
func AddFlags(cmd *cobra.Command, namespaceUsage string) *Flags {
	f := newFlags(cmd)
	set := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	f.config.AddFlags(set)
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace", "as", "request-timeout"}, flag.Name)
	})
	set.Lookup("namespace").Usage = namespaceUsage
	set.Lookup("as").Usage = "User or service account to impersonate"
	set.Lookup("request-timeout").Usage = "How long to wait for each request, such as 30s; 0 is for ever"
	kubeconfig := set.Lookup("kubeconfig")
	kubeconfig.Value = kubeconfigValue{kubeconfig.Value, f}
	cmd.Flags().AddFlagSet(set)
	return f
}

// kubeconfigValue leads from a command to its Flags.
type kubeconfigValue struct {
	pflag.Value
	flags *Flags
}

// flagsOf gives the default cluster for a command that has no flags to choose one.
func flagsOf(cmd *cobra.Command) *Flags {
	if flag := cmd.Flags().Lookup("kubeconfig"); flag != nil {
		if value, ours := flag.Value.(kubeconfigValue); ours {
			return value.flags
		}
	}
	return newFlags(cmd)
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
