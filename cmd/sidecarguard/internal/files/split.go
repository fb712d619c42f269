package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
)

const bufferSize = 64 << 10

// role is the part that a piece plays in its document.
type role int

const (
	// wholeDocument is a document from which nothing was cut.
	wholeDocument role = iota
	// item is one element of items.
	item
	// envelope is a document without its items. It follows them.
	envelope
	// containerLog stands for a log that was skipped. It has no text.
	containerLog
)

// piece is text that can be parsed on its own. It is valid
// only until the function that was given it returns.
type piece struct {
	role role
	text []byte
	at   Position
	// dashed is set on an item that still begins with its "- ".
	dashed bool
	// An envelope lacks gapLines lines after its line gapAfter.
	gapAfter, gapLines int
}

// position gives the place in the file of one of the piece's own lines, counted from 1.
func (p *piece) position(line int) Position {
	at := p.at
	at.Line += line - 1
	if line > p.gapAfter {
		at.Line += p.gapLines
	}
	return at
}

// cutter cuts one YAML document into pieces.
type cutter interface {
	// write takes a line, or a fragment of a very long one.
	write(fragment []byte, startsLine bool) error
	close() error
}

// splitter finds the documents of a file and hands each to a cutter.
type splitter struct {
	limits        limits
	sharesAnchors map[int]Position
	emit          func(*piece) error
	// at holds the current line, and counts the documents that are not empty.
	at Position
	// cutter is nil until the current document has content.
	cutter    cutter
	inComment bool
	log       logSkipper
}

func (f *file) split(ctx context.Context, raw io.Reader, limits limits, emit func(*piece) error) error {
	s := &splitter{limits: limits, sharesAnchors: f.sharesAnchors, emit: emit, at: Position{File: f.name}}
	var size int64
	lines := bufio.NewReaderSize(asText(watchedReader{raw, func(n int) { size += int64(n) }}), bufferSize)
	for startsLine := true; ; {
		fragment, err := lines.ReadSlice('\n')
		if startsLine && len(fragment) > 0 {
			s.at.Line++
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
			return s.at.wrap(err)
		case size > limits.file:
			return Position{File: f.name}.wrap(limits.errFile())
		case s.log.end != "":
			s.log.skip(fragment, !errors.Is(err, bufio.ErrBufferFull))
		case bytes.IndexByte(fragment, 0) >= 0:
			return s.at.wrap(errZeroByte)
		default:
			if err := s.write(fragment, startsLine); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) && s.log.end != "" {
			return s.at.wrap(errLogsCut)
		} else if errors.Is(err, io.EOF) {
			return s.endDocument()
		}
		startsLine = err == nil
	}
}

func (s *splitter) write(fragment []byte, startsLine bool) error {
	if startsLine {
		s.inComment = false
		// Joined files have byte-order marks in the middle too.
		fragment = bytes.TrimPrefix(fragment, []byte("\ufeff"))
		if bytes.HasPrefix(fragment, []byte(logsStart)) {
			s.log.start(fragment)
			return cmp.Or(s.endDocument(), s.emit(&piece{role: containerLog}))
		}
		if startsWithWord(fragment, "%YAML") {
			fragment = []byte("\n")
		}
		if startsWithWord(fragment, "---") || startsWithWord(fragment, "...") {
			if err := s.endDocument(); err != nil {
				return err
			}
			fragment = bytes.TrimLeft(fragment[3:], " \t")
		}
	}
	if s.cutter == nil {
		content := bytes.TrimLeft(fragment, " \t\n")
		switch {
		case s.inComment || len(content) == 0:
			return nil
		case content[0] == '#':
			s.inComment = true
			return nil
		case content[0] == '{' || content[0] == '[':
			s.cutter = &flowCutter{splitter: s, previous: ' '}
		default:
			s.at.Document++
			s.cutter = &blockCutter{splitter: s, document: piece{role: wholeDocument, at: s.at}}
		}
	}
	return s.cutter.write(fragment, startsLine)
}

func (s *splitter) endDocument() error {
	c := s.cutter
	s.cutter = nil
	if c == nil {
		return nil
	}
	return c.close()
}

// staysWhole tells that the current document's items must not be cut out of it.
func (s *splitter) staysWhole() bool {
	_, shares := s.sharesAnchors[s.at.Document]
	return shares
}

// grow adds text to a piece, up to its limit.
func (s *splitter) grow(p *piece, text []byte) error {
	switch size := len(p.text) + len(text); {
	case size > s.limits.object && !s.staysWhole():
		return p.at.wrap(s.limits.errObject())
	case size > s.limits.sharedAnchors:
		return s.sharesAnchors[s.at.Document].wrap(s.limits.errSharedAnchors())
	}
	p.text = append(p.text, text...)
	return nil
}

func startsWithWord(line []byte, word string) bool {
	return len(line) >= len(word) && string(line[:len(word)]) == word && (len(line) == len(word) || isSpace(line[len(word)]))
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\t' }

const logsStart, logsEnd = "==== START logs for container ", "==== END logs for container "

var errLogsCut = errors.New("a container's log has no END line: the file may be truncated")

// logSkipper passes over a container's log in the output of kubectl cluster-info dump.
type logSkipper struct {
	// end is the line that ends the current log, and empty outside of one.
	end string
	// tail is the end of the current line so far. A log that lacks a last line end runs into the END line.
	tail []byte
}

func (l *logSkipper) start(line []byte) {
	l.end = logsEnd + strings.TrimSpace(string(line[len(logsStart):]))
}

func (l *logSkipper) skip(fragment []byte, endsLine bool) {
	l.tail = append(l.tail, fragment...)
	if !endsLine {
		l.tail = append(l.tail[:0], l.tail[max(0, len(l.tail)-len(l.end)):]...)
		return
	}
	if strings.HasSuffix(strings.TrimSpace(string(l.tail)), l.end) {
		l.end = ""
	}
	l.tail = l.tail[:0]
}
