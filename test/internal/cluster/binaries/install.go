package binaries

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Kubernetes' go.mod points its staging modules at folders that its module zip leaves out.
var stagingModule = regexp.MustCompile(`(?m)^\s*(\S+) => \./staging/`)

func installFromConda(ctx context.Context, version string, into installation) error {
	_, err := run(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--prefix", string(into),
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server="+version, "kubernetes-client="+version, "etcd"))
	return err
}

func buildFromModules(ctx context.Context, r release, into installation, progress io.Writer) error {
	module := filepath.Join(string(into), "module")
	if err := os.MkdirAll(module, 0o750); err != nil {
		return err
	}
	goTool := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir = module
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false -mod=mod", "GOWORK=off")
		return run(cmd)
	}

	if _, err := goTool("mod", "init", "kubebuild"); err != nil {
		return err
	}
	kubernetes := "k8s.io/kubernetes@v" + r.kubernetes
	goModPath, err := goTool("list", "-m", "-f", "{{.GoMod}}", kubernetes)
	if err != nil {
		return err
	}
	goMod, err := os.ReadFile(goModPath)
	if err != nil {
		return err
	}
	major, minorAndPatch, _ := strings.Cut(r.kubernetes, ".")
	minor, _, _ := strings.Cut(minorAndPatch, ".")
	edit := []string{"mod", "edit", "-require=" + kubernetes}
	if r.etcd != "" {
		edit = append(edit, "-require=go.etcd.io/etcd/server/v3@v"+r.etcd)
	}
	for _, match := range stagingModule.FindAllSubmatch(goMod, -1) {
		edit = append(edit, fmt.Sprintf("-replace=%[1]s=%[1]s@v0.%[2]s", match[1], minorAndPatch))
	}
	if _, err := goTool(edit...); err != nil {
		return err
	}

	stamp := fmt.Sprintf("-s -w -X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", r.kubernetes, major, minor)
	for _, program := range append([]string{"kube-scheduler"}, programs...) {
		source, ldflags := "k8s.io/kubernetes/cmd/"+program, stamp
		if program == "etcd" {
			source, ldflags = "go.etcd.io/etcd/server/v3", "-s -w"
		}
		fmt.Fprintf(progress, "  building %s\n", program)
		if _, err := goTool("build", "-ldflags", ldflags, "-o", filepath.Join(into.bin(), program), source); err != nil {
			return err
		}
	}
	return nil
}

func run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args[:2], " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(bytes.TrimSpace(stdout)), nil
}
