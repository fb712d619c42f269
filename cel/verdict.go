package cel

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"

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
		asks, err := r.silenceAsks()
		return err == nil && !asks
	}
	for _, s := range slices.Backward(r.steps) {
		if s.name == StepAnnotation || s.name == StepNamespaceSelector {
			passed, err := holdsFor(s.test, in)
			return err == nil && !passed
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
		in.activation.missedNamespace = false
		passed, err := r.passes(s, in, &v)
		switch {
		case errors.Is(err, errAccountUnknown):
			v.Outcome = Undetermined
			return v
		case err != nil && in.activation.missedNamespace:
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
	if _, err := holdsFor(r.match, in); err != nil {
		v.Outcome, v.Err = Failed, err
		return v
	}
	v.Outcome = Violation
	return v
}

// passes runs a step, and tells whether the object may still be a violation.
func (r *Rule) passes(s step, in *Input, v *Verdict) (passed bool, err error) {
	switch s.name {
	case StepServiceAccount:
		return accountAsks(s.test, in)
	case StepNames:
		if s.test == nil {
			v.Required = slices.Clone(r.clauses.fixed)
		} else {
			v.Required, err = namesFrom(s.test, in)
		}
		return len(v.Required) > 0, err
	case StepContainers:
		passed, err = holdsFor(s.test, in)
		if passed {
			v.Missing = r.missingOf(v.Required, in)
			v.Placeholders = r.placeholdersOf(v.Missing, in)
		} else if r.AnyOf() {
			v.Required = r.found(in.subject)
		}
		return passed, err
	default:
		return holdsFor(s.test, in)
	}
}

// missingOf tells which names an object misses, given that it lacks some.
func (r *Rule) missingOf(required []string, in *Input) []string {
	if r.missing != nil && len(required) > 1 {
		// Where this runs over the cost limit, the API server refuses all the same.
		if missing, err := namesFrom(r.missing, in); err == nil {
			return missing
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

// namesFrom evaluates a list of names, and keeps each once.
func namesFrom(list *program, in *Input) ([]string, error) {
	value, err := list.eval(in)
	if err != nil {
		return nil, err
	}
	native, err := value.ConvertToNative(reflect.TypeFor[[]string]())
	if err != nil {
		return nil, err
	}
	names, _ := native.([]string)
	seen := make(map[string]bool, len(names))
	var distinct []string
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			distinct = append(distinct, name)
		}
	}
	return distinct, nil
}

func holdsFor(test *program, in *Input) (bool, error) {
	value, err := test.eval(in)
	return value == types.True, err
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

func accountAsks(test *program, in *Input) (bool, error) {
	if !in.accountKnown {
		return false, errAccountUnknown
	}
	metadata := metadataFields("name", in.subject.ServiceAccount(), Pairs{}, in.account)
	return holdsFor(test, &Input{activation: activation{object: fields{"metadata": metadata}}})
}
