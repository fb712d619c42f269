package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Severity is how bad a finding is.
type Severity string

// The severities. A problem makes status and doctor exit with 1, and what is unknown with 2.
const (
	SeverityProblem Severity = "Problem"
	SeverityUnknown Severity = "Unknown"
	SeverityWarning Severity = "Warning"
	SeverityOK      Severity = "OK"
)

var worstFirst = []Severity{SeverityProblem, SeverityUnknown, SeverityWarning, SeverityOK}

// Finding is one thing that was looked at.
type Finding struct {
	Cluster  string   `json:"cluster,omitempty"`
	Severity Severity `json:"severity"`
	// Requirement is empty for what concerns them all.
	Requirement string `json:"requirement,omitempty"`
	// Reason is a condition's reason, an injector's cause, or the controller's state.
	Reason  string `json:"reason"`
	Message string `json:"message"`

	// about is a report's workload, or whatever else is neither a requirement nor the controller.
	about string
}

func (f Finding) subject() string { return cmp.Or(f.about, f.Requirement, "controller") }

// rank puts a dead controller first, since it puts all else in doubt.
func (f Finding) rank() int {
	if f.Reason == string(cluster.Dead) {
		return -1
	}
	return slices.Index(worstFirst, f.Severity)
}

// Findings decide the exit code of both status and doctor.
type Findings []Finding

func (all Findings) sort() {
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(a.rank(), b.rank()) })
}

func (all Findings) problem() bool {
	return slices.ContainsFunc(all, func(f Finding) bool { return f.Severity == SeverityProblem })
}

// doubt is the first thing that is not known, if there is one.
func (all Findings) doubt() error {
	for _, f := range all {
		if f.Severity == SeverityUnknown {
			return errors.New(text.Sentences(fmt.Sprintf("it is not known whether all is fine (%s: %s).", f.subject(), f.Reason), f.Message))
		}
	}
	return nil
}

// seen is what a command has read of one cluster.
type seen struct {
	controller   cluster.Controller
	requirements []*v1alpha1.SidecarRequirement
	// requirementsHidden tells that the user may not list them.
	requirementsHidden bool
	reports            []Report
	// namespace, if set, is the only one whose workloads count. The controller, specs and injectors count for all.
	namespace string
}

var severityOfController = map[cluster.Liveness]Severity{cluster.Alive: SeverityOK, cluster.Dead: SeverityUnknown, cluster.NoLease: SeverityWarning, cluster.LeaseHidden: SeverityWarning}

// examine says what is wrong and what is not known, worst first.
func examine(s seen, now time.Time) Findings {
	all := Findings{{Severity: severityOfController[s.controller.State], Reason: string(s.controller.State), Message: s.controller.Message}}
	if len(s.requirements) == 0 && !s.requirementsHidden {
		all = append(all, Finding{Severity: SeverityUnknown, Reason: "NoRequirement", Message: "There is no SidecarRequirement, so nothing is guarded."})
	}
	for _, r := range s.requirements {
		findings := append(findingsOf(r, now), skipsOf(r, s.namespace)...)
		if s.namespace == "" {
			findings = slices.Concat(findings, violationsOf(r), refusalsOf(r, s.controller.State))
		}
		for _, f := range findings {
			f.Requirement = r.Name
			// A status that no controller keeps up to date cannot show that all is fine.
			if f.Severity == SeverityOK && s.controller.State == cluster.Dead {
				f.Severity, f.Message = SeverityUnknown, "Last known: "+f.Message
			}
			all = append(all, f)
		}
	}
	for _, r := range s.reports {
		if c := r.trouble(); c != nil {
			all = append(all, Finding{Severity: severityOf[c.Status], about: r.subject(), Reason: c.Reason, Message: c.Message})
		}
	}
	all.sort()
	return all
}

var severityOf = map[metav1.ConditionStatus]Severity{metav1.ConditionFalse: SeverityProblem, metav1.ConditionUnknown: SeverityUnknown}

func violationsOf(r *v1alpha1.SidecarRequirement) []Finding {
	c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionCompliant)
	if c == nil || c.Status == metav1.ConditionTrue {
		return nil
	}
	return []Finding{{Severity: severityOf[c.Status], Reason: c.Reason, Message: c.Message}}
}

// reasonSkipped is that of the finding on a requirement's skipped workloads.
const reasonSkipped = "WorkloadsSkipped"

// skipsOf names the skipped workloads of a namespace or, given "", of all. The requirement shows them before their reports do.
func skipsOf(r *v1alpha1.SidecarRequirement, namespace string) []Finding {
	var names []string
	for _, w := range r.Status.Skipped {
		if namespace == "" || namespace == w.Namespace {
			names = append(names, fmt.Sprintf("%s (%s)", nameOf(w.Namespace, w.Kind, w.Name), w.Reason))
		}
	}
	count := len(names)
	if namespace == "" {
		count = max(count, int(r.Status.SkippedWorkloads))
	}
	if count == 0 {
		return nil
	}
	names = names[:min(maxMessages, len(names))]
	if more := count - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return []Finding{{Severity: SeverityProblem, Reason: reasonSkipped, Message: fmt.Sprintf(
		"The injector serves others, but would skip the next pod of %s: %s.", text.Count(count, "workload"), strings.Join(names, ", "))}}
}

func nameOf(namespace, kind, name string) string {
	return namespace + " " + terminal.Workload(kind, name)
}

// findingsOf looks at what concerns every namespace: a requirement's spec and its injector.
func findingsOf(r *v1alpha1.SidecarRequirement, now time.Time) (findings []Finding) {
	add := func(severity Severity, reason, message string) {
		findings = append(findings, Finding{Severity: severity, Reason: reason, Message: message})
	}
	if !cluster.SpecSeen(r) {
		add(SeverityUnknown, v1alpha1.ReasonPending, specNotSeen)
	}
	if c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable); c != nil {
		add(severityOfInjector(r, c), cmp.Or(string(r.Status.Injector.Cause), c.Reason), c.Message)
	}
	switch c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case c == nil, c.Reason == v1alpha1.ReasonEnforcing, c.Reason == v1alpha1.ReasonAdmissionDisabled:
	case c.Status == metav1.ConditionTrue:
		add(SeverityWarning, c.Reason, c.Message)
	case c.Reason == v1alpha1.ReasonPending:
		add(SeverityUnknown, c.Reason, c.Message)
	default:
		add(SeverityProblem, c.Reason, c.Message)
	}
	for _, warning := range warningsOf(r, now) {
		add(SeverityWarning, warning.Reason, warning.Message)
	}
	return findings
}

func severityOfInjector(r *v1alpha1.SidecarRequirement, c *metav1.Condition) Severity {
	interval := r.Spec.Injector.CheckInterval
	switch {
	case c.Status == metav1.ConditionTrue:
		return SeverityOK
	case c.Status == metav1.ConditionFalse:
		return SeverityProblem
	case r.Status.Workloads == 0, r.Spec.Target == v1alpha1.TargetDeployment && r.Status.ViolatingWorkloads == 0, interval != nil && interval.Duration == 0:
		return SeverityWarning // there is nothing to try it on, or nobody wants it tried
	}
	return SeverityUnknown
}
