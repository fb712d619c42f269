package files

import (
	"errors"
	"strings"
)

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
