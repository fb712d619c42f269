package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parser turns the pieces of one file into JSON.
type parser struct {
	limits limits
	// anchors are those that the pieces of the current document have defined so far.
	anchors            map[string]*yaml.Node
	document, anchored int
	// allowance is how much more JSON the file's aliases may expand to.
	allowance int
}

func newParser(limits limits) *parser {
	return &parser{limits: limits, allowance: limits.object}
}

var (
	aliasName = regexp.MustCompile(`\*([\w-]+)`)
	yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func (p *parser) toJSON(in *piece) ([]byte, error) {
	if in.at.Document != p.document {
		p.document, p.anchors, p.anchored = in.at.Document, nil, 0
	}
	if !utf8.Valid(in.text) {
		return nil, in.position(firstInvalidLine(in.text)).wrap(errors.New("this line is not UTF-8: save as UTF-8"))
	}
	var compact bytes.Buffer
	if bytes.HasPrefix(in.text, []byte("{")) && json.Compact(&compact, in.text) == nil {
		return compact.Bytes(), nil
	}
	root, err := p.parseYAML(in)
	if err != nil {
		return nil, err
	}
	p.allowance += p.limits.expansion * len(in.text)
	c := converter{piece: in, limits: p.limits, budget: min(p.allowance, 2*p.limits.object)}
	if err := c.value(root, 0); err != nil {
		return nil, err
	}
	if err := c.checkLimits(0); err != nil {
		return nil, err
	}
	p.allowance -= c.spent()
	if in.role == head || in.role == item {
		if p.keepAnchors(root) {
			p.anchored += len(in.text)
		}
		if p.anchored > p.limits.anchored {
			return nil, in.at.wrap(p.limits.errAnchored())
		}
	}
	return c.out, nil
}

// parseYAML parses a piece whose aliases may refer to earlier pieces. A
// decoder's anchors outlast a document, so one put in front declares stand-ins
// for those, which are then overwritten with the real nodes.
func (p *parser) parseYAML(in *piece) (*yaml.Node, error) {
	front, frontLines := p.standIns(in.text), 0
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader(front), bytes.NewReader(in.text)))
	var declared, document, extra yaml.Node
	var err error
	if front != "" {
		frontLines = strings.Count(front, "\n")
		if err = decoder.Decode(&declared); err == nil {
			for _, standIn := range declared.Content[0].Content {
				*standIn = *p.anchors[standIn.Anchor]
			}
		}
	}
	if err == nil {
		err = decoder.Decode(&document)
	}
	if err == nil {
		if err = decoder.Decode(&extra); err == nil {
			err = errors.New("a second value follows this one")
		} else if errors.Is(err, io.EOF) {
			err = nil
		}
	}
	if err != nil {
		return nil, p.syntaxError(in, err, frontLines)
	}
	root := document.Content[0]
	if frontLines > 0 {
		walk(root, func(n *yaml.Node) { n.Line -= frontLines })
	}
	if in.dashed {
		if len(root.Content) != 1 || root.Kind != yaml.SequenceNode {
			return nil, in.at.wrap(errors.New("this item is not one value"))
		}
		root = root.Content[0]
	}
	return root, nil
}

func (p *parser) standIns(text []byte) string {
	if len(p.anchors) == 0 {
		return ""
	}
	var declarations []string
	seen := map[string]bool{}
	for _, match := range aliasName.FindAllSubmatch(text, -1) {
		if name := string(match[1]); p.anchors[name] != nil && !seen[name] {
			seen[name] = true
			declarations = append(declarations, "&"+name+" 0")
		}
	}
	if len(declarations) == 0 {
		return ""
	}
	return "[" + strings.Join(declarations, ", ") + "]\n---\n"
}

func (p *parser) keepAnchors(root *yaml.Node) (found bool) {
	walk(root, func(n *yaml.Node) {
		if n.Anchor == "" {
			return
		}
		if p.anchors == nil {
			p.anchors = map[string]*yaml.Node{}
		}
		p.anchors[n.Anchor], found = n, true
	})
	return found
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

// commonSlips explain syntax errors whose cause is hard to see.
var commonSlips = []struct {
	sign *regexp.Regexp
	hint string
}{
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence (```) around it"},
	{regexp.MustCompile(`\x{a0}`), "it holds a no-break space (U+00A0), as text copied from a web page may"},
	{regexp.MustCompile(`(?m)\A(\{(?s:.*)^)?\s*/[/*]`), "JSON cannot have comments"},
	{regexp.MustCompile(`\A[^{](?s:.*)\n\t`), "YAML is indented with spaces, not tabs"},
}

func (p *parser) syntaxError(in *piece, err error, frontLines int) error {
	message, line := err.Error(), 1
	if match := yamlError.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		if n, err := strconv.Atoi(match[1]); err == nil {
			line = max(1, n-frontLines)
		}
	}
	switch {
	case strings.Contains(message, "max depth"):
		return in.position(line).wrap(p.limits.errDepth())
	case strings.Contains(message, "end of stream") || line >= bytes.Count(in.text, []byte("\n")) && !bytes.HasSuffix(in.text, []byte("\n")):
		message += "; the file may be truncated"
	}
	for _, slip := range commonSlips {
		if slip.sign.Match(in.text) {
			message += "; " + slip.hint
			break
		}
	}
	return in.position(line).wrap(fmt.Errorf("not valid YAML or JSON: %s", message))
}

func firstInvalidLine(text []byte) int {
	n := 0
	for line := range bytes.Lines(text) {
		if n++; !utf8.Valid(line) {
			break
		}
	}
	return n
}
