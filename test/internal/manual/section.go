package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// Section is the text under one of a page's second-level headings, on one line.
func Section(page, heading string) (string, error) {
	text, err := os.ReadFile(filepath.Join(binaries.Root(), page))
	if err != nil {
		return "", err
	}
	_, section, found := strings.Cut(string(text), "\n## "+heading+"\n")
	if !found {
		return "", fmt.Errorf("%s has no heading %q", page, heading)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	return strings.Join(strings.Fields(section), " "), nil
}
