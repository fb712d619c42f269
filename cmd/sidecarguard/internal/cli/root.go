// Package cli holds the commands and their flags.
package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

const exitCouldNotRun = 2

// Main runs the command that the arguments name, and returns its exit code.
func Main() int {
	root := &cobra.Command{
		Use:           "sidecarguard",
		Short:         "Keep pods from running without the sidecar that they asked for",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	if err := root.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return exitCouldNotRun
	}
	return 0
}
