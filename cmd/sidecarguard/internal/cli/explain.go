package cli

import (
	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/explain"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a workload is or is not guarded, and what healing would do now",
		Long: `Say whether a workload has its sidecars. Then show, step by step, how each
requirement judges it, and say what healing would do now and why. If you name a
pod, ReplicaSet or Job, the answer is about the workload that it belongs to.

It uses the cluster's requirements, unless --preset or -f names others. Where
sidecarguard is not installed, it uses every preset. With rights in one
namespace only, the answer comes from the workload's report.

Exit status: 1 if the workload lacks a sidecar, has an outdated or leftover one,
is blocked, or is skipped by an injector; otherwise 2 if that cannot be told;
otherwise 0.`,
		Example: `  # Why is this Deployment not healed?
  sidecarguard explain deploy/web -n shop

  # How would Istio's preset judge this pod?
  sidecarguard explain pod/db-0 -n shop --preset istio`,
		Args: func(_ *cobra.Command, args []string) error {
			_, _, err := kube.SplitWorkload(args)
			return err
		},
		ValidArgsFunction: completeWorkload,
	}
	options := explain.Options{Requirements: addSourceFlags(cmd)}
	flags := kube.AddFlags(cmd, "The workload's namespace, instead of the current one")
	out := addOutputFlag(cmd)
	cmd.Flags().BoolVar(&options.ShowAll, "all", false, "Also show requirements that do not apply")

	cmd.RunE = run(flags, out, func(cmd *cobra.Command, args []string) (_ *explain.Explanation, err error) {
		if options.Client, err = flags.Connect(); err != nil {
			return nil, err
		}
		if options.Workload, err = flags.Workload(args); err != nil {
			return nil, err
		}
		return explain.Run(cmd.Context(), options)
	})
	return cmd
}
