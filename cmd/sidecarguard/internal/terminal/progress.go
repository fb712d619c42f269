package terminal

import (
	"fmt"
	"io"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Progress is one line that is rewritten in place. Off a terminal it writes nothing.
type Progress struct {
	out     io.Writer
	shownAt time.Time
}

// NewProgress writes to w if that is a terminal.
func NewProgress(w io.Writer) *Progress {
	if !isTerminal(w) {
		return &Progress{}
	}
	return &Progress{out: w}
}

// Showf replaces the line, at most ten times a second.
func (p *Progress) Showf(format string, args ...any) {
	if p.out == nil || time.Since(p.shownAt) < 100*time.Millisecond {
		return
	}
	p.shownAt = time.Now()
	_, _ = fmt.Fprintf(p.out, "\r%s\x1b[K", text.Clean(fmt.Sprintf(format, args...)))
}

// Clear takes the line away.
func (p *Progress) Clear() {
	if !p.shownAt.IsZero() {
		_, _ = fmt.Fprint(p.out, "\r\x1b[K")
		p.shownAt = time.Time{}
	}
}
