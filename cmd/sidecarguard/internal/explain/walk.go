package explain

import (
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// walk puts a verdict into words. It decides nothing: the verdict says which step ended it.
type walk struct {
	rule      *cel.Rule
	object    cel.Object
	namespace *cel.Namespace
	// noun is what the object is: "pod", "template" or "Deployment".
	noun string
	// tests are those of the rule's `when`.
	tests []test
	// namesKeys and whenKeys are the keys that its two expressions mention.
	namesKeys, whenKeys cel.Keys
}

func newWalk(rule *cel.Rule, namespace *cel.Namespace) walk {
	return walk{rule: rule, namespace: namespace, tests: testsOf(rule.Spec()), namesKeys: rule.Mentions(cel.StepNames), whenKeys: rule.Mentions(cel.StepWhen)}
}

// subject judges an object of this kind, which its steps call by the noun.
func (w walk) subject(kind, noun string, object cel.Object) Subject {
	w.noun, w.object = noun, object
	v := w.rule.Evaluate(w.input())
	return Subject{Kind: kind, Verdict: v.Outcome, Steps: w.steps(v)}
}

func (w walk) input() *cel.Input {
	return cel.NewInput(w.rule.Spec().Target, w.object, w.namespace.Name, w.namespace)
}

// steps describes each step up to the one that decided.
func (w walk) steps(v cel.Verdict) []Step {
	var steps []Step
	for _, name := range w.rule.Steps() {
		last := name == v.Step
		step := Step{Step: name}
		if last && v.Outcome == cel.Failed {
			step.Detail = "the expression failed: " + v.Err.Error()
		} else {
			step.Detail = w.describe(name, v, !last || v.Outcome == cel.Violation)
		}
		if step.Detail != "" {
			steps = append(steps, step)
		}
		if last {
			break
		}
	}
	return steps
}

// describe says why a step let the object go on towards a violation, or did not.
func (w walk) describe(step cel.Step, v cel.Verdict, passed bool) string {
	spec, namespace := w.rule.Spec(), "namespace "+w.namespace.Name
	switch step {
	case cel.StepExclusions:
		return w.exclusions(passed)
	case cel.StepSelector:
		return selection("the "+w.noun, spec.Selector, w.object.Labels, passed)
	case cel.StepNamespaceSelector:
		return selection(namespace, spec.NamespaceSelector, w.namespace.Labels, passed)
	case cel.StepAnnotation:
		return w.annotation(passed)
	case cel.StepException:
		if e := w.rule.Excusing(w.input()); e != nil {
			return fmt.Sprintf("the %s is excused until %s: %q", w.noun, e.End().Format(time.RFC3339), e.Reason)
		}
		return "no exception excuses the " + w.noun
	case cel.StepServiceAccount:
		return w.account(passed)
	case cel.StepNames:
		if !passed {
			return "namesExpression gives no name" + w.valuesOf(w.namesKeys)
		}
		if spec.RequiredContainer.NamesExpression != "" {
			return "namesExpression gives " + text.Some(v.Required, 10) + w.valuesOf(w.namesKeys)
		}
	case cel.StepContainers:
		if !passed {
			return fmt.Sprintf("the %s has %s", w.noun, text.Some(v.Required, 10))
		}
		return w.lacks(v)
	case cel.StepWhen:
		if passed {
			return "it is true" + w.valuesOf(w.whenKeys)
		}
		test := w.falseTest()
		return fmt.Sprintf("it is false at line %d: %s%s", test.line, test.summary(), w.valuesOf(test.keys))
	}
	return ""
}

func (w walk) lacks(v cel.Verdict) string {
	has := maps.Collect(w.object.Images())
	for _, name := range v.Placeholders {
		delete(has, name)
	}
	detail := fmt.Sprintf("the %s lacks %s", w.noun, text.Some(v.Missing, 10))
	if len(v.Placeholders) > 0 {
		detail += fmt.Sprintf("; %s still has the placeholder image %q", text.Some(v.Placeholders, 10), w.rule.Spec().RequiredContainer.PlaceholderImage)
	}
	if len(has) > 0 && !w.rule.AnyOf() {
		detail += "; it has " + text.Some(slices.Sorted(maps.Keys(has)), 10)
	}
	return detail
}

func (w walk) exclusions(passed bool) string {
	switch name := w.namespace.Name; {
	case passed:
		return "namespace " + name + " is not excluded"
	case slices.Contains(w.rule.Spec().ExcludeNamespaces, name):
		return "namespace " + name + " is in spec.excludeNamespaces"
	case slices.Contains(w.rule.ExcludedNamespaces(), name):
		return "namespace " + name + " is the controller's own, or in its --exclude-namespaces"
	}
	return "this is the mirror of a static pod, which no injector can change"
}

func (w walk) annotation(asks bool) string {
	a := w.rule.Spec().Annotation
	where := "the " + w.noun
	value, found := w.object.Annotations.Lookup(a.Key)
	if a.InheritFromNamespace && value == "" {
		value, found = w.namespace.Annotations.Lookup(a.Key)
		if found {
			where = "namespace " + w.namespace.Name
		} else {
			where += " or on namespace " + w.namespace.Name
		}
	}
	switch {
	case !found && w.object.Labels.Has(a.Key):
		return fmt.Sprintf("%s is not set on %s; the label of that name does not count", a.Key, where)
	case !found && !a.InheritFromNamespace && w.namespace.Annotations.Has(a.Key):
		return fmt.Sprintf("%s is not set on %s; that of its namespace does not count", a.Key, where)
	}
	return valueAsks(a, value, where, found, asks)
}

func (w walk) account(asks bool) string {
	a, name := w.rule.Spec().ServiceAccountAnnotation, w.object.ServiceAccount()
	value, found := w.namespace.Accounts[name].Lookup(a.Key)
	if asks && len(a.Values) == 0 { // injectors copy such a value into the pod, where it may be compared
		return fmt.Sprintf("%s is set on ServiceAccount %s, which asks", a.Key, name)
	}
	return valueAsks(a.AsAnnotation(), value, "ServiceAccount "+name, found, asks)
}

func valueAsks(a *v1alpha1.AnnotationOptIn, value, where string, found, asks bool) string {
	switch {
	case !found:
		return fmt.Sprintf("%s is not set on %s", a.Key, where)
	case asks:
		return fmt.Sprintf("%s is %.80q on %s, which asks", a.Key, value, where)
	case len(a.Values) == 0:
		return fmt.Sprintf("%s is %.80q on %s, which does not ask", a.Key, value, where)
	}
	return fmt.Sprintf("%s is %.80q on %s, which does not ask; these do: %s", a.Key, value, where, text.Some(a.Values, 10))
}

// selection names the first term that does not hold.
func selection(subject string, selector *v1alpha1.LabelSelector, has cel.Pairs, selected bool) string {
	if selected {
		return subject + " is selected"
	}
	standard := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range selector.MatchLabels {
		standard.MatchLabels[key] = string(value)
	}
	for _, e := range selector.MatchExpressions {
		term := metav1.LabelSelectorRequirement{Key: e.Key, Operator: e.Operator}
		for _, value := range e.Values {
			term.Values = append(term.Values, string(value))
		}
		standard.MatchExpressions = append(standard.MatchExpressions, term)
	}
	var terms labels.Requirements
	if parsed, err := metav1.LabelSelectorAsSelector(standard); err == nil {
		terms, _ = parsed.Requirements()
	}
	for _, term := range terms {
		if term.Matches(has) {
			continue
		}
		if value, found := has.Lookup(term.Key()); found {
			return fmt.Sprintf("%s is not selected: its label %s is %q, against %s", subject, term.Key(), value, term.String())
		}
		return fmt.Sprintf("%s is not selected: it has no label %s", subject, term.Key())
	}
	return subject + " is not selected"
}

// valuesOf lists the labels and annotations, of the object and of its namespace, that have one of these keys.
func (w walk) valuesOf(keys cel.Keys) string {
	var found []string
	for _, set := range []struct {
		what, where string
		pairs       cel.Pairs
	}{
		{"label", "the " + w.noun, w.object.Labels},
		{"annotation", "the " + w.noun, w.object.Annotations},
		{"label", "namespace " + w.namespace.Name, w.namespace.Labels},
		{"annotation", "namespace " + w.namespace.Name, w.namespace.Annotations},
	} {
		for key, value := range set.pairs.All() {
			if keys.Has(key) {
				found = append(found, fmt.Sprintf("%s %s=%.80q on %s", set.what, key, value, set.where))
			}
		}
	}
	if len(found) == 0 {
		return ""
	}
	return " (" + text.Some(found, 6) + ")"
}
