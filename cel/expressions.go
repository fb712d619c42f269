package cel

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	celgo "github.com/google/cel-go/cel"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// The fields that hold a user's CEL.
const fieldWhen, fieldNames = "spec.when", "spec.requiredContainer.namesExpression"

const ofObject, ofNamespace = "object", "namespaceObject"

// expression is CEL that needs no variables and can be an operand of &&.
// The zero value stands for a test that does not apply.
type expression struct {
	cel string
	// readsNamespace keeps it out of match conditions, where namespaceObject is null.
	readsNamespace bool
	// annotations are those of object that a user's expression may read. It is nil for others.
	annotations *Keys
	// literals are the strings that a user's expression spells out. It is nil for others.
	literals *Keys
}

// clauses are the parts of a verdict. A violation is all of the tests holding,
// so the API server may take them in any order.
type clauses struct {
	included                    expression
	selected, namespaceSelected expression
	asks                        expression
	marks
	when expression

	// mayAsk is what asks implies without a look at the namespace.
	mayAsk expression
}

func newClauses(spec *v1alpha1.SidecarRequirementSpec, excluded []string) (c clauses, err error) {
	c.included = outside(excluded)
	if spec.Target == v1alpha1.TargetPod {
		c.included.cel += " && !" + entry(ofObject, "annotations", corev1.MirrorPodAnnotationKey) + ".hasValue()"
	}
	c.selected = expression{cel: selectorCEL(ofObject, spec.Selector)}
	c.namespaceSelected = expression{cel: selectorCEL(ofNamespace, spec.NamespaceSelector), readsNamespace: true}

	if a := spec.Annotation; a != nil {
		own := valueOf(ofObject, "annotations", a.Key)
		c.asks = expression{cel: valueAsks(a, own)}
		if a.InheritFromNamespace {
			c.mayAsk = expression{cel: fmt.Sprintf(`(%s == "" || %s)`, own, c.asks.cel)}
			effective := fmt.Sprintf(`(%s != "" ? %s : %s)`, own, own, valueOf(ofNamespace, "annotations", a.Key))
			c.asks = expression{cel: valueAsks(a, effective), readsNamespace: true}
		}
	}
	if spec.When != "" {
		if c.when, err = userExpression(spec.Target, fieldWhen, spec.When, celgo.BoolType); err != nil {
			return c, err
		}
	}
	c.marks, err = newMarks(spec)
	return c, err
}

func outside(namespaces []string) expression {
	return expression{cel: not("request.namespace in " + list(namespaces))}
}

func specPath(target v1alpha1.Target) string {
	if target == v1alpha1.TargetDeployment {
		return "object.spec.template.spec"
	}
	return "object.spec"
}

func valueAsks(a *v1alpha1.AnnotationOptIn, value string) string {
	beyondASCII := func(r rune) bool { return r > unicode.MaxASCII }
	switch {
	case len(a.Values) == 0:
		return not(value + `.lowerAscii() in ["", "false"]`)
	case !a.IgnoreCase:
		return value + " in " + list(a.Values)
	case !strings.ContainsFunc(strings.Join(a.Values, ""), beyondASCII):
		return value + ".lowerAscii() in " + list(mapped(a.Values, strings.ToLower))
	}
	// Only a regular expression folds the case of other scripts.
	return value + ".matches(" + quote("(?i)^(?:"+strings.Join(mapped(a.Values, regexp.QuoteMeta), "|")+")$") + ")"
}

func selectorCEL(of string, selector *v1alpha1.LabelSelector) string {
	var terms []string
	for _, term := range selectorTerms(selector) {
		label := entry(of, "labels", term.Key)
		test := label + ".hasValue()"
		if len(term.Values) > 0 {
			// No label value is "/", so an absent label is in no list.
			test = label + `.orValue("/") in ` + list(term.Values)
		}
		if term.Operator == metav1.LabelSelectorOpNotIn || term.Operator == metav1.LabelSelectorOpDoesNotExist {
			test = not(test)
		}
		terms = append(terms, test)
	}
	return strings.Join(terms, " && ")
}

// selectorTerms gives a selector as expressions alone, in a stable order.
func selectorTerms(selector *v1alpha1.LabelSelector) []metav1.LabelSelectorRequirement {
	if selector == nil {
		return nil
	}
	var terms []metav1.LabelSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		terms = append(terms, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{string(selector.MatchLabels[key])}})
	}
	for _, e := range selector.MatchExpressions {
		values := mapped(e.Values, func(v v1alpha1.LabelValue) string { return string(v) })
		terms = append(terms, metav1.LabelSelectorRequirement{Key: e.Key, Operator: e.Operator, Values: values})
	}
	return terms
}

func entry(of, field, key string) string {
	return fmt.Sprintf("%s.metadata.?%s[?%s]", of, field, quote(key))
}

func valueOf(of, field, key string) string { return entry(of, field, key) + `.orValue("")` }

func not(test string) string { return "!(" + test + ")" }

// all joins the tests that apply, one to a line.
func all(tests ...expression) expression {
	var joined expression
	var lines []string
	for _, t := range tests {
		if t.cel != "" {
			lines = append(lines, t.cel)
			joined.readsNamespace = joined.readsNamespace || t.readsNamespace
		}
	}
	joined.cel = strings.Join(lines, " &&\n")
	return joined
}

// quote is the only way by which a user's string enters CEL. For valid UTF-8,
// Go's escapes are CEL's, and ASCII output does not vary with Unicode's version.
func quote(s string) string { return strconv.QuoteToASCII(s) }

func list(values []string) string { return "[" + strings.Join(mapped(values, quote), ", ") + "]" }

func mapped[From, To any](values []From, f func(From) To) []To {
	var out []To
	for _, v := range values {
		out = append(out, f(v))
	}
	return out
}
