package cli_test

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = It("The README's walk through an outage prints what it shows", fixture.Slow, func(ctx context.Context) {
	folder := GinkgoT().TempDir()
	demo := filepath.Join(folder, "demo")
	shell.Must(shell.Output(shell.Command(ctx, env, "go", "build", "-o", demo, "./test/demo")))
	playground := shell.Must(process.Start(filepath.Join(folder, "log"), []string{"SIDECARGUARD_BIN=" + shell.Must(binaries.Sidecarguard(ctx))}, demo, "playground"))
	DeferCleanup(playground.Stop)
	Expect(playground.Await(ctx, func(context.Context) error {
		if !strings.Contains(playground.Logs(), "Ctrl-C") {
			return errors.New("it has not said how to reach the cluster")
		}
		return nil
	})).To(Succeed())
	toPaste := regexp.MustCompile(`(?m)^ +(cd|export) .*\n`).FindAllString(playground.Logs(), -1)
	Expect(toPaste).To(HaveLen(3))

	for _, step := range shell.Must(manual.Session("README.md")) {
		By(step.Command)
		// A reader gives the cluster a moment, and takes a refusal or a violation for an answer.
		Eventually(ctx, func(ctx context.Context) string {
			output, _ := exec.CommandContext(ctx, "bash", "-ec", strings.Join(toPaste, "")+step.Command).CombinedOutput()
			return string(output)
		}).WithPolling(time.Second).WithTimeout(2 * time.Minute).Should(MatchRegexp(step.Pattern()))
	}
})
