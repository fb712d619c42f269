package binaries

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var product struct {
	sync.Mutex
	path string
}

// Root is the top of the checkout that this program was started in. Under -trimpath a program does not know its sources.
func Root() string { return root }

var root = findRoot()

// findRoot goes by the product's own package, since test modules have a go.mod too.
func findRoot() string {
	start, _ := os.Getwd() // Without it, or outside a checkout, the first file that is read names the fault.
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "sidecarguard", "main.go")); err == nil {
			return dir
		}
	}
	return start
}

// Sidecarguard returns the product's binary: SIDECARGUARD_BIN, else one built
// from the checkout, once per process.
func Sidecarguard(ctx context.Context) (string, error) {
	if path := os.Getenv("SIDECARGUARD_BIN"); path != "" {
		if _, err := exec.LookPath(path); err != nil {
			return "", fmt.Errorf("SIDECARGUARD_BIN: %w", err)
		}
		return filepath.Abs(path)
	}

	product.Lock()
	defer product.Unlock()
	if product.path != "" {
		return product.path, nil
	}
	path := filepath.Join(Root(), ".bin", "sidecarguard")
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	unlock, err := lock(ctx, path+".lock", io.Discard)
	if err != nil {
		return "", err
	}
	defer unlock()
	cmd := exec.CommandContext(ctx, "go", "build", "-o", path, "./cmd/sidecarguard")
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := run(cmd); err != nil {
		return "", fmt.Errorf("building sidecarguard: %w", err)
	}
	product.path = path
	return path, nil
}
