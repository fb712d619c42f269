package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/coldstart"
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
	outdated, coldStart bool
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

With --cold-start, say instead whether the cluster would wake if every pod were
recreated at once: which webhooks wait for which, the selector that breaks each
cycle, and which workloads would start without their sidecar. That only reads.

This changes nothing, and needs nothing installed. A dry run needs permission
to create pods. It uses the cluster's requirements, unless --preset or -f names
others. Where the cluster has none, it uses every preset. One with an installed
requirement's name counts as an edit of it. A requirement that cannot take
--action or --mode keeps its own, with a note. Without --exclude-namespaces, the
exclusions are the controller's, where one runs.

Exit status: 1 if a pod would be blocked, go uninjected or keep a placeholder
image, a manifest has a likely mistake, or --outdated finds a pod; otherwise 2
if a pod is refused, cannot be tried, or cannot be compared, or a workload is
not checked; otherwise 0. With --cold-start: 1 if a wait never ends, 2 if that
is not known, and otherwise 0.`,
		Example: `  # Who would be blocked, and what would be healed, with Vault's preset?
  sidecarguard plan --preset vault --action Deny --mode Auto

  # Who still has Linkerd's old trust bundle?
  sidecarguard plan --preset linkerd --outdated

  # Would these clusters wake after a night with every pod stopped?
  sidecarguard plan --cold-start --context east --context west

  # In CI: would this chart's pods get their sidecars?
  helm template . | sidecarguard plan --from - -n shop

  # The same without a cluster: which workloads ask, and is an opt-in misplaced?
  helm template . | sidecarguard plan --from - --offline`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := &planFlags{
		requirements: addSourceFlags(cmd),
		cluster:      kube.AddFleetFlags(cmd, "Only this namespace; with --from, instead that of objects that name none"),
		action:       addChoice(cmd, "action", "", "Assume this admission.action", "", actions...),
		mode:         addChoice(cmd, "mode", "", "Assume this remediation.mode", "", modes...),
	}
	out := addOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "Manifests: a file, a folder or - for standard input; may be repeated")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "With --from, use no cluster; only list who asks, and likely mistakes")
	cmd.Flags().BoolVar(&f.outdated, "outdated", false, "Also list pods with an outdated sidecar; not with --from")
	cmd.Flags().BoolVar(&f.coldStart, "cold-start", false, "Say instead whether the cluster would start with every pod recreated")
	cmd.Flags().BoolVarP(&f.everywhere, "all-namespaces", "A", false, "All namespaces, even with -n; without -n, that is the default")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "yaml", "yml", "json"))

	cmd.RunE = run(f.cluster, out, f.plan)
	return cmd
}

func (f *planFlags) check(cmd *cobra.Command) error {
	if f.coldStart {
		for _, name := range []string{"from", "offline", "outdated", "mode", "namespace"} {
			if cmd.Flags().Changed(name) && (name != "namespace" || !f.everywhere) {
				return fmt.Errorf("--cold-start is about the admission of all of a cluster's pods, so it cannot be used with --%s", name)
			}
		}
	}
	switch {
	case slices.Contains(f.from, files.Stdin) && slices.Contains(f.requirements.Paths, files.Stdin):
		return errors.New("-f and --from cannot both read standard input")
	case f.outdated && (f.offline || len(f.from) > 0):
		return errors.New("--outdated compares a cluster's running pods, so it cannot be used with --from or --offline")
	case f.offline && len(f.from) == 0:
		return errors.New("--offline reads no cluster: name the manifests with --from")
	case f.offline && f.cluster.IsFleet():
		return errors.New("--offline reads no cluster: leave out --context and --all-contexts")
	case f.requirements.Named():
		// A mistake in a file is not any one cluster's.
		_, err := f.requirements.Load(cmd.Context())
		return err
	}
	return nil
}

func (f *planFlags) plan(cmd *cobra.Command, _ []string) (result, error) {
	warnOfUnreadInput(cmd, f.from, f.requirements.Paths)
	if err := f.check(cmd); err != nil {
		return nil, err
	}
	given, err := f.cluster.GivenNamespace()
	if err != nil {
		return nil, err
	}
	options := plan.Options{
		Progress: terminal.NewProgress(cmd.ErrOrStderr()), Requirements: f.requirements,
		Action: v1alpha1.AdmissionAction(f.action.value), Mode: v1alpha1.RemediationMode(f.mode.value), Outdated: f.outdated,
	}
	defer options.Progress.Clear()
	if f.cluster.IsFleet() {
		options.Progress.Showf("Planning for the clusters")
		options.Progress = terminal.NewProgress(io.Discard) // several cannot share one line
	}
	var from *files.Set
	if len(f.from) > 0 {
		if from, err = files.Open(cmd.Context(), f.from, f.requirements.Recursive, cmd.InOrStdin()); err != nil {
			return nil, err
		}
		defer from.Close()
	} else if !f.everywhere {
		options.Namespace = given
	}
	// With several clusters, this only keeps a mistake in a file from being each cluster's.
	if from != nil && (f.offline || f.cluster.IsFleet()) {
		if options.Manifests, err = plan.ReadManifests(cmd.Context(), from, given); err != nil {
			return nil, err
		}
	}
	if f.offline {
		return plan.Run(cmd.Context(), options)
	}
	if f.coldStart {
		return kube.ReadClusters(cmd.Context(), f.cluster, func(ctx context.Context, flags *kube.Flags) (*coldstart.Forecast, error) {
			options, err := connect(options, flags)
			if err != nil {
				return nil, err
			}
			return plan.ColdStart(ctx, options)
		}, coldstart.Merge)
	}
	var reading sync.Mutex
	return kube.ReadClusters(cmd.Context(), f.cluster, func(ctx context.Context, flags *kube.Flags) (*plan.Plan, error) {
		options, err := connect(options, flags)
		if err == nil && from != nil {
			reading.Lock()
			options.Manifests, err = manifestsFor(ctx, flags, from)
			reading.Unlock()
		}
		if err != nil {
			return nil, err
		}
		return plan.Run(ctx, options)
	}, plan.Merge)
}

func connect(options plan.Options, flags *kube.Flags) (_ plan.Options, err error) {
	if options.Client, err = flags.Connect(); err == nil {
		options.Lookups, err = flags.Lookups()
	}
	return options, err
}

// manifestsFor reads them for one cluster. Without -n their namespace is the context's, as for kubectl apply.
func manifestsFor(ctx context.Context, flags *kube.Flags, from *files.Set) (*plan.Manifests, error) {
	namespace, err := flags.Namespace()
	if err != nil {
		return nil, err
	}
	return plan.ReadManifests(ctx, from, namespace)
}
