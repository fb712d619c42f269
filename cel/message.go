package cel

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// The refusal never says why the injector skipped the object: a healthy
// injector skips pods too, and the policy cannot know.

// staticMessage is also what the API server falls back to when the computed one fails or is too long.
func (r *Rule) staticMessage() string {
	lacks := r.required()
	if image := r.spec.RequiredContainer.PlaceholderImage; image != "" {
		lacks += " (one with the placeholder image " + quote(image) + " does not count)"
	}
	opening, middle, closing := r.messageFrame()
	return opening + lacks + middle + r.askedBy() + closing
}

// required says what every object that asks needs.
func (r *Rule) required() string {
	switch name := r.spec.RequiredContainer.Name; {
	case r.AnyOf():
		return describeChoices(choicesOf(r.spec), quote)
	case name != "":
		return "container " + quote(name)
	}
	return "a container"
}

// computedMessage returns nothing where the static message already says it all. The API server
// computes it for admitted objects too, so the costly part waits for optIn, if there is one.
func (r *Rule) computedMessage(optIn terms) (parts terms, message string) {
	opening, middle, closing := r.messageFrame()
	missing := term{"missing", expression{cel: r.describeMissing()}}
	because := func(askedBy string) string {
		if missing.cel == "" {
			return quote(opening + r.required() + middle + askedBy + closing)
		}
		return quote(opening+"container ") + " + " + missing.use().cel + " + " + quote(middle+askedBy+closing)
	}
	if a := r.spec.Annotation; a != nil && a.InheritFromNamespace {
		message = fmt.Sprintf("%s != \"\" ?\n%s :\n%s", valueOf(ofObject, "annotations", a.Key),
			because(annotationAsks("its", a.Key)), because(annotationAsks("its namespace's", a.Key)))
	}
	if missing.cel == "" {
		return nil, message
	}
	message = cmp.Or(message, because(r.askedBy()))
	if optIn != nil {
		message = not(optIn.conjunction().cel) + " ? \"\" :\n" + message
	}
	return terms{missing}, message
}

// describeMissing gives CEL that names the missing containers, or nothing where that text is always the same.
func (r *Rule) describeMissing() string {
	missing, containers := r.clauses.missing.cel, containersOf(r.spec)
	// The API server drops a warning that holds a control character.
	described := `name.matches(r"\p{Cc}") ? "(unprintable)" : strings.quote(name)`
	if containers.placeholder != "" {
		missing = cmp.Or(missing, list(r.clauses.fixed))
		note := " (it is declared, but still has the placeholder image " + quote(containers.placeholder) + ")"
		described += fmt.Sprintf(` + (%s ? %s : "")`, containers.declares("name"), quote(note))
	}
	if missing == "" {
		return ""
	}
	return missing + ".map(name, " + described + `).join(", ")`
}

func (r *Rule) messageFrame() (opening, middle, closing string) {
	noun, injector := "pod", "the sidecar injector"
	if r.spec.Target == v1alpha1.TargetDeployment {
		noun = "Deployment"
	}
	if r.AnyOf() {
		injector = "the webhook"
	}
	if s := r.spec.Injector.Service; s != nil {
		injector += fmt.Sprintf(" (Service %s/%s)", s.Namespace, s.Name)
	}
	closing = fmt.Sprintf(". Check that %s is running and accepts this %s, then try again", injector, noun)
	if contact := strings.TrimSpace(r.spec.Contact); contact != "" {
		closing += ". Contact: " + contact
	}
	return "this " + noun + " lacks ", ", which SidecarRequirement " + quote(r.name) + " requires because ", closing
}

func (r *Rule) askedBy() string {
	switch s := r.spec; {
	case s.Annotation != nil && s.Annotation.InheritFromNamespace:
		return annotationAsks("its own or its namespace's", s.Annotation.Key)
	case s.Annotation != nil:
		return annotationAsks("its", s.Annotation.Key)
	case s.ServiceAccountAnnotation != nil:
		return annotationAsks("its ServiceAccount's", s.ServiceAccountAnnotation.Key)
	case s.When != "":
		return "it matches the requirement's spec.when"
	case s.RequiredContainer.NamesExpression != "":
		return "it matches the requirement's spec.requiredContainer.namesExpression"
	}
	var by []string
	if terms := selectorTerms(r.spec.Selector); len(terms) > 0 {
		by = append(by, "its labels ("+describeTerms(terms)+")")
	}
	if terms := selectorTerms(r.spec.NamespaceSelector); len(terms) > 0 {
		by = append(by, "its namespace's labels ("+describeTerms(terms)+")")
	}
	return strings.Join(by, " and ") + " ask for it"
}

func annotationAsks(whose, key string) string {
	return whose + " annotation " + quote(key) + " asks for it"
}

func describeTerms(terms []metav1.LabelSelectorRequirement) string {
	return metav1.FormatLabelSelector(&metav1.LabelSelector{MatchExpressions: terms})
}
