// Package cli has the commands' flags and help. What a command does is in its own package.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/version"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	exitFine        = 0
	exitProblem     = 1
	exitCouldNotRun = 2
)

var lineBreak = regexp.MustCompile(`\n\s*`)

// errProblem ends a command that has already shown what is wrong.
var errProblem = errors.New("a problem was found")

// Main runs the command that the arguments name, and returns its exit code.
func Main() int {
	root := NewRootCommand()
	adaptToKubectl(root, os.Args)
	switch err := root.ExecuteContext(signals.SetupSignalHandler()); {
	case err == nil:
		return exitFine
	case errors.Is(err, errProblem):
		return exitProblem
	default:
		fmt.Fprintln(os.Stderr, "error:", oneLine(err))
		return exitCouldNotRun
	}
}

// oneLine makes an error fit for a terminal. Errors quote files and clusters, and only their line ends are worth keeping, as spaces.
func oneLine(err error) string {
	return text.Clean(lineBreak.ReplaceAllString(strings.TrimSpace(err.Error()), " "))
}

// NewRootCommand gives the tree of all commands.
func NewRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sidecarguard",
		Short: "Keep pods from running without the sidecar that they asked for",
		Long: `Keep pods from running without the sidecar that they asked for.

A pod asks for a sidecar by the annotation or label that its injector reads.
A pod that asks and lacks the sidecar is a violation. A probe is a dry run of
creating a workload's next pod, which shows whether it would get the sidecar.

Exit status: 0 if all is fine, 1 if a problem was found, 2 if the command
could not run or could not tell.`,
		Example: `  # List the workloads that lack their sidecar. This only reads.
  sidecarguard scan

  # Guard Vault's injector, once the controller is installed.
  sidecarguard preset vault | kubectl apply -f -`,
		Version:       version.Release(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(
		newScanCommand(),
		newStatusCommand(),
		newDoctorCommand(),
		newExplainCommand(),
		newPlanCommand(),
		newHealCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newDiscoverCommand(),
		newOrphansCommand(),
		newPresetCommand(),
		newRenderCommand(),
		newControllerCommand(),
		newManifestsCommand(),
		newVersionCommand(),
	)
	addFlagCompletions(root)
	return root
}

// adaptToKubectl lets the one binary serve under the two names that kubectl
// looks for: the plugin's, and that of the plugin's completion.
func adaptToKubectl(root *cobra.Command, args []string) {
	const asPlugin = "kubectl sidecarguard"
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl_complete-sidecarguard":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	case "kubectl-sidecarguard":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: asPlugin}
		for _, cmd := range append(root.Commands(), root) {
			cmd.Example = strings.ReplaceAll(cmd.Example, " sidecarguard ", " "+asPlugin+" ")
		}
	}
}
