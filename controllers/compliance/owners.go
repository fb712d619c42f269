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

func (w *Workload) missingReplicas(owner *model.Owner, pods []*Pod) (MissingReplicas, bool) {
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
	case r.Surges && r.Behind && !r.OnDelete:
		// A surge that cannot start leaves every node with just its old pod.
		short = short || missing.Has == owner.Replicas && !slices.ContainsFunc(pods, func(p *Pod) bool { return !p.OldRevision && !p.Ready })
	}
	if short && !w.Spared(owner.Template) {
		missing.Deniers = w.Deniers(owner)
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
