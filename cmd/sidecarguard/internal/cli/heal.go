package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/heal"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

func newHealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "heal (KIND/NAME | -n NS) [--timeout DURATION]",
		Short: "Have the controller heal a workload or a namespace now, whatever the mode",
		Long: `Ask the controller to replace the pods that lack their sidecar, or are reported
as outdated, in one workload or in the namespace that -n names. It does so as
under the mode Auto, even where the mode is Report. Budgets, pauses, windows and
every other protection still apply. If you name a pod or a ReplicaSet, its whole
workload is healed.

This only sets the annotation sidecarguard.io/heal-requested-at, and then shows
progress. The request is in force for a day, and covers only the pods that exist
now. Healing goes on if you stop waiting.

Exit status: 0 once every pod has its sidecar and the replacements have stayed
ready; 1 if something holds healing; otherwise 2, as after a time-out.`,
		Example: `  # One workload.
  sidecarguard heal deploy/web -n shop

  # Every workload of a namespace, however long it takes.
  sidecarguard heal -n shop --timeout 0`,
		Args:              noneOrWorkload,
		ValidArgsFunction: completeWorkload,
	}
	flags := kube.AddFlags(cmd, targetNamespaceUsage)
	timeout := cmd.Flags().Duration("timeout", 15*time.Minute, "How long to wait; 0 is for ever")

	cmd.RunE = run(flags, textOnly, func(cmd *cobra.Command, args []string) (*heal.Result, error) {
		switch {
		case *timeout < 0:
			return nil, errors.New("--timeout is negative: write a time such as 10m, or 0 to wait for ever")
		case len(args) == 0 && !cmd.Flags().Changed("namespace"):
			return nil, errors.New("name a workload as KIND/NAME, such as deploy/web, or a namespace with -n")
		}
		return heal.Run(cmd.Context(), flags, args, heal.Options{
			Timeout: *timeout, Commands: commandsOf(cmd, flags), Out: terminal.NewPrinter(cmd.OutOrStdout()), Progress: terminal.NewProgress(cmd.ErrOrStderr()),
		})
	})
	return cmd
}
