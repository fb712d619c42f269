package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"
)

// toJSON gives the JSON that kubectl would send for a piece.
func (p *piece) toJSON(limits limits) ([]byte, error) {
	if !utf8.Valid(p.text) {
		return nil, p.position(firstInvalidLine(p.text)).wrap(errors.New("this line is not UTF-8: save as UTF-8"))
	}
	if bytes.HasPrefix(p.text, []byte("{")) {
		// A repeated key is named when the object is decoded.
		if compact, err := jsontext.AppendFormat(nil, p.text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true)); err == nil {
			return compact, nil
		}
	}
	data, ok := p.convertPlain()
	if !ok {
		var err error
		if data, err = p.convertChecked(limits); err != nil {
			return nil, err
		}
	}
	// The library limits indentation and brackets apart, and JSON is limited in their sum.
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxDepth && !json.Valid(data) {
		return nil, p.at.wrap(errDepth)
	}
	return data, nil
}

// convertPlain parses a piece only once, and gives up on any that needs checkYAML.
func (p *piece) convertPlain() (data []byte, ok bool) {
	if hasIndicator(p.text, '&') && hasIndicator(p.text, '*') {
		return nil, false
	}
	text := p.text
	if !p.dashed {
		// The library ignores whatever follows the first value. Within a list, that is a syntax error.
		text = slices.Concat([]byte("-\n "), bytes.ReplaceAll(text, []byte("\n"), []byte("\n ")))
	}
	list, err := yaml.YAMLToJSONStrict(text)
	if err != nil || bytes.Contains(list, []byte(`"//`)) || bytes.Contains(list, []byte(`"/*`)) || hasConvertedKey(list) {
		return nil, false
	}
	return list[1 : len(list)-1], true
}

// convertChecked is not strict, since the library takes a key that overrides a merge for a repeated one.
func (p *piece) convertChecked(limits limits) ([]byte, error) {
	if err := checkYAML(p, limits); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSON(p.text)
	if err != nil {
		return nil, p.syntaxError(err)
	}
	if p.dashed {
		data = data[1 : len(data)-1]
	}
	return data, nil
}

// hasIndicator tells whether text may define an anchor (&) or use one (*). It never misses one.
func hasIndicator(text []byte, indicator byte) bool {
	for from := 0; ; {
		i := bytes.IndexByte(text[from:], indicator) + from
		if i < from {
			return false
		}
		// Some line ends are not ASCII.
		startsToken := i == 0 || text[i-1] >= utf8.RuneSelf || strings.IndexByte(" \t\n[{,:?", text[i-1]) >= 0
		from = i + 1
		if startsToken && from < len(text) && anchorName.Match(text[from:from+1]) {
			return true
		}
	}
}

var (
	anchorName    = regexp.MustCompile(`[\w-]`)
	yamlError     = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)

	errUnknownAnchor = errors.New("unknown anchor")
)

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

// syntaxError gives an error of a YAML library its place in the file, and its likely cause.
func (p *piece) syntaxError(err error) error {
	message, line := err.Error(), 1
	if match := yamlError.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		if n, err := strconv.Atoi(match[1]); err == nil {
			line = n
		}
	}
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := bytes.Cut(p.text, []byte("*"+match[1]))
		line += bytes.Count(before, []byte("\n"))
		return p.position(line).wrap(fmt.Errorf("not valid YAML or JSON: %w '%s' referenced", errUnknownAnchor, match[1]))
	}
	switch {
	case strings.Contains(message, "max depth"):
		return p.position(line).wrap(errDepth)
	case strings.Contains(message, "excessive aliasing"):
		return p.at.wrap(errAliasedValues)
	case strings.Contains(message, "end of stream") || line >= bytes.Count(p.text, []byte("\n")) && !bytes.HasSuffix(p.text, []byte("\n")):
		message += "; the file may be truncated"
	}
	for _, slip := range commonSlips {
		if slip.sign.Match(p.text) {
			message += "; " + slip.hint
			break
		}
	}
	return p.position(line).wrap(fmt.Errorf("not valid YAML or JSON: %s", message))
}

func firstInvalidLine(text []byte) int {
	n := 0
	for line := range bytes.Lines(text) {
		n++
		if !utf8.Valid(line) {
			break
		}
	}
	return n
}
