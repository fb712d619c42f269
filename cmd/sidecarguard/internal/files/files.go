// Package files reads Kubernetes objects from files as people really save
// them, one object at a time, however long a List is.
//
// A file is cut into pieces without being parsed (split.go), and each piece is
// converted to JSON by kubectl's YAML library (parse.go). Cutting is cheap, so a
// file is gone through several times where that saves keeping its contents.
package files

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// AnyKind has Each visit the objects of other kinds too, since some of them are workloads.
const AnyKind = "*"

// Set is a list of files that can be read more than once.
type Set struct {
	files []*file
	// skipped is what was left out of folders.
	skipped []Skip
	// OnRead, if set, is told what share of the set the current pass has read. It runs beside visit.
	OnRead func(share float64)
}

type file struct {
	name string
	// copy holds what came from a pipe. Without it, the file is opened by name.
	copy *spool
	size int64
	// lists gives, by number, the type of each document whose items are read
	// one by one. kubectl writes it after them.
	lists map[int]header
	// sharesAnchors gives, by number, the documents whose items cannot be read one
	// by one, each with the place of the first item that needs another's anchor.
	sharesAnchors map[int]Position

	// lastWith counts the pieces up to the last that names a kind, for those that get a pass of their own.
	lastWith map[string]int

	// mayBeForeign is set on a file that was found in a dump's folder, and so need not hold objects.
	mayBeForeign bool
	// fault is the first error in such a file, and damaged tells that it may have cost one of our objects.
	fault   error
	damaged bool
	// uncut is set where such a file could not be cut into pieces, so that none of it is read.
	uncut bool
	// foreign and logs count what was skipped in a file.
	foreign, logs int
}

// Open checks that the files are whole and within the limits. A folder stands
// for the .yaml, .yml and .json files in it, and with recursive below it.
func Open(ctx context.Context, paths []string, recursive bool, stdin io.Reader) (*Set, error) {
	return openSet(ctx, paths, recursive, false, stdin)
}

// OpenDump is Open for what was saved from a cluster. In its folders, whatever is no Kubernetes object or cannot be read is skipped.
func OpenDump(ctx context.Context, paths []string, recursive bool, stdin io.Reader) (*Set, error) {
	return openSet(ctx, paths, recursive, true, stdin)
}

func openSet(ctx context.Context, paths []string, recursive, dump bool, stdin io.Reader) (*Set, error) {
	set := &Set{}
	if err := set.expand(paths, recursive, dump); err != nil {
		return nil, err
	}
	for _, f := range set.files {
		err := f.prepare(ctx, stdin)
		f.uncut = err != nil
		if err := f.tolerateText(ctx, err); err != nil {
			set.Close()
			return nil, err
		}
	}
	return set, nil
}

// Close frees the copies of what came from pipes.
func (s *Set) Close() {
	for _, f := range s.files {
		if f.copy != nil {
			f.copy.close()
		}
	}
}

// String names the files, for messages.
func (s *Set) String() string {
	var names []string
	for _, f := range s.files {
		names = append(names, f.name)
	}
	return text.Some(names, 1)
}

// Each visits, in order, the objects of the kinds that sidecarguard reads.
// Given a kind, it visits only those, and does not parse most of the others.
func (s *Set) Each(ctx context.Context, kind string, visit func(*Object) error) error {
	var total, done int64
	for _, f := range s.files {
		total += f.size
	}
	for _, f := range s.files {
		if f.uncut {
			continue
		}
		r, err := f.open()
		if err != nil {
			return err
		}
		err = f.each(ctx, watchedReader{r, func(n int) {
			done += int64(n)
			if s.OnRead != nil && total > 0 {
				s.OnRead(float64(done) / float64(total))
			}
		}}, defaultLimits, kind, visit)
		_ = r.Close() // only read from
		if err := f.tolerateText(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) open() (io.ReadCloser, error) {
	if f.copy != nil {
		return io.NopCloser(f.copy.reader()), nil
	}
	return os.Open(f.name)
}

// prepare indexes a file. A pipe is copied meanwhile, so that an endless one is refused at its first error.
func (f *file) prepare(ctx context.Context, stdin io.Reader) error {
	var r io.Reader
	if f.name == Stdin {
		f.name, r, f.copy = "standard input", stdin, &spool{}
	} else {
		opened, err := os.Open(f.name)
		if err != nil {
			return err
		}
		defer func() { _ = opened.Close() }()
		info, err := opened.Stat()
		if err != nil {
			return err
		}
		if info.Size() > defaultLimits.file {
			return fmt.Errorf("%s: %w", f.name, defaultLimits.errFile())
		}
		r = opened
		if !info.Mode().IsRegular() {
			f.copy = &spool{}
		}
	}
	if f.copy != nil {
		r = io.TeeReader(interruptible(ctx, r), f.copy)
	}
	return f.index(ctx, watchedReader{r, func(n int) { f.size += int64(n) }}, defaultLimits)
}

type watchedReader struct {
	io.Reader
	onRead func(n int)
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.onRead(n)
	return n, err
}
