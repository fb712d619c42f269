package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/doctor"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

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
	cluster := kube.AddFleetFlags(cmd, "Has no effect, since requirements have no namespace")
	out := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		found, err := fleet.Read(cmd.Context(), cluster, func(ctx context.Context, cluster *kube.Flags) (*doctor.Diagnosis, error) {
			c, err := cluster.Client(cmd.ErrOrStderr())
			if err != nil {
				return nil, err
			}
			return doctor.Read(ctx, c, strings.Join(args, ""))
		}, doctor.Merge)
		if err != nil {
			return err
		}
		if err := out.write(cmd, cluster, found); err != nil {
			return err
		}
		return conclude(found.Violated(), found.Incomplete())
	}
	return cmd
}
