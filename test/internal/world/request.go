package world

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Dating is what a request gives as its time.
type Dating string

// Only the first is in force.
const (
	Now        Dating = "now"
	Expired    Dating = "over a day ago"
	FarAhead   Dating = "far ahead"
	Unreadable Dating = "no time at all"
)

// Dated is the time that a request gives, in a history that began at a time. It is zero for one that is unreadable.
func (w *World) Dated(request Event, began time.Time) time.Time {
	switch request.Dating {
	case Now:
		return began.Add(request.At).Truncate(time.Second)
	case Expired:
		// The first pods are older still, so only its age keeps it from counting.
		return began.Add(-24*time.Hour - time.Second).Truncate(time.Second)
	case FarAhead:
		return began.Add(w.Length + 15*time.Minute).Truncate(time.Second)
	default:
		return time.Time{}
	}
}

// addRequests prefers the workloads that only a request would heal.
func (m *maker) addRequests(from time.Duration) {
	reported := func(l *Workload) bool {
		return slices.ContainsFunc(l.Asks, func(name string) bool {
			r := m.Injector(name).Requirement.Remediation
			return r.Mode == "" || r.OnOutdated == v1alpha1.OutdatedReport
		})
	}
	wanted, percent := reported, 85
	if !slices.ContainsFunc(m.Workloads, reported) {
		wanted, percent = func(l *Workload) bool { return len(l.Asks) > 0 }, 15
	}
	if !m.chance(percent) {
		return
	}
	for range m.between(2, 4) {
		l := m.pickWorkload(wanted)
		if l == nil {
			return
		}
		e := Event{Kind: Request, At: from + m.seconds(3, 42), Workload: l, Dating: pick(m.dice, Now, Now, Now, Now, Now, Now, Expired, FarAhead, Unreadable)}
		// Operators' kinds are not served, so they have no object to annotate.
		if m.chance(30) || l.Kind == Rollout || l.Kind == PodSet {
			e.Workload, e.Namespace = nil, l.Namespace
		}
		if e.Dating == Now && m.chance(25) {
			e.Lasts = m.seconds(1, 8)
		}
		m.add(e)
	}
}
