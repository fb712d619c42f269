package requirement

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
)

func addSpec(t *testing.T, set *Set, fields string) error {
	t.Helper()
	text := `{"apiVersion":"sidecarguard.io/v1alpha1","kind":"SidecarRequirement","metadata":{"name":"mine"},
		"spec":{"annotation":{"key":"a"},"requiredContainer":{"name":"proxy"}` + fields + `}}`
	from, err := files.Open(t.Context(), []string{files.Stdin}, false, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	return set.AddFiles(t.Context(), from)
}

// The validator alone would take minutes over these.
func TestLongListsAreRefusedAtTheirFirstInvalidEntry(t *testing.T) {
	const entries = 100_000
	var pairs strings.Builder
	for i := range entries {
		fmt.Fprintf(&pairs, `"k%d":"!",`, i)
	}
	list := "[" + strings.Repeat(`"!",`, entries) + `"!"]`
	for want, fields := range map[string]string{
		"spec.excludeNamespaces[0]":                   `,"excludeNamespaces":` + list,
		"spec.selector.matchLabels[k]":                `,"selector":{"matchLabels":{` + pairs.String() + `"k":"!"}}`,
		"spec.inject.container.env[0].name: Required": `,"inject":{"container":{"name":"proxy","image":"a","env":[` + strings.Repeat("{},", entries) + `{}]}}`,
		"spec.selector.matchExpressions[0].values[0]": `,"selector":{"matchExpressions":[{"key":"k","operator":"In","values":` + list + `}]}`,
	} {
		if err := addSpec(t, NewSet(cel.Scope{}), fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q in it", err, want)
		}
	}
}

func TestALongValidRequirementIsAccepted(t *testing.T) {
	args := strings.Repeat(`"--flag",`, longRequirement/8)
	if err := addSpec(t, NewSet(cel.Scope{}), `,"inject":{"container":{"name":"proxy","image":"a","resources":{"limits":{"cpu":1}},"args":[`+args+`"a"]}}`); err != nil {
		t.Error(err)
	}
}

func TestTheNumberOfRequirementsIsLimited(t *testing.T) {
	for before, fits := range map[int]bool{maxRequirements - 1: true, maxRequirements: false} {
		set := NewSet(cel.Scope{})
		for i := range before {
			set.entries[fmt.Sprint(i)] = entry{}
		}
		if err := addSpec(t, set, ""); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "limit of 1000 requirements") {
			t.Errorf("after %d: got %v", before, err)
		}
	}
}

// Commands take the presets on trust.
func TestEachPresetIsValidAndCompiles(t *testing.T) {
	for _, name := range PresetNames() {
		preset, err := LoadPreset(t.Context(), name, Overrides{})
		if err != nil {
			t.Fatal(err)
		}
		from, err := files.Open(t.Context(), []string{files.Stdin}, false, strings.NewReader(preset.Text))
		if err != nil {
			t.Fatal(err)
		}
		set := NewSet(cel.Scope{})
		if err := set.AddFiles(t.Context(), from); err != nil || !reflect.DeepEqual(set.Requirements()[0], preset.Requirement) {
			t.Errorf("as a file, %s gives %+v and not %+v: %v", name, set.Requirements(), preset.Requirement, err)
		}
		from.Close()
	}
}
