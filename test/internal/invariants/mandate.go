package invariants

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// editNotice is how long a leader may go by a requirement or a request as it was.
const editNotice = 5 * time.Second

// noticed tells that, by a time, one leader has had editNotice to see what the history did at another.
func (t *trial) noticed(done time.Duration, by time.Time) (noticed bool) {
	t.lasting(editNotice, func(m Moment) bool { return m.Time.After(t.began.Add(done)) && m.Time.Before(by) }, func(time.Time, Moment) bool {
		noticed = true
		return true
	})
	return noticed
}

// remediations has those that the controller may go by at a time.
func (t *trial) remediations(i *world.Injector, at time.Time) []v1alpha1.Remediation {
	all := []v1alpha1.Remediation{i.Requirement.Remediation}
	for _, e := range t.world.History {
		if e.Injector != i || e.Kind != world.EditRequirement && e.Kind != world.RemakeRequirement || t.began.Add(e.At).After(at) {
			continue
		}
		if t.noticed(e.At, at) {
			all = nil
		}
		if e.Kind == world.RemakeRequirement {
			e.Spec = i.Requirement
		}
		all = append(all, e.Spec.Remediation)
	}
	return all
}

// healRequest is one for healing, with the time that it gives. It was made and ended so far into the history.
type healRequest struct {
	dated      time.Time
	made, ends time.Duration
}

// forever is the end of a request that stays.
const forever = 1000 * time.Hour

// requestsOn has those on a workload or its namespace that were in force when they were made.
func (t *trial) requestsOn(l *world.Workload) (all []healRequest) {
	for n, e := range t.world.History {
		if e.Kind != world.Request || e.Dating != world.Now || e.Workload != l && e.Namespace != l.Namespace {
			continue
		}
		r := healRequest{t.world.Dated(e, t.began), e.At, e.At + cmp.Or(e.Lasts, forever)}
		for _, later := range t.world.History[n+1:] {
			overwrites := later.Kind == world.Request && later.Workload == e.Workload && later.Namespace == e.Namespace
			if overwrites || later.Kind == world.Remake && later.Workload == e.Workload {
				r.ends = min(r.ends, later.At)
			}
		}
		all = append(all, r)
	}
	return all
}

// mayBeRequested tells that a pod is older than a request that the controller may go by at a time, and surelyRequested than one that it must.
func (t *trial) mayBeRequested(l *world.Workload, created, at time.Time) bool {
	return slices.ContainsFunc(t.requestsOn(l), func(r healRequest) bool {
		return created.Before(r.dated) && at.After(t.began.Add(r.made)) && !t.noticed(r.ends, at)
	})
}

func (t *trial) surelyRequested(l *world.Workload, created, at time.Time) bool {
	return slices.ContainsFunc(t.requestsOn(l), func(r healRequest) bool {
		return created.Before(r.dated) && t.noticed(r.made, at) && at.Before(t.began.Add(r.ends))
	})
}

// standingRequest is the time of the latest request that the history leaves in force, or zero.
func (t *trial) standingRequest(l *world.Workload) (dated time.Time) {
	for _, r := range t.requestsOn(l) {
		if r.ends >= forever {
			dated = r.dated
		}
	}
	return dated
}

// healsUnasked tells that a missing or an outdated sidecar is healed with no request.
func healsUnasked(r v1alpha1.Remediation, missing bool) bool {
	return cmp.Or(r.Mode, v1alpha1.ModeReport) != v1alpha1.ModeReport && (missing || r.OnOutdated == v1alpha1.OutdatedHeal)
}

// mandateFaults finds each disruption that neither a requirement nor a request called for.
func (t *trial) mandateFaults() (faults []error) {
	for _, l := range t.world.Workloads {
		r := t.with.of(l.Name)
		for _, d := range r.requests {
			if !r.takesBack(d) && !t.mandated(l, d) {
				faults = append(faults, fmt.Errorf("%s: at %s, %s had no violator that its requirement heals, or that is older than a request in force", d, t.second(d.Time), l))
			}
		}
	}
	return faults
}

func (t *trial) mandated(l *world.Workload, d cluster.Request) bool {
	r := t.with.of(l.Name)
	for uid, pod := range r.lives() {
		if isEviction(d) && uid != pinnedUID(d) || isRestart(d) && !pod.seenAbout(d.Time) {
			continue
		}
		for _, i := range t.injectorsOf(l) {
			missing := slices.Contains(pod.lacks, i.Name)
			if !missing && !r.renewals[i.Name].until(d.Time).outdate(pod.editions[i.Name]) {
				continue
			}
			if t.mayBeRequested(l, pod.created, d.Time) || slices.ContainsFunc(t.remediations(i, d.Time), func(r v1alpha1.Remediation) bool { return healsUnasked(r, missing) }) {
				return true
			}
		}
	}
	return false
}
