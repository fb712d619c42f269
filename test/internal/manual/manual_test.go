package manual

import (
	"regexp"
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

func TestPattern(t *testing.T) {
	pattern := regexp.MustCompile(Step{Output: "web  False\n5 8s\n...\ndone.\n"}.Pattern())
	for output, want := range map[string]bool{
		"web False 5 8s\ndone.\n":          true,
		"web False 5 2m3s\nmore\ndone.\n":  true,
		"web True 5 8s\ndone.\n":           false,
		"web False 4 8s\ndone.\n":          false,
		"web False 5 8s\ndone.\nerror: no": false,
	} {
		if pattern.MatchString(output) != want {
			t.Errorf("%q matches: %t", output, !want)
		}
	}
}
