// Command sidecarguard is the controller and its command line. Installed as
// kubectl-sidecarguard, it is also a kubectl plugin.
package main

import (
	"os"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
