package manual

import (
	"strings"
	"testing"
)

func TestCommands(t *testing.T) {
	page := strings.ReplaceAll(`# One
~~~sh
# no heading
first
~~~
~~~text
output
~~~
<!-- not run: needs Docker -->

~~~sh
skipped
~~~
## Two
~~~sh
second
~~~
## Three
`, "~", "`")
	for _, c := range []struct {
		headings []string
		want     string
	}{
		{nil, "# no heading\nfirst\nsecond\n"},
		{[]string{"One"}, "# no heading\nfirst\n"},
		{[]string{"Two"}, "second\n"},
		{[]string{"Two", "Three"}, ""},
	} {
		got, err := commands(page, c.headings)
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("under %q: got %q, %v; want %q", c.headings, got, err, c.want)
		}
	}
}
