package invariants

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// lateCrash is how long after an eviction a crash still shows that the sidecar was broken: the default soak.
const lateCrash = 30 * time.Second

// lastPodFaults finds each eviction of a ready pod that left its workload only the replacements of earlier evictions, with a broken sidecar.
// Those may have been ready at that moment, and have crashed soon after. Pods that others added are no concern of slow start.
func (p past) lastPodFaults() (faults []error) {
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
			if c.crashing || p.crashes(uid, r.Time) {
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

func (p past) crashes(pod types.UID, after time.Time) bool {
	return slices.ContainsFunc(p.changes, func(c change) bool {
		return c.uid == pod && c.crashing && !c.time.Before(after) && c.time.Sub(after) <= lateCrash
	})
}
