package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	indent      = "   "
	proseWidth  = 92
	readingTime = 4 * time.Second
)

// ANSI styles.
const (
	bold  = "1"
	green = "32"
	cyan  = "36"
	red   = "31"
)

// screen tells the story. For a file or a pipe it neither colors nor pauses.
type screen struct {
	out             io.Writer
	watched, styled bool
	chapters        int
}

func newScreen(out *os.File) *screen {
	watched := term.IsTerminal(int(out.Fd()))
	return &screen{out: out, watched: watched, styled: watched && os.Getenv("NO_COLOR") == ""}
}

func (s *screen) style(code, text string) string {
	if !s.styled {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// chapter leaves time to read the last one, then opens the next.
func (s *screen) chapter(ctx context.Context, title string) {
	if s.watched && s.chapters > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(readingTime):
		}
	}
	s.chapters++
	fmt.Fprintf(s.out, "\n%s\n", s.style(bold, fmt.Sprintf("%d. %s", s.chapters, title)))
}

func (s *screen) say(format string, args ...any) {
	fmt.Fprintln(s.out)
	s.print(wrap(fmt.Sprintf(format, args...)))
}

// conclude states what the chapters before it have shown.
func (s *screen) conclude(format string, args ...any) {
	fmt.Fprintf(s.out, "\n%s\n", s.style(bold+";"+green, fmt.Sprintf(format, args...)))
}

func (s *screen) command(line string) {
	fmt.Fprintln(s.out)
	s.print(s.style(cyan, "$ "+line))
}

func (s *screen) print(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(s.out, indent+strings.TrimSuffix(line, "\n"))
	}
}

func wrap(text string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= proseWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}
