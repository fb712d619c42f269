// Package manual finds the commands in the README and the pages under docs, so
// that tests run what readers are told to. A block fenced as ```sh is a command,
// unless the line before it is a comment such as <!-- not run: needs Docker -->.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// Script joins a page's commands in order: all of them, or those under the given headings.
func Script(page string, headings ...string) (string, error) {
	text, err := os.ReadFile(filepath.Join(binaries.Root(), page))
	if err != nil {
		return "", err
	}
	script, err := commands(string(text), headings)
	if err != nil {
		return "", fmt.Errorf("%s: %w", page, err)
	}
	return script, nil
}

func commands(text string, headings []string) (string, error) {
	var script strings.Builder
	var heading, previous string
	var fenced, wanted bool
	missing := slices.Clone(headings)
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(trimmed, "```"):
			fenced = !fenced
			wanted = trimmed == "```sh" && !strings.HasPrefix(previous, "<!-- not run:") &&
				(len(headings) == 0 || slices.Contains(headings, heading))
		case wanted:
			script.WriteString(line)
			missing = slices.DeleteFunc(missing, func(h string) bool { return h == heading })
		case !fenced && strings.HasPrefix(line, "#"):
			heading = strings.TrimLeft(trimmed, "# ")
		}
		if trimmed != "" {
			previous = trimmed
		}
	}
	switch {
	case len(missing) > 0:
		return "", fmt.Errorf("no commands under the headings %q", missing)
	case script.Len() == 0:
		return "", fmt.Errorf("no block is fenced as %s", "```sh")
	}
	return script.String(), nil
}
