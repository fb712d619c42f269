package compliance

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// newPod works out what its owner and its node mean for a pod.
func newPod(w *model.Workload, owner *model.Owner, pod *model.Pod) Pod {
	p := Pod{Pod: pod, Owner: owner}
	node := w.Nodes[pod.Node]
	// The pods of a deleted node look ready until the garbage collector removes them.
	deleted := node == nil && pod.Node != "" && len(w.Nodes) > 0
	p.Unreachable = deleted || node != nil && node.Unreachable
	switch {
	case owner == nil:
	case owner.Traits().Numbered:
		p.OldRevision = pod.View.Labels.Get(appsv1.StatefulSetRevisionLabel) != owner.Rollout.Revision
	case owner.Traits().PerNode:
		p.OldRevision = (owner.Rollout.Behind || !owner.Observed) && pod.View.Labels.Get(model.LabelTemplateGeneration) != owner.Rollout.Revision
		p.Stranded = node != nil && node.StrandsDaemon(owner.Rollout.Tolerations)
	}
	return p
}

// Ordinal is a StatefulSet pod's place, counted from 0, or -1.
func (p *Pod) Ordinal() int32 { return p.Owner.OrdinalOf(p.Pod) }

// Condemned tells that a pod is outside the ordinals that its StatefulSet wants.
func (p *Pod) Condemned() bool {
	return p.Owner.Traits().Numbered && (p.Ordinal() < 0 || p.Ordinal() >= p.Owner.Replicas)
}

// MissingReplicas is a direct owner with fewer pods than it wants, and no reason of its own to wait.
type MissingReplicas struct {
	Owner *model.Owner
	Has   int32
	// Deniers names the requirements that refuse its pods unless they are injected.
	Deniers []string
}

// MayMissReplicas is for a caller that has only counted a direct owner's live pods. MissingReplicasOf then decides.
func MayMissReplicas(owner *model.Owner, live int32) bool {
	return owner != nil && owner.Template != nil && (live < owner.Replicas || surges(owner.Rollout))
}

// MissingReplicasOf is for a caller that knows neither the nodes nor the policies in force. It gives no Deniers.
func MissingReplicasOf(owner *model.Owner, pods []*model.Pod) (MissingReplicas, bool) {
	var nowhere model.Workload
	known := make([]*Pod, len(pods))
	for i, pod := range pods {
		known[i] = new(newPod(&nowhere, owner, pod))
	}
	return shortOf(owner, known)
}

func (w *Workload) missingReplicas(owner *model.Owner, pods []*Pod) (MissingReplicas, bool) {
	missing, short := shortOf(owner, pods)
	if short && !w.Spared(owner.Template) {
		missing.Deniers = w.Deniers(owner)
	}
	return missing, short
}

func surges(r *model.Rollout) bool { return r != nil && r.Surges && r.Behind && !r.OnDelete }

func shortOf(owner *model.Owner, pods []*Pod) (MissingReplicas, bool) {
	if owner == nil || owner.Template == nil || !owner.Observed {
		return MissingReplicas{}, false
	}
	missing := MissingReplicas{Owner: owner}
	eager := owner.Traits().Eager
	for _, pod := range pods {
		if !pod.Stranded && !pod.Condemned() && (!eager || !pod.Terminating) {
			missing.Has++
		}
	}
	short := missing.Has < owner.Replicas
	r := owner.Rollout
	switch {
	case r == nil:
	case r.Ordered:
		short = short && readyBelowFirstGap(pods)
	case surges(r):
		// A surge that cannot start leaves every node with just its old pod.
		short = short || missing.Has == owner.Replicas && !slices.ContainsFunc(pods, func(p *Pod) bool { return !p.OldRevision && !p.Ready })
	}
	return missing, short
}

func readyBelowFirstGap(pods []*Pod) bool {
	byOrdinal := make(map[int32]*Pod, len(pods))
	for _, pod := range pods {
		byOrdinal[pod.Ordinal()] = pod
	}
	for n := int32(0); byOrdinal[n] != nil; n++ {
		if !byOrdinal[n].Ready || byOrdinal[n].Terminating {
			return false
		}
	}
	return true
}

// Spared tells whether the policies let such a pod of the workload through, whatever it lacks.
func (w *Workload) Spared(pod *model.PodView) bool {
	return w.Requirements().Spares(&w.Namespace.Namespace, pod.Labels)
}
