// Package requirement gets SidecarRequirements without a cluster, from presets
// and from files, as the API server would have stored them.
package requirement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Kind is the kind of a requirement.
const Kind = "SidecarRequirement"

// maxRequirements bounds what grows with their number: each judges every pod,
// and each policy names every injector's namespace.
const maxRequirements = 1000

// Set holds compiled requirements by name.
type Set struct {
	scope   cel.Scope
	entries map[string]entry
}

type entry struct {
	requirement *v1alpha1.SidecarRequirement
	rule        *cel.Rule
	// origin says where it came from, for messages.
	origin string
}

// NewSet returns an empty set whose rules will have the given exclusions.
func NewSet(scope cel.Scope) *Set { return &Set{scope: scope, entries: map[string]entry{}} }

// AddPreset adds the preset of that name, as it is shipped.
func (s *Set) AddPreset(ctx context.Context, name string) error {
	preset, err := LoadPreset(ctx, name, Overrides{})
	if err != nil {
		return err
	}
	return s.add(preset.Requirement, "the preset "+name, cel.Recompile)
}

// AddFiles adds the requirements in the files, of which there must be one at least.
func (s *Set) AddFiles(ctx context.Context, from *files.Set) error {
	found := false
	err := from.Each(ctx, "", func(object *files.Object) error {
		if object.Kind != Kind {
			return nil
		}
		found = true
		if err := object.CheckLists(&v1alpha1.SidecarRequirement{}); err != nil {
			return err
		}
		admitted, err := admit(ctx, object.JSON)
		if err != nil {
			// The schema decides. Where a field's name or type is wrong, this says it more plainly.
			return cmp.Or(object.Diagnose(&v1alpha1.SidecarRequirement{}), object.Wrap(err))
		}
		if _, err := model.NewWindows(admitted.Spec.Remediation.Windows); err != nil {
			return object.Wrap(fmt.Errorf("%s: %w", v1alpha1.ReasonInvalidWindow, err))
		}
		if err := s.add(admitted, object.At.String(), cel.Compile); err != nil {
			return object.Wrap(err)
		}
		return nil
	})
	if err == nil && !found {
		return fmt.Errorf("%s: %w", from, errNone)
	}
	return err
}

var errNone = errors.New("no SidecarRequirement found")

func (s *Set) add(r *v1alpha1.SidecarRequirement, origin string, compile func(string, *v1alpha1.SidecarRequirementSpec, cel.Scope) (*cel.Rule, error)) error {
	rule, err := compile(r.Name, &r.Spec, s.scope)
	if err != nil {
		return fmt.Errorf("%s: %w", v1alpha1.ReasonInvalidExpression, err)
	}
	if first, taken := s.entries[r.Name]; taken {
		if !equality.Semantic.DeepEqual(first.rule.Spec(), rule.Spec()) {
			return fmt.Errorf("metadata.name: already taken, with another spec, by %s", first.origin)
		}
		return nil
	}
	if len(s.entries) == maxRequirements {
		return fmt.Errorf("more than the limit of %d requirements", maxRequirements)
	}
	s.entries[r.Name] = entry{r, rule, origin}
	return nil
}

// Requirements lists the requirements by name, with their defaults.
func (s *Set) Requirements() []*v1alpha1.SidecarRequirement {
	var requirements []*v1alpha1.SidecarRequirement
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		requirements = append(requirements, s.entries[name].requirement)
	}
	return requirements
}

// Exemptions are the pods that these requirements, taken together, say are never refused.
func Exemptions(rules []*cel.Rule) cel.Exemptions {
	var declared []cel.Exemption
	for _, rule := range rules {
		declared = append(declared, cel.ExemptedBy(rule.Spec().Injector)...)
	}
	return cel.NewExemptions(declared)
}

// Rules lists the rules by name.
func (s *Set) Rules() []*cel.Rule {
	var rules []*cel.Rule
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		rules = append(rules, s.entries[name].rule)
	}
	return rules
}
