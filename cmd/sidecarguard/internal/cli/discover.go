package cli

import (
	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/discover"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

type discoverFlags struct {
	// presets names none, and so stands for all.
	presets    requirement.Source
	cluster    *kube.Flags
	out        output
	everywhere bool
}

func newDiscoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "Find what each mutating webhook adds to pods, and the running pods that lack it; changes nothing",
		Long: `Find what each mutating webhook adds to pods, by a dry run of each workload's
next pod. Then list the running pods that lack such a container, volume or
environment variable. For each webhook, name its preset. With -o yaml, draft a
SidecarRequirement for the pods that no preset covers. A draft refuses nothing.

This changes nothing, and needs no requirement and nothing installed. A dry run
needs permission to create pods. No environment variable's value is shown.

Exit status: 1 if a running pod lacks something; otherwise 2 if something could
not be judged; otherwise 0.`,
		Example: `  # Which webhooks change pods, and which pods did they miss?
  sidecarguard discover

  # Draft requirements for those without a preset. Read them, then apply them.
  sidecarguard discover -o yaml > drafts.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &discoverFlags{cluster: kube.AddFlags(cmd, "Only this namespace")}
	f.out = output{addChoice(cmd, "output", "o", "Output format, where yaml drafts requirements", formatText, formatText, formatYAML)}
	cmd.Flags().BoolVarP(&f.everywhere, "all-namespaces", "A", false, "All namespaces, even with -n; without -n, that is the default")
	cmd.Flags().StringSliceVar(&f.presets.Excluded, "exclude-namespaces", cel.DefaultExcludedNamespaces(), "Namespaces to leave out; '' for none")

	cmd.RunE = run(f.cluster, f.out, f.discover)
	return cmd
}

func (f *discoverFlags) discover(cmd *cobra.Command, _ []string) (*discover.Result, error) {
	namespace, err := f.cluster.GivenNamespace()
	if err != nil {
		return nil, err
	}
	if f.everywhere {
		namespace = ""
	}
	presets, err := f.presets.Load(cmd.Context())
	if err != nil {
		return nil, err
	}
	c, err := f.cluster.Connect()
	if err != nil {
		return nil, err
	}
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	defer progress.Clear()
	return discover.Run(cmd.Context(), discover.Options{
		Client: c, Namespace: namespace, Excluded: f.presets.Excluded, ExcludedGiven: cmd.Flags().Changed("exclude-namespaces"),
		Presets: presets.Rules(), Draft: f.out.format.value == formatYAML, Progress: progress,
	})
}
