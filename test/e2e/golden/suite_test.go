// Package golden_test pins the whole output of the commands that read a cluster. It has a
// cluster of its own, in which names are fixed and nothing changes once the scene is set.
package golden_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestGolden(t *testing.T) { fixture.Run(t, "golden") }

// settling is how long the controller may take over its last writes, once the scene is set.
const settling = 30 * time.Second

var (
	update = flag.Bool("update", false, "rewrite testdata/output from what the commands print")

	env = fixture.NewSuite(cluster.Options{Install: true, NoAudit: true}, func(ctx context.Context, env *fixture.Env) {
		setScene(ctx, env)
		settled = time.Now().Add(settling)
	})
	settled time.Time
)

// varying has what differs from run to run; the scene's own dates are in 2999. What may stand in a table keeps its width.
var varying = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`20\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ`), "YYYY-MM-DDThh:mm:ssZ"},
	{regexp.MustCompile(`127\.0\.0\.1:\d+`), "127.0.0.1:PORT"},
	// Kubernetes makes names of these characters. A template's hash depends on its version.
	{regexp.MustCompile(`-[4-9bcdf]{8,10}\b`), "-HASH"},
	{regexp.MustCompile(`\b(HASH|agent|migrate|legacy)-[bcdfghjklmnpqrstvwxz24-9]{5}\b`), "$1-xxxxx"},
}

// transcript runs each command line, and gives all that a user would see of it.
func transcript(ctx context.Context, lines []string) string {
	GinkgoHelper()
	runner := command.Runner{Env: []string{"HOME=" + GinkgoT().TempDir(), "KUBECONFIG=" + env.Kubeconfig}}
	var all strings.Builder
	for _, line := range lines {
		result := runner.Run(ctx, strings.Fields(line)...)
		fmt.Fprintf(&all, "$ sidecarguard %s\n%s", line, result.Stdout)
		if result.Stderr != "" {
			fmt.Fprintf(&all, "[stderr]\n%s", result.Stderr)
		}
		fmt.Fprintf(&all, "[exit %d]\n\n", result.Code)
	}
	text := all.String()
	for _, v := range varying {
		text = v.pattern.ReplaceAllString(text, v.with)
	}
	return text
}

// expectPinned compares the transcript of command lines with a file of testdata/output.
func expectPinned(ctx context.Context, name string, lines []string) {
	GinkgoHelper()
	file := filepath.Join("testdata", "output", name+".txt")
	if *update {
		time.Sleep(time.Until(settled))
		Expect(os.WriteFile(file, []byte(transcript(ctx, lines)), 0o644)).To(Succeed())
	}
	want, err := os.ReadFile(file)
	Expect(err).NotTo(HaveOccurred())
	for {
		last := time.Now().After(settled)
		diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(transcript(ctx, lines), "\n"))
		if diff == "" {
			return
		}
		if last {
			Fail(fmt.Sprintf("%s differs (-pinned +printed). If that is meant, run: go test ./test/e2e/golden -update\n%s", file, diff))
		}
		time.Sleep(time.Second)
	}
}
