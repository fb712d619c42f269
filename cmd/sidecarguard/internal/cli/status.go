package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [-n NS | -A] [--watch]",
		Short: "Show the installed requirements and the workloads' reports, worst first",
		Long: `Show what the controller has found: every SidecarRequirement, and the
SidecarReports of the current namespace, worst first. With -A, what is wrong
comes first, and the workloads that are fine are only counted.

Exit status, as for doctor: 1 if a workload lacks a sidecar, is blocked or is
skipped, if an injector is down, or if a spec cannot be used; otherwise 2 if
something is not known, as when no controller is running; otherwise 0. With -n,
the workloads of other namespaces do not count. Ctrl-C ends --watch with the exit
status of what it showed last.`,
		Example: `  # The whole cluster.
  sidecarguard status -A

  # Follow one namespace.
  sidecarguard status -n shop --watch

  # Every cluster of the kubeconfig.
  sidecarguard status -A --all-contexts

  # One namespace, for a script.
  sidecarguard status -n shop -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := kube.AddFleetFlags(cmd, "Show the reports of this namespace, instead of the current one")
	out := addOutputFlag(cmd)
	var options status.Options
	cmd.Flags().BoolVarP(&options.AllNamespaces, "all-namespaces", "A", false, "All namespaces, even with -n")
	cmd.Flags().BoolVar(&options.ShowAll, "all", false, "With -A, also list workloads that are fine")
	watch := cmd.Flags().BoolP("watch", "w", false, "Print again after each change")

	once := run(flags, out, func(cmd *cobra.Command, _ []string) (*status.Status, error) {
		return status.Read(cmd.Context(), flags, options)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.NamespaceGiven = cmd.Flags().Changed("namespace")
		if *watch {
			return watchStatus(cmd, flags, out, options)
		}
		return once(cmd, args)
	}
	return cmd
}

// watchStatus prints each status that reads otherwise than the last.
func watchStatus(cmd *cobra.Command, flags *kube.Flags, out output, options status.Options) error {
	var shown string
	var exit error
	for found, err := range status.Watch(cmd.Context(), flags, options) {
		if err != nil {
			if shown == "" && exit == nil {
				return err
			}
			if shown != "" {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning: what is shown may be out of date; trying again:", oneLine(err))
			}
			shown, exit = "", err
			continue
		}
		var next strings.Builder
		if err := out.write(cmd, &next, flags, found); err != nil {
			return err
		}
		if exit = exitOf(found); next.String() == shown {
			continue
		}
		shown = next.String()
		if out.format.value == formatText {
			fmt.Fprintf(cmd.OutOrStdout(), "--- %s ---\n", time.Now().UTC().Format(time.RFC3339))
		}
		if err := out.write(cmd, cmd.OutOrStdout(), flags, found); err != nil {
			return err
		}
	}
	return exit
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [REQUIREMENT]",
		Short: "Tell whether the controller and each injector work, and if not why",
		Long: `Tell whether the controller is running, whether each injector works and if not
why, what is on hold, and which outages there have been. It also finds webhooks that
wait for each other; with a REQUIREMENT, only where its injector is one of them.
The worst comes first. It only reads.

Exit status: 1 if there is a problem; otherwise 2 if something is not known, as
when no controller is running; otherwise 0.`,
		Example: `  # Every requirement.
  sidecarguard doctor

  # One requirement in two clusters, for a script.
  sidecarguard doctor vault --context east --context west -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRequirement,
	}
	flags := kube.AddFleetFlags(cmd, "Has no effect, since requirements have no namespace")
	cmd.RunE = run(flags, addOutputFlag(cmd), func(cmd *cobra.Command, args []string) (*status.Diagnosis, error) {
		return status.Diagnose(cmd.Context(), flags, strings.Join(args, ""))
	})
	return cmd
}
