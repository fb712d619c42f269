package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/holds"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

const holdNamespaceUsage = "The namespace to act on or, with KIND/NAME, that of the workload"

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause [KIND/NAME] [-n NS] [--for DURATION | --until TIME]",
		Short: "Put healing on hold for a workload, a namespace or the whole cluster",
		Long: `Stop evictions and restarts for one workload, or for the namespace that -n
names. With neither, stop them in the whole cluster. Admission and reports go
on, and blocked workloads still get their pods when the injector returns.

This only sets the annotation sidecarguard.io/do-not-heal. To pause the whole
cluster, it sets it on the controller's namespace. Without --for or --until,
the pause lasts until you run resume.`,
		Example: `  # Everywhere, for two hours.
  sidecarguard pause --for 2h

  # One namespace, to the end of a day (UTC).
  sidecarguard pause -n shop --until 2030-01-06

  # One workload, until it is resumed.
  sidecarguard pause deploy/web -n shop`,
		Args:              noneOrWorkload,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cluster := kube.AddFlags(cmd, holdNamespaceUsage)
	duration := cmd.Flags().String("for", "", "How long to hold, such as 90m or 48h")
	until := cmd.Flags().String("until", "", "When the hold ends: an RFC 3339 time, or a date, which lasts to midnight UTC at its end")
	cmd.MarkFlagsMutuallyExclusive("for", "until")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var end time.Time
		switch now := time.Now(); {
		case cmd.Flags().Changed("for"):
			end, err = endAfter(*duration, now)
		case cmd.Flags().Changed("until"):
			end, err = endAt(*until, now)
		}
		if err != nil {
			return err
		}
		return changeHold(cmd, args, cluster, func(t *holds.Target) error { return t.Pause(cmd.Context(), end) })
	}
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
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cluster := kube.AddFlags(cmd, holdNamespaceUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return changeHold(cmd, args, cluster, func(t *holds.Target) error { return t.Resume(cmd.Context()) })
	}
	return cmd
}

func noneOrWorkload(cmd *cobra.Command, args []string) (err error) {
	// An unset shell variable must not widen the command to the whole cluster.
	if flag := cmd.Flags().Lookup("namespace"); flag.Changed && flag.Value.String() == "" {
		return errors.New("--namespace is empty: name a namespace, or leave the flag out")
	}
	if len(args) > 0 {
		_, _, err = kindAndName(args)
	}
	return err
}

func endAfter(value string, now time.Time) (time.Time, error) {
	duration, err := time.ParseDuration(value)
	if err != nil || duration < time.Second {
		return time.Time{}, fmt.Errorf("--for: %q is no duration of a second or more: write hours, minutes and seconds, such as 90m, or 48h for two days", value)
	}
	return now.Add(duration).Round(time.Second), nil
}

func endAt(value string, now time.Time) (time.Time, error) {
	switch _, end := v1alpha1.ParseHold(value); {
	case end.IsZero():
		return end, fmt.Errorf("--until: %q is neither a date, such as 2030-01-31, nor a time with its zone, such as 2030-01-31T18:00:00+01:00", value)
	case !end.After(now):
		return end, fmt.Errorf("--until: %s has passed", value)
	default:
		return end, nil
	}
}

// changeHold makes a change, and then says what is held.
func changeHold(cmd *cobra.Command, args []string, cluster *kube.Flags, change func(*holds.Target) error) error {
	target, err := holdTarget(cmd, args, cluster)
	if err != nil {
		return err
	}
	now := time.Now()
	before, wasHeld := target.Own(now)
	if err := change(target); err != nil {
		return err
	}
	p := terminal.NewPrinter(cmd.OutOrStdout())
	switch after, held := target.Own(now); {
	case held && wasHeld && before != after:
		p.Linef(terminal.Plain, "Healing is on hold for %s, %s. Before, it was held %s.", after.Subject(), after.End(), before.End())
	case held:
		p.Linef(terminal.Plain, "Healing is on hold for %s, %s.", after.Subject(), after.End())
	case wasHeld:
		p.Linef(terminal.Plain, "Ended the hold on %s.", after.Subject())
	default:
		p.Linef(terminal.Plain, "There was no hold on %s.", after.Subject())
	}
	wider, err := target.Wider(cmd.Context(), now)
	for _, hold := range wider {
		p.Linef(terminal.Warning, "Healing stays on hold for %s, %s.", hold.Subject(), hold.End())
	}
	return errors.Join(err, p.Flush())
}

func holdTarget(cmd *cobra.Command, args []string, cluster *kube.Flags) (*holds.Target, error) {
	c, err := cluster.Client(cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		namespace, err := cluster.GivenNamespace()
		if err != nil {
			return nil, err
		}
		return holds.NewTarget(cmd.Context(), c, schema.GroupVersionKind{}, namespace, "")
	}
	spelling, name, err := kindAndName(args)
	if err != nil {
		return nil, err
	}
	namespace, err := cluster.Namespace()
	if err != nil {
		return nil, err
	}
	kind, err := cluster.Kind(spelling, cmd.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	return holds.NewTarget(cmd.Context(), c, kind, namespace, name)
}
