package heal

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// counts tells whether a pod is one of those that its owner wants.
func counts(pod *compliance.Pod) bool { return !pod.Terminating && !pod.Stranded }

func (p *planner) count(test func(*compliance.Pod) bool) (n int32) {
	for _, pod := range p.Pods {
		if counts(pod) && test(pod) {
			n++
		}
	}
	return n
}

func isReady(pod *compliance.Pod) bool { return pod.Ready }

func (p *planner) anyReady() bool { return p.count(isReady) > 0 }

func (p *planner) live() int32 { return p.count(func(*compliance.Pod) bool { return true }) }

func (p *planner) replicas() (n int32) {
	for _, set := range p.Sets {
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

func (p *planner) available(pod *compliance.Pod) bool {
	return pod.Ready && !pod.Unreachable && !p.Now.Before(availableAt(pod))
}

// nextAvailable is when a pod next becomes available with no event to say so.
func (p *planner) nextAvailable() (next time.Time) {
	for _, pod := range p.Pods {
		if at := availableAt(pod); pod.Ready && at.After(p.Now) {
			next = model.Sooner(next, at)
		}
	}
	return next
}

// terminating returns a pod on its way out. One on an unreachable node may never finish, and is not waited for.
func (p *planner) terminating() *compliance.Pod {
	for _, pod := range p.Pods {
		if pod.Terminating && !pod.Unreachable {
			return pod
		}
	}
	return nil
}
