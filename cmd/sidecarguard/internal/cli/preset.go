package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
)

func newPresetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "preset [NAME]",
		Aliases: []string{"presets"},
		Short:   "List the presets, or print one as a SidecarRequirement",
		Long: `List the presets, or print one as a plain, commented SidecarRequirement.

A preset follows one injector's rules for which pods get its sidecar. As
shipped, it reports the running pods that lack the sidecar, and disrupts none.
It refuses nothing until every workload is seen to get its sidecar. Some
presets never refuse: the list shows each one's action.`,
		Example: `  # List the presets.
  sidecarguard preset

  # Guard Vault's injector, and heal what it has missed.
  sidecarguard preset vault --mode Auto | kubectl apply -f -

  # Only warn, for an Istio that runs elsewhere.
  sidecarguard preset istio --action Warn --injector-namespace mesh > istio.yaml`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: requirement.PresetNames(),
	}
	var o requirement.Overrides
	action := addChoice(cmd, "action", "", "Set admission.action, for new pods", "", actions...)
	mode := addChoice(cmd, "mode", "", "Set remediation.mode, for running pods", "", modes...)
	cmd.Flags().StringVar(&o.InjectorNamespace, "injector-namespace", "", "The injector's namespace")
	cmd.Flags().StringVar(&o.InjectorService, "injector-service", "", "The injector's Service")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Action, o.Mode = action.value, mode.value
		if len(args) == 0 {
			if o != (requirement.Overrides{}) {
				return errors.New("name the preset that these flags should change")
			}
			return requirement.WritePresets(cmd.Context(), cmd.OutOrStdout())
		}
		preset, err := requirement.LoadPreset(cmd.Context(), args[0], o)
		if err != nil {
			return err
		}
		// The separator lets the output of several calls be joined.
		_, err = io.WriteString(cmd.OutOrStdout(), "---\n"+preset.Text)
		return err
	}
	return cmd
}
