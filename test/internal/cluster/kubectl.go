package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// Env is our environment, changed so that kubectl and its kin find this cluster and no other.
func (c *Cluster) Env() []string {
	return append(os.Environ(),
		"KUBECONFIG="+c.Kubeconfig,
		"KUBECACHEDIR="+c.path("kube-cache"),
		"KUBERC=off",
		"PATH="+c.BinDir+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// Kubectl runs the real kubectl as an administrator, from the top of the
// checkout. It returns all that was printed, also when it fails.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.KubectlWithInput(ctx, "", args...)
}

// KubectlWithInput is Kubectl with standard input, for "-f -".
func (c *Cluster) KubectlWithInput(ctx context.Context, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.program("kubectl"), args...)
	cmd.Dir, cmd.Env, cmd.Stdin = binaries.Root(), c.Env(), strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output), fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), nil
}
