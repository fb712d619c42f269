package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// jsonKey is what a YAML key becomes. Of two with one name and different tags, such as 1 and "1", the library keeps either.
type jsonKey struct{ name, tag string }

// oldBooleans are text to the parser of checkYAML, but true or false to kubectl's.
var oldBooleans = []string{"y", "n", "yes", "no", "on", "off"}

// convertKey asks kubectl's library what a key that may not be text becomes.
func (c *checker) convertKey(key *yaml.Node) (jsonKey, error) {
	if known, found := c.converted[key]; found {
		return known, nil
	}
	asText, tag, source := jsonKey{key.Value, "!!str"}, key.Tag, key.Value
	switch {
	case key.Style == 0 && slices.Contains(oldBooleans, strings.ToLower(key.Value)):
		tag = "!!bool"
	case key.Kind != yaml.ScalarNode || !slices.Contains([]string{"!!int", "!!float", "!!bool", "!!binary"}, tag):
		return asText, nil
	case key.Style != 0:
		source = tag + " " + strconv.Quote(key.Value)
	}
	data, err := kubeyaml.YAMLToJSON([]byte("? " + source))
	if err != nil && strings.Contains(err.Error(), "unsupported map key") {
		return asText, fmt.Errorf("the key %.300s is too large a number: put it in quotes", key.Value)
	}
	var mapping map[string]json.RawMessage
	_ = json.Unmarshal(data, &mapping) // any other mistake comes up again when the whole piece is converted
	c.converted[key] = asText
	for name := range mapping {
		c.converted[key] = jsonKey{name, tag}
	}
	return c.converted[key], nil
}

// hasConvertedKey tells whether a key of compact JSON may have been a number or a boolean in YAML. It never misses one.
func hasConvertedKey(data []byte) bool {
	for {
		before, after, found := bytes.Cut(data, []byte(`":`))
		if !found {
			return false
		}
		if isConverted(before[bytes.LastIndexByte(before, '"')+1:]) {
			return true
		}
		data = after
	}
}

func isConverted(key []byte) bool {
	switch string(key) {
	case "true", "false", ".inf", "-.inf", ".nan":
		return true
	}
	digits := bytes.TrimPrefix(key, []byte("-"))
	return len(digits) > 0 && '0' <= digits[0] && digits[0] <= '9' && len(bytes.Trim(digits, "0123456789.e+-")) == 0
}

// checkKeys goes from the last key to the first.
func (c *checker) checkKeys(mapping *yaml.Node) error {
	later := map[string]*yaml.Node{}
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		key := resolved(mapping.Content[i])
		as, err := c.convertKey(key)
		switch {
		case err != nil:
			return c.fail(key, err)
		case key.Kind != yaml.ScalarNode || key.Tag == "!!null":
			return c.fail(key, errors.New("a key must be text; if this is a template, render it first"))
		case key.Style == 0 && (strings.HasPrefix(key.Value, "//") || strings.HasPrefix(key.Value, "/*")):
			// YAML would read the comment and the next key as one key.
			return c.fail(key, errors.New("JSON cannot have comments"))
		case key.Tag == "!!merge" && !canMerge(mapping.Content[i+1]):
			return c.fail(key, errors.New("<< takes a mapping, or a list of mappings"))
		case key.Tag != "!!merge" && later[as.name] != nil:
			return c.fail(later[as.name], errRepeatedKey(as.name, mapping == c.root))
		}
		later[as.name] = key
	}
	return nil
}

// checkMergedKeys refuses a key that has the name of a merged one but another type, and so does not override it.
// seen has the keys of the mapping that n is merged into, if it is. The aliases must be known to be within their limit.
func (c *checker) checkMergedKeys(n *yaml.Node, seen map[string]jsonKey) error {
	n = resolved(n)
	if n.Kind != yaml.MappingNode {
		for _, item := range n.Content {
			if err := c.checkMergedKeys(item, seen); err != nil {
				return err
			}
		}
		return nil
	}
	if seen == nil {
		seen = map[string]jsonKey{}
	}
	for pair := range slices.Chunk(n.Content, 2) {
		key, into := resolved(pair[0]), seen
		if key.Tag != "!!merge" {
			as, _ := c.convertKey(key) // checkKeys has refused any that fails
			if other, found := seen[as.name]; found && other != as {
				return c.fail(key, errRepeatedKey(as.name, false))
			}
			seen[as.name], into = as, nil
		}
		if err := c.checkMergedKeys(pair[1], into); err != nil {
			return err
		}
	}
	return nil
}

func canMerge(source *yaml.Node) bool {
	sources := []*yaml.Node{source}
	if source.Kind == yaml.SequenceNode {
		sources = source.Content
	}
	return !slices.ContainsFunc(sources, func(n *yaml.Node) bool { return resolved(n).Kind != yaml.MappingNode })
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
