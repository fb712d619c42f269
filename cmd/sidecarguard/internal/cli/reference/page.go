package main

import (
	"bytes"
	"fmt"
	"strings"
)

// page is a Markdown file in the making.
type page struct{ bytes.Buffer }

func newPage(title, source, intro string) *page {
	p := &page{}
	fmt.Fprintf(p, "# %s\n", title)
	p.block("<!-- Generated from " + source + " by `make generate`. -->")
	p.block(intro)
	return p
}

func (p *page) block(lines ...string) {
	if len(lines) > 0 {
		fmt.Fprintf(p, "\n%s\n", strings.Join(lines, "\n"))
	}
}

func (p *page) heading(name string) { p.block("## " + name) }

func (p *page) table(columns ...string) {
	p.block("| "+strings.Join(columns, " | ")+" |", strings.Repeat("|---", len(columns))+"|")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString(strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " ")
	}
	p.WriteString("|\n")
}

func code(text string) string { return "`" + text + "`" }

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func codeList(words []string) string { return code(strings.Join(words, "`, `")) }

// paragraphs gives each paragraph of a comment as one line.
func paragraphs(text string) (lines []string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		lines = append(lines, strings.Join(strings.Fields(paragraph), " "))
	}
	return lines
}
