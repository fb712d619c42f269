// Package explain says why a workload is or is not guarded, step by step.
package explain

import (
	"cmp"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Explanation is what `explain -o json` prints. Fields may be added, but none changes.
type Explanation struct {
	model.Reference
	// Answer is the whole in one line. Its wording may change.
	Answer       string        `json:"answer"`
	Requirements []Requirement `json:"requirements"`
	// Refusal is how a requirement's policy last refused a pod that the workload still lacks.
	Refusal string `json:"refusal,omitempty"`
	// Report is the Compliant condition that the controller last wrote, if any.
	Report *Condition `json:"report,omitempty"`
	// NextPod is the report's condition of that name, while an injector that serves others would skip the workload.
	NextPod *Condition `json:"nextPod,omitempty"`
	// Healing is what the controller would do now. It is absent where nothing violates.
	Healing *Condition `json:"healing,omitempty"`
	// Notes are sentences on what could not be read. Their wording may change.
	Notes []string `json:"notes"`
	// ExcludedNamespaces has the workload's own, if a requirement leaves it out.
	ExcludedNamespaces cluster.Exclusions `json:"excludedNamespaces"`

	// accountsHidden tells that a requirement was left out, for want of the ServiceAccounts.
	accountsHidden bool
	// reportHidden tells that the user may not get the workload's report.
	reportHidden bool
	// showAll prints the steps of the requirements that do not apply, too.
	showAll bool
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
	Drift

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
	// Kind is Pod, Template or Deployment.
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
	// Assumed tells that the controller's own probe, access or limits may yet hold the disruption back.
	Assumed bool `json:"assumed,omitempty"`
	// RequestedAt is the request for healing that a Healing condition takes into account, if any.
	RequestedAt time.Time `json:"requestedAt,omitzero"`

	status metav1.ConditionStatus
}

// requested is a template's verdict where it asks: lacking the sidecar is no violation before injection.
const requested cel.Outcome = "requested"

var worstFirst = []cel.Outcome{cel.Violation, cel.Failed, cel.Compliant, requested, cel.NotRequested}

func compareOutcomes(a, b cel.Outcome) int {
	return cmp.Compare(slices.Index(worstFirst, a), slices.Index(worstFirst, b))
}

func newExplanation(workload model.Reference) *Explanation {
	return &Explanation{Reference: workload, Requirements: []Requirement{}, Notes: []string{}, ExcludedNamespaces: cluster.Exclusions{}}
}

func (e *Explanation) has(verdict cel.Outcome) bool {
	return slices.ContainsFunc(e.Requirements, func(r Requirement) bool { return r.Verdict == verdict })
}

// Violated tells whether the workload fails a requirement now, or its next pod would.
func (e *Explanation) Violated() bool { return e.failsNow() || e.NextPod != nil }

// failsNow tells whether a sidecar is missing, outdated or left over, or pods are refused for want of one.
func (e *Explanation) failsNow() bool {
	return e.has(cel.Violation) || e.drifts(Drift.isOutdated) || e.drifts(Drift.isLeftover) || e.Healing != nil || e.blocked()
}

// Incomplete says why finding no violation does not mean that all is fine, if it does not.
func (e *Explanation) Incomplete() error {
	if e.accountsHidden && len(e.Requirements) == 0 {
		return errors.New("nothing was checked, since you may not list ServiceAccounts")
	}
	if e.has(cel.Failed) {
		return errors.New("a requirement's expression failed on this workload")
	}
	if e.drifts(Drift.isNotCompared) {
		return errors.New("it is not known whether its sidecar of " + e.namedBy(Drift.isNotCompared) + " is outdated")
	}
	return e.gap
}
