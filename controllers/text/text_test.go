package text_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

func TestCleanSpellsOutWhatDoesNotPrint(t *testing.T) {
	NewWithT(t).Expect(text.Clean("a\x1b[2J\n\u202eпуть 'é'")).To(Equal(`a\x1b[2J\n\u202eпуть 'é'`))
}

func TestClipKeepsWithinItsLimitAndWholeCharacters(t *testing.T) {
	g := NewWithT(t)
	for limit := 4; limit < 20; limit++ {
		clipped := text.Clip(strings.Repeat("路\n🙂", 10), limit)
		g.Expect(len(clipped)).To(BeNumerically("<=", limit))
		g.Expect(utf8.ValidString(clipped)).To(BeTrue())
		g.Expect(clipped).To(HaveSuffix("..."))
	}
	g.Expect(text.Clip("four", 4)).To(Equal("four"))
}

func TestListsNameAFewAndCountTheRest(t *testing.T) {
	g := NewWithT(t)
	items := []string{"a\n", "b", "c", "d", "e"}
	g.Expect(text.List(items)).To(Equal(`a\n, b, c and 2 more`))
	g.Expect(text.Some(items, 4)).To(Equal("a\n, b, c, d and 1 more"))
	g.Expect(text.Some(items[1:], 4)).To(Equal("b, c, d, e"))
}
