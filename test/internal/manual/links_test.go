package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var (
	checkout = os.DirFS("../../..")

	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func prose(g Gomega, file string) string {
	text, err := fs.ReadFile(checkout, file)
	g.Expect(err).NotTo(HaveOccurred())
	return codeBlock.ReplaceAllString(string(text), "")
}

// anchors are spelled as GitHub spells them.
func anchors(g Gomega, page string) (all []string) {
	for _, heading := range headingLine.FindAllStringSubmatch(prose(g, page), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkResolvesAndTheReadmeListsEveryPage(t *testing.T) {
	g := NewWithT(t)
	pages, err := fs.Glob(checkout, "docs/*.md")
	g.Expect(pages, err).NotTo(BeEmpty())
	for _, page := range pages {
		g.Expect(prose(g, "README.md")).To(ContainSubstring("](%s)", page))
	}
	for _, page := range append(pages, "README.md") {
		for _, match := range link.FindAllStringSubmatch(prose(g, page), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			if strings.Contains(file, "://") {
				continue
			}
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			} else if anchor != "" && !slices.Contains(anchors(g, target), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", page, match[1])
			}
		}
	}
}

func TestEachAlertLinksToItsOwnSteps(t *testing.T) {
	g := NewWithT(t)
	const page = "docs/monitoring.md"
	alerts := strings.Split(prose(g, "config/prometheus/alerts.yaml"), "- alert: ")[1:]
	g.Expect(alerts).NotTo(BeEmpty())
	for _, alert := range alerts {
		name, _, _ := strings.Cut(alert, "\n")
		g.Expect(alert).To(MatchRegexp(`runbook_url: \S+/%s#%s\n`, page, strings.ToLower(name)))
		g.Expect(prose(g, page)).To(MatchRegexp(`\n### %s\n([^#\n].*\n|\n)*1\. `, name), "%s has no numbered steps", name)
	}
}
