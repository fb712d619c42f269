package main

import (
	"reflect"
	"testing"
	"testing/fstest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

func TestSpecRows(t *testing.T) {
	for properties, want := range map[string]string{
		`{a: {description: "a is x\n| y.\n\nMore.", default: 1m}}`:       "| `a` | `1m` | X \\| y. |\n",
		`{a: {description: "a picks. Default: all."}}`:                   "| `a` | all | Picks. |\n",
		`{a: {description: "a is Up or Down.", enum: [Up, Down]}}`:       "| `a` | | `Up` or `Down`. |\n",
		`{a: {description: "a is Upper or Down.", enum: [Up, Down]}}`:    "| `a` | | Upper or Down. Values: `Up`, `Down`. |\n",
		`{selector: {description: "S.", properties: {matchLabels: {}}}}`: "| `selector` | | S. |\n",
		`{a: {description: "A.", maxItems: 2, items: {required: [b], properties: {b: {description: "B."}}}}}`: "| `a[]` | | A. Maximum 2. |\n" +
			"| `a[].b` | required | B. |\n",
	} {
		g, p, spec := NewWithT(t), &page{}, schema{}
		g.Expect(yaml.Unmarshal([]byte(properties), &spec.Properties)).To(Succeed())
		writeSpec(p, "", spec)
		g.Expect(p.String()).To(Equal(want))
	}
}

func TestAReasonNeedsMeaningAndAdvice(t *testing.T) {
	const row = "// SidecarReport Healing=False: It is late.\n// Do: Rest.\n"
	for comment, rows := range map[string]int{
		row:                        1,
		row + "//\n// A remark.\n": 1,
		row + "//\n" + row:         2,
		"":                         0,
		"// SidecarReport Healing=False: It is late.\n":    0,
		"// SidecarReport Healing=False:\n// Do: Rest.\n":  0,
		row + "//\n// SidecarRequirement Ready=False: X\n": 0,
	} {
		entries, err := readEntries(fstest.MapFS{"a.go": {Data: []byte("package a\nconst (\n" + comment + "ReasonTired = \"Tired\"\n)")}})
		g := NewWithT(t)
		g.Expect(entries).To(HaveLen(rows), comment)
		g.Expect(err != nil).To(Equal(rows == 0), comment)
	}
}

func TestFlagItems(t *testing.T) {
	for want, flag := range map[string]pflag.Flag{
		"- `-f, --file...`: File.":     {Name: "file", Shorthand: "f", Usage: "File; may be repeated", DefValue: "[]"},
		"- `--a`: A. Default `x,y`.":   {Name: "a", Usage: "A", DefValue: "[x,y]"},
		"- `--a`: A (default: least).": {Name: "a", Usage: "A (default: least)", DefValue: "0"},
	} {
		NewWithT(t).Expect(item(&flag)).To(Equal(want))
	}
}

func TestJSONKeys(t *testing.T) {
	type Row struct {
		At     time.Time `json:"at,omitzero"`
		Hidden string    `json:"-"`
	}
	type answer struct {
		Row
		Rows []*Row `json:"rows"`
		Last *Row   `json:"last"`
		Next *Row   `json:"next"`
	}
	lines := merged(newKeyLister().lines(place{command: "c"}, reflect.TypeFor[answer]()))
	NewWithT(t).Expect(lines).To(Equal([]string{"at", "rows[]: at", "last, next: like rows[]"}))
}
