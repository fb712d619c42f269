package invariants

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// lateCrash is how long after an eviction a crash still shows that the sidecar was broken: the default soak.
const lateCrash = 30 * time.Second

// lastPodFaults finds each eviction of a ready pod that left its workload only pods with a broken sidecar.
// Those may have been ready at that moment, and have crashed soon after.
func (p past) lastPodFaults() (faults []error) {
	for _, r := range p.requests.Writes().Succeeded().Where(isEviction) {
		pods := map[types.UID]change{}
		for _, c := range p.changes {
			if c.app.namespace == r.Namespace && c.time.Before(r.Time) {
				pods[c.uid] = c
			}
		}
		victim := pods[pinnedUID(r)]
		others, broken := 0, 0
		for uid, c := range pods {
			if uid == victim.uid || c.app != victim.app || c.removed {
				continue
			}
			others++
			if c.crashing || p.crashes(uid, r.Time) {
				broken++
			}
		}
		if victim.ready && others > 0 && broken == others {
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
