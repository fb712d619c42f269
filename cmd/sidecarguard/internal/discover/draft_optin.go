package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// These bound the dry runs for one draft: how many samples are tried each way, and without how many keys.
const maxExperiments, maxKeys = 3, 20

// findWhoAsks goes from the best evidence to the worst: the webhook's own selectors,
// dry runs without one key, and what merely sets the served samples apart.
func (d *drafter) findWhoAsks(only string) {
	if len(d.Of.Webhooks) == 1 {
		d.copySelectors(d.Of.Webhooks[0])
	}
	found := d.tryOptIns()
	d.tryOptOuts()
	found = d.correlate(namespaceAnnotation, namespaceLabel, accountAnnotation) || found
	for _, place := range []Place{namespaceName, accountName, podLabel} {
		found = d.correlate(place) || found
	}
	const allAsk = "every pod that the draft selects asks, since no further opt-in was found."
	switch {
	case found:
	case d.spec.Selector != nil && slices.ContainsFunc(d.spec.Selector.MatchExpressions, needsLabel):
		d.guessed("selector", allAsk)
	case d.spec.NamespaceSelector != nil && slices.ContainsFunc(d.spec.NamespaceSelector.MatchExpressions, needsLabel):
		d.guessed("namespaceSelector", allAsk)
	case only != "":
		field := d.adopt(optIn{Key{Place: namespaceName}, []string{only}})
		d.guessed(field, "every pod of namespace %s asks, since no opt-in was found. No other namespace was looked at.", only)
	default:
		d.spec.When = cmp.Or(d.spec.When, "true")
		d.guessed("when", allAsk)
	}
}

func needsLabel(term v1alpha1.LabelSelectorRequirement) bool {
	return term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists
}

func (d *drafter) copySelectors(w *cluster.Webhook) {
	if d.spec.Selector = selectorOf(w.ObjectSelector); d.spec.Selector != nil {
		d.seen("selector", "the webhook's objectSelector.")
	}
	if d.spec.NamespaceSelector = selectorOf(w.NamespaceSelector); d.spec.NamespaceSelector != nil {
		d.seen("namespaceSelector", "the webhook's namespaceSelector.")
	}
	for _, condition := range w.MatchConditions {
		before := d.spec.When
		d.addCondition("(" + strings.TrimSpace(condition.Expression) + "\n)") // it may end in a comment
		if _, err := cel.Compile(d.Requirement.Name, d.spec, cel.Scope{}); err != nil {
			d.spec.When = before
			d.notef("CHECK: the webhook's match condition %s is left out, since a requirement cannot evaluate it.", condition.Name)
		} else {
			d.seen("when", "the webhook's match condition %s.", condition.Name)
		}
	}
}

func (d *drafter) addCondition(expression string) {
	if d.spec.When != "" {
		expression = d.spec.When + " &&\n" + expression
	}
	d.spec.When = expression
}

// selectorOf gives nil for a selector that selects everything.
func selectorOf(s *metav1.LabelSelector) (converted *v1alpha1.LabelSelector) {
	if s == nil {
		return nil
	}
	for key, value := range cel.NewPairs(s.MatchLabels).All() {
		converted = withTerm(converted, key, metav1.LabelSelectorOpIn, []string{value})
	}
	for _, term := range s.MatchExpressions {
		converted = withTerm(converted, term.Key, term.Operator, term.Values)
	}
	return converted
}

func withTerm(s *v1alpha1.LabelSelector, key string, operator metav1.LabelSelectorOperator, values []string) *v1alpha1.LabelSelector {
	if s == nil {
		s = &v1alpha1.LabelSelector{}
	}
	s.MatchExpressions = append(s.MatchExpressions, v1alpha1.LabelSelectorRequirement{
		Key: key, Operator: operator, Values: mapped(values, func(v string) v1alpha1.LabelValue { return v1alpha1.LabelValue(v) }),
	})
	return s
}

// decisive finds a key without which the sample's dry run has the mark, or with wanted false lacks it.
// A dry run with the key follows, since a webhook that fails now and then would blame any key.
func (d *drafter) decisive(s *Sample, keys []Key, wanted bool) (Key, bool) {
	gives := func(without Key, has bool) bool {
		marks, admitted := s.Without(without)
		return admitted && marks.has(d.mark) == has
	}
	for _, key := range keys[:min(len(keys), maxKeys)] {
		if gives(key, wanted) && gives(Key{}, !wanted) && gives(key, wanted) {
			return key, true
		}
	}
	return Key{}, false
}

// tryOptIns looks for a label or annotation without which a served pod is not served.
func (d *drafter) tryOptIns() bool {
	selected := func(key Key) bool {
		return key.Place == podLabel && d.spec.Selector != nil &&
			slices.ContainsFunc(d.spec.Selector.MatchExpressions, func(term v1alpha1.LabelSelectorRequirement) bool {
				return term.Key == key.Name && needsLabel(term)
			})
	}
	for _, s := range d.served[:min(len(d.served), maxExperiments)] {
		key, found := d.decisive(s, where(s.keys(podAnnotation, podLabel), func(key Key) bool { return !selected(key) }), false)
		if !found {
			continue
		}
		inherited := key.Place == podAnnotation && slices.ContainsFunc(d.served, func(other *Sample) bool {
			return !other.Sent.Annotations.Has(key.Name) && other.In.Annotations.Has(key.Name)
		})
		way := key
		if inherited {
			way.Place = namespaceAnnotation
		}
		o := optInBy(way, d.served, d.mistaken())
		if !o.asks(s) { // by an empty annotation, say, which a requirement does not take for asking
			continue
		}
		field := d.adopt(o)
		d.served = where(d.served, o.asks)
		d.seen(field, "without the %s, a dry run of %s does not gain it.", key, s)
		d.guessed(field, "which values ask. The webhook may read them otherwise.")
		if inherited {
			d.guessed(field, "a namespace can ask for its pods.")
		}
		return true
	}
	return false
}

// tryOptOuts looks for a label or annotation without which an unserved pod is served.
func (d *drafter) tryOptOuts() {
	var tried []*Sample
	for range maxExperiments {
		left := where(d.mistaken(), func(s *Sample) bool { return !slices.Contains(tried, s) })
		if len(left) == 0 {
			return
		}
		s := left[0]
		tried = append(tried, s)
		key, found := d.decisive(s, where(s.keys(podAnnotation, podLabel), func(key Key) bool {
			value, _ := s.value(key)
			return plainValue.MatchString(value) && !slices.ContainsFunc(d.served, optIn{key, []string{value}}.asks)
		}), true)
		if found {
			value, _ := s.value(key)
			d.addCondition(fmt.Sprintf(`object.metadata.?%ss[?%q].orValue("") != %q`, key.Place, key.Name, value))
			d.seen("when", "a dry run of %s gains it only without the %s.", s, key)
		}
	}
}

// correlate adopts the key that all served samples have and that keeps the most unserved ones out, if any does.
func (d *drafter) correlate(places ...Place) bool {
	mistaken := d.mistaken()
	best, fewest := optIn{}, len(mistaken)
	for _, key := range d.served[0].keys(places...) {
		if key.Place == namespaceAnnotation && d.spec.Annotation != nil {
			continue
		}
		o := optInBy(key, d.served, mistaken)
		if left := len(where(mistaken, o.asks)); left < fewest && every(d.served, o.asks) {
			best, fewest = o, left
		}
	}
	if fewest == len(mistaken) {
		return false
	}
	d.guessed(d.adopt(best), "the %s decides. It sets the pods that gain it apart from others, which may be chance.", best.Key)
	return true
}

// adopt writes an opt-in into the spec, and names the field.
func (d *drafter) adopt(o optIn) (field string) {
	operator := metav1.LabelSelectorOpIn
	if len(o.values) == 0 {
		operator = metav1.LabelSelectorOpExists
	}
	switch o.Place {
	case podAnnotation, namespaceAnnotation:
		d.spec.Annotation = &v1alpha1.AnnotationOptIn{Key: o.Name, Values: o.values, InheritFromNamespace: o.Place == namespaceAnnotation}
		return "annotation"
	case podLabel:
		d.spec.Selector = withTerm(d.spec.Selector, o.Name, operator, o.values)
		return "selector"
	case namespaceLabel:
		d.spec.NamespaceSelector = withTerm(d.spec.NamespaceSelector, o.Name, operator, o.values)
		return "namespaceSelector"
	case namespaceName:
		d.spec.NamespaceSelector = withTerm(d.spec.NamespaceSelector, corev1.LabelMetadataName, operator, o.values)
		return "namespaceSelector"
	case accountAnnotation:
		d.spec.ServiceAccountAnnotation = &v1alpha1.AccountOptIn{Key: o.Name, Values: o.values}
		d.spec.Admission.Action = v1alpha1.ActionDisabled // admission cannot see an account
		return "serviceAccountAnnotation"
	default:
		d.addCondition(`object.metadata.namespace + "/" + object.spec.?serviceAccountName.orValue("") in [` + strings.Join(mapped(o.values, strconv.Quote), ", ") + "]")
		return "when"
	}
}
