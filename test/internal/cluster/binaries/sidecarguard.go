package binaries

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
)

var product struct {
	sync.Mutex
	path string
}

// Root is the top of the checkout that this program was compiled from.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..", "..")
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
