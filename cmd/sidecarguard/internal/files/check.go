package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// checkYAML names the line of a mistake that sigs.k8s.io/yaml lets pass, or refuses without a line.
// It also bounds the bytes that aliases expand to: the library counts only values, however long.
func checkYAML(p *piece, limits limits) error {
	decoder := yaml.NewDecoder(bytes.NewReader(p.text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); err != nil {
		return p.syntaxError(err)
	}
	switch err := decoder.Decode(&second); {
	case err == nil:
		return p.syntaxError(errors.New("a second value follows this one"))
	case !errors.Is(err, io.EOF):
		return p.syntaxError(err)
	}
	c := checker{piece: p, limits: limits, root: document.Content[0], anchorSizes: map[*yaml.Node]int{}, converted: map[*yaml.Node]jsonKey{}}
	if p.dashed {
		if len(c.root.Content) != 1 || c.root.Kind != yaml.SequenceNode {
			return p.at.wrap(errors.New("this item is not one value"))
		}
		c.root = c.root.Content[0]
	}
	if err := c.check(c.root); err != nil || len(c.converted) == 0 {
		return err
	}
	return c.checkMergedKeys(c.root, nil)
}

type checker struct {
	piece  *piece
	limits limits
	root   *yaml.Node
	// size is that of the nodes so far, in bytes, with their aliases expanded.
	size        int
	anchorSizes map[*yaml.Node]int
	// converted has the keys that JSON does not take as they are written.
	converted map[*yaml.Node]jsonKey
}

func (c *checker) fail(n *yaml.Node, err error) error { return c.piece.position(n.Line).wrap(err) }

func (c *checker) check(n *yaml.Node) error {
	start := c.size
	c.size += 1 + len(n.Value) + c.anchorSizes[n.Alias]
	switch {
	case c.size > c.limits.expanded(len(c.piece.text)):
		return c.piece.at.wrap(c.limits.errExpansion())
	case n.Kind == yaml.AliasNode && c.anchorSizes[n.Alias] == 0:
		return c.fail(n, fmt.Errorf("the anchor %.300q holds an alias of itself", n.Value))
	case n.Tag == "!!float" && slices.Contains([]string{".inf", ".nan"}, strings.ToLower(strings.TrimLeft(n.Value, "+-"))):
		return c.fail(n, fmt.Errorf("%s is a number that JSON cannot hold: put it in quotes", n.Value))
	}
	for _, child := range n.Content {
		if err := c.check(child); err != nil {
			return err
		}
	}
	if n.Anchor != "" {
		c.anchorSizes[n] = c.size - start
	}
	if n.Kind == yaml.MappingNode {
		return c.checkKeys(n)
	}
	return nil
}
