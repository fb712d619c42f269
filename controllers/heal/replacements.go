package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// A replacement is timed by the controller's own clock. What its node says of time is only compared with what it said before.

const (
	// aftercare is how long after its soak a replacement can still fail its attempt.
	aftercare = 10 * time.Minute
	// shortestCalm is how long an unhealthy replacement must last to be well again, where the soak is shorter.
	shortestCalm = 10 * time.Second
)

// watched returns the UIDs of the replacements that the record has.
func (f *facts) watched() map[types.UID]bool {
	uids := make(map[types.UID]bool, len(f.record.Replacements))
	for i := range f.record.Replacements {
		uids[f.record.Replacements[i].UID] = true
	}
	return uids
}

// soakOf is the longest among the requirements.
func (f *facts) soakOf(requirements []string) (soak time.Duration) {
	for _, name := range requirements {
		if f.Requirements().IsActive(name) {
			soak = max(soak, f.Requirements().Get(name).Soak())
		}
	}
	return soak
}

// lastedAt is when a replacement will have been ready for a time, allowing for the report's whole seconds.
func lastedAt(r *v1alpha1.Replacement, period time.Duration) time.Time {
	return model.TimeOf(r.SeenReadyAt).Add(period + time.Second)
}

// newestWithSidecar lists, newest first, the pods that pass a test, have a sidecar of the requirements and are not watched yet.
func (d *decision) newestWithSidecar(requirements []string, test func(*compliance.Pod) bool) (pods []*compliance.Pod) {
	// What a live read shows may not be in the cache yet, where it would then seem to have been removed.
	if d.confirming {
		return nil
	}
	watched := d.watched()
	for _, pod := range d.Pods {
		has := func(name string) bool {
			return d.Requirements().IsActive(name) && d.Sidecars(pod, d.Requirements().Get(name)) != nil
		}
		if observed.Wanted(pod) && !pod.Unreachable && !watched[pod.UID] && test(pod) && slices.ContainsFunc(requirements, has) {
			pods = append(pods, pod)
		}
	}
	slices.SortStableFunc(pods, func(a, b *compliance.Pod) int { return cmp.Compare(b.Created, a.Created) })
	return pods
}

// watchReplacements starts on the newest pods that may be an attempt's, until it has as many as it has gained.
func (d *decision) watchReplacements(attempt *v1alpha1.HealingAttempt) {
	if attempt.ReplacedPods >= attempt.DisruptedPods {
		return
	}
	lacking := int(min(d.gained(attempt), attempt.DisruptedPods) - attempt.ReplacedPods)
	if lacking <= 0 {
		return
	}
	pods := d.newestWithSidecar(attempt.Requirements, func(pod *compliance.Pod) bool { return d.Available(pod) && d.mayReplace(attempt, pod) })
	for _, pod := range pods[:min(lacking, len(pods))] {
		if !d.makeRoomForReplacement() {
			return
		}
		r := v1alpha1.Replacement{
			PodReference: pod.Reference(), State: v1alpha1.ReplacementSoaking,
			Requirements: model.Gains(attempt), DisruptedAt: attempt.StartedAt, Unstaked: attempt.Unready,
		}
		d.seenReady(&r, pod)
		if soak := d.soakOf(r.Requirements); r.Unstaked || soak == 0 {
			r.State = v1alpha1.ReplacementSurvived
		} else {
			attempt.SoakingSince = r.SeenReadyAt
			d.timer.Set(lastedAt(&r, soak))
		}
		d.record.Replacements, attempt.ReplacedPods = append(d.record.Replacements, r), attempt.ReplacedPods+1
	}
}

// makeRoomForReplacement drops survivors only here, so that the report of a workload at rest is not rewritten for them.
func (d *decision) makeRoomForReplacement() bool {
	survived := func(r v1alpha1.Replacement) bool { return r.State == v1alpha1.ReplacementSurvived }
	all := slices.DeleteFunc(d.record.Replacements, func(r v1alpha1.Replacement) bool { return survived(r) && !d.inAftercare(&r) })
	if i := slices.IndexFunc(all, survived); i >= 0 && len(all) >= maxReplacements {
		all = slices.Delete(all, i, i+1)
	}
	d.record.Replacements = all
	return len(all) < maxReplacements
}

func (f *facts) inAftercare(r *v1alpha1.Replacement) bool {
	return f.Now.Before(lastedAt(r, f.soakOf(r.Requirements)+aftercare))
}

func (d *decision) seenReady(r *v1alpha1.Replacement, pod *compliance.Pod) {
	r.SeenReadyAt, r.ReadySince, r.Restarts = model.Timestamp(d.Now.Truncate(time.Second)), int64(pod.ReadySince), pod.Restarts
}

// wentDown tells that a pod has stopped being ready since it was seen to be.
func wentDown(r *v1alpha1.Replacement, pod *compliance.Pod) bool {
	return !pod.Ready || int64(pod.ReadySince) > r.ReadySince
}

func broke(r *v1alpha1.Replacement, pod *compliance.Pod) bool {
	return wentDown(r, pod) || pod.Halted || pod.Restarts > r.Restarts
}

// followReplacements brings each replacement's state up to date, and with it the survivors and the attempts.
func (d *decision) followReplacements() {
	if len(d.record.Replacements) == 0 {
		return
	}
	// A pod that someone removes, or whose node is lost, says nothing of the sidecar.
	pods := make(map[types.UID]*compliance.Pod, len(d.record.Replacements))
	watched := d.watched()
	for _, pod := range d.Pods {
		if watched[pod.UID] && !pod.Terminating {
			pods[pod.UID] = pod
		}
	}
	for i := range d.record.Replacements {
		r := &d.record.Replacements[i]
		switch pod := pods[r.UID]; {
		case r.State == v1alpha1.ReplacementUnhealthy:
			d.followUnhealthy(r, pod)
		case pod != nil && d.nodeIsDown(pod) && d.inAftercare(r):
			r.State = ""
		case r.State == v1alpha1.ReplacementSoaking:
			d.followSoak(r, pod)
		default:
			d.followSurvivor(r, pod)
		}
	}
	d.record.Replacements = slices.DeleteFunc(d.record.Replacements, func(r v1alpha1.Replacement) bool { return r.State == "" })
}

func (f *facts) nodeIsDown(pod *compliance.Pod) bool {
	node := f.Nodes[pod.Node]
	return pod.Unreachable || node != nil && node.NotReady
}

// hasEnded tells that a replacement which has left was not deleted.
func (d *decision) hasEnded(r *v1alpha1.Replacement) bool {
	if slices.Contains(d.Ended, r.UID) {
		return true
	}
	ended, known := d.ended[r.UID]
	if !known {
		d.result.Needs.add(Needs{Ended: []v1alpha1.PodReference{r.PodReference}})
	}
	return ended
}

func (d *decision) followSoak(r *v1alpha1.Replacement, pod *compliance.Pod) {
	switch soak := d.soakOf(r.Requirements); {
	case pod == nil && d.hasEnded(r):
		d.setBack(r, nil, fmt.Sprintf("ended within the soak of %s, as when its node evicts it", soak))
	case pod == nil && d.readError != "":
		d.timer.Set(d.Now.Add(turnRecheck))
	case pod == nil:
		r.State, r.Unstaked = v1alpha1.ReplacementSurvived, true
	case d.nodeIsDown(pod):
		r.State = ""
	case broke(r, pod):
		d.setBack(r, pod, fmt.Sprintf("restarted or stopped being ready within the soak of %s", soak))
	case d.timer.Until(lastedAt(r, soak)):
	case d.watchFailing:
		d.timer.Set(d.Now.Add(time.Second))
	default:
		r.State = v1alpha1.ReplacementSurvived
		for _, name := range r.Requirements {
			if count := model.CountOf(&d.record, name); count != nil && !r.DisruptedAt.Before(&count.Since) {
				count.Survivors, count.SurvivedAt = count.Survivors+1, model.Timestamp(d.Now.Truncate(time.Second))
			}
		}
	}
}

// followSurvivor forgives one restart that leaves the pod ready.
func (d *decision) followSurvivor(r *v1alpha1.Replacement, pod *compliance.Pod) {
	switch {
	case !d.inAftercare(r):
	case pod == nil && d.hasEnded(r):
		d.setBack(r, nil, "ended within 10 minutes of its soak, as when its node evicts it")
	case pod == nil && r.Unstaked && !d.newTemplate():
		if next := d.successor(r); next != nil && next.Ready {
			r.PodReference = next.Reference()
			d.seenReady(r, next)
		}
	case pod == nil:
	case wentDown(r, pod):
		d.setBack(r, pod, "stopped being ready within 10 minutes of its soak")
	case pod.Restarts > r.Restarts+1, r.Setbacks > 0 && broke(r, pod):
		d.setBack(r, pod, "kept restarting within 10 minutes of its soak")
	}
}

func (d *decision) setBack(r *v1alpha1.Replacement, pod *compliance.Pod, how string) {
	// A pod that was not ready lost nothing. Its replacement must not keep others that are down from being healed.
	if r.Setbacks == 0 && !r.Unstaked {
		d.finish(d.attemptOf(r), failed("Pod %s got its sidecar, but %s. See the logs of its containers.", r.Name, how))
	}
	r.State, r.SeenReadyAt, r.Setbacks = v1alpha1.ReplacementUnhealthy, nil, r.Setbacks+1
	if pod != nil {
		r.Setbacks += max(0, pod.Restarts-r.Restarts-1)
	}
	d.followUnhealthy(r, pod)
}

// attemptOf lists a replacement's attempt again, if later ones have pushed it out of the record.
func (d *decision) attemptOf(r *v1alpha1.Replacement) *v1alpha1.HealingAttempt {
	for i := range slices.Backward(d.record.Attempts) {
		if attempt := &d.record.Attempts[i]; attempt.StartedAt.Equal(&r.DisruptedAt) && attempt.ReplacedPods > 0 {
			return attempt
		}
	}
	lost := v1alpha1.HealingAttempt{Action: v1alpha1.HealingEvict, StartedAt: r.DisruptedAt, Requirements: r.Requirements, DisruptedPods: 1, ReplacedPods: 1}
	d.record.Attempts = append([]v1alpha1.HealingAttempt{lost}, d.record.Attempts[max(0, len(d.record.Attempts)-maxAttempts+1):]...)
	return &d.record.Attempts[0]
}

// successor returns the pod that has followed a replacement which has gone, or nil.
func (d *decision) successor(r *v1alpha1.Replacement) *compliance.Pod {
	last := d.lastAttempt()
	awaited := last.Outcome == v1alpha1.OutcomePending && last.ReplacedPods < last.DisruptedPods
	pods := d.newestWithSidecar(r.Requirements, func(pod *compliance.Pod) bool {
		return !pod.CreatedBy().Before(r.DisruptedAt.Time) && (r.State == v1alpha1.ReplacementUnhealthy || !awaited)
	})
	if len(pods) == 0 {
		return nil
	}
	return pods[0]
}

// followUnhealthy passes on to the pod's successor if it is removed, since that has the same sidecar.
func (d *decision) followUnhealthy(r *v1alpha1.Replacement, pod *compliance.Pod) {
	if pod == nil || pod.Unreachable {
		if pod = d.successor(r); pod == nil {
			if r.SeenReadyAt = nil; d.Live() >= d.Replicas() && !d.confirming {
				r.State = ""
			}
			return
		}
		r.PodReference, r.SeenReadyAt, r.Setbacks = pod.Reference(), nil, 0
	}
	if r.SeenReadyAt != nil && broke(r, pod) {
		r.SeenReadyAt, r.Setbacks = nil, r.Setbacks+1
	}
	if r.SeenReadyAt == nil && pod.Steady() {
		d.seenReady(r, pod)
	}
	calm := model.Backoff{First: max(shortestCalm, d.soakOf(r.Requirements)), Longest: aftercare}.After(int(r.Setbacks))
	if r.SeenReadyAt != nil && !d.timer.Until(lastedAt(r, calm)) {
		r.State = v1alpha1.ReplacementSurvived
		d.seenReady(r, pod)
	}
}

// endSoaks clears the soak of each attempt that has no replacement left in it.
func (d *decision) endSoaks() {
	for i := range d.record.Attempts {
		attempt := &d.record.Attempts[i]
		if attempt.SoakingSince != nil && !slices.ContainsFunc(d.record.Replacements, func(r v1alpha1.Replacement) bool {
			return r.State == v1alpha1.ReplacementSoaking && r.DisruptedAt.Equal(&attempt.StartedAt)
		}) {
			attempt.SoakingSince = nil
		}
	}
}
