package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

const formatText, formatJSON, formatYAML = "text", "json", "yaml"

// result is what a command found.
type result interface {
	kube.Findings
	Print(*terminal.Printer, terminal.Commands)
}

// drafter is a result that takes -o yaml.
type drafter interface {
	WriteDrafts(context.Context, io.Writer, terminal.Commands) error
}

// output is the flag -o of the commands that read a cluster.
type output struct{ format *choice }

// textOnly is the output of a command without that flag.
var textOnly = output{&choice{value: formatText}}

func addOutputFlag(cmd *cobra.Command) output {
	return output{addChoice(cmd, "output", "o", "Output format", formatText, formatText, formatJSON)}
}

// run makes the RunE of a command that reads a cluster: it reads, prints, and gives the exit code.
func run[R result](flags *kube.Flags, out output, read func(cmd *cobra.Command, args []string) (R, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		found, err := read(cmd, args)
		if err != nil {
			return err
		}
		if err := out.write(cmd, cmd.OutOrStdout(), flags, found); err != nil {
			return err
		}
		return exitOf(found)
	}
}

func exitOf(found kube.Findings) error {
	// A problem is certain whatever else is unknown.
	if found.Violated() {
		return errProblem
	}
	return found.Incomplete()
}

func commandsOf(cmd *cobra.Command, flags *kube.Flags) terminal.Commands {
	return terminal.Commands{Program: cmd.Root().DisplayName(), Cluster: flags.ClusterWords()}
}

func (o output) write(cmd *cobra.Command, to io.Writer, flags *kube.Flags, r result) error {
	if drafts, ok := r.(drafter); ok && o.format.value == formatYAML {
		return drafts.WriteDrafts(cmd.Context(), to, commandsOf(cmd, flags))
	}
	if o.format.value == formatJSON {
		return terminal.WriteJSON(to, r)
	}
	p := terminal.NewPrinter(to)
	r.Print(p, commandsOf(cmd, flags))
	return p.Flush()
}
