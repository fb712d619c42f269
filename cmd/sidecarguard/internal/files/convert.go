package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// converter writes a YAML node as the JSON that kubectl would send for it.
// sigs.k8s.io/yaml cannot serve: it takes only text, bounds no expansion across
// items, and either lets repeated keys pass or refuses a merge that is overridden.
type converter struct {
	piece  *piece
	limits limits
	out    []byte
	// unwritten counts the work that may write little or nothing: merges, their keys, and long numbers.
	unwritten, budget int
}

// oldBooleans are strings to YAML 1.2, but booleans to kubectl.
var oldBooleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

func (c *converter) spent() int { return len(c.out) + c.unwritten }

func (c *converter) fail(n *yaml.Node, err error) error { return c.piece.position(n.Line).wrap(err) }

func (c *converter) checkLimits(depth int) error {
	switch {
	case depth > c.limits.depth:
		return c.piece.at.wrap(c.limits.errDepth())
	case c.spent() > c.budget:
		return c.piece.at.wrap(c.limits.errExpansion())
	}
	return nil
}

func (c *converter) value(n *yaml.Node, depth int) error {
	if err := c.checkLimits(depth); err != nil {
		return err
	}
	switch n = resolved(n); n.Kind {
	case yaml.MappingNode:
		c.out = append(c.out, '{')
		err := c.members(n, map[string]bool{}, depth)
		c.out = append(c.out, '}')
		return err
	case yaml.SequenceNode:
		c.out = append(c.out, '[')
		for i, element := range n.Content {
			if i > 0 {
				c.out = append(c.out, ',')
			}
			if err := c.value(element, depth+1); err != nil {
				return err
			}
		}
		c.out = append(c.out, ']')
		return nil
	default:
		return c.scalar(n)
	}
}

// members writes the keys that are not yet written. As in kubectl, a key or a
// merge overrides what stands before it, so they are taken last to first.
func (c *converter) members(mapping *yaml.Node, written map[string]bool, depth int) error {
	own := make(map[string]*yaml.Node, len(mapping.Content)/2)
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		key, value := resolved(mapping.Content[i]), mapping.Content[i+1]
		var err error
		switch {
		case key.Kind != yaml.ScalarNode:
			err = c.fail(key, errors.New("a key must be text; if this is a template, render it first"))
		case key.Style == 0 && (strings.HasPrefix(key.Value, "//") || strings.HasPrefix(key.Value, "/*")):
			// YAML would read the comment and the next key as one key.
			err = c.fail(key, errors.New("JSON cannot have comments"))
		case key.Tag == "!!merge":
			err = c.merge(value, written, depth+1)
		case own[key.Value] != nil:
			err = c.fail(own[key.Value], errRepeatedKey(key.Value, depth == 0))
		case !written[key.Value]:
			if len(written) > 0 {
				c.out = append(c.out, ',')
			}
			written[key.Value] = true
			c.text(key.Value)
			c.out = append(c.out, ':')
			err = c.value(value, depth+1)
		}
		if err != nil {
			return err
		}
		own[key.Value] = key
	}
	return nil
}

func (c *converter) merge(source *yaml.Node, written map[string]bool, depth int) error {
	sources := []*yaml.Node{source}
	if source.Kind == yaml.SequenceNode {
		sources = source.Content
	}
	for _, source := range sources {
		mapping := resolved(source)
		if mapping.Kind != yaml.MappingNode {
			return c.fail(source, errors.New("<< takes a mapping, or a list of mappings"))
		}
		c.unwritten += 1 + len(mapping.Content)
		for i := 0; i < len(mapping.Content); i += 2 {
			c.unwritten += len(resolved(mapping.Content[i]).Value)
		}
		if err := c.checkLimits(depth); err != nil {
			return err
		}
		if err := c.members(mapping, written, depth); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) scalar(n *yaml.Node) error {
	switch n.Tag {
	case "!!null":
		c.out = append(c.out, "null"...)
	case "!!bool", "!!int", "!!float", "!!binary":
		var value any
		if err := n.Decode(&value); err != nil {
			return c.fail(n, err)
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return c.fail(n, fmt.Errorf("%s is a number that JSON cannot hold: put it in quotes", n.Value))
		}
		c.out = append(c.out, encoded...)
		c.unwritten += max(0, len(n.Value)-len(encoded))
	default:
		if boolean, ok := oldBooleans[n.Value]; ok && n.Style == 0 {
			c.out = append(c.out, boolean...)
		} else {
			c.text(n.Value)
		}
	}
	return nil
}

func (c *converter) text(s string) {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == '"' || s[i] == '\\' {
			encoded, _ := json.Marshal(s) // a string always encodes
			c.out = append(c.out, encoded...)
			return
		}
	}
	c.out = append(append(append(c.out, '"'), s...), '"')
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// errRepeatedKey refuses what kubectl lets pass, since keeping the last value would silently drop objects.
func errRepeatedKey(key string, atTop bool) error {
	if atTop {
		return fmt.Errorf("the field %.300q is given twice; if two files were joined, put a line with --- between them", key)
	}
	return fmt.Errorf("the field %.300q is given twice", key)
}
