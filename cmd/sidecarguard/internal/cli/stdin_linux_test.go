package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
)

func TestAPipeIsWarnedOfAndLeftUnread(t *testing.T) {
	for name, c := range map[string]struct {
		text               string
		from, requirements []string
		open, warns        bool
	}{
		"manifests":           {text: "kind: Pod", warns: true},
		"a slow writer":       {open: true, warns: true},
		"an empty pipe":       {},
		"read by -f":          {text: "kind: Pod", requirements: []string{"-"}},
		"files given instead": {text: "kind: Pod", from: []string{"dump.yaml"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stdin, writer, err := os.Pipe()
			g.Expect(err).NotTo(HaveOccurred())
			defer stdin.Close()
			g.Expect(writer.WriteString(c.text)).To(Equal(len(c.text)))
			if !c.open {
				g.Expect(writer.Close()).To(Succeed())
			}
			var stderr strings.Builder
			cmd := &cobra.Command{Use: "scan"}
			cmd.SetIn(stdin)
			cmd.SetErr(&stderr)
			warnOfUnreadInput(cmd, c.from, c.requirements)
			g.Expect(strings.Contains(stderr.String(), "add --from -")).To(Equal(c.warns))
			_ = writer.Close()
			g.Expect(io.ReadAll(stdin)).To(BeEquivalentTo(c.text))
		})
	}
}
