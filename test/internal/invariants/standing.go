package invariants

import (
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// record is all that has happened to one workload of a world, in one of its two clusters.
type record struct {
	// past has its pods' changes, and as requests the controller's evictions and restarts of it.
	past

	name      string
	creations cluster.Requests
}

// records sorts what has happened by workload.
type records map[string]*record

func (rs records) of(name string) *record {
	if rs[name] == nil {
		rs[name] = &record{name: name}
	}
	return rs[name]
}

func recordsOf(p past, creations cluster.Requests) records {
	rs, lives := records{}, p.lives()
	for _, c := range p.changes {
		rs.of(c.app.name).changes = append(rs.of(c.app.name).changes, c)
	}
	for _, r := range creations {
		own := rs.of(r.Labels[fixture.AppLabel])
		own.creations = append(own.creations, r)
	}
	for _, r := range p.requests.Writes().Succeeded() {
		name := r.Name
		if isEviction(r) && lives[pinnedUID(r)] != nil {
			name = lives[pinnedUID(r)].app.name
		} else if !isRestart(r) {
			continue
		}
		rs.of(name).requests = append(rs.of(name).requests, r)
	}
	for _, r := range rs {
		r.disturbances, r.renewals = p.disturbances, p.renewals
	}
	return rs
}

// standing is how a workload is doing at one moment.
type standing struct {
	live, ready int32
	// bare names a pod that lacks a sidecar.
	bare                        string
	crashing, failing, unplaced bool
	// refused tells that sidecarguard refused its latest pod, and rejected that something else did.
	refused, rejected bool
	// onceRefused is refused, even if the workload has changed since.
	onceRefused bool
	// taken tells that healing has disrupted it, and that nothing else has since.
	taken bool
	// disrupted is when healing last did. stuck is now, or when a pod that is still Pending had been so for longer than any old pod takes to end.
	disrupted, stuck time.Time
}

func refusedByUs(r cluster.Request) bool {
	return r.Code >= 300 && strings.Contains(r.Message, "ValidatingAdmissionPolicy '"+policyPrefix)
}

func (r *record) podsAt(t time.Time) map[types.UID]change {
	pods := map[types.UID]change{}
	for _, c := range r.changes {
		if !c.time.After(t) {
			pods[c.uid] = c
		}
	}
	return pods
}

func (r *record) at(t time.Time) (s standing) {
	s.stuck = t
	for _, pod := range r.podsAt(t) {
		if pod.removed || pod.finished {
			continue
		}
		s.live++
		if pod.ready {
			s.ready++
		}
		if stuck := pod.time.Add(2 * coincidence); pod.unplaced && stuck.Before(s.stuck) {
			s.stuck = stuck
		}
		if pod.bare() {
			s.bare = max(s.bare, pod.name)
		}
		s.crashing, s.failing, s.unplaced = s.crashing || pod.crashing != "", s.failing || pod.failing, s.unplaced || pod.unplaced
	}
	for _, d := range r.requests {
		if !d.Time.After(t) {
			s.disrupted = d.Time
		}
	}
	s.taken = !s.disrupted.IsZero() && !r.disturbed(r.name, s.disrupted.Add(-coincidence), s.stuck) && !s.stuck.Before(s.disrupted)
	for _, c := range r.creations {
		// A pod that exists already is tried again by whoever has a stale cache.
		if !c.Time.After(t) && c.Code != 409 {
			// After a change of the workload, nobody may want that pod any more.
			s.refused = refusedByUs(c) && c.Time.After(s.disrupted) && !r.disturbed(r.name, c.Time.Add(-time.Second), t)
			s.onceRefused, s.rejected = refusedByUs(c), c.Code >= 300 && !refusedByUs(c)
		}
	}
	return s
}

// awaitsMember tells that a member below the first missing one is not ready. An ordered StatefulSet then asks for no pod.
func (r *record) awaitsMember(t time.Time) bool {
	ready := map[string]bool{}
	for _, pod := range r.podsAt(t) {
		if !pod.removed && !pod.finished {
			ready[pod.name] = pod.ready
		}
	}
	for n := range len(ready) {
		if isReady, exists := ready[r.name+"-"+strconv.Itoa(n)]; !isReady {
			return exists
		}
	}
	return false
}

// harmed tells that healing took a pod, and that its replacement is missing, cannot be placed or crashes.
func (s standing) harmed(wanted int32) bool {
	return s.taken && (s.live < wanted || s.unplaced || s.crashing)
}

// unlucky tells that a workload lacks ready pods by the world's doing, which the other cluster may have been spared by chance.
// Its sidecar is broken, it crashes without one, or a pod that healing did not take finds no node or is refused by others.
// Or someone else's new pod has taken the room that was there when healing took its pod.
func (rs records) unlucky(name string, t time.Time) bool {
	s := rs.of(name).at(t)
	return s.failing || !s.taken && (s.unplaced || s.rejected) || s.unplaced && rs.outbid(name, s.disrupted, s.stuck)
}

func (rs records) outbid(name string, from, to time.Time) bool {
	for _, other := range rs {
		before, after := other.podsAt(from), other.podsAt(to)
		for uid, pod := range after {
			if _, known := before[uid]; !known && other.name != name && pod.node != "" && !other.at(pod.time).taken {
				return true
			}
		}
	}
	return false
}
