package files

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
)

const spoolInMemory = 8 << 20

// spool keeps what came from a pipe: in memory while it is small, then in a
// temporary file that only the user can read.
type spool struct {
	memory []byte
	disk   *os.File
	onDisk int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.disk == nil && len(s.memory)+len(p) <= spoolInMemory {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	if s.disk == nil {
		if s.disk, err = os.CreateTemp("", "sidecarguard-"); err != nil {
			return 0, fmt.Errorf("a long pipe needs a temporary file; set TMPDIR, or save it and name the file: %w", err)
		}
		// Where an open file can be removed, not even a crash leaves it behind.
		_ = os.Remove(s.disk.Name())
	}
	n, err = s.disk.Write(p)
	s.onDisk += int64(n)
	return n, err
}

func (s *spool) reader() io.Reader {
	if s.disk == nil {
		return bytes.NewReader(s.memory)
	}
	return io.MultiReader(bytes.NewReader(s.memory), io.NewSectionReader(s.disk, 0, s.onDisk))
}

func (s *spool) close() {
	if s.disk != nil {
		_ = s.disk.Close()
		_ = os.Remove(s.disk.Name())
	}
}

// interruptible lets Ctrl-C end a read from a pipe or terminal that stays silent.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
