// Package compliance applies the requirements to one workload. It is pure.
package compliance

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Workload is how a workload stands with every requirement.
type Workload struct {
	*model.Workload
	// Pods includes the terminating ones, which have no violations.
	Pods []*Pod
	// Results has, by name, the requirements that the workload asks for or that fail on it.
	Results []*Result
	// Violations are those of the Deployment itself, under target Deployment.
	Violations []Violation
	// MissingReplicas lists the direct owners that should be creating a pod now.
	MissingReplicas []MissingReplicas
	// Images is what outdated sidecars were judged by.
	Images model.CurrentImages

	report *v1alpha1.SidecarReportStatus
	judge  judge

	lastAsked    sidecarsOf
	lastSidecars model.Images
}

// Pod is a pod with its verdicts.
type Pod struct {
	*model.Pod
	// Owner is nil for a pod that stands alone.
	Owner      *model.Owner
	Verdicts   []model.NamedVerdict
	Violations []Violation
	// OldRevision tells that its owner would replace it by a pod of another template.
	OldRevision bool
	Unreachable bool
	// Stranded tells that its DaemonSet would create no other pod on its node.
	Stranded bool
}

// Violation is one requirement that an object does not meet.
type Violation struct {
	Requirement *model.Requirement
	// Names lists the containers that are missing.
	Names []string
	// Outdated is empty where the sidecar is missing.
	Outdated []v1alpha1.OutdatedContainer
	// AskedLater tells that the object seems to have been fine when it was admitted.
	AskedLater bool
}

// Missing tells a missing sidecar from an outdated one.
func (f Violation) Missing() bool { return len(f.Outdated) == 0 }

// Result is how a workload stands with one requirement.
type Result struct {
	Requirement *model.Requirement
	Missing     []string
	// Placeholders are those of Missing that are there, but with the placeholder image.
	Placeholders []string
	Outdated     []v1alpha1.OutdatedContainer
	// Pods names the live pods that lack the sidecar or run an outdated one.
	Pods []string
	// OptInChangedAfter is when the newest pod was created that is older than its namespace's opt-in.
	OptInChangedAfter model.Instant
	// Failure is set if an expression failed on some object.
	Failure error
}

// Evaluate judges a workload. Its report, which may be nil, and its probes tell
// which sidecars are outdated and which pods were admitted before they asked.
func Evaluate(requirements *model.Requirements, w *model.Workload, report *v1alpha1.SidecarReportStatus, probes model.ProbeResults) *Workload {
	a := &Workload{Workload: w, report: report, judge: judge{requirements: requirements, namespace: w.Namespace}}
	if w.Current != nil {
		a.Images = probes.Images(w.Current, report)
	}
	for _, set := range w.Sets {
		pods := make([]Pod, len(set.Pods))
		first := len(a.Pods)
		for i, pod := range set.Pods {
			pods[i] = place(w, set.Owner, pod)
			a.Pods = append(a.Pods, &pods[i])
			a.judgePod(&pods[i])
		}
		if short, ok := a.missingReplicas(set.Owner, a.Pods[first:]); ok {
			a.MissingReplicas = append(a.MissingReplicas, short)
		}
	}
	if w.Current != nil {
		for _, v := range a.TemplateVerdicts(w.Current) {
			// Pods that have their sidecar never reach `when`, so they outrank their template.
			if v.Outcome != cel.Failed {
				a.result(v.Requirement)
			} else if len(a.Pods) == 0 {
				a.result(v.Requirement).Failure = v.Err
			}
		}
	}
	a.recallEmptied()
	if w.Root != nil {
		a.judgeDeployment()
	}
	slices.SortFunc(a.Results, func(x, y *Result) int { return strings.Compare(x.Requirement.Name, y.Requirement.Name) })
	return a
}

// Requirements is what the workload was judged under.
func (a *Workload) Requirements() *model.Requirements { return a.judge.requirements }

// Generations changes when a requirement that bears on this workload does, and not with others.
func (a *Workload) Generations() uint64 {
	hash := fnv.New64a()
	for _, r := range a.Results {
		_, _ = fmt.Fprintln(hash, r.Requirement.UID, r.Requirement.Generation, r.Requirement.Suspended)
	}
	return hash.Sum64()
}

// TemplateVerdicts judges an owner's pod as it is before any injector has seen it.
func (a *Workload) TemplateVerdicts(owner *model.Owner) []model.NamedVerdict {
	verdicts := a.judge.verdicts(v1alpha1.TargetPod, owner.Template)
	if owner.Operator {
		return beforeInjection(verdicts)
	}
	return verdicts
}

// DeploymentVerdicts judges the workload under target Deployment.
func (a *Workload) DeploymentVerdicts() []model.NamedVerdict {
	if a.Root == nil {
		return nil
	}
	return a.judge.verdicts(v1alpha1.TargetDeployment, a.Root.Self)
}

// NeedsInjection tells whether an owner's next pod meets a requirement only if it is injected.
func (a *Workload) NeedsInjection(owner *model.Owner, requirement string) bool {
	return outcomeOf(a.TemplateVerdicts(owner), requirement) == cel.Violation
}

// Deniers names the Deny requirements that an owner's next pod meets only if it is injected.
func (a *Workload) Deniers(owner *model.Owner) []string {
	var names []string
	for _, v := range a.TemplateVerdicts(owner) {
		r := a.Requirements().Get(v.Requirement)
		if v.Outcome == cel.Violation && r.Denies() && !a.Requirements().Tolerates(r, owner.Template.Object, owner.Template.Labels, &a.Namespace.Namespace) {
			names = append(names, v.Requirement)
		}
	}
	return names
}

// Violates tells whether any sidecar is missing or outdated.
func (a *Workload) Violates() bool {
	return slices.ContainsFunc(a.Results, func(r *Result) bool { return len(r.Missing)+len(r.Outdated) > 0 })
}

func (a *Workload) result(name string) *Result {
	for _, r := range a.Results {
		if r.Requirement.Name == name {
			return r
		}
	}
	r := &Result{Requirement: a.Requirements().Get(name)}
	a.Results = append(a.Results, r)
	return r
}

func (a *Workload) judgePod(pod *Pod) {
	if pod.Terminating {
		return
	}
	pod.Verdicts = a.judge.verdicts(v1alpha1.TargetPod, pod.View)
	// The probe shows the current template's sidecar, which says nothing of other revisions.
	upToDate := pod.Owner != nil && !pod.OldRevision && pod.Owner.SameTemplate(a.Current)
	for _, v := range pod.Verdicts {
		violation, found := a.note(v, admission{pod.View, pod.Created, pod.UID}, upToDate)
		if !found {
			continue
		}
		if violation.Missing() && pod.Owner != nil && pod.Owner.Template != nil && !pod.OldRevision {
			violation.AskedLater = violation.AskedLater || outcomeOf(a.TemplateVerdicts(pod.Owner), v.Requirement) == cel.NotRequested
		}
		pod.Violations = append(pod.Violations, violation)
		r := a.result(v.Requirement)
		r.Pods = append(r.Pods, pod.Name)
	}
}

func (a *Workload) judgeDeployment() {
	// Each write passes the injector, and the latest that we know of made the newest ReplicaSet.
	written := a.Root.Created
	if len(a.Sets) > 0 {
		written = max(written, a.Sets[0].Owner.Created)
	}
	for _, v := range a.DeploymentVerdicts() {
		violation, found := a.note(v, admission{a.Root.Self, written, a.UID}, true)
		if !found {
			continue
		}
		a.Violations = append(a.Violations, violation)
		r := a.result(v.Requirement)
		for _, pod := range a.Pods {
			if !pod.Terminating && (!violation.Missing() || r.Requirement.Rule().Lacks(pod.View.Object, v.Missing)) {
				r.Pods = append(r.Pods, pod.Name)
			}
		}
	}
}

// note adds a verdict to its requirement's result, and returns the violation that it shows, if any.
func (a *Workload) note(v model.NamedVerdict, object admission, compareImages bool) (Violation, bool) {
	r := a.result(v.Requirement)
	violation := Violation{Requirement: r.Requirement}
	switch {
	case v.Outcome == cel.Failed:
		r.Failure = cmp.Or(r.Failure, v.Err)
	case v.Outcome == cel.Violation:
		r.Missing = appendNew(r.Missing, v.Missing)
		r.Placeholders = appendNew(r.Placeholders, v.Placeholders)
		violation.Names, violation.AskedLater = v.Missing, a.askedLater(r, object)
		return violation, true
	case compareImages && r.Requirement.TracksImages():
		violation.Outdated = Outdated(object.view.Object, v.Required, a.Images[v.Requirement])
		r.Outdated = appendNew(r.Outdated, violation.Outdated)
		return violation, len(violation.Outdated) > 0
	}
	return violation, false
}

// appendNew adds what is not there yet, up to the 20 entries that a report holds.
func appendNew[T comparable](list, more []T) []T {
	const most = 20
	for _, item := range more {
		if len(list) < most && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
