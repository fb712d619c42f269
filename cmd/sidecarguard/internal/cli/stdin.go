package cli

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
)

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
