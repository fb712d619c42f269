// Package terminal writes for people and for programs. Whatever passes through
// it reaches the terminal as text, never as a control sequence.
package terminal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Tone is how good or bad a piece of news is.
type Tone string

// The tones, as ANSI colours.
const (
	Plain   Tone = ""
	Good    Tone = "32"
	Warning Tone = "33"
	Bad     Tone = "31"
	Heading Tone = "1"
)

// Cell is text in a tone.
type Cell struct {
	Text string
	Tone Tone
}

// Cells makes plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i := range texts {
		cells[i].Text = texts[i]
	}
	return cells
}

// Printer writes lines and tables. Flush reports any failure to write.
type Printer struct {
	out    *bufio.Writer
	colour bool
	// started and gap put one empty line between paragraphs, and none around them.
	started, gap bool
}

// NewPrinter colours its output only on a terminal, and not under NO_COLOR.
func NewPrinter(w io.Writer) *Printer {
	return &Printer{out: bufio.NewWriter(w), colour: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// Paragraph sets what follows apart from what came before.
func (p *Printer) Paragraph() { p.gap = p.started }

// Linef writes one line.
func (p *Printer) Linef(tone Tone, format string, args ...any) {
	p.writeLine(p.paint(tone, text.Clean(fmt.Sprintf(format, args...))))
}

// maxAligned keeps one very long cell from padding every other row to its width.
const maxAligned = 128

// Table writes rows in aligned columns, under a heading if there is one.
func (p *Printer) Table(heading []string, rows [][]Cell) {
	if len(heading) > 0 {
		cells := Cells(heading...)
		for i := range cells {
			cells[i].Tone = Heading
		}
		rows = append([][]Cell{cells}, rows...)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if width := utf8.RuneCountInString(text.Clean(cell.Text)); width <= maxAligned {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			clean := text.Clean(cell.Text)
			line.WriteString(p.paint(cell.Tone, clean))
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", max(0, widths[i]-utf8.RuneCountInString(clean))+2))
			}
		}
		p.writeLine(strings.TrimRight(line.String(), " "))
	}
}

// Flush writes what is buffered.
func (p *Printer) Flush() error { return p.out.Flush() }

func (p *Printer) writeLine(line string) {
	if p.gap {
		line = "\n" + line
	}
	p.started, p.gap = true, false
	_, _ = p.out.WriteString(line + "\n") // the writer keeps its error for Flush
}

func (p *Printer) paint(tone Tone, s string) string {
	if !p.colour || tone == Plain {
		return s
	}
	return "\x1b[" + string(tone) + "m" + s + "\x1b[0m"
}
