package files

import (
	"bytes"
	"errors"
	"regexp"
)

// blockCutter cuts indented YAML. A short document stays whole, which is right
// for all of YAML. Of a long one, the items are told apart by their indentation.
type blockCutter struct {
	*splitter
	document, item piece
	long           bool
	state          blockState
	// line is the line being cut. It lags while the start of a long document is gone through again.
	line int
	// keyIndent is that of the document's keys, dashIndent that of the dashes of items.
	keyIndent, dashIndent int
}

type blockState int

const (
	beforeItems blockState = iota
	afterItemsKey
	inItems
	afterItems
)

var blockItemsKey = regexp.MustCompile(`^(items|"items"|'items')[ \t]*:([ \t]+#.*)?\s*$`)

func (c *blockCutter) write(fragment []byte, startsLine bool) error {
	if c.long {
		return c.cut(fragment, startsLine)
	}
	if c.staysWhole() {
		return c.grow(&c.document, fragment)
	}
	c.document.text = append(c.document.text, fragment...)
	if len(c.document.text) <= c.limits.whole {
		return nil
	}
	start := c.document.text
	c.long, c.document.text, c.line, c.keyIndent = true, nil, c.document.at.Line-1, indentOf(start)
	for line := range bytes.Lines(start) {
		if err := c.cut(line, true); err != nil {
			return err
		}
	}
	return nil
}

func (c *blockCutter) cut(fragment []byte, startsLine bool) error {
	if startsLine {
		c.line++
		if err := c.advance(fragment); err != nil {
			return err
		}
	}
	if c.state == inItems {
		return c.grow(&c.item, fragment)
	}
	return c.grow(&c.document, fragment)
}

// advance changes the state by the line that comes next.
func (c *blockCutter) advance(line []byte) error {
	indent := indentOf(line)
	if c.state == inItems && indent > c.dashIndent {
		return nil
	}
	content := bytes.TrimLeft(line, " \t\n")
	if len(content) == 0 || content[0] == '#' {
		return nil
	}
	dash := startsWithWord(content, "-")
	switch {
	case c.state == afterItemsKey && dash:
		c.state, c.dashIndent = inItems, indent
		c.document.role, c.document.gapAfter = envelope, c.line-c.document.at.Line
		c.startItem()
		return nil
	case c.state == inItems && dash && indent == c.dashIndent:
		err := c.emit(&c.item)
		c.startItem()
		return err
	case c.state == inItems && indent > c.keyIndent:
		return c.here().wrap(errors.New("this line is indented less than the item that it is part of"))
	case c.state == inItems:
		c.state, c.document.gapLines = afterItems, c.line-c.document.at.Line-c.document.gapAfter
		if err := c.emit(&c.item); err != nil {
			return err
		}
	case c.state == afterItemsKey:
		c.state = beforeItems
	}
	if indent == c.keyIndent && blockItemsKey.Match(content) {
		if c.state == afterItems {
			return c.here().wrap(errRepeatedKey("items", true))
		}
		c.state = afterItemsKey
	}
	return nil
}

func (c *blockCutter) startItem() {
	at := c.here()
	at.Item = c.item.at.Item + 1
	c.item = piece{role: item, dashed: true, at: at, text: c.item.text[:0]}
}

func (c *blockCutter) here() Position {
	at := c.document.at
	at.Line = c.line
	return at
}

func (c *blockCutter) close() error {
	if c.state == inItems {
		if err := c.emit(&c.item); err != nil {
			return err
		}
	}
	return c.emit(&c.document)
}

func indentOf(line []byte) int {
	n := 0
	for n < len(line) && line[n] == ' ' {
		n++
	}
	return n
}
