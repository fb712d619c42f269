// Package sandbox gives a suite network, mount and process namespaces of its own.
// Its servers can then listen on any address, and nothing outlives it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const inside = "SIDECARGUARD_SANDBOX"

// Need ends a suite that this machine cannot run: with a loud skip, or in CI with a failure.
func Need(t *testing.T, lacks ...error) {
	t.Helper()
	err := errors.Join(lacks...)
	if err == nil {
		return
	}
	rule := strings.Repeat("!", 78)
	fmt.Fprintf(os.Stderr, "%s\n%s DID NOT RUN, so what it checks is untested here:\n%v\n%s\n", rule, t.Name(), err, rule)
	if os.Getenv("CI") != "" {
		t.FailNow()
	}
	t.SkipNow()
}

// Programs is nil where all are installed.
func Programs(names ...string) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := exec.LookPath(name)
		return err == nil
	})
	if len(missing) > 0 {
		return fmt.Errorf("not installed: %s (.ci/packages lists Debian's packages)", strings.Join(missing, ", "))
	}
	return nil
}

// Enter starts the test binary anew inside the namespaces, and returns only there.
func Enter(t *testing.T) {
	t.Helper()
	Need(t, Reexec(t.Context()))
}

// Reexec is Enter for a program that is no test. Outside the namespaces it returns only an error.
func Reexec(ctx context.Context) error {
	if Entered() {
		return nil
	}
	if err := Programs("unshare", "ip", "bash"); err != nil {
		return err
	}
	flags := []string{"--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	if output, err := exec.CommandContext(ctx, "unshare", append(flags, "true")...).CombinedOutput(); err != nil {
		return fmt.Errorf("making namespaces: %w: %s", err, output)
	}
	unshare, _ := exec.LookPath("unshare") // It has just run.
	// The shell stays as process 1, to reap orphans.
	args := slices.Concat([]string{unshare}, flags, []string{"bash", "-c", `ip link set lo up && "$@"; exit $?`, "bash"}, os.Args)
	return syscall.Exec(unshare, args, append(os.Environ(), inside+"=1"))
}

// Entered tells whether mounts and addresses can be changed without touching the machine's.
func Entered() bool { return os.Getenv(inside) != "" }
