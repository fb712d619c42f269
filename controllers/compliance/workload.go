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

// Workload is a workload's compliance with every requirement.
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

	report *v1alpha1.SidecarReportStatus
	probes model.ProbeResults
	judge  judge

	// lastSidecars is what Sidecars last returned, for lastAsked.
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

// Outcome is that of the pod's verdict under a requirement, or NotRequested if it has none.
func (p *Pod) Outcome(requirement string) cel.Outcome { return outcomeOf(p.Verdicts, requirement) }

// Violation is one requirement that an object does not meet.
type Violation struct {
	Requirement *model.Requirement
	// Names lists the containers that are missing.
	Names []string
	// Both are empty where the sidecar is missing.
	OutdatedContainers []v1alpha1.OutdatedContainer
	OutdatedValues     []v1alpha1.OutdatedValue
	// AskedLater tells that the object seems not to have asked for the sidecar when it was admitted.
	AskedLater bool
}

// Missing tells a missing sidecar from an outdated one.
func (v Violation) Missing() bool { return len(v.OutdatedContainers)+len(v.OutdatedValues) == 0 }

// Result is a workload's compliance with one requirement.
type Result struct {
	Requirement *model.Requirement
	Missing     []string
	// Placeholders are those of Missing that are there, but with the placeholder image.
	Placeholders []string
	Comparison
	// Leftover tells that the template no longer asks, while only some pods have the sidecar. That is no violation.
	Leftover bool
	// Pods names the live pods that lack the sidecar or are outdated, or else those that have the leftover one.
	Pods []string
	// OutdatedPods counts those of them that do have the sidecar, and come last.
	OutdatedPods int
	// OptInChangedAfter is when the newest pod was created that is older than its namespace's opt-in.
	OptInChangedAfter model.Instant
	// Failure is set if an expression failed on some object.
	Failure error
}

// Evaluate judges a workload. Its report, which may be nil, and its probes tell
// which sidecars are outdated and which pods were admitted before they asked.
func Evaluate(requirements *model.Requirements, workload *model.Workload, report *v1alpha1.SidecarReportStatus, probes model.ProbeResults) *Workload {
	w := &Workload{Workload: workload, report: report, probes: probes, judge: judge{requirements: requirements, namespace: workload.Namespace}}
	for _, set := range w.Sets {
		pods := make([]Pod, len(set.Pods))
		first := len(w.Pods)
		for i, pod := range set.Pods {
			pods[i] = newPod(workload, set.Owner, pod)
			w.Pods = append(w.Pods, &pods[i])
			w.judgePod(&pods[i])
		}
		if missing, ok := w.missingReplicas(set.Owner, w.Pods[first:]); ok {
			w.MissingReplicas = append(w.MissingReplicas, missing)
		}
	}
	if w.Current != nil {
		for _, v := range w.TemplateVerdicts(w.Current) {
			// `when` may fail on the template, yet never run on pods that have their sidecar. So that counts only without pods.
			if v.Outcome != cel.Failed {
				w.result(v.Requirement)
			} else if len(w.Pods) == 0 {
				w.result(v.Requirement).Failure = v.Err
			}
		}
	}
	w.addReportedRequirements()
	w.addLeftovers()
	if w.Root != nil {
		w.judgeDeployment()
	}
	slices.SortFunc(w.Results, func(x, y *Result) int { return strings.Compare(x.Requirement.Name, y.Requirement.Name) })
	return w
}

// Requirements is what the workload was judged under.
func (w *Workload) Requirements() *model.Requirements { return w.judge.requirements }

// Generations changes when a requirement that bears on this workload does, and not with others.
func (w *Workload) Generations() uint64 {
	hash := fnv.New64a()
	for _, r := range w.Results {
		_, _ = fmt.Fprintln(hash, r.Requirement.UID, r.Requirement.Generation, r.Requirement.Suspended)
	}
	return hash.Sum64()
}

// TemplateVerdicts judges an owner's pod as it is before any injector has seen it.
func (w *Workload) TemplateVerdicts(owner *model.Owner) []model.NamedVerdict {
	verdicts := w.judge.verdicts(v1alpha1.TargetPod, owner.Template)
	if owner.Operator {
		return beforeInjection(verdicts)
	}
	return verdicts
}

// DeploymentVerdicts judges the workload under target Deployment.
func (w *Workload) DeploymentVerdicts() []model.NamedVerdict {
	if w.Root == nil {
		return nil
	}
	return w.judge.verdicts(v1alpha1.TargetDeployment, w.Root.Self)
}

// DeploymentOutcome is that of the workload's verdict under a requirement of target Deployment, or NotRequested if it has none.
func (w *Workload) DeploymentOutcome(requirement string) cel.Outcome {
	return outcomeOf(w.DeploymentVerdicts(), requirement)
}

// NeedsInjection tells whether an owner's next pod meets a requirement only if it is injected.
func (w *Workload) NeedsInjection(owner *model.Owner, requirement string) bool {
	return outcomeOf(w.TemplateVerdicts(owner), requirement) == cel.Violation
}

// Deniers names the Deny requirements that an owner's next pod meets only if it is injected.
func (w *Workload) Deniers(owner *model.Owner) []string {
	var names []string
	for _, v := range w.TemplateVerdicts(owner) {
		r := w.Requirements().Get(v.Requirement)
		if v.Outcome == cel.Violation && r.Denies() && !w.Requirements().Tolerates(r, owner.Template.Object, owner.Template.Labels, &w.Namespace.Namespace) {
			names = append(names, v.Requirement)
		}
	}
	return names
}

// Violates tells whether any sidecar is missing or outdated.
func (w *Workload) Violates() bool {
	return slices.ContainsFunc(w.Results, func(r *Result) bool { return len(r.Missing) > 0 || r.Outdated })
}

// Result returns that of a requirement, or nil.
func (w *Workload) Result(name string) *Result {
	for _, r := range w.Results {
		if r.Requirement.Name == name {
			return r
		}
	}
	return nil
}

func (w *Workload) result(name string) *Result {
	r := w.Result(name)
	if r == nil {
		r = &Result{Requirement: w.Requirements().Get(name)}
		w.Results = append(w.Results, r)
	}
	return r
}

// OfCurrentTemplate tells that a probe speaks for the pod. It says nothing of other revisions.
func (w *Workload) OfCurrentTemplate(pod *Pod) bool {
	return pod.Owner != nil && !pod.OldRevision && pod.Owner.SameTemplate(w.Current)
}

func (w *Workload) judgePod(pod *Pod) {
	if pod.Terminating {
		return
	}
	pod.Verdicts = w.judge.verdicts(v1alpha1.TargetPod, pod.View)
	upToDate := w.OfCurrentTemplate(pod)
	for _, v := range pod.Verdicts {
		violation, found := w.addVerdict(v, admitted{pod.View, pod.Created, pod.UID, pod.Name}, upToDate)
		if !found {
			continue
		}
		if violation.Missing() && pod.Owner != nil && pod.Owner.Template != nil && !pod.OldRevision {
			violation.AskedLater = violation.AskedLater || outcomeOf(w.TemplateVerdicts(pod.Owner), v.Requirement) == cel.NotRequested
		}
		pod.Violations = append(pod.Violations, violation)
		r := w.result(v.Requirement)
		if violation.Missing() {
			r.Pods = slices.Insert(r.Pods, len(r.Pods)-r.OutdatedPods, pod.Name)
		} else {
			r.Pods, r.OutdatedPods = append(r.Pods, pod.Name), r.OutdatedPods+1
		}
	}
}

// Written is when a Deployment last passed its injector, as each write does. The latest that can be dated created its newest ReplicaSet.
func (w *Workload) Written() model.Instant {
	if len(w.Sets) > 0 {
		return max(w.Root.Created, w.Sets[0].Owner.Created)
	}
	return w.Root.Created
}

func (w *Workload) judgeDeployment() {
	for _, v := range w.DeploymentVerdicts() {
		violation, found := w.addVerdict(v, admitted{w.Root.Self, w.Written(), w.UID, w.Name}, true)
		if !found {
			continue
		}
		w.Violations = append(w.Violations, violation)
		r := w.result(v.Requirement)
		for _, pod := range w.Pods {
			if !pod.Terminating && (!violation.Missing() || r.Requirement.Rule().Lacks(pod.View.Object, v.Missing)) {
				r.Pods = append(r.Pods, pod.Name)
			}
		}
	}
}

// addVerdict adds a verdict to its requirement's result, and returns the violation that it shows, if any.
func (w *Workload) addVerdict(v model.NamedVerdict, object admitted, isCurrent bool) (Violation, bool) {
	r := w.result(v.Requirement)
	violation := Violation{Requirement: r.Requirement}
	switch {
	case v.Outcome == cel.Failed:
		r.Failure = cmp.Or(r.Failure, v.Err)
	case v.Outcome == cel.Violation:
		r.Missing = appendNew(r.Missing, v.Missing)
		r.Placeholders = appendNew(r.Placeholders, v.Placeholders)
		violation.Names, violation.AskedLater = v.Missing, w.askedLater(r, object)
		return violation, true
	case r.Requirement.FindsOutdated() && w.Current != nil:
		if r.requirement == nil { // the first
			r.Comparison = newComparison(r.Requirement, w.probes.Comparison(w.Current, v.Requirement), w.report)
		}
		if !isCurrent {
			r.addOfOldRevision(object)
			break
		}
		r.add(object, v.Required, &violation)
		return violation, !violation.Missing()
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
