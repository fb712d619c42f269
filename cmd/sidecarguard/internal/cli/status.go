package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [-n NS | -A]",
		Short: "Show the installed requirements and the workloads' reports, worst first",
		Long: `Show what the controller has found: every SidecarRequirement, and the
SidecarReports of the current namespace, worst first.

Exit status, as for doctor: 1 if a workload lacks a sidecar, is blocked or is
skipped, if an injector is down, or if a spec cannot be used; otherwise 2 if
something is not known, as when no controller is running; otherwise 0. With -n,
the workloads of other namespaces do not count.`,
		Example: `  # The whole cluster.
  sidecarguard status -A

  # Every cluster of the kubeconfig.
  sidecarguard status -A --all-contexts

  # One namespace, for a script.
  sidecarguard status -n shop -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := kube.AddFleetFlags(cmd, "Show the reports of this namespace, instead of the current one")
	out := addOutputFlag(cmd)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "Show the reports of all namespaces, even with -n")

	cmd.RunE = run(flags, out, func(cmd *cobra.Command, _ []string) (*status.Status, error) {
		return status.Read(cmd.Context(), flags, status.Options{AllNamespaces: *everywhere, NamespaceGiven: cmd.Flags().Changed("namespace")})
	})
	return cmd
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [REQUIREMENT]",
		Short: "Tell whether the controller and each injector work, and if not why",
		Long: `Tell whether the controller is running, whether each injector works and if not
why, what is on hold, and which outages there have been. The worst comes first.
It only reads.

Exit status: 1 if there is a problem; otherwise 2 if something is not known, as
when no controller is running; otherwise 0.`,
		Example: `  # Every requirement.
  sidecarguard doctor

  # One requirement in two clusters, for a script.
  sidecarguard doctor vault --context east --context west -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := kube.AddFleetFlags(cmd, "Has no effect, since requirements have no namespace")
	cmd.RunE = run(flags, addOutputFlag(cmd), func(cmd *cobra.Command, args []string) (*status.Diagnosis, error) {
		return status.Diagnose(cmd.Context(), flags, strings.Join(args, ""))
	})
	return cmd
}
