// Package dist_test uses the product away from its checkout: as `make dist` packs it, and as Go installs it from Git.
package dist_test

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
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

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/internal/story"
)

const (
	module = "github.com/sidecarguard/sidecarguard"
	// version is no release's, so that it can come only from the tag.
	version = "1.98.7"
)

type component struct{ Name, Version string }

var env = NewSuite(cluster.Options{})

func TestDist(t *testing.T) {
	sandbox.Need(t, sandbox.Programs("git", "make", "sha256sum"))
	Run(t, "dist")
}

func runIn(ctx context.Context, dir, script string) string {
	GinkgoHelper()
	cmd := shell.Script(ctx, env, script)
	cmd.Dir = dir
	return shell.Must(shell.Output(cmd))
}

// tagged is a copy of the checkout, which `make tag` has made the release.
func tagged(ctx context.Context) (git *story.Repository, commit string) {
	GinkgoHelper()
	git = story.NewRepository(ctx)
	runIn(ctx, git.Dir, "make tag TO="+version)
	return git, git.Git(ctx, "rev-parse", "HEAD")
}

const fromManifests = `
	./sidecarguard manifests --crds | kubectl apply -f -
	kubectl wait --for=condition=Established crds --all
	./sidecarguard manifests | kubectl apply -f -`

// doesTheMainJob uses nothing but the binary and the install script, from an empty folder, on a cluster that lacks our kinds.
func doesTheMainJob(ctx context.Context, binary, commit, install string) {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.Symlink(binary, filepath.Join(dir, "sidecarguard"))).To(Succeed())
	Expect(runIn(ctx, dir, "kubectl get crds -o name")).To(BeEmpty())
	stamp := " version v" + version + " (commit " + commit + ")\n"
	Expect(runIn(ctx, dir, "./sidecarguard version")).To(And(HavePrefix("sidecarguard"+stamp), ContainSubstring("not installed in this cluster")))
	DeferCleanup(func(ctx context.Context) { runIn(ctx, dir, "./sidecarguard manifests | kubectl delete -f -") })
	runIn(ctx, dir, install+`
		kubectl wait --for=condition=Established crds --all
		./sidecarguard preset vault | kubectl apply -f -`)
	Expect(runIn(ctx, dir, "kubectl get deployment -n sidecarguard-system sidecarguard -o jsonpath={..image}")).To(Equal("sidecarguard:" + version))

	GinkgoT().Setenv("SIDECARGUARD_BIN", binary)
	GinkgoT().Chdir(dir)
	env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
	story.Outage(ctx, env, v1alpha1.ProbeDryRun)
	// This cluster has no Vault.
	Expect(runIn(ctx, dir, "./sidecarguard status --all-namespaces || echo exit $?")).To(And(HavePrefix("Injection fails for: vault."), HaveSuffix("exit 1\n")))
	Expect(runIn(ctx, dir, "./sidecarguard version")).To(Equal("sidecarguard" + stamp + "controller" + stamp))
}

var _ = Describe("`make dist`", Ordered, func() {
	const prefix = "sidecarguard-" + version
	var git *story.Repository
	var dist, commit, binary string
	read := func(file string) []byte { return shell.Must(os.ReadFile(filepath.Join(dist, file))) }
	BeforeAll(func(ctx context.Context) {
		git, commit = tagged(ctx)
		dist = filepath.Join(git.Dir, ".dist")
		binary = filepath.Join(dist, prefix+"-linux-"+runtime.GOARCH)
		runIn(ctx, git.Dir, "make dist REGISTRY=")
	})

	It("writes a checksum for each file", func(ctx context.Context) {
		files := []string{prefix + "-image.tar", prefix + "-install.yaml", prefix + ".tgz", "sidecarguard-presets-" + version + ".tgz"}
		for _, platform := range []string{"-linux-amd64", "-linux-arm64"} {
			files = append(files, prefix+platform, prefix+platform+".cdx.json", prefix+"-image"+platform+".cdx.json")
		}
		checked := strings.Fields(strings.ReplaceAll(runIn(ctx, dist, "sha256sum --check SHA256SUMS"), ": OK", ""))
		Expect(checked).To(ConsistOf(files))
		Expect(os.ReadDir(dist)).To(HaveLen(len(checked) + 1))
	})

	It("gives the same checksums in another clone, later, and with another umask and time zone", func(ctx context.Context) {
		Expect(runIn(ctx, GinkgoT().TempDir(), `
			umask 077
			git clone --quiet `+git.URL()+` .
			TZ=Asia/Tokyo make dist REGISTRY= >&2
			cat .dist/SHA256SUMS`)).To(Equal(string(read("SHA256SUMS"))))
	})

	It("packs each architecture's static binary, and nothing else, into the image, and lists its modules in both SBOMs", func() {
		images := imagesIn(read(prefix + "-image.tar"))
		Expect(images).To(HaveLen(2))
		for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			binary := read(prefix + "-linux-" + architecture)
			program := shell.Must(elf.NewFile(bytes.NewReader(binary)))
			Expect(program.Machine).To(Equal(machine))
			Expect(program.Section(".interp")).To(BeNil())
			Expect(slices.Collect(maps.Keys(images[architecture]))).To(ConsistOf("sidecarguard"))
			Expect(bytes.Equal(images[architecture]["sidecarguard"], binary)).To(BeTrue(), architecture)

			info := shell.Must(buildinfo.Read(bytes.NewReader(binary)))
			modules := []component{{module, "v" + version}, {"stdlib", info.GoVersion}}
			for _, dependency := range info.Deps {
				modules = append(modules, component{dependency.Path, dependency.Version})
			}
			for _, stem := range []string{"-linux-", "-image-linux-"} {
				var sbom struct{ Components []component }
				text := read(prefix + stem + architecture + ".cdx.json")
				Expect(json.Unmarshal(text, &sbom)).To(Succeed())
				Expect(sbom.Components).To(ContainElements(modules))
				Expect(string(text)).To(ContainSubstring(`"value": "%s"`, architecture))
			}
		}
	})

	It("packages charts that hold their copies of the CRDs and presets", func(ctx context.Context) {
		Expect(runIn(ctx, dist, "helm template "+prefix+".tgz")).To(ContainSubstring("name: sidecarreports.sidecarguard.io"))
		Expect(runIn(ctx, dist, "helm template sidecarguard-presets-*.tgz --set presets.dapr.enabled=true")).To(ContainSubstring("daprd"))
		Expect(string(read(prefix + "-install.yaml"))).To(Equal(runIn(ctx, dist, binary+" manifests")))
	})

	It("gives a binary that installs and does the main job", func(ctx context.Context) {
		doesTheMainJob(ctx, binary, commit, fromManifests)
	})

	It("gives a chart that does the main job with restricted rights", func(ctx context.Context) {
		doesTheMainJob(ctx, binary, commit, "helm install sidecarguard "+dist+"/"+prefix+".tgz --namespace sidecarguard-system --create-namespace"+
			" --set 'rbac.requirements={vault,"+story.Requirement+"}'")
	})

	It("is published with charts that name the published image, and lists what is to be signed", func(ctx context.Context) {
		address, crane := shell.Must(env.ReserveAddress()), shell.Tool(ctx, "crane")
		registry := shell.Must(process.Start(filepath.Join(env.Dir, "registry.log"), nil, crane, "registry", "serve", "--address", address))
		DeferCleanup(registry.Kill)
		Expect(registry.Await(ctx, func(ctx context.Context) error { return exec.CommandContext(ctx, crane, "catalog", address).Run() })).To(Succeed())

		team := address + "/team"
		runIn(ctx, git.Dir, "make publish HELM_PUSH_FLAGS=--plain-http REGISTRY="+team)
		var digests []string
		for _, name := range []string{"sidecarguard", "charts/sidecarguard", "charts/sidecarguard-presets"} {
			digests = append(digests, team+"/"+name+"@"+strings.TrimSpace(runIn(ctx, dist, crane+" digest "+team+"/"+name+":"+version)))
		}
		Expect(strings.Fields(runIn(ctx, git.Dir, "cat .bin/pushed"))).To(Equal(digests))
		_, image, _ := strings.Cut(digests[0], "@")
		Expect(runIn(ctx, dist, "tar -xOf "+prefix+"-image.tar index.json")).To(ContainSubstring(image))
		Expect(runIn(ctx, dist, "helm template --plain-http oci://"+team+"/charts/sidecarguard --version "+version)).To(
			ContainSubstring(`image: "%s/sidecarguard:%s"`, team, version))
	})

	It("refuses a tag that the charts do not state", func(ctx context.Context) {
		git.Write("README.md", "changed")
		git.Commit(ctx)
		git.Git(ctx, "tag", "v1.99.0")
		_, err := shell.Output(exec.CommandContext(ctx, "make", "-C", git.Dir, "dist"))
		Expect(err).To(MatchError(ContainSubstring("make tag TO=1.99.0")))
	})
})

var _ = It("A binary installed from a Git URL installs and does the main job", func(ctx context.Context) {
	git, commit := tagged(ctx)
	dir := GinkgoT().TempDir()
	goEnv := func(name string) string {
		return strings.TrimSpace(shell.Must(shell.Output(exec.CommandContext(ctx, "go", "env", name))))
	}
	// Git maps the module's URL to the copy. A module cache of its own keeps this
	// version out of the real one, and -trimpath lets the two share compiled packages.
	proxies := "file://" + goEnv("GOMODCACHE") + "/cache/download," + goEnv("GOPROXY")
	GinkgoT().Setenv("GOMODCACHE", filepath.Join(dir, "modules"))
	cmd := exec.CommandContext(ctx, "go", "install", "-trimpath", "-modcacherw", module+"/cmd/sidecarguard@v"+version)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+dir, "GOPROXY="+proxies, "GONOPROXY="+module, "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+git.URL()+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	shell.Must(shell.Output(cmd))
	doesTheMainJob(ctx, filepath.Join(dir, "sidecarguard"), commit, fromManifests)
})
