package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// Step is a command that a page shows after "$ " in a block fenced as ```console, with what it is said to print.
type Step struct{ Command, Output string }

// Session lists a page's steps in order.
func Session(page string) ([]Step, error) {
	text, err := os.ReadFile(filepath.Join(binaries.Root(), page))
	if err != nil {
		return nil, err
	}
	var steps []Step
	inside := false
	for line := range strings.Lines(string(text)) {
		switch command, isCommand := strings.CutPrefix(line, "$ "); {
		case strings.HasPrefix(line, "```"):
			inside = line == "```console\n"
		case inside && isCommand:
			steps = append(steps, Step{Command: strings.TrimSpace(command)})
		case inside && len(steps) > 0:
			steps[len(steps)-1].Output += line
		}
	}
	if len(steps) == 0 {
		return nil, fmt.Errorf("%s shows no command with its output", page)
	}
	return steps, nil
}

var age = regexp.MustCompile(`\b\d+s\b`)

// Pattern matches what the command may print. Line breaks and ages may differ, and "..." stands for any text.
func (s Step) Pattern() string {
	pattern := regexp.QuoteMeta(strings.Join(strings.Fields(s.Output), " "))
	pattern = age.ReplaceAllLiteralString(pattern, `\d[\dms]+`)
	return `(?s)^\s*` + strings.NewReplacer(` \.\.\. `, `.*`, ` \.\.\.`, `.*`, `\.\.\. `, `.*`, `\.\.\.`, `.*`, " ", `\s+`).Replace(pattern) + `\s*$`
}
