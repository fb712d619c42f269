package cel

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// CEL has no clock, so an exception's end is compared with the timestamps that the API server sets on the object.
// An Input has none, and is excused by every exception that had not ended when its rule was compiled.

// createdAt is set, whatever the client sent, before a CREATE is validated.
const createdAt = `(has(object.metadata.creationTimestamp) ? [object.metadata.creationTimestamp] : [])`

// writtenAt lists when each manager last set a field. It is there during mutation and on UPDATE, where createdAt is unset or old.
// A client can forge these times. That prolongs an exception only until the controller drops it.
func writtenAt(of string) string {
	return of + ".metadata.?managedFields.orValue([]).map(entry, has(entry.time), entry.time)"
}

// exceptions are those of a spec that have not ended.
type exceptions []v1alpha1.Exception

func exceptionsAt(spec *v1alpha1.SidecarRequirementSpec, now time.Time) exceptions {
	return slices.DeleteFunc(slices.Clone(spec.Exceptions), func(e v1alpha1.Exception) bool { return !now.Before(e.End()) })
}

// coverTest is filled in with the timestamps, the table of exceptions and termHolds.
const coverTest = `[%s].exists(stamps, {
%s
}[?request.namespace].orValue([]).exists(exception, exception.all(term, has(term.until) ?
stamps.all(stamp, timestamp(stamp) < timestamp(term.until[0])) :
%s)))`

// termHolds tests an object against one labelTerm. No label value is "/", which stands for an absent label.
func termHolds(of string) string {
	return "(" + of + `.metadata.?labels[?term.label[0]].orValue("/") in term.?oneOf.or(term.?noneOf).value()) == has(term.oneOf)`
}

// cover tests that some exception selects the object, and ends after all the timestamps. The exceptions' reasons are left out.
// The exceptions are a table by namespace, since CEL's type checker would take seconds over a test for each of a hundred.
func (es exceptions) cover(stamps string) string {
	byNamespace := map[string][]string{}
	for _, e := range es {
		terms := append(mapped(selectorTerms(e.Selector), labelTerm), `{"until": [`+quote(e.End().Format(time.RFC3339))+`]}`)
		byNamespace[e.Namespace] = append(byNamespace[e.Namespace], "["+strings.Join(terms, ", ")+"]")
	}
	rows := mapped(slices.Sorted(maps.Keys(byNamespace)), func(namespace string) string {
		return quote(namespace) + ": [" + strings.Join(byNamespace[namespace], ",\n") + "]"
	})
	return fmt.Sprintf(coverTest, stamps, strings.Join(rows, ",\n"), termHolds(ofObject))
}

func labelTerm(term metav1.LabelSelectorRequirement) string {
	test, values := "oneOf", term.Values
	if len(values) == 0 {
		values = []string{"/"}
	}
	if term.Operator == metav1.LabelSelectorOpNotIn || term.Operator == metav1.LabelSelectorOpExists {
		test = "noneOf"
	}
	return fmt.Sprintf(`{"label": [%s], %s: %s}`, quote(term.Key), quote(test), list(values))
}

// notExcused is the validating policy's test that no exception applies.
func (es exceptions) notExcused(spec *v1alpha1.SidecarRequirementSpec) expression {
	switch {
	case len(es) == 0:
		return expression{}
	case spec.Target == v1alpha1.TargetPod:
		return expression{cel: not(es.cover(createdAt))}
	}
	// An update that only removes fields gets no new timestamp. Its time is unknown, so nothing excuses it.
	const updating = `request.?operation.orValue("") == "UPDATE"`
	stamped := fmt.Sprintf("!sets.contains(%s, %s)", writtenAt("oldObject"), writtenAt(ofObject))
	if a := spec.Annotation; a != nil {
		// Setting the opt-in counts as a new timestamp, even within the second of the last write.
		stamped += fmt.Sprintf(` || !(%s in ["", %s])`, valueOf(ofObject, "annotations", a.Key), valueOf("oldObject", "annotations", a.Key))
	}
	stamps := fmt.Sprintf("%s ? %s : %s", updating, writtenAt(ofObject), createdAt)
	return expression{cel: not(fmt.Sprintf("(%s || %s) &&\n%s", not(updating), stamped, es.cover(stamps)))}
}

// notExcusedYet is the mutating policy's. Injection must resume when refusals do, or a dead controller would block pods.
func (es exceptions) notExcusedYet() expression {
	if len(es) == 0 {
		return expression{}
	}
	return expression{cel: not(es.cover(writtenAt(ofObject)))}
}

// Expires is when the first of the rule's exceptions ends, and it must be compiled again. It is zero for never, and for a nil rule.
func (r *Rule) Expires() time.Time {
	if r == nil || len(r.exceptions) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(mapped(r.exceptions, func(e v1alpha1.Exception) time.Time { return e.End() }), time.Time.Compare)
}

// Excusing returns, of the exceptions that excuse an input, the one that ends last, or nil. It is slow, and meant for explanations.
func (r *Rule) Excusing(in *Input) (last *v1alpha1.Exception) {
	for _, e := range r.exceptions {
		if e.Namespace != in.namespaceName || last != nil && !e.End().After(last.End()) {
			continue
		}
		// It has compiled, as a part of the rule.
		if programOf(expression{cel: exceptions{e}.cover(createdAt)}).eval(in).holds {
			last = &e
		}
	}
	return last
}
