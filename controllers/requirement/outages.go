package requirement

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const maxOutages = 10

// nextOutages opens an outage where there is a cause, and closes it where there is none. It may change the list.
func nextOutages(outages []v1alpha1.Outage, cause v1alpha1.Cause, now time.Time) []v1alpha1.Outage {
	at, last := metav1.NewTime(now.Truncate(time.Second)), len(outages)-1
	switch open := last >= 0 && outages[last].End == nil; {
	case !open && cause != "":
		return append(outages[max(0, len(outages)+1-maxOutages):], v1alpha1.Outage{Start: at, Cause: cause})
	case open && cause == "":
		outages[last].End = &at
	case open && outages[last].Cause == v1alpha1.CauseSkipped:
		outages[last].Cause = cause
	}
	return outages
}

// tally has the workloads that the latest outage has hit.
type tally struct {
	start                           time.Time
	blocked, letThrough, uninjected map[model.Ref]bool
	// unhealed has those of them that still violate. healed counts the rest, from what the last leader had counted.
	unhealed map[model.Ref]bool
	healed   int32
}

// count brings an outage's counts up to date. troubled has the reason of each workload
// that is not compliant, and compliant tells one that is from one that was deleted.
func (t *tally) count(outage *v1alpha1.Outage, troubled map[model.Ref]string, compliant func(model.Ref) bool) {
	// Of an outage that ended under another leader, those that violate now stand for those that it hit.
	adopt := !t.start.Equal(outage.Start.Time)
	if adopt {
		*t = tally{
			start: outage.Start.Time, healed: outage.HealedWorkloads,
			blocked: map[model.Ref]bool{}, letThrough: map[model.Ref]bool{}, uninjected: map[model.Ref]bool{}, unhealed: map[model.Ref]bool{},
		}
	}
	open := outage.End == nil
	for ref, reason := range troubled {
		hit := map[string]map[model.Ref]bool{v1alpha1.ReasonCreationBlocked: t.blocked, v1alpha1.ReasonSidecarMissing: t.uninjected}[reason]
		if hit != nil && (open || adopt) {
			t.unhealed[ref] = t.unhealed[ref] || !t.blocked[ref] && !t.uninjected[ref]
			hit[ref] = true
		}
	}
	for ref, unhealed := range t.unhealed {
		if unhealed && compliant(ref) {
			t.unhealed[ref] = false
			t.healed++
		}
	}
	if open {
		outage.BlockedWorkloads = max(outage.BlockedWorkloads, int32(len(t.blocked)))
		outage.UninjectedWorkloads = max(outage.UninjectedWorkloads, int32(len(t.uninjected)))
	}
	outage.HealedWorkloads = min(t.healed, outage.BlockedWorkloads+outage.UninjectedWorkloads)
}

// countLetThrough follows count. Those that were let through before this outage, and are not blocked in it, are left out.
func (t *tally) countLetThrough(outage *v1alpha1.Outage, workloads iter.Seq[model.Ref]) {
	if outage.End != nil {
		return
	}
	for ref := range workloads {
		if t.blocked[ref] {
			t.letThrough[ref] = true
		}
	}
	outage.LetThroughWorkloads = max(outage.LetThroughWorkloads, int32(len(t.letThrough)))
}
