// Package explain says why a workload is or is not guarded, step by step.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Explanation is what `explain -o json` prints. Fields may be added, but none changes.
type Explanation struct {
	Namespace  string `json:"namespace"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	// Answer is the whole in one line.
	Answer       string        `json:"answer"`
	Requirements []Requirement `json:"requirements"`
	// Refusal is how a requirement's policy last refused a pod that the workload still lacks.
	Refusal string `json:"refusal,omitempty"`
	// Report is the Compliant condition that the controller last wrote, if any.
	Report *Condition `json:"report,omitempty"`
	// Healing is what the controller would do now. It is absent where nothing violates.
	Healing *Condition `json:"healing,omitempty"`
	Notes   []string   `json:"notes"`

	// accountsHidden tells that a requirement was left out, for want of the ServiceAccounts.
	accountsHidden bool
	// ShowAll prints the steps of the requirements that do not apply, too.
	ShowAll bool `json:"-"`
	tone    terminal.Tone
	// gap is why the workload could not be judged in full.
	gap error
}

// Requirement is how the workload stands with one requirement.
type Requirement struct {
	Name string `json:"name"`
	// Verdict is the worst among the subjects.
	Verdict  cel.Outcome `json:"verdict"`
	Subjects []Subject   `json:"subjects"`
	// Admission says what becomes of a new violator. It is absent where nothing is requested.
	Admission string `json:"admission,omitempty"`
	// Injector is there while the requirement's injector fails.
	Injector *Injector `json:"injector,omitempty"`

	// nearMiss tells that the workload or its namespace has a key that the requirement reads.
	nearMiss bool
	// reported is the report's reason, where only that is known.
	reported string
}

// Injector is why an injector fails. The message has the next step.
type Injector struct {
	Reason  string `json:"reason"`
	Cause   string `json:"cause,omitempty"`
	Message string `json:"message"`
}

// Subject is what was judged: pods that are judged alike, the Deployment, or else the template.
type Subject struct {
	Kind    string      `json:"kind"`
	Pods    []string    `json:"pods,omitempty"`
	Verdict cel.Outcome `json:"verdict"`
	Steps   []Step      `json:"steps"`
}

// Step is one question of a verdict, with its answer in words. The last one decided.
type Step struct {
	Step   cel.Step `json:"step"`
	Detail string   `json:"detail"`
}

// Condition is a reason with its message.
type Condition struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Assumed marks a disruption that the controller's own probe, access or limits may yet hold back.
	Assumed bool `json:"assumed,omitempty"`

	status metav1.ConditionStatus
}

// requested is a template's verdict where it asks: lacking the sidecar is no violation before injection.
const requested cel.Outcome = "requested"

var worstFirst = []cel.Outcome{cel.Violation, cel.Failed, cel.Compliant, requested, cel.NotRequested}

func compareOutcomes(a, b cel.Outcome) int {
	return cmp.Compare(slices.Index(worstFirst, a), slices.Index(worstFirst, b))
}

// newExplanation walks through each rule's verdicts.
func newExplanation(found *workloadState) *Explanation {
	w := found.Workload
	e := &Explanation{Namespace: found.Namespace.Name, APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name, Requirements: []Requirement{}, Notes: []string{}}
	if e.Refusal = found.Refusal; found.ReportHidden {
		e.Notes = append(e.Notes, "You may not get the workload's SidecarReport, so what the controller has found is not shown.")
	}
	keys := []cel.Pairs{found.Namespace.Labels, found.Namespace.Annotations}
	for _, object := range []*cel.Object{found.Template, found.Deployment} {
		if object != nil {
			keys = append(keys, object.Labels, object.Annotations)
		}
	}
	for _, pod := range found.Pods {
		keys = append(keys, pod.Object.Labels, pod.Object.Annotations)
	}
	for _, rule := range found.Rules {
		if rule.ReadsAccount() && found.Namespace.Accounts == nil {
			e.Notes = append(e.Notes, "Not checked, since you may not list ServiceAccounts: "+rule.Name()+".")
			e.accountsHidden = true
			continue
		}
		r := Requirement{Name: rule.Name(), Verdict: cel.NotRequested, Subjects: subjects(found, rule), nearMiss: hint.Touches(rule, keys...)}
		if len(r.Subjects) > 0 {
			r.Verdict = r.Subjects[0].Verdict
		}
		if r.Verdict != cel.NotRequested {
			r.Admission = admission(rule, found)
		}
		e.Requirements = append(e.Requirements, r)
	}
	slices.SortStableFunc(e.Requirements, func(a, b Requirement) int { return compareOutcomes(a.Verdict, b.Verdict) })
	if h := found.Healing; h != nil {
		e.Healing = &Condition{Reason: h.Reason, Message: h.Message, Assumed: found.Assumed}
	}
	if found.Report != nil {
		if c := meta.FindStatusCondition(found.Report.Status.Conditions, v1alpha1.ConditionCompliant); c != nil {
			e.Report = &Condition{Reason: c.Reason, Message: c.Message, status: c.Status}
		}
	}
	if e.Refusal != "" && e.reportedAs(metav1.ConditionTrue) {
		e.Report, e.Notes = nil, append(e.Notes, "Its report does not show this, so the controller may not be running.")
	}
	return e
}

// subjects are worst first. A template is shown where it asks and no pod does, or there is no pod.
func subjects(found *workloadState, rule *cel.Rule) []Subject {
	w := walk{rule: rule, namespace: found.Namespace, tests: testsOf(rule.Spec())}
	judge := func(kind, noun string, object cel.Object) Subject {
		w.noun, w.object = noun, object
		v := rule.Evaluate(w.input())
		return Subject{Kind: kind, Verdict: v.Outcome, Steps: w.steps(v)}
	}
	all := []Subject{}
	if rule.Spec().Target == v1alpha1.TargetDeployment {
		if found.Deployment != nil {
			all = append(all, judge("Deployment", "Deployment", *found.Deployment))
		}
		return all
	}
	for _, pod := range found.Pods {
		s := judge("Pod", "pod", pod.Object)
		i := slices.IndexFunc(all, func(like Subject) bool { return slices.Equal(like.Steps, s.Steps) })
		if i < 0 {
			i, all = len(all), append(all, s)
		}
		all[i].Pods = append(all[i].Pods, pod.Name)
	}
	if found.Template != nil && !slices.ContainsFunc(all, func(s Subject) bool { return s.Verdict != cel.NotRequested }) {
		s := judge("Template", "template", *found.Template)
		if s.Verdict == cel.Violation {
			s.Verdict = requested
		}
		if len(all) == 0 || s.Verdict == requested {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b Subject) int { return compareOutcomes(a.Verdict, b.Verdict) })
	return all
}

func admission(rule *cel.Rule, found *workloadState) string {
	namespace, violator := found.Namespace, "a new pod that asks and lacks the sidecar"
	if rule.Spec().Target == v1alpha1.TargetDeployment {
		violator = "a Deployment that newly asks and lacks the sidecar"
	}
	switch action, spec := rule.Action(), rule.Spec(); {
	case action == v1alpha1.ActionDisabled:
		return "nothing is refused, since admission.action is Disabled"
	case requirement.Exemptions(found.Rules).Whole(namespace.Name):
		return fmt.Sprintf("nothing is refused in namespace %s, since an injector runs there or depends on it", namespace.Name)
	case namespace.Labels.Get(v1alpha1.LabelAdmission) == v1alpha1.LabelAdmissionDisabled:
		return fmt.Sprintf("nothing is refused in namespace %s, since it is labelled %s=%s", namespace.Name, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	case slices.Contains(found.Exempt, rule.Name()):
		return "its pods are never refused, as status.neverRefused says: the API server calls them, or an injector depends on them"
	case spec.RefusesOnlyRetried() && !found.Retried:
		return "DenyOnceVerified never refuses this pod, since nobody would create it again"
	case spec.GiveWayAfter() > 0 && slices.Contains(found.LetThrough, rule.Name()):
		return "DenyOnceVerified has given way, and admits its pods without the sidecar until it has them all"
	case rule.Verifying() && action == v1alpha1.ActionWarn:
		return "DenyOnceVerified is not verified yet, so it only warns of " + violator
	case rule.Verifying():
		return "while an edit is verified, Deny refuses " + violator + ", if the last verified rule would too"
	case spec.GiveWayAfter() > 0:
		return fmt.Sprintf("Deny refuses %s, and gives way once the workload has been mostly down for %s", violator, spec.GiveWayAfter())
	case action == v1alpha1.ActionWarn:
		return "Warn only warns of " + violator
	case action == v1alpha1.ActionAudit:
		return "Audit only writes to the audit log about " + violator
	}
	return "Deny refuses " + violator
}

func (e *Explanation) has(verdict cel.Outcome) bool {
	return slices.ContainsFunc(e.Requirements, func(r Requirement) bool { return r.Verdict == verdict })
}

// Violated tells whether a sidecar is missing or outdated, or pods are refused for want of one.
func (e *Explanation) Violated() bool {
	return e.has(cel.Violation) || e.Healing != nil || e.blocked()
}

// Incomplete says why finding no violation does not mean that all is fine, if it does not.
func (e *Explanation) Incomplete() error {
	if e.accountsHidden && len(e.Requirements) == 0 {
		return errors.New("nothing was checked, since you may not list ServiceAccounts")
	}
	if e.has(cel.Failed) {
		return errors.New("a requirement's expression failed on this workload")
	}
	return e.gap
}
