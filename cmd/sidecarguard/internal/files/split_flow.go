package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
)

// flowCutter cuts JSON, and YAML in braces such as kubectl's -o kyaml, by
// counting brackets. Each value at the top counts as a document, and a bare
// array, as jq writes one, as a List.
type flowCutter struct {
	*splitter
	document, item piece
	// into is the piece that text goes to, and nil between documents and between items.
	into  *piece
	depth int
	// itemDepth is the depth just inside the items' bracket, and 0 outside of it.
	itemDepth int

	quote            byte
	escaped, comment bool
	// previous is the last byte of the fragment before.
	previous byte
}

var flowItemsKey = regexp.MustCompile(`[{,\s](items|"items"|'items')$`)

var (
	// structural has the bytes that matter inside a piece and outside of quotes.
	structural  = [256]bool{'{': true, '}': true, '[': true, ']': true, ',': true, '"': true, '\'': true, '#': true}
	beforeQuote = [256]bool{' ': true, '\t': true, '\n': true, '{': true, '[': true, ',': true, ':': true, '\'': true}
	depthChange = [256]int{'{': 1, '[': 1, '}': -1, ']': -1}
)

func (c *flowCutter) write(fragment []byte, _ bool) error {
	// fragment[from:i] is yet to be added to the current piece.
	from := 0
	flush := func(to int) (err error) {
		if c.into != nil {
			err = c.grow(c.into, fragment[from:to])
		}
		from = to
		return err
	}
	for i := c.next(fragment, 0); i < len(fragment); i = c.next(fragment, i+1) {
		b := fragment[i]
		if i > 0 {
			c.previous = fragment[i-1]
		}
		if b == '#' && isSpace(c.previous) {
			c.comment = true
			continue
		}
		// Within an unquoted word, such as it's, a quote means nothing.
		if (b == '"' || b == '\'') && beforeQuote[c.previous] {
			c.quote = b
		}
		if c.into != nil && c.depth > max(1, c.itemDepth) { // deep inside a piece, which nothing here can end
			c.depth += depthChange[b]
			continue
		}
		if err := flush(i); err != nil {
			return err
		}
		taken, err := c.take(b)
		if err != nil {
			return err
		}
		if taken {
			from = i + 1
		}
	}
	if len(fragment) > 0 {
		c.previous = fragment[len(fragment)-1]
	}
	return flush(len(fragment))
}

// next finds the first byte from i on that matters, past quotes and comments.
func (c *flowCutter) next(fragment []byte, i int) int {
	if c.comment {
		c.comment = !bytes.HasSuffix(fragment, []byte("\n"))
		return len(fragment)
	}
	for ; c.quote != 0 && i < len(fragment); i++ {
		switch b := fragment[i]; {
		case c.escaped:
			c.escaped = false
		case b == c.quote:
			c.quote = 0
		case b == '\\':
			c.escaped = c.quote == '"'
		}
	}
	const indentation = 0x2020202020202020
	for i+8 <= len(fragment) && binary.LittleEndian.Uint64(fragment[i:]) == indentation {
		i += 8
	}
	inPiece := c.into != nil
	for i < len(fragment) && !structural[fragment[i]] && (inPiece || isSpace(fragment[i])) {
		i++
	}
	return i
}

// take acts on a byte that may begin or end a piece. It tells whether the byte is used up.
func (c *flowCutter) take(b byte) (bool, error) {
	switch {
	case c.depth == 0:
		return c.startDocument(b)
	case c.depth == c.itemDepth && (b == ',' || b == ']'):
		return true, c.endItem(b == ']')
	case c.depth == c.itemDepth && b == '}':
		return false, c.at.wrap(errors.New("found } where the items should end with ]"))
	case c.depth == 1 && depthChange[b] < 0:
		c.document.text = append(c.document.text, b)
		c.depth, c.into = 0, nil
		return true, c.emit(&c.document)
	case c.depth == 1 && b == '[' && c.itemDepth == 0 && c.atItemsKey() && !c.staysWhole():
		return true, c.startItems()
	case c.into == nil:
		at := c.at
		at.Item = c.item.at.Item + 1
		c.item, c.into = piece{role: item, at: at, text: c.item.text[:0]}, &c.item
	}
	c.depth += depthChange[b]
	return false, nil
}

func (c *flowCutter) startDocument(b byte) (bool, error) {
	if b != '{' && b != '[' {
		return false, c.at.wrap(fmt.Errorf("found %q after the bracket that ends the document", rune(b)))
	}
	c.at.Document++
	c.document, c.item.at.Item, c.depth = piece{role: wholeDocument, at: c.at, text: c.document.text[:0]}, 0, 1
	if b == '[' && !c.staysWhole() {
		c.document.role, c.itemDepth = envelope, 1
		c.document.text = append(c.document.text, `{"apiVersion":"v1","kind":"List","items":[]}`...)
		return true, nil
	}
	c.into = &c.document
	return false, nil
}

func (c *flowCutter) atItemsKey() bool {
	key, found := bytes.CutSuffix(bytes.TrimRight(c.document.text, " \t\n"), []byte(":"))
	key = bytes.TrimRight(key, " \t")
	return found && flowItemsKey.Match(key[max(0, len(key)-len(` "items"`)):])
}

func (c *flowCutter) startItems() error {
	if c.document.role == envelope {
		return c.at.wrap(errRepeatedKey("items", false))
	}
	c.document.role, c.document.gapAfter = envelope, c.at.Line-c.document.at.Line+1
	c.document.text = append(c.document.text, "[]"...)
	c.depth, c.itemDepth, c.into = 2, 2, nil
	return nil
}

func (c *flowCutter) endItem(last bool) error {
	if c.into != nil {
		if err := c.emit(c.into); err != nil {
			return err
		}
	}
	c.into = nil
	if !last {
		return nil
	}
	c.depth, c.itemDepth = c.depth-1, 0
	if c.depth == 0 {
		return c.emit(&c.document)
	}
	c.into, c.document.gapLines = &c.document, c.at.Line-c.document.at.Line+1-c.document.gapAfter
	return nil
}

func (c *flowCutter) close() error {
	if c.depth == 0 {
		return nil
	}
	at := c.at
	if c.into == &c.item {
		at.Item = c.item.at.Item
	}
	return at.wrap(errors.New("a bracket or quote is still open at the end: the file may be truncated"))
}
