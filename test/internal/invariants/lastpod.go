package invariants

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// defaultSoak is that of a requirement that is gone.
const defaultSoak = 30 * time.Second

// lastPodFaults finds each eviction of a ready pod that left its workload only the replacements of earlier evictions, with a broken sidecar.
// Those may have been ready at that moment, and have crashed within their soak. Pods that others added are no concern of slow start.
func (p past) lastPodFaults(now *snapshot) (faults []error) {
	lives, evictions := p.lives(), p.requests.Writes().Succeeded().Where(isEviction)
	for i, r := range evictions {
		pods := map[types.UID]change{}
		for _, c := range p.changes {
			if c.app.namespace == r.Namespace && c.time.Before(r.Time) {
				pods[c.uid] = c
			}
		}
		victim := pods[pinnedUID(r)]
		others, broken, oldest := 0, 0, r.Time
		for uid, c := range pods {
			if uid == victim.uid || c.app != victim.app || c.removed {
				continue
			}
			others, oldest = others+1, slices.MinFunc([]time.Time{oldest, lives[uid].time}, time.Time.Compare)
			if c.crashing != "" || p.crashesInSoak(uid, r.Time, now) {
				broken++
			}
		}
		earlier := evictions[:i].Where(func(e cluster.Request) bool {
			life := lives[pinnedUID(e)]
			return life != nil && life.app == victim.app && e.Time.After(oldest.Add(-freshness))
		})
		if victim.ready && others > 0 && broken == others && len(earlier) >= others {
			faults = append(faults, fmt.Errorf("%s: it took the last ready pod of %s that had no broken sidecar", r, victim.app))
		}
	}
	return faults
}

// crashesInSoak tells that a pod's sidecar crashed after a time, and before the pod had been ready for its requirement's soak.
func (p past) crashesInSoak(pod types.UID, after time.Time, now *snapshot) bool {
	var readySince time.Time
	for _, c := range p.changes {
		switch {
		case c.uid != pod:
		case c.crashing != "" && !c.time.Before(after):
			return readySince.IsZero() || c.time.Sub(readySince) < now.soakOf(c)
		case c.ready && readySince.IsZero():
			readySince = c.time
		}
	}
	return false
}

// soakOf is that of the requirement whose sidecar crashes.
func (s *snapshot) soakOf(pod change) time.Duration {
	for i := range s.requirements.Items {
		if r := &s.requirements.Items[i]; asks(pod.annotations, r) && r.Spec.RequiredContainer.Name == pod.crashing && r.Spec.Remediation.SoakSeconds != nil {
			return time.Duration(*r.Spec.Remediation.SoakSeconds) * time.Second
		}
	}
	return defaultSoak
}
