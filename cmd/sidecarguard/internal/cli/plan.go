package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/plan"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

type planFlags struct {
	requirements        *requirement.Source
	cluster             *kube.Flags
	action, mode        *choice
	from                []string
	offline, everywhere bool
	outdated            bool
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Predict each workload's next pod, and what healing would do; changes nothing",
		Long: `Try each workload's next pod in a dry run, and say whether it would be Injected,
Blocked by a requirement, created Uninjected, or Refused by something else. Then
say what healing would do about the pods that lack their sidecar now.

With --outdated, also list the running pods whose sidecar differs from the next
pod's: in its image, or in a value that remediation.compare names, such as a
trust bundle. No value is printed.

This changes nothing, and needs nothing installed. A dry run needs permission
to create pods. It uses the cluster's requirements, unless --preset or -f names
others. Where the cluster has none, it uses every preset.

Exit status: 1 if a pod would be blocked or go uninjected, a manifest has a
likely mistake, or --outdated finds a pod; otherwise 2 if a pod is refused,
cannot be tried, or cannot be compared; otherwise 0.`,
		Example: `  # Who would be blocked, and what would be healed, with Vault's preset?
  sidecarguard plan --preset vault --action Deny --mode Auto

  # Who still has Linkerd's old trust bundle?
  sidecarguard plan --preset linkerd --outdated

  # In CI: would this chart's pods get their sidecars?
  helm template . | sidecarguard plan --from - -n shop

  # The same without a cluster: which workloads ask, and is an opt-in misplaced?
  helm template . | sidecarguard plan --from - --offline`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &planFlags{
		requirements: addSourceFlags(cmd),
		cluster:      kube.AddFlags(cmd, "Plan only for this namespace; with --from, the namespace of objects that name none"),
		action:       addChoice(cmd, "action", "", "Plan as if the requirements had this admission.action", "", actions...),
		mode:         addChoice(cmd, "mode", "", "Plan as if the requirements had this remediation.mode", "", modes...),
	}
	out := addOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "Plan for the workloads in this file or folder, or - for standard input; may be repeated")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "With --from, use no cluster: list the workloads that ask for a sidecar, and the likely mistakes")
	cmd.Flags().BoolVar(&f.outdated, "outdated", false, "Also list the running pods whose sidecar differs from the next pod's")
	cmd.Flags().BoolVarP(&f.everywhere, "all-namespaces", "A", false, "Plan for all namespaces, even with -n; without -n, that is the default")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "yaml", "yml", "json"))

	cmd.RunE = run(f.cluster, out, f.plan)
	return cmd
}

func (f *planFlags) plan(cmd *cobra.Command, _ []string) (_ *plan.Plan, err error) {
	warnOfUnreadInput(cmd, f.from, f.requirements.Paths)
	switch {
	case slices.Contains(f.from, files.Stdin) && slices.Contains(f.requirements.Paths, files.Stdin):
		return nil, errors.New("-f and --from cannot both read standard input")
	case f.outdated && (f.offline || len(f.from) > 0):
		return nil, errors.New("--outdated compares a cluster's running pods, so it cannot be used with --from or --offline")
	case f.offline && len(f.from) == 0:
		return nil, errors.New("--offline reads no cluster: name the manifests with --from")
	}
	options := plan.Options{
		Progress: terminal.NewProgress(cmd.ErrOrStderr()), Requirements: f.requirements,
		Action: v1alpha1.AdmissionAction(f.action.value), Mode: v1alpha1.RemediationMode(f.mode.value), Outdated: f.outdated,
	}
	defer options.Progress.Clear()
	if !f.offline {
		if options.Client, err = f.cluster.Connect(); err != nil {
			return nil, err
		}
		if options.Lookups, err = f.cluster.Lookups(); err != nil {
			return nil, err
		}
	}
	namespace, err := f.cluster.GivenNamespace()
	switch {
	case err != nil:
	case len(f.from) > 0:
		options.Manifests, err = f.readManifests(cmd, namespace)
	case !f.everywhere:
		options.Namespace = namespace
	}
	if err != nil {
		return nil, err
	}
	return plan.Run(cmd.Context(), options)
}

func (f *planFlags) readManifests(cmd *cobra.Command, namespace string) (_ *plan.Manifests, err error) {
	if !f.offline {
		// Without -n it is the context's, as for kubectl apply.
		if namespace, err = f.cluster.Namespace(); err != nil {
			return nil, err
		}
	}
	from, err := files.Open(cmd.Context(), f.from, f.requirements.Recursive, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	defer from.Close()
	return plan.ReadManifests(cmd.Context(), from, namespace)
}
