package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/pause"
)

const targetNamespaceUsage = "The namespace to act on or, with KIND/NAME, that of the workload"

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause [KIND/NAME] [-n NS] [--for DURATION | --until TIME]",
		Short: "Put healing on hold for a workload, a namespace or the whole cluster",
		Long: `Stop evictions and restarts for one workload, or for the namespace that -n
names. With neither, stop them in the whole cluster. Admission and reports go
on, and blocked workloads still get their pods when the injector returns.

This only sets the annotation sidecarguard.io/do-not-heal. To pause the whole
cluster, it sets it on the controller's namespace. Without --for or --until,
the pause lasts until you run resume.

Exit status: 2 on a custom kind where the controller is not known to read the
annotation. Pause the namespace then.`,
		Example: `  # Everywhere, for two hours.
  sidecarguard pause --for 2h

  # One namespace, to the end of a day (UTC).
  sidecarguard pause -n shop --until 2030-01-06

  # One workload, until it is resumed.
  sidecarguard pause deploy/web -n shop`,
		Args:              noneOrWorkload,
		ValidArgsFunction: completeWorkload,
	}
	flags := kube.AddFlags(cmd, targetNamespaceUsage)
	duration := cmd.Flags().String("for", "", "How long to hold, such as 90m or 48h")
	until := cmd.Flags().String("until", "", "When the hold ends: an RFC 3339 time, or a date, which lasts to midnight UTC at its end")
	cmd.MarkFlagsMutuallyExclusive("for", "until")

	cmd.RunE = run(flags, textOnly, func(cmd *cobra.Command, args []string) (_ *pause.Result, err error) {
		var end time.Time
		switch {
		case cmd.Flags().Changed("for"):
			end, err = pause.EndAfter(*duration, time.Now())
		case cmd.Flags().Changed("until"):
			end, err = pause.EndAt(*until, time.Now())
		}
		if err != nil {
			return nil, err
		}
		return pause.Pause(cmd.Context(), flags, args, end)
	})
	return cmd
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [KIND/NAME] [-n NS]",
		Short: "End the hold on a workload, a namespace or the whole cluster",
		Long: `Remove sidecarguard.io/do-not-heal from a workload, from the namespace that -n
names or, with neither, from the controller's namespace. Other holds stay in
force: the command status lists them all.`,
		Example: `  # End the pause of the whole cluster.
  sidecarguard resume

  # End one workload's.
  sidecarguard resume deploy/web -n shop`,
		Args:              noneOrWorkload,
		ValidArgsFunction: completeWorkload,
	}
	flags := kube.AddFlags(cmd, targetNamespaceUsage)
	cmd.RunE = run(flags, textOnly, func(cmd *cobra.Command, args []string) (*pause.Result, error) {
		return pause.Resume(cmd.Context(), flags, args)
	})
	return cmd
}

func noneOrWorkload(cmd *cobra.Command, args []string) (err error) {
	// An unset shell variable must not widen the command to the whole cluster.
	if flag := cmd.Flags().Lookup("namespace"); flag.Changed && flag.Value.String() == "" {
		return errors.New("--namespace is empty: name a namespace, or leave the flag out")
	}
	if len(args) > 0 {
		_, _, err = kube.SplitWorkload(args)
	}
	return err
}
