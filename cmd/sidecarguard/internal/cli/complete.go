package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// flagNames has, for each flag that takes them, the names from the kubeconfig or the cluster.
var flagNames = map[string]func(*cobra.Command) []string{
	"context":            kube.ContextNames,
	"namespace":          kube.NamespaceNames,
	"injector-namespace": kube.NamespaceNames,
	"exclude-namespaces": kube.NamespaceNames,
}

// addFlagCompletions completes those flags in a command and in all below it.
func addFlagCompletions(cmd *cobra.Command) {
	for flag, names := range flagNames {
		if cmd.Flags().Lookup(flag) == nil {
			continue
		}
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return offer(typed, typed[:strings.LastIndex(typed, ",")+1], names(cmd))
		}))
	}
	for _, below := range cmd.Commands() {
		addFlagCompletions(below)
	}
}

func completeRequirement(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return offer(typed, "", kube.RequirementNames(cmd))
}

// completeWorkload offers the kinds, and then that kind's names, for both deploy/web and deploy web.
func completeWorkload(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch kind, _, hasKind := strings.Cut(typed, "/"); {
	case len(args) == 0 && hasKind:
		return offer(typed, kind+"/", kube.NamesOfKind(cmd, kind))
	case len(args) == 0:
		kinds, directive := offer(typed, "", kindPrefixes())
		return kinds, directive | cobra.ShellCompDirectiveNoSpace
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		return offer(typed, "", kube.NamesOfKind(cmd, args[0]))
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

// kindPrefixes lists how the name of each kind of workload begins, such as "deployment/".
func kindPrefixes() []string {
	prefixes := []string{terminal.Workload(model.KindPod.Kind, "")}
	for _, kind := range model.Kinds {
		prefixes = append(prefixes, terminal.Workload(kind.Kind, ""))
	}
	slices.Sort(prefixes)
	return prefixes
}

// offer puts before in front of each name, and keeps those that go on from what is typed.
func offer(typed, before string, names []string) (words []string, _ cobra.ShellCompDirective) {
	for _, name := range names {
		if word := before + name; strings.HasPrefix(word, typed) && word == text.Clean(word) {
			words = append(words, word)
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
