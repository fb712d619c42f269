// Package assess applies the requirements to one workload. It is pure.
package assess

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/catalog"
	"github.com/sidecarguard/sidecarguard/controllers/internal/inventory"
)

// Assessment is how a workload stands with every requirement.
type Assessment struct {
	*inventory.Workload
	// Pods includes the terminating ones, which have no faults.
	Pods []*Pod
	// Results has, by name, the requirements that the workload asks for or that fail on it.
	Results []*Result
	// Faults are those of the Deployment itself, under target Deployment.
	Faults []Fault
	// Shortfalls lists the direct owners that should be creating a pod now.
	Shortfalls []Shortfall
	// Images is what outdated sidecars were judged by.
	Images CurrentImages

	judge judge
}

// Pod is a pod with its verdicts.
type Pod struct {
	*inventory.Pod
	// Owner is nil for a pod that stands alone.
	Owner    *inventory.Owner
	Verdicts []inventory.NamedVerdict
	Faults   []Fault
	// OldRevision tells that its owner would replace it by a pod of another template.
	OldRevision bool
	Unreachable bool
	// Stranded tells that its DaemonSet would create no other pod on its node.
	Stranded bool
}

// Fault is one requirement that an object does not meet.
type Fault struct {
	Requirement *catalog.Requirement
	// Names lists the containers that are missing.
	Names []string
	// Outdated is empty where the sidecar is missing.
	Outdated []v1alpha1.OutdatedContainer
	// AskedLater tells that the object seems to have been fine when it was admitted.
	AskedLater bool
}

// Missing tells a missing sidecar from an outdated one.
func (f Fault) Missing() bool { return len(f.Outdated) == 0 }

// Result is how a workload stands with one requirement.
type Result struct {
	Requirement *catalog.Requirement
	Missing     []string
	Outdated    []v1alpha1.OutdatedContainer
	// Pods names the live pods that lack the sidecar or run an outdated one.
	Pods []string
	// Failure is set if an expression failed on some object.
	Failure error
}

// Assess judges a workload. Without images, nothing is outdated.
func Assess(c *catalog.Catalog, w *inventory.Workload, images CurrentImages) *Assessment {
	a := &Assessment{Workload: w, Images: images, judge: judge{catalog: c, space: w.Space}}
	for _, set := range w.Sets {
		pods := make([]Pod, len(set.Pods))
		first := len(a.Pods)
		for i, pod := range set.Pods {
			pods[i] = place(w, set.Owner, pod)
			a.Pods = append(a.Pods, &pods[i])
			a.judgePod(&pods[i])
		}
		if short, ok := a.shortfall(set.Owner, a.Pods[first:]); ok {
			a.Shortfalls = append(a.Shortfalls, short)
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
	if w.Top != nil {
		a.judgeDeployment()
	}
	slices.SortFunc(a.Results, func(x, y *Result) int { return strings.Compare(x.Requirement.Name, y.Requirement.Name) })
	return a
}

// Catalog is what the workload was judged under.
func (a *Assessment) Catalog() *catalog.Catalog { return a.judge.catalog }

// Terms changes when a requirement that bears on this workload does, and not with others.
func (a *Assessment) Terms() uint64 {
	hash := fnv.New64a()
	for _, r := range a.Results {
		_, _ = fmt.Fprintln(hash, r.Requirement.UID, r.Requirement.Generation, r.Requirement.Suspended)
	}
	return hash.Sum64()
}

// TemplateVerdicts judges an owner's pod as it is before any injector has seen it.
func (a *Assessment) TemplateVerdicts(owner *inventory.Owner) []inventory.NamedVerdict {
	return a.judge.verdicts(v1alpha1.TargetPod, owner.Template)
}

// DeploymentVerdicts judges the workload under target Deployment.
func (a *Assessment) DeploymentVerdicts() []inventory.NamedVerdict {
	if a.Top == nil {
		return nil
	}
	return a.judge.verdicts(v1alpha1.TargetDeployment, a.Top.Self)
}

// Deniers names the Deny requirements that an owner's next pod meets only if it is injected.
func (a *Assessment) Deniers(owner *inventory.Owner) []string {
	var names []string
	for _, v := range a.TemplateVerdicts(owner) {
		if v.Outcome == cel.Violation && a.Catalog().Get(v.Requirement).Denies() {
			names = append(names, v.Requirement)
		}
	}
	return names
}

// Violates tells whether any sidecar is missing or outdated.
func (a *Assessment) Violates() bool {
	return slices.ContainsFunc(a.Results, func(r *Result) bool { return len(r.Missing)+len(r.Outdated) > 0 })
}

func (a *Assessment) result(name string) *Result {
	for _, r := range a.Results {
		if r.Requirement.Name == name {
			return r
		}
	}
	r := &Result{Requirement: a.Catalog().Get(name)}
	a.Results = append(a.Results, r)
	return r
}

func (a *Assessment) judgePod(pod *Pod) {
	if pod.Terminating {
		return
	}
	pod.Verdicts = a.judge.verdicts(v1alpha1.TargetPod, pod.Shape)
	// The probe shows the current template's sidecar, which says nothing of other revisions.
	upToDate := pod.Owner != nil && !pod.OldRevision && pod.Owner.TemplateHash == a.Current.TemplateHash
	for _, v := range pod.Verdicts {
		fault, found := a.note(v, pod.Shape, pod.Created, upToDate)
		if !found {
			continue
		}
		if fault.Missing() && pod.Owner != nil && pod.Owner.Template != nil && !pod.OldRevision {
			fault.AskedLater = fault.AskedLater || outcomeOf(a.TemplateVerdicts(pod.Owner), v.Requirement) == cel.NotRequested
		}
		pod.Faults = append(pod.Faults, fault)
		r := a.result(v.Requirement)
		r.Pods = append(r.Pods, pod.Name)
	}
}

func (a *Assessment) judgeDeployment() {
	// Each write passes the injector, and the latest that we know of made the newest ReplicaSet.
	written := a.Top.Created
	if len(a.Sets) > 0 {
		written = max(written, a.Sets[0].Owner.Created)
	}
	for _, v := range a.DeploymentVerdicts() {
		fault, found := a.note(v, a.Top.Self, written, true)
		if !found {
			continue
		}
		a.Faults = append(a.Faults, fault)
		r := a.result(v.Requirement)
		for _, pod := range a.Pods {
			if !pod.Terminating && (!fault.Missing() || len(ImagesOf(pod.Shape.Object, v.Missing)) < len(v.Missing)) {
				r.Pods = append(r.Pods, pod.Name)
			}
		}
	}
}

// note adds a verdict to its requirement's result, and returns the fault that it shows, if any.
func (a *Assessment) note(v inventory.NamedVerdict, shape *inventory.Shape, created inventory.Instant, compareImages bool) (Fault, bool) {
	r := a.result(v.Requirement)
	fault := Fault{Requirement: r.Requirement}
	switch {
	case v.Outcome == cel.Failed:
		r.Failure = cmp.Or(r.Failure, v.Err)
	case v.Outcome == cel.Violation:
		r.Missing = appendNew(r.Missing, v.Missing)
		fault.Names, fault.AskedLater = v.Missing, a.judge.askedLater(r.Requirement, shape, created)
		return fault, true
	case compareImages && r.Requirement.TracksImages():
		fault.Outdated = Outdated(shape.Object, v.Required, a.Images[v.Requirement])
		r.Outdated = appendNew(r.Outdated, fault.Outdated)
		return fault, len(fault.Outdated) > 0
	}
	return fault, false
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
