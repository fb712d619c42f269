package cel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Outcome is the result of a verdict.
type Outcome string

// The outcomes.
const (
	NotRequested Outcome = "not-requested"
	Compliant    Outcome = "compliant"
	Violation    Outcome = "violation"
	// Failed means that a user's expression failed on this object, which is admitted and never healed.
	Failed Outcome = "evaluation-failed"
	// Undetermined means that the verdict turns on a namespace or a ServiceAccount that is not known.
	Undetermined Outcome = "undetermined"
)

// Step is one question of a verdict.
type Step string

// The steps, in the order in which they are asked.
const (
	// StepExclusions ends for namespaces excluded by name, and for mirror pods.
	StepExclusions        Step = "exclusions"
	StepSelector          Step = "selector"
	StepNamespaceSelector Step = "namespaceSelector"
	StepAnnotation        Step = "annotation"
	StepServiceAccount    Step = "serviceAccount"
	// StepException ends where an exception excuses the object.
	StepException Step = "exception"
	// StepNames ends where no names are needed.
	StepNames Step = "names"
	// StepContainers ends where all names are present.
	StepContainers Step = "containers"
	StepWhen       Step = "when"
)

type step struct {
	name Step
	// test gives a boolean. That of StepNames gives the names, and is nil where they are fixed.
	test *program
}

// Verdict is one object's compliance with one requirement.
type Verdict struct {
	Outcome Outcome
	// Step decided the outcome. Every step before it let the object through.
	Step Step
	// Required and Missing are container names, known from StepNames on. Under requiredAnyOf one
	// name stands for all the choices, and Required of a compliant object lists those that it has.
	Required, Missing []string
	// Placeholders are those of Missing that are there, but with the placeholder image.
	Placeholders []string
	// Err is why the outcome is Failed.
	Err error
}

// Steps lists the steps that this rule has, in order.
func (r *Rule) Steps() []Step {
	names := make([]Step, len(r.steps))
	for i, s := range r.steps {
		names[i] = s.name
	}
	return names
}

// Ignores tells cheaply that Evaluate would give NotRequested, as it does for most objects under most rules.
// It tests only the annotation or the namespace selector, so false proves nothing.
func (r *Rule) Ignores(in *Input) bool {
	if a := r.spec.Annotation; a != nil && in.lacksAnnotation(a) {
		return r.silenceAsks().isFalse()
	}
	for _, s := range slices.Backward(r.steps) {
		if s.name == StepAnnotation || s.name == StepNamespaceSelector {
			return s.test.eval(in).isFalse()
		}
	}
	return false
}

// Evaluate gives the verdict on an input of the rule's target.
func (r *Rule) Evaluate(in *Input) Verdict {
	var v Verdict
	// A step that needs an unknown namespace stays open, since a later one may
	// still show that there is no violation.
	var open Step
	for _, s := range r.steps {
		v.Step = s.name
		answer := r.passes(s, in, &v)
		switch passed, err := answer.holds, answer.err; {
		case errors.Is(err, errAccountUnknown):
			v.Outcome = Undetermined
			return v
		case err != nil && answer.missedNamespace:
			if open == "" {
				open = s.name
			}
		case err != nil:
			v.Outcome, v.Err = Failed, fmt.Errorf("%s: %w", r.fieldOf(s.name), err)
			return v
		case !passed && s.name == StepContainers:
			v.Outcome = Compliant
			return v
		case !passed:
			v.Outcome = NotRequested
			return v
		}
	}
	if open != "" {
		v.Outcome, v.Step = Undetermined, open
		return v
	}
	if err := r.match.eval(in).err; err != nil {
		v.Outcome, v.Err = Failed, err
		return v
	}
	v.Outcome = Violation
	return v
}

// passes runs a step. Its result holds if the object may still be a violation.
func (r *Rule) passes(s step, in *Input, v *Verdict) result {
	switch s.name {
	case StepServiceAccount:
		return accountAsks(s.test, in)
	case StepNames:
		needed := result{names: r.clauses.fixed}
		if s.test != nil {
			needed = s.test.eval(in)
		}
		v.Required, needed.holds = slices.Clone(needed.names), len(needed.names) > 0
		return needed
	case StepContainers:
		lacks := s.test.eval(in)
		if lacks.holds {
			v.Missing = r.missingOf(v.Required, in)
			v.Placeholders = r.placeholdersOf(v.Missing, in)
		} else if r.AnyOf() {
			v.Required = r.found(in.subject)
		}
		return lacks
	default:
		return s.test.eval(in)
	}
}

// missingOf tells which names an object misses, given that it lacks some.
func (r *Rule) missingOf(required []string, in *Input) []string {
	if r.missing != nil && len(required) > 1 {
		// Where this runs over the cost limit, the API server refuses all the same.
		if missing := r.missing.eval(in); missing.err == nil {
			return slices.Clone(missing.names)
		}
	}
	return slices.Clone(required)
}

// placeholdersOf serves messages, and decides nothing.
func (r *Rule) placeholdersOf(missing []string, in *Input) (names []string) {
	for _, name := range missing {
		if image, _ := in.subject.Image(name); image != "" && image == r.spec.RequiredContainer.PlaceholderImage {
			names = append(names, name)
		}
	}
	return names
}

func (r *Rule) fieldOf(s Step) string {
	if s == StepContainers && r.AnyOf() {
		return "spec.requiredAnyOf"
	}
	if s == StepNames || s == StepContainers {
		return fieldNames
	}
	return "spec." + string(s)
}

var errAccountUnknown = errors.New("the ServiceAccount is not known")

// ReadsAccount tells whether the rule has serviceAccountAnnotation.
func (r *Rule) ReadsAccount() bool { return r.spec.ServiceAccountAnnotation != nil }

// ServiceAccount names the pod's account.
func (o Object) ServiceAccount() string { return o.spec.serviceAccountName }

// WithAccount tells the input the annotations of its pod's ServiceAccount, in place of what its namespace says.
func (in *Input) WithAccount(annotations Pairs) *Input {
	in.account, in.accountKnown = annotations, true
	return in
}

// accountTest is CEL whose object is the ServiceAccount. It runs only in process, never in a policy.
func accountTest(spec *v1alpha1.SidecarRequirementSpec) expression {
	if a := spec.ServiceAccountAnnotation; a != nil {
		return expression{cel: valueAsks(a.AsAnnotation(), valueOf(ofObject, "annotations", a.Key))}
	}
	return expression{}
}

func accountAsks(test *program, in *Input) result {
	if !in.accountKnown {
		return result{err: errAccountUnknown}
	}
	return test.eval(NewInput(v1alpha1.TargetPod, Object{Annotations: in.account, spec: in.subject.spec}, "", nil))
}
