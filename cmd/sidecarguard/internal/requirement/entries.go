package requirement

import (
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// longRequirement is the size in bytes above which firstInvalidEntry goes first.
const longRequirement = 8 << 10

// firstInvalidEntry validates the entries of lists and maps one at a time, innermost
// first. Given all at once, the validator compares each error with every other.
func firstInvalidEntry(value any, s *schema.Structural, path *field.Path) field.ErrorList {
	switch value := value.(type) {
	case []any:
		check := entryCheck(s.Items)
		for i, entry := range value {
			if errs := check(entry, path.Index(i)); len(errs) > 0 {
				return errs
			}
		}
	case map[string]any:
		check := entryCheck(nil)
		if s.AdditionalProperties != nil {
			check = entryCheck(s.AdditionalProperties.Structural)
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			errs := check(value[key], path.Key(key))
			if property, known := s.Properties[key]; known {
				errs = firstInvalidEntry(value[key], &property, path.Child(key))
			}
			if len(errs) > 0 {
				return errs
			}
		}
	}
	return nil
}

func entryCheck(s *schema.Structural) func(entry any, path *field.Path) field.ErrorList {
	if s == nil {
		return func(any, *field.Path) field.ErrorList { return nil }
	}
	validator := validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI())
	return func(entry any, path *field.Path) field.ErrorList {
		if errs := firstInvalidEntry(entry, s, path); len(errs) > 0 {
			return errs
		}
		return validation.ValidateCustomResource(path, entry, validator)
	}
}
