package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const lockTimeout = 90 * time.Minute

// installation is a folder of the cache. Conda prefixes cannot be moved, so it
// is filled in place, beside a marker that an interrupted run leaves behind.
type installation string

func (i installation) bin() string    { return filepath.Join(string(i), "bin") }
func (i installation) marker() string { return string(i) + ".incomplete" }

func (i installation) complete() bool {
	_, err := os.Stat(i.marker())
	return errors.Is(err, fs.ErrNotExist) && len(missing(i.bin())) == 0
}

func (i installation) fill(install func() error) error {
	if err := os.WriteFile(i.marker(), nil, 0o600); err != nil {
		return err
	}
	if err := os.RemoveAll(string(i)); err != nil {
		return err
	}
	if err := install(); err != nil {
		return err
	}
	if lacking := missing(i.bin()); len(lacking) > 0 {
		return fmt.Errorf("%s still lacks %s", i.bin(), strings.Join(lacking, ", "))
	}
	return os.Remove(i.marker())
}

// lock keeps other processes out until unlock is called or this one dies.
func lock(ctx context.Context, path string, progress io.Writer) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	announce := sync.OnceFunc(func() { fmt.Fprintf(progress, "Waiting for another process that holds %s.\n", path) })
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, lockTimeout, true, func(context.Context) (bool, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			announce()
			return false, nil
		}
		return true, err
	})
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = file.Close() }, nil
}
