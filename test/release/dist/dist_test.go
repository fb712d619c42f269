// Package dist_test uses the product away from its checkout: as `make dist` packs it, and as Go installs it from Git.
package dist_test

import (
	"bytes"
	"context"
	"debug/elf"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/internal/story"
)

const module = "github.com/sidecarguard/sidecarguard"

var env = NewSuite(cluster.Options{})

func TestDist(t *testing.T) {
	sandbox.Need(t, sandbox.Programs("git", "make", "sha256sum"))
	Run(t, "dist")
}

func version() string {
	var chart struct{ AppVersion string }
	Expect(yaml.Unmarshal(shell.Must(os.ReadFile("../../../charts/sidecarguard/Chart.yaml")), &chart)).To(Succeed())
	return chart.AppVersion
}

func runIn(ctx context.Context, dir, script string) string {
	GinkgoHelper()
	cmd := shell.Script(ctx, env, script)
	cmd.Dir = dir
	return shell.Must(shell.Output(cmd))
}

// doesTheMainJob uses nothing but the binary, from an empty folder, on a cluster that lacks our kinds.
func doesTheMainJob(ctx context.Context, binary string) {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.Symlink(binary, filepath.Join(dir, "sidecarguard"))).To(Succeed())
	Expect(runIn(ctx, dir, "./sidecarguard version")).To(Equal("sidecarguard version v" + version() + "\n"))
	Expect(runIn(ctx, dir, "kubectl get crds -o name")).To(BeEmpty())
	DeferCleanup(func(ctx context.Context) { runIn(ctx, dir, "./sidecarguard manifests | kubectl delete -f -") })
	runIn(ctx, dir, `
		./sidecarguard manifests --crds | kubectl apply -f -
		kubectl wait --for=condition=Established crds --all
		./sidecarguard manifests | kubectl apply -f -
		./sidecarguard preset vault | kubectl apply -f -`)

	GinkgoT().Setenv("SIDECARGUARD_BIN", binary)
	GinkgoT().Chdir(dir)
	env.Replica(ctx, cluster.ControllerOptions{})
	story.Outage(ctx, env, v1alpha1.ProbeDryRun)
	Expect(runIn(ctx, dir, "./sidecarguard status --all-namespaces")).To(ContainSubstring("vault"))
}

var _ = Describe("`make dist`", Ordered, func() {
	var dist, prefix string
	BeforeAll(func(ctx context.Context) {
		dist, prefix = GinkgoT().TempDir(), "sidecarguard-"+version()
		shell.Must(shell.Output(shell.Command(ctx, env, "make", "dist", "REGISTRY=", "DIST="+dist)))
	})

	It("writes a checksum for each file", func(ctx context.Context) {
		checked := strings.Fields(strings.ReplaceAll(runIn(ctx, dist, "sha256sum --check SHA256SUMS"), ": OK", ""))
		Expect(checked).To(ConsistOf(prefix+"-linux-amd64", prefix+"-linux-arm64", prefix+"-image.tar", prefix+"-install.yaml",
			prefix+".tgz", "sidecarguard-presets-"+version()+".tgz"))
		Expect(os.ReadDir(dist)).To(HaveLen(len(checked) + 1))
	})

	It("packs each architecture's static binary, and nothing else, into the image", func(ctx context.Context) {
		archive := shell.Must(os.ReadFile(filepath.Join(dist, prefix+"-image.tar")))
		images := imagesIn(archive)
		Expect(images).To(HaveLen(2))
		for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			binary := shell.Must(os.ReadFile(filepath.Join(dist, prefix+"-linux-"+architecture)))
			program := shell.Must(elf.NewFile(bytes.NewReader(binary)))
			Expect(program.Machine).To(Equal(machine))
			Expect(program.Section(".interp")).To(BeNil())
			Expect(slices.Collect(maps.Keys(images[architecture]))).To(ConsistOf("sidecarguard"))
			Expect(bytes.Equal(images[architecture]["sidecarguard"], binary)).To(BeTrue(), architecture)
		}

		again := GinkgoT().TempDir()
		shell.Must(shell.Output(shell.Command(ctx, env, "make", "image", "REGISTRY=", "DIST="+again)))
		Expect(bytes.Equal(shell.Must(os.ReadFile(filepath.Join(again, prefix+"-image.tar"))), archive)).To(BeTrue(), "a second build differs")
	})

	It("packages charts that hold their copies of the CRDs and presets", func(ctx context.Context) {
		Expect(runIn(ctx, dist, "helm template "+prefix+".tgz")).To(And(
			ContainSubstring("name: sidecarreports.sidecarguard.io"), ContainSubstring(`image: "sidecarguard:%s"`, version())))
		Expect(runIn(ctx, dist, "helm template sidecarguard-presets-*.tgz --set presets.dapr.enabled=true")).To(ContainSubstring("daprd"))
		Expect(string(shell.Must(os.ReadFile(filepath.Join(dist, prefix+"-install.yaml"))))).To(
			Equal(runIn(ctx, dist, "./"+prefix+"-linux-"+runtime.GOARCH+" manifests")))
	})

	It("gives a binary that installs and does the main job", func(ctx context.Context) {
		doesTheMainJob(ctx, filepath.Join(dist, prefix+"-linux-"+runtime.GOARCH))
	})
})

var _ = It("A binary installed from a Git URL installs and does the main job", func(ctx context.Context) {
	git, dir := story.NewRepository(ctx), GinkgoT().TempDir()
	git.Git(ctx, "tag", "v"+version())
	goEnv := func(name string) string {
		return strings.TrimSpace(shell.Must(shell.Output(exec.CommandContext(ctx, "go", "env", name))))
	}
	// Git maps the module's URL to the copy. A module cache of its own keeps this
	// version out of the real one, and -trimpath lets the two share compiled packages.
	cmd := exec.CommandContext(ctx, "go", "install", "-trimpath", "-modcacherw", module+"/cmd/sidecarguard@v"+version())
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+dir, "GOMODCACHE="+filepath.Join(dir, "modules"),
		"GOPROXY=file://"+goEnv("GOMODCACHE")+"/cache/download,"+goEnv("GOPROXY"), "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+git.URL()+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	shell.Must(shell.Output(cmd))
	doesTheMainJob(ctx, filepath.Join(dir, "sidecarguard"))
})
