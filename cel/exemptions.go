package cel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

const (
	// maxTable leaves room in the 100,000 characters that the API server allows an expression.
	maxTable = 64 << 10
	// maxExemption is the bound of an entry of status.neverRefused.
	maxExemption = 2048
)

// Exemption names pods that are never refused: "NAMESPACE", or "NAMESPACE/SELECTOR" with a selector as kubectl takes it.
type Exemption = string

// ExemptionOf names the pods that a selector selects in a namespace.
func ExemptionOf(namespace string, selector labels.Selector) Exemption {
	return strings.TrimSuffix(namespace+"/"+selector.String(), "/")
}

// ExemptedBy lists what a requirement exempts from every policy: its injector's namespace, and what that injector depends on.
func ExemptedBy(injector v1alpha1.Injector) (list []Exemption) {
	if injector.Service != nil {
		list = append(list, injector.Service.Namespace)
	}
	for _, d := range injector.DependsOn {
		selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: selectorTerms(d.Selector)})
		if err != nil { // the schema has checked it
			selector = labels.Everything()
		}
		list = append(list, ExemptionOf(d.Namespace, selector))
	}
	return list
}

// Exemptions is a set that fits in a policy. It is immutable, and the zero value is empty.
type Exemptions struct {
	list        []Exemption
	byNamespace map[string]exempted
	widened     []string
}

// exempted are the pods of one namespace. Without selectors, they are all of them.
type exempted struct {
	selectors []labels.Selector
	// row is their line of the policy's table.
	row string
}

// NewExemptions joins the lists. If their selectors do not fit in one expression, it exempts whole
// namespaces instead, those with the longest selectors first.
func NewExemptions(lists ...[]Exemption) Exemptions {
	e := Exemptions{byNamespace: map[string]exempted{}}
	texts := map[string][]string{}
	for _, entry := range sortedSet(lists...) {
		namespace, selector, _ := strings.Cut(entry, "/")
		texts[namespace] = append(texts[namespace], selector)
	}
	size := 0
	for namespace, selectors := range texts {
		if !slices.Contains(selectors, "") {
			e.byNamespace[namespace] = newExempted(namespace, selectors)
			if e.byNamespace[namespace].row == "" {
				e.widened = append(e.widened, namespace)
			}
		}
		size += len(e.byNamespace[namespace].row)
	}
	longestFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(len(e.byNamespace[b].row), len(e.byNamespace[a].row)), cmp.Compare(a, b))
	}
	for _, namespace := range slices.SortedFunc(maps.Keys(texts), longestFirst) {
		pods := e.byNamespace[namespace]
		if size > maxTable {
			size, pods, e.widened = size-len(pods.row), exempted{}, append(e.widened, namespace)
		}
		e.byNamespace[namespace] = pods
		if pods.row == "" {
			e.list = append(e.list, namespace)
			continue
		}
		e.list = append(e.list, mapped(texts[namespace], func(selector string) Exemption { return namespace + "/" + selector })...)
	}
	slices.Sort(e.list)
	slices.Sort(e.widened)
	return e
}

// newExempted gives the whole namespace for a selector that cannot be kept.
func newExempted(namespace string, texts []string) (pods exempted) {
	var cells []string
	for _, text := range texts {
		selector, err := labels.Parse(text)
		if err != nil || selector.Empty() || len(namespace)+len(text) >= maxExemption {
			return exempted{}
		}
		terms, _ := selector.Requirements()
		pods.selectors = append(pods.selectors, selector)
		cells = append(cells, "["+strings.Join(mapped(terms, parsedTerm), ", ")+"]")
	}
	pods.row = quote(namespace) + ": [" + strings.Join(cells, ",\n") + "]"
	return pods
}

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.NotIn: metav1.LabelSelectorOpNotIn, selection.NotEquals: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

func parsedTerm(term labels.Requirement) string {
	operator := cmp.Or(selectorOperators[term.Operator()], metav1.LabelSelectorOpIn)
	return labelTerm(metav1.LabelSelectorRequirement{Key: term.Key(), Operator: operator, Values: slices.Sorted(slices.Values(term.ValuesUnsorted()))})
}

// List gives the set in order. It must not be changed.
func (e Exemptions) List() []Exemption { return e.list }

// Widened lists the namespaces that are exempt as a whole only because their selectors did not fit.
func (e Exemptions) Widened() []string { return e.widened }

// Equal tells whether both have the same entries.
func (e Exemptions) Equal(other Exemptions) bool { return slices.Equal(e.list, other.list) }

// Whole tells whether every pod of a namespace is exempt.
func (e Exemptions) Whole(namespace string) bool {
	pods, found := e.byNamespace[namespace]
	return found && pods.row == ""
}

// Include tells whether a pod with these labels is exempt.
func (e Exemptions) Include(namespace string, podLabels Pairs) bool {
	return e.Whole(namespace) ||
		slices.ContainsFunc(e.byNamespace[namespace].selectors, func(s labels.Selector) bool { return s.Matches(podLabels) })
}

// Lacking returns the entries of a list that the set does not have.
func (e Exemptions) Lacking(list []Exemption) (lacking []Exemption) {
	for _, entry := range list {
		if _, found := slices.BinarySearch(e.list, entry); !found && !e.Whole(NamespaceOf(entry)) {
			lacking = append(lacking, entry)
		}
	}
	return lacking
}

// NamespaceOf is the namespace of an exemption's pods.
func NamespaceOf(entry Exemption) string {
	namespace, _, _ := strings.Cut(entry, "/")
	return namespace
}

// tests gives expressions of which one holds for an exempt object.
func (e Exemptions) tests(target v1alpha1.Target) []string {
	var whole, rows []string
	for _, namespace := range slices.Sorted(maps.Keys(e.byNamespace)) {
		if row := e.byNamespace[namespace].row; row != "" {
			rows = append(rows, row)
		} else {
			whole = append(whole, namespace)
		}
	}
	tests := inLists("request.namespace in %s", whole)
	if len(rows) == 0 {
		return tests
	}
	pod := ofObject
	if target == v1alpha1.TargetDeployment {
		pod = "object.spec.template"
	}
	const table = "{\n%s\n}[?request.namespace].orValue([]).exists(selector, selector.all(term,\n%s))"
	return append(tests, fmt.Sprintf(table, strings.Join(rows, ",\n"), termHolds(pod)))
}

// inLists fills in a test once for each part of a list of names or UIDs, so that none is too long for an expression.
func inLists(test string, values []string) (tests []string) {
	const perList = 1000
	for part := range slices.Chunk(values, perList) {
		tests = append(tests, fmt.Sprintf(test, list(part)))
	}
	return tests
}
