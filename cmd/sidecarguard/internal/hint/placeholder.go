package hint

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// FindPlaceholder gives a hint for each placeholder image that a pod has, and that no requirement asks to have replaced.
// deployment is what target Deployment judges, or nil. Where the namespace is nil and could decide, there is no hint.
func (f *Finder) FindPlaceholder(named model.Reference, pod cel.Object, deployment *cel.Object, namespace *cel.Namespace) (hints []Hint) {
	var found []*subject
	var asked []string
	for _, rule := range f.rules {
		object, where := &pod, "the pod"
		if rule.Spec().Target == v1alpha1.TargetDeployment {
			object, where = deployment, "the Deployment"
		}
		if object == nil || rule.placeholderIn(pod) == "" {
			continue
		}
		switch v := rule.Evaluate(cel.NewInput(rule.Spec().Target, *object, named.Namespace, namespace)); {
		case v.Outcome != cel.NotRequested, v.Step == cel.StepException:
			asked = append(asked, rule.placeholder())
		case v.Step != cel.StepExclusions:
			s := newSubject(*object, named.Namespace, namespace)
			s.keyedRule, s.pairs[ownLabels], s.pairs[ownAnnotations], s.where[ownLabels/2] = rule, object.Labels, object.Annotations, where
			found = append(found, &s)
		}
	}
	// Requirements may share a placeholder, as those for two revisions of one injector do.
	for _, s := range found {
		if !slices.Contains(asked, s.placeholder()) {
			message := fmt.Sprintf("Container %.253s has the placeholder image %q, and nothing asks the injector to replace it, so the pod can never start. %s",
				s.placeholderIn(pod), s.placeholder(), s.howToAsk())
			hints, asked = append(hints, Hint{Requirement: s.Name(), Mistake: UnaskedPlaceholder, Message: message}.About(named)), append(asked, s.placeholder())
		}
	}
	return hints
}

func (r keyedRule) placeholder() string { return r.Spec().RequiredContainer.PlaceholderImage }

// placeholderIn names the container that has the rule's placeholder image, if one has.
func (r keyedRule) placeholderIn(pod cel.Object) string {
	if r.placeholder() == "" {
		return ""
	}
	for name, image := range pod.Images() {
		if required := r.Spec().RequiredContainer.Name; image == r.placeholder() && (required == "" || required == name) {
			return name
		}
	}
	return ""
}

// howToAsk names the label or annotation that stands in the way, if a single one does.
func (s *subject) howToAsk() string {
	entries := s.entries()
	for _, e := range entries[:min(len(entries), maxTried)] {
		if s.asksWith(e.in, s.pairs[e.in].Without(e.key)) {
			return fmt.Sprintf("%s on %s turns injection off: remove it, or give the container a real image.", e, s.where[e.in/2])
		}
	}
	return "Turn injection on for the pod or its namespace, or give the container a real image."
}
