// Package shell runs programs against a suite's cluster, as a user at a terminal would.
package shell

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// Must fails the spec on an error, and otherwise returns the value.
func Must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// Output runs a command and returns its standard output. An error quotes both streams.
func Output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr, cmd.WaitDelay = &stderr, 5*time.Second
	stdout, err := cmd.Output()
	if err != nil {
		// Gomega cuts long errors short, and the cause comes last.
		both := string(stdout) + stderr.String()
		return string(stdout), fmt.Errorf("%s: %s\n%s", filepath.Base(cmd.Path), err.Error(), both[max(0, len(both)-3000):])
	}
	return string(stdout), nil
}

// Tool is the path of a program that .ci/tool pins.
func Tool(ctx context.Context, name string) string {
	GinkgoHelper()
	return strings.TrimSpace(Must(Output(exec.CommandContext(ctx, filepath.Join(binaries.Root(), ".ci", "tool"), name))))
}

// Command prepares a program to run from the top of the checkout, as the cluster's administrator.
func Command(ctx context.Context, env *fixture.Env, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = binaries.Root(), env.Env()
	return cmd
}

// Script prepares a bash script that stops at its first failure, with kubectl and Helm on its PATH.
func Script(ctx context.Context, env *fixture.Env, script string) *exec.Cmd {
	GinkgoHelper()
	return Command(ctx, env, "bash", "-euo", "pipefail", "-c", "PATH=$1:$PATH; set -x\n"+script, "bash", filepath.Dir(Tool(ctx, "helm")))
}

// Helm runs the pinned Helm.
func Helm(ctx context.Context, env *fixture.Env, args ...string) (string, error) {
	GinkgoHelper()
	return Output(Command(ctx, env, Tool(ctx, "helm"), args...))
}

// InstallChart installs or upgrades the controller's chart, with its default
// values but for the flags, and waits until both kinds are served.
func InstallChart(ctx context.Context, env *fixture.Env, flags ...string) {
	GinkgoHelper()
	Must(Helm(ctx, env, append([]string{"upgrade", "--install", "sidecarguard", "charts/sidecarguard",
		"--namespace", cluster.Namespace, "--create-namespace", "--reset-values"}, flags...)...))
	Eventually(ctx, env.Kubectl).WithArguments("get", "sidecarrequirements,sidecarreports").ShouldNot(BeEmpty())
}
