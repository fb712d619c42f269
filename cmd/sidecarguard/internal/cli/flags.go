package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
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

// conclude is about to be deleted. Use run.
func conclude(violated bool, incomplete error) error {
	if violated {
		return errViolations
	}
	return incomplete
}

// requirementFlags say which requirements to use without a cluster's, and with which exclusions.
type requirementFlags struct {
	presets, paths, excluded []string
	recursive                bool
}

func addRequirementFlags(cmd *cobra.Command) *requirementFlags {
	f := &requirementFlags{}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.presets, "preset", nil, "Preset to use; may be repeated")
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "File or folder with SidecarRequirements, or - for standard input; may be repeated")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "Also read the subfolders of a folder")
	flags.StringSliceVar(&f.excluded, "exclude-namespaces", cel.DefaultExcludedNamespaces(), "Namespaces to leave out, as given to the controller")
	completeWith(cmd, "preset", requirement.PresetNames())
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	return f
}

func (f *requirementFlags) given() bool { return len(f.presets)+len(f.paths) > 0 }

func (f *requirementFlags) presetsInUse() []string {
	if !f.given() {
		return requirement.PresetNames()
	}
	return f.presets
}

// load compiles the requirements that the flags name, or else all presets.
func (f *requirementFlags) load(cmd *cobra.Command, controllerNamespace string) (*requirement.Set, error) {
	if err := kube.CheckNamespace("--exclude-namespaces", f.excluded...); err != nil {
		return nil, err
	}
	set := requirement.NewSet(cel.Scope{ControllerNamespace: controllerNamespace, ExcludedNamespaces: f.excluded})
	for _, name := range f.presetsInUse() {
		if err := set.AddPreset(cmd.Context(), name); err != nil {
			return nil, err
		}
	}
	if len(f.paths) == 0 {
		return set, nil
	}
	from, err := files.Open(cmd.Context(), f.paths, f.recursive, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	defer from.Close()
	err = set.AddFiles(cmd.Context(), from)
	if _, none := errors.AsType[*requirement.NoneError](err); none && cmd.Flags().Lookup("from") != nil {
		err = fmt.Errorf("%w; for the pods or workloads in a file, write --from instead of -f", err)
	}
	return set, err
}
