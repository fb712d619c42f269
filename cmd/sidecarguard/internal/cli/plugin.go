package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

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
