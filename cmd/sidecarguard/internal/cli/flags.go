package cli

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
)

// The values of --action and --mode.
var (
	actions = []v1alpha1.AdmissionAction{v1alpha1.ActionDenyOnceVerified, v1alpha1.ActionDeny, v1alpha1.ActionWarn, v1alpha1.ActionAudit, v1alpha1.ActionDisabled}
	modes   = []v1alpha1.RemediationMode{v1alpha1.ModeReport, v1alpha1.ModeEvict, v1alpha1.ModeRestart, v1alpha1.ModeAuto}
)

// choice is a flag with a fixed set of values, which it takes in any letter case.
type choice struct {
	value   string
	options []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	i := slices.IndexFunc(c.options, func(option string) bool { return strings.EqualFold(option, value) })
	if i < 0 {
		return fmt.Errorf("write one of %s", strings.Join(c.options, ", "))
	}
	c.value = c.options[i]
	return nil
}

func addChoice[T ~string](cmd *cobra.Command, name, shorthand, usage string, initial T, options ...T) *choice {
	c := &choice{value: string(initial)}
	for _, option := range options {
		c.options = append(c.options, string(option))
	}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(c.options, ", "))
	completeWith(cmd, name, c.options)
	return c
}

func completeWith(cmd *cobra.Command, flag string, values []string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

// addSourceFlags gives a command the flags that name requirements. The source is complete once the command runs.
func addSourceFlags(cmd *cobra.Command) *requirement.Source {
	source := &requirement.Source{}
	flags := cmd.Flags()
	flags.StringSliceVar(&source.Presets, "preset", nil, "Preset to use; may be repeated")
	flags.StringArrayVarP(&source.Paths, "filename", "f", nil, "SidecarRequirements: a file, a folder or - for standard input; may be repeated")
	flags.BoolVarP(&source.Recursive, "recursive", "R", false, "Also read subfolders")
	flags.StringSliceVar(&source.Excluded, "exclude-namespaces", cel.DefaultExcludedNamespaces(), "Namespaces to leave out, as given to the controller")
	completeWith(cmd, "preset", requirement.PresetNames())
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	cmd.PreRun = func(*cobra.Command, []string) {
		source.Stdin, source.ExcludedGiven, source.TakesFrom = cmd.InOrStdin(), flags.Changed("exclude-namespaces"), flags.Lookup("from") != nil
	}
	return source
}

// warnOfUnreadInput is for a command that reads the cluster though something is piped into it.
// It neither reads nor fails: the pipe may only be inherited, as inside a `while read` loop.
func warnOfUnreadInput(cmd *cobra.Command, from, requirements []string) {
	stdin, isFile := cmd.InOrStdin().(*os.File)
	if !isFile || len(from) > 0 || slices.Contains(requirements, files.Stdin) {
		return
	}
	info, err := stdin.Stat()
	if err == nil && (info.Mode().IsRegular() && info.Size() > 0 || info.Mode()&fs.ModeNamedPipe != 0 && !drained(stdin)) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Warning: %s reads the cluster, not standard input. To read that instead, add --from -\n", cmd.Name())
	}
}
