package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cli"
)

const (
	repeatable  = "; may be repeated"
	kubectlItem = "- kubectl's flags, such as `-n`, `--context` and `--as`. `--help` says what `-n` selects."
)

// command has a list item for each of its flags, and one for all of kubectl's.
type command struct {
	name, usage string
	flags       []string
	json        bool
}

func flagsPage() (*page, error) {
	commands := commandsUnder(cli.NewRootCommand())
	takers := map[string][]string{}
	var flags []string
	for _, c := range commands {
		for _, flag := range c.flags {
			if takers[flag] = append(takers[flag], c.name); len(takers[flag]) == 2 {
				flags = append(flags, flag)
			}
		}
	}
	p := newPage("Flags", "cmd/sidecarguard/internal/cli",
		"A flag with `...` may be repeated. Code blocks list the keys of `-o json`; with several clusters, entries also have `cluster`.")
	writeShared(p, flags, takers)
	keys := newKeyLister()
	for _, c := range commands {
		p.heading(c.name)
		p.block(code(c.usage))
		p.block(slices.DeleteFunc(c.flags, func(flag string) bool { return len(takers[flag]) > 1 })...)
		if c.json {
			if err := keys.write(p, c.name); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// writeShared groups flags by the commands that take them.
func writeShared(p *page, flags []string, takers map[string][]string) {
	p.heading("Shared flags")
	var groups []string
	items := map[string][]string{}
	for _, flag := range flags {
		group := strings.Join(takers[flag], ", ")
		if items[group] = append(items[group], flag); len(items[group]) == 1 {
			groups = append(groups, group)
		}
	}
	for _, group := range groups {
		p.block("For " + group + ":")
		p.block(items[group]...)
	}
}

func commandsUnder(parent *cobra.Command) (commands []command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() {
			commands = append(commands, commandsUnder(cmd)...)
		} else if cmd.IsAvailableCommand() {
			commands = append(commands, describe(cmd))
		}
	}
	return commands
}

func describe(cmd *cobra.Command) command {
	program := cmd.Root().Name() + " "
	c := command{name: strings.TrimPrefix(cmd.CommandPath(), program), usage: strings.TrimSuffix(cmd.UseLine(), " [flags]")}
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	// The controller has a --kubeconfig of its own.
	if cmd.Flags().Lookup("request-timeout") != nil {
		genericclioptions.NewConfigFlags(false).AddFlags(kubectl)
		c.flags = append(c.flags, kubectlItem)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		// A --context that may be repeated is no longer kubectl's.
		if !flag.Hidden && (kubectl.Lookup(flag.Name) == nil || strings.Contains(flag.Usage, repeatable)) {
			c.flags = append(c.flags, item(flag))
			c.json = c.json || flag.Name == "output" && strings.Contains(flag.Usage, "json")
		}
	})
	return c
}

func item(flag *pflag.Flag) string {
	name := "--" + flag.Name
	if flag.Shorthand != "" {
		name = "-" + flag.Shorthand + ", " + name
	}
	help, _, repeats := strings.Cut(flag.Usage, repeatable)
	if repeats {
		name += "..."
	}
	text := fmt.Sprintf("- %s: %s.", code(name), help)
	if initial := strings.Trim(flag.DefValue, "[]"); initial != "" && initial != "false" && !strings.Contains(help, "(default") {
		text += " Default " + code(initial) + "."
	}
	return text
}
