package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Comparison is what --outdated adds to a plan. Under each requirement, a running pod with its sidecar is in one of the three.
type Comparison struct {
	Outdated    []Outdated    `json:"outdated"`
	NotCompared []NotCompared `json:"notCompared"`
	// CurrentSidecars counts those that are as their workload's next pod would get them.
	CurrentSidecars int `json:"currentSidecars"`
}

// Pods are some of one workload's, under one requirement.
type Pods struct {
	Subject
	Requirement string   `json:"requirement"`
	Names       []string `json:"pods"`
	Message     string   `json:"message,omitempty"`
}

// Outdated are pods that differ in the same way.
type Outdated struct {
	Pods
	cluster.Difference
	ComparedWith Basis `json:"comparedWith"`
}

// Basis is what a pod was compared with.
type Basis string

// The bases, best first. Each of the others is used only where those before it cannot be had.
const (
	ByNextPod        Basis = "NextPod"
	ByReport         Basis = "Report"
	ByOtherWorkloads Basis = "OtherWorkloads"
	ByNewestPod      Basis = "NewestPod"
)

// NotCompared are pods that may be outdated.
type NotCompared struct {
	Pods
	Reason Obstacle `json:"reason"`
}

// Obstacle is why a pod was not compared with its own next pod.
type Obstacle string

// The obstacles. Those of single pods come first, since one injector's would bury them.
const (
	JobPod       Obstacle = "Job" // no template would replace it, nor the next two
	BarePod      Obstacle = "BarePod"
	OperatorsPod Obstacle = "OperatorsPod"
	OldRevision  Obstacle = "OldRevision"  // it is of an earlier template than the next pod
	OwnTemplate  Obstacle = "OwnTemplate"  // the template has the sidecar itself, so the next pod may be as old
	NotRequested Obstacle = "NotRequested" // it has the sidecar, but it or the next pod does not ask
	Unsettled    Obstacle = "Unsettled"    // the injector's answer changed between dry runs
	NoAnswer     Obstacle = "NoAnswer"     // the dry run was refused, or came back without the sidecar
)

// sidecar is that of one running pod, under one requirement.
type sidecar struct {
	*comparison
	// pod is as the probes show it, and reported is the same by the workload's report.
	pod, reported *compliance.Pod
	images        model.Images
	// asked is false where the pod merely has a container of the sidecar's name.
	asked bool
}

// findOutdated says of each running pod with a sidecar whether that is outdated, or why this is not known.
func (p *planner) findOutdated(ctx context.Context, candidates []*candidate) *Comparison {
	all, found := p.compare(ctx, candidates), &Comparison{Outdated: []Outdated{}, NotCompared: []NotCompared{}}
	for _, r := range p.requirements.Active {
		if r.Rule().ReadsAccount() && slices.ContainsFunc(all, func(c *comparison) bool { return c.Namespace.Accounts == nil }) {
			p.Gap = cmp.Or(p.Gap, fmt.Errorf("no pod was compared under requirement %s, since you may not list ServiceAccounts", r.Name))
			continue
		}
		sidecars := sidecarsUnder(r, all)
		if len(sidecars) == 0 {
			continue
		}
		if r.Compared.Empty() {
			p.Notef("Requirement %s names nothing in remediation.compare, so only its images are compared, and no trust bundle or configuration.", r.Name)
		}
		var others *standIn
		rows := newRows(found, r)
		for _, s := range sidecars {
			obstacle, why := p.obstacleTo(s, r)
			if obstacle == "" {
				rows.addProbed(s)
				continue
			}
			if d := cluster.DifferenceOf(s.Workload, s.reported, r); !d.Empty() {
				rows.addOutdated(s, d, ByReport, text.Sentences(why, "The workload's report says what the controller's probe got."))
				continue
			}
			if others == nil {
				others = p.standInFor(ctx, r, all, sidecars)
			}
			if d := others.difference(s); d.Empty() {
				rows.addNotCompared(s, obstacle, text.Sentences(why, others.ifSame))
			} else {
				rows.addOutdated(s, d, others.basis, text.Sentences(why, others.ifDifferent))
			}
		}
	}
	slices.SortStableFunc(found.NotCompared, func(a, b NotCompared) int { return cmp.Compare(a.Reason.rank(), b.Reason.rank()) })
	return found
}

func (o Obstacle) rank() int { return slices.Index([]Obstacle{Unsettled, NoAnswer}, o) }

// sidecarsUnder also lists those of pods that do not ask, or no longer do: they hold a trust bundle all the same.
func sidecarsUnder(r *model.Requirement, all []*comparison) (sidecars []sidecar) {
	names := sets.New(r.Spec().RequiredContainer.Name)
	for _, c := range all {
		if slices.Contains(r.Rule().ExcludedNamespaces(), c.Ref.Namespace) {
			continue
		}
		for i, pod := range c.probed.Pods {
			if !pod.Terminating {
				images := c.probed.Sidecars(pod, r)
				names.Insert(slices.Collect(maps.Keys(images))...)
				sidecars = append(sidecars, sidecar{c, pod, c.Pods[i], images, images != nil})
			}
		}
	}
	known := sets.List(names)
	for i := range sidecars {
		if s := &sidecars[i]; !s.asked {
			s.images = s.unclaimed(known)
			maps.DeleteFunc(s.images, func(_, image string) bool { return r.IsPlaceholder(image) })
		}
	}
	return slices.DeleteFunc(sidecars, func(s sidecar) bool { return !s.asked && len(s.images) == 0 })
}

// unclaimed picks those of the named containers that the pod has, and for no requirement that it asks for.
func (s sidecar) unclaimed(names []string) model.Images {
	images := model.ImagesOf(s.pod.View.Object, names)
	if len(images) > 0 {
		for _, r := range s.Requirements().Active {
			for name := range s.probed.Sidecars(s.pod, r) {
				delete(images, name)
			}
		}
	}
	return images
}

// obstacleTo says why a sidecar was not compared with its own next pod. It is empty if it was.
func (p *planner) obstacleTo(s sidecar, r *model.Requirement) (obstacle Obstacle, why string) {
	owner, run, result := s.pod.Owner, s.seen[r.Name].run, s.result(r)
	switch {
	case owner == nil:
		return BarePod, "Nothing would create this pod again, so it has no next pod."
	case owner.Operator:
		return OperatorsPod, "An operator's pods have no template to try."
	case !owner.Traits().Recreates:
		return JobPod, "A Job's pods keep their sidecar until they end."
	case !s.OfCurrentTemplate(s.pod):
		return OldRevision, "They are of an earlier template than the next pod. Finish the rollout."
	case !r.FindsOutdated():
		return NoAnswer, fmt.Sprintf("SidecarRequirement %s cannot be used as it is, and its last good spec ignores outdated pods.", r.Name)
	case !s.asked || run == nil:
		return NotRequested, "They have the sidecar's container, but do not ask for it, or lack another part of it."
	case result.Outcome != model.Admitted:
		return NoAnswer, "The next pod cannot be seen. " + p.notAdmitted(run).Message
	case result.Lacks(r.Name) && r.Spec().Injector.Probe == v1alpha1.ProbeCanary:
		return NoAnswer, "The injector left the dry run without the sidecar: it serves only some users, or is down. For a real answer, plan as a user whom it serves. For Dapr, that is --as NAME --as-group system:masters."
	case result.Lacks(r.Name):
		return NoAnswer, "The next pod would not get the sidecar."
	case !result.Has(r.Name):
		return NotRequested, "The next pod would not ask for the sidecar."
	case s.carries(r):
		return OwnTemplate, "Their template has the sidecar itself, so the next pod may be as old as they are."
	case !result.Confirmed || s.seen[r.Name].imageChanged:
		return Unsettled, "The injector gave more than one answer, as during its own upgrade. Plan again once that is over."
	}
	return "", ""
}

// carries tells that the next pod has the sidecar with no injector.
func (c *comparison) carries(r *model.Requirement) bool {
	return r.Spec().Target == v1alpha1.TargetPod && slices.Contains(c.result(r).Carried, r.Name)
}

// rows fills a Comparison for one requirement. Pods of a workload of which the same is said share a row.
type rows struct {
	*Comparison
	requirement *model.Requirement
	index       map[rowKey]int
}

type rowKey struct {
	workload *comparison
	// says differs between any two rows of either list.
	says string
}

func newRows(into *Comparison, r *model.Requirement) rows { return rows{into, r, map[rowKey]int{}} }

// addProbed adds a sidecar whose own next pod is known.
func (r rows) addProbed(s sidecar) {
	if d := cluster.DifferenceOf(s.probed, s.pod, r.requirement); !d.Empty() {
		r.addOutdated(s, d, ByNextPod, "")
		return
	}
	unsettled := s.unsettled(s.pod, r.requirement)
	if len(unsettled) == 0 {
		r.CurrentSidecars++
		return
	}
	r.addNotCompared(s, Unsettled, fmt.Sprintf("All else is current, but this keeps changing from one dry run to the next: %s. If the injector is in mid-rollout, plan again. If each pod gets a value of its own, take the name out of remediation.compare.", text.Some(unsettled, 10)))
}

func (r rows) addOutdated(s sidecar, d cluster.Difference, basis Basis, message string) {
	i, pods := r.place(s, fmt.Sprint(basis, d), message, len(r.Outdated))
	if i == len(r.Outdated) {
		r.Outdated = append(r.Outdated, Outdated{pods, d, basis})
	}
	r.Outdated[i].add(s)
}

func (r rows) addNotCompared(s sidecar, obstacle Obstacle, message string) {
	i, pods := r.place(s, string(obstacle), message, len(r.NotCompared))
	if i == len(r.NotCompared) {
		r.NotCompared = append(r.NotCompared, NotCompared{pods, obstacle})
	}
	r.NotCompared[i].add(s)
}

// place returns the index of a sidecar's row, which is next if there is none yet, and what a new row begins with.
func (r rows) place(s sidecar, finding, message string, next int) (int, Pods) {
	key := rowKey{s.comparison, finding + message}
	if _, known := r.index[key]; !known {
		r.index[key] = next
	}
	return r.index[key], Pods{Subject: s.row.Subject, Requirement: r.requirement.Name, Message: message}
}

func (p *Pods) add(s sidecar) { p.Names = append(p.Names, s.pod.Name) }
