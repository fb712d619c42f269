// Package node adds a real scheduler, kubelet, containerd and image registry to a local cluster.
package node

import (
	"context"
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

const (
	// Registry takes pushes and serves pulls, over plain HTTP.
	Registry = "localhost:5000"
	// Name is the node's.
	Name = "real"
	// WebhookImage runs the command webhook.
	WebhookImage = "example.com/webhook:1"

	// Debian's containerd is known to work with this kubelet.
	version        = "1.34"
	serviceAddress = "10.96.0.1"
	dir            = "/run/node"
)

//go:embed prepare.sh containerd.toml kubelet.yaml network.conflist
var files embed.FS

// Lacks says what keeps this machine from running a node. It may download Kubernetes.
func Lacks(ctx context.Context) error {
	if !sandbox.Entered() && (runtime.GOOS != "linux" || os.Geteuid() != 0) {
		return errors.New("a kubelet needs Linux and root")
	}
	bin, err := binaries.Kubernetes(ctx, version, os.Stderr)
	return errors.Join(err, sandbox.Programs("containerd", "ctr", "runc", "/usr/lib/cni/bridge", "docker-registry",
		filepath.Join(bin, "kubelet"), filepath.Join(bin, "kube-scheduler")))
}

// Start brings up a cluster whose one node has the fixtures' images, until the suite ends.
func Start(ctx context.Context) *fixture.Env {
	GinkgoHelper()
	Expect(sandbox.Entered()).To(BeTrue(), "a node may start only inside the sandbox")
	shell.Must(shell.Output(exec.CommandContext(ctx, "bash", "-euc", string(shell.Must(files.ReadFile("prepare.sh"))))))
	certificate, key, err := cert.GenerateSelfSignedCertKey(serviceAddress, nil, nil)
	Expect(err).NotTo(HaveOccurred())

	env := fixture.NewEnv(ctx, cluster.Options{
		Version:   version,
		NoKubelet: true,
		// Without kube-proxy, the API server reaches a webhook's Service only by its endpoints.
		APIServerFlags:         []string{"--kubelet-preferred-address-types=InternalIP", "--enable-aggregator-routing"},
		ControllerManagerFlags: []string{"--root-ca-file=" + write("service.crt", certificate)},
	})
	serveKubernetesService(ctx, env, shell.Must(tls.X509KeyPair(certificate, key)))
	launch(filepath.Join(env.BinDir, "kube-scheduler"), "--kubeconfig="+env.Kubeconfig, "--secure-port=0", "--leader-elect=false")
	launch("docker-registry", "serve", write("registry.yaml",
		fmt.Appendf(nil, "{version: 0.1, storage: {filesystem: {rootdirectory: /var/lib/registry}}, http: {addr: %q}}", Registry)))

	write("cni/pods.conflist", shell.Must(files.ReadFile("network.conflist")))
	containerd := launch("containerd", "--config="+write("containerd.toml", shell.Must(files.ReadFile("containerd.toml"))))
	Expect(containerd.Await(ctx, func(ctx context.Context) error {
		_, err := ctr(ctx, "version")
		return err
	})).To(Succeed())
	DeferCleanup(removeContainers)
	loadImages(ctx, env)

	kubelet := launch(filepath.Join(env.BinDir, "kubelet"), "--kubeconfig="+env.Kubeconfig, "--hostname-override="+Name,
		"--node-ip="+serviceAddress, "--config="+write("kubelet.yaml", shell.Must(files.ReadFile("kubelet.yaml"))))
	Expect(kubelet.Await(ctx, func(ctx context.Context) error {
		_, err := env.Kubectl(ctx, "wait", "--for=condition=Ready", "node/"+Name, "--timeout=5s")
		return err
	})).To(Succeed())
	return env
}

// Load imports an image archive, as `kind load image-archive` does.
func Load(ctx context.Context, archive string) {
	GinkgoHelper()
	shell.Must(ctr(ctx, "images", "import", archive))
}

func loadImages(ctx context.Context, env *fixture.Env) {
	GinkgoHelper()
	for program, image := range map[string]string{"idle": "example.com/pause:1", "webhook": WebhookImage} {
		binary := filepath.Join(dir, program)
		shell.Must(shell.Output(shell.Script(ctx, env, fmt.Sprintf(`
			CGO_ENABLED=0 go build -o %[1]s ./test/release/internal/node/%[2]s
			.ci/image %[3]s %[1]s.tar %[4]s=%[1]s`, binary, program, image, runtime.GOARCH))))
		Load(ctx, binary+".tar")
	}
	shell.Must(ctr(ctx, "images", "tag", "example.com/pause:1", "example.com/app:1", injector.DefaultImage))
}

// serveKubernetesService stands in for kube-proxy, for the one Service that pods need.
func serveKubernetesService(ctx context.Context, env *fixture.Env, certificate tls.Certificate) {
	GinkgoHelper()
	proxy := httputil.NewSingleHostReverseProxy(shell.Must(url.Parse(env.Config.Host)))
	// It adds no credentials: each pod's own token passes through.
	proxy.Transport = shell.Must(rest.TransportFor(rest.AnonymousClientConfig(env.Config)))
	proxy.FlushInterval = -1
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // Each watch ends in an error.
	server := &http.Server{
		Handler:           proxy,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: time.Minute,
	}
	listener := shell.Must((&net.ListenConfig{}).Listen(ctx, "tcp", serviceAddress+":443"))
	go func() { _ = server.ServeTLS(listener, "", "") }() // It ends with Close.
	DeferCleanup(server.Close)
}

// removeContainers has runc remove their cgroups, which would outlive the namespaces.
func removeContainers(ctx context.Context) {
	for task := range strings.FieldsSeq(shell.Must(ctr(ctx, "tasks", "list", "--quiet"))) {
		_, _ = ctr(ctx, "tasks", "delete", "--force", task) // It may have ended meanwhile.
	}
}

func ctr(ctx context.Context, args ...string) (string, error) {
	return shell.Output(exec.CommandContext(ctx, "ctr", append([]string{"--namespace=k8s.io"}, args...)...))
}

func launch(program string, args ...string) *process.Process {
	GinkgoHelper()
	p := shell.Must(process.Start(filepath.Join(dir, filepath.Base(program)+".log"), nil, program, args...))
	DeferCleanup(p.Kill)
	return p
}

func write(file string, content []byte) string {
	GinkgoHelper()
	path := filepath.Join(dir, file)
	Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}
