package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

// counts tells whether a pod is one of those that its owner wants.
func counts(pod *compliance.Pod) bool { return !pod.Terminating && !pod.Stranded }

func (s *Situation) count(test func(*compliance.Pod) bool) (n int32) {
	for _, pod := range s.Pods {
		if counts(pod) && test(pod) {
			n++
		}
	}
	return n
}

func (s *Situation) anyReady() bool {
	return s.count(func(pod *compliance.Pod) bool { return pod.Ready }) > 0
}

func (s *Situation) wanted() (n int32) {
	for _, set := range s.Sets {
		if set.Owner != nil {
			n += set.Owner.Replicas
		}
	}
	return n
}

// availableAt is when a ready pod has been so for its owner's minReadySeconds.
func availableAt(pod *compliance.Pod) time.Time {
	if pod.Owner == nil || pod.Owner.MinReadySeconds == 0 {
		return time.Time{}
	}
	return pod.ReadySince.Time().Add(time.Duration(pod.Owner.MinReadySeconds) * time.Second)
}

func (s *Situation) available(pod *compliance.Pod) bool {
	return pod.Ready && !pod.Unreachable && !s.Now.Before(availableAt(pod))
}

// nextAvailable is when a pod next becomes available with no event to say so.
func (s *Situation) nextAvailable() (next time.Time) {
	for _, pod := range s.Pods {
		if at := availableAt(pod); pod.Ready && at.After(s.Now) {
			next = model.Sooner(next, at)
		}
	}
	return next
}

// terminating returns a pod on its way out. One on an unreachable node may never finish, and is not waited for.
func (s *Situation) terminating() *compliance.Pod {
	for _, pod := range s.Pods {
		if pod.Terminating && !pod.Unreachable {
			return pod
		}
	}
	return nil
}

// waitsForPods holds everything while an evicted pod might not be replaced.
func (p *planner) waitsForPods() verdict {
	owner := p.question.Owner
	hold := func(format string, args ...any) verdict {
		return because(v1alpha1.ReasonRolloutInProgress, format, args...)
	}
	if !owner.Observed {
		return hold("Kubernetes has not yet acted on the latest change to %s. Healing goes on once it has.", owner)
	}
	for _, short := range p.MissingReplicas {
		if p.Blocked || short.Owner.Refusal != "" {
			return hold("%s is waiting to create pods that were refused. Healing goes on once it has them; `kubectl describe` shows the refusal.", short.Owner)
		}
	}
	surplus := p.count(func(pod *compliance.Pod) bool { return pod.Owner == owner }) > owner.Replicas
	switch owner.GroupKind {
	case model.KindStatefulSet:
		// An unready violator holds up the scaling itself, and must go first.
		surplus = len(p.unready()) == 0 && p.count((*compliance.Pod).Condemned) > 0
	case model.KindDaemonSet:
		if surplus && (!owner.Rollout.Behind || !owner.Rollout.Surges) {
			return hold("%s has more pods than its status wants, so an evicted one might not come back. If that lasts, annotate it with anything: Kubernetes then counts its nodes again.", p.Ref)
		}
		surplus = false
	case model.KindDeployment:
		surplus = false
	}
	if surplus || p.GroupKind == model.KindDeployment && len(p.Sets) == 1 && p.wanted() != p.Root.Replicas {
		return hold("%s is being scaled. Healing goes on once it has the pods that it wants.", p.Ref)
	}
	return verdict{}
}

// rollout says whether one is unfinished. It compares templates and pods, since an owner's status trails both.
func (s *Situation) rollout() verdict {
	rolling := false
	switch {
	case s.Root == nil || s.GroupKind == model.KindDeployment:
		var live []*model.Owner
		for _, set := range s.Sets {
			if set.Owner != nil && (set.Owner.Replicas > 0 || slices.ContainsFunc(set.Pods, func(pod *model.Pod) bool { return !pod.Terminating })) {
				live = append(live, set.Owner)
			}
		}
		rolling = len(live) > 1 || len(live) == 1 && s.Root != nil &&
			(live[0].TemplateHash != s.Root.TemplateHash || live[0].RestartedAt() != s.Root.RestartedAt())
	case s.Root.Rollout != nil && !s.Root.Rollout.OnDelete:
		rolling = s.count(func(pod *compliance.Pod) bool { return pod.OldRevision }) > 0
	}
	if !rolling {
		return verdict{}
	}
	return because(v1alpha1.ReasonRolloutInProgress,
		"A rollout of %s is unfinished, so its ready pods are left alone. Let it finish or undo it, and healing goes on.", s.Ref)
}

// otherRevision tells whether an eviction would also deploy a change. A lone
// ReplicaSet or ReplicationController has no revisions, so its images tell.
func (p *planner) otherRevision(pod *compliance.Pod) bool {
	if pod.OldRevision || p.Root != pod.Owner || p.Root.Rollout != nil {
		return pod.OldRevision
	}
	for name := range pod.Owner.Template.Images() {
		if running, ok := pod.View.Image(name); !ok || !model.SameImage(running, p.evidence.Containers[name]) {
			return true
		}
	}
	return false
}

// notThisRevision says why no violator at all can be evicted.
func (p *planner) notThisRevision() verdict {
	for _, v := range p.violators {
		if v.Ready {
			return because(v1alpha1.ReasonRolloutInProgress,
				"The replacement of pod %s would be of another revision, and healing deploys no changes. Replace the pod when you want that revision.", v.Name)
		}
	}
	return because(v1alpha1.ReasonRolloutInProgress,
		"%s would not recreate pod %s yet: it waits for the pods before it. Find out why those are not ready.", p.Ref, p.violators[0].Name)
}

// othersUnavailable holds a ready pod's eviction until nothing is terminating and all other wanted pods are available.
func (p *planner) othersUnavailable(victim *compliance.Pod) verdict {
	if pod := p.terminating(); pod != nil {
		return because(v1alpha1.ReasonRolloutInProgress, "No ready pod is evicted while pod %s is terminating. If that lasts, look at its finalizers and its node.", pod.Name)
	}
	others := p.count(func(pod *compliance.Pod) bool { return pod != victim && p.available(pod) })
	if lacking := p.wanted() - 1 - others; lacking > 0 {
		p.d.requeueAt(p.nextAvailable())
		return because(v1alpha1.ReasonRolloutInProgress,
			"No ready pod is evicted until all others are available, and %s is short of %s. If that lasts, find out why they are not ready.", p.Ref, text.Count(lacking, "available pod"))
	}
	return verdict{}
}
