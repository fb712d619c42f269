// Package command runs the built binary as a user would, for Ginkgo suites.
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// Runner holds the surroundings of a run.
type Runner struct {
	// Env is the whole environment, so that no run finds a cluster by chance.
	Env   []string
	Stdin string
	// Program defaults to the product's binary.
	Program string
}

// Result is what a run gave.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Binary is the path of the product's binary.
func Binary(ctx context.Context) string {
	GinkgoHelper()
	path, err := binaries.Sidecarguard(ctx)
	Expect(err).NotTo(HaveOccurred())
	return path
}

// File writes a file that lasts as long as the spec, and returns its path.
func File(content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "objects.yaml")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// Reading returns a runner with that standard input.
func (r Runner) Reading(stdin string) Runner {
	r.Stdin = stdin
	return r
}

func (r Runner) command(ctx context.Context, args []string) *exec.Cmd {
	GinkgoHelper()
	if r.Program == "" {
		r.Program = Binary(ctx)
	}
	cmd := exec.CommandContext(ctx, r.Program, args...)
	cmd.Env = append([]string{}, r.Env...)
	if r.Stdin != "" {
		cmd.Stdin = strings.NewReader(r.Stdin)
	}
	return cmd
}

// Start runs the program in the background, until the context ends at the latest.
func (r Runner) Start(ctx context.Context, args ...string) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(r.command(ctx, args), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	return session
}

// Run runs the program to its end.
func (r Runner) Run(ctx context.Context, args ...string) Result {
	GinkgoHelper()
	var stdout, stderr bytes.Buffer
	cmd := r.command(ctx, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Expect(err).NotTo(HaveOccurred())
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Exits runs the program, expects an exit code, and returns the standard output.
func (r Runner) Exits(ctx context.Context, code int, args ...string) string {
	GinkgoHelper()
	result := r.Run(ctx, args...)
	Expect(result.Code).To(Equal(code), "%q gave %s", args, result)
	return result.Stdout
}

// Fails runs the program, expects it to exit with 2 and print nothing but an error, and returns that.
func (r Runner) Fails(ctx context.Context, args ...string) string {
	GinkgoHelper()
	result := r.Run(ctx, args...)
	Expect(result).To(And(HaveField("Code", 2), HaveField("Stdout", ""), HaveField("Stderr", HavePrefix("error: "))))
	return result.Stderr
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Scan is the documented output of scan -o json. It is declared apart from the
// product's types, so that a change to those fails a test.
type Scan struct {
	Summary   map[string]int `json:"summary"`
	Workloads []struct {
		Namespace     string `json:"namespace"`
		Kind          string `json:"kind"`
		Name          string `json:"name"`
		Pods          int    `json:"pods"`
		ViolatingPods int    `json:"violatingPods"`
		Requirements  []struct {
			Name    string `json:"name"`
			Verdict string `json:"verdict"`
		} `json:"requirements"`
	} `json:"workloads"`
	UnknownNamespaces []string `json:"unknownNamespaces"`
	Notes             []string `json:"notes"`
}

// ParseScan reads the output of scan -o json.
func ParseScan(stdout string) Scan {
	GinkgoHelper()
	var scan Scan
	Expect(json.Unmarshal([]byte(stdout), &scan)).To(Succeed(), stdout)
	return scan
}

// Verdicts gives each verdict under "namespace Kind/name requirement".
func (s Scan) Verdicts() map[string]string {
	verdicts := map[string]string{}
	for _, w := range s.Workloads {
		for _, r := range w.Requirements {
			verdicts[fmt.Sprintf("%s %s/%s %s", w.Namespace, w.Kind, w.Name, r.Name)] = r.Verdict
		}
	}
	return verdicts
}
