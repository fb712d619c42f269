package wake

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// nextJobPatience is how long a CronJob may take to replace its Job.
const nextJobPatience = 5 * time.Second

// awaitNextJob keeps a CronJob blocked for the moment between the Job that concurrencyPolicy Replace deletes, and the next.
func (d *Decision) awaitNextJob(short map[types.UID]ownerState) (reason model.Reason, awaited bool) {
	last, found := d.vanishedJob()
	if !found || len(short) > 0 {
		d.Result.State.jobGone = time.Time{}
		return reason, false
	}
	d.Result.State.jobGone = cmp.Or(d.State.jobGone, d.Now)
	by := those(last.blockedBy, func(name string) bool { return slices.Contains(d.Deniers(d.Current), name) })
	if len(by) == 0 || !d.timer.Until(d.Result.State.jobGone.Add(nextJobPatience)) {
		d.Result.State.jobGone = time.Time{}
		return reason, false
	}
	d.Result.Blocked = append(d.Result.Blocked, model.BlockedOwner{Owner: last.owner, By: by, DespiteProbe: last.despiteProbe})
	return last.reason, true
}

// vanishedJob returns the state of a CronJob's blocked Job that has been deleted, unless a pod has come since.
func (d *Decision) vanishedJob() (last ownerState, found bool) {
	if d.GroupKind != model.KindCronJob {
		return last, false
	}
	for uid, state := range d.State.owners {
		exists := slices.ContainsFunc(d.Sets, func(set model.Set) bool { return set.Owner.UID == uid })
		admitted := slices.ContainsFunc(d.Pods, func(pod *compliance.Pod) bool { return pod.Created > state.owner.Created })
		if !exists && !admitted && len(state.blockedBy) > 0 {
			return state, true
		}
	}
	return last, false
}
