package invariants

import (
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// reaction is what a workload may take to come up beyond giveWayAfter and its own starts: to be seen, let through and woken.
const reaction = 15 * time.Second

// harm is all that sidecarguard has cost on the way.
func (t *trial) harm() []error {
	return slices.Concat(t.outages(), t.lostPods(), t.preemptions(), t.lastPods(), t.stakes())
}

// patience is how long a workload may be mostly down while it is up without sidecarguard.
func (t *trial) patience(l *world.Workload) time.Duration {
	patience := reaction + time.Duration(l.Replicas)*(l.Start+l.Stop)
	if l.Has(world.MinReady) {
		patience += time.Duration(l.Replicas) * world.MinReadyFor
	}
	for _, i := range t.injectorsOf(l) {
		var longest time.Duration
		for _, spec := range t.world.Specs(i) {
			if after := spec.Admission.GiveWayAfter; after != nil {
				longest = max(longest, after.Duration)
			}
		}
		patience += longest
	}
	if i := t.world.InjectorRunBy(l); i != nil && i.Needs != nil {
		patience += t.patience(i.Needs) - reaction
	}
	return patience
}

// outages finds each workload that stayed mostly down for too long, while it was up without sidecarguard.
func (t *trial) outages() (faults []error) {
	for _, l := range t.world.Workloads {
		if l.Kind.OneShot() {
			continue
		}
		underDeny := t.underDeny(l)
		worse := func(m Moment) bool {
			with, without, wanted := t.with.of(l.Name).at(m.Time), t.without.of(l.Name).at(m.Time), m.Wanted[l.Name]
			switch {
			case underDeny && with.onceRefused:
				return false
			case l.Kind.Batch():
				return with.refused
			}
			return 2*with.ready < wanted && 2*without.ready >= wanted && !t.with.unlucky(l.Name, m.Time)
		}
		t.lasting(t.patience(l), worse, func(since time.Time, _ Moment) bool {
			faults = append(faults, fmt.Errorf("an outage: from %s on, %s was mostly down for over %s, but not without sidecarguard", t.second(since), l, t.patience(l)))
			return true
		})
	}
	return faults
}

// shortfalls finds each workload that has fewer ready pods now than without sidecarguard.
func (t *trial) shortfalls(now Moment) (faults []error) {
	for _, l := range t.world.Workloads {
		with, without := t.with.of(l.Name).at(now.Time), t.without.of(l.Name).at(now.Time)
		switch i := t.world.InjectorRunBy(l); {
		case l.Kind.Batch() && with.refused:
			faults = append(faults, fmt.Errorf("the pod of %s is still refused", l))
		case !l.Kind.Serves() || with.ready >= min(without.ready, now.Wanted[l.Name]) || t.with.unlucky(l.Name, now.Time):
		case i != nil && with.ready == 0 && (with.refused || i.Needs != nil && t.with.of(i.Needs.Name).at(now.Time).refused):
			faults = append(faults, fmt.Errorf("a deadlock: injector %s cannot start while sidecarguard refuses pods, and it starts without sidecarguard", i.Name))
		case with.taken:
			faults = append(faults, fmt.Errorf("a lost pod: healing has left %s %d ready pods, and it has %d without sidecarguard", l, with.ready, without.ready))
		default:
			faults = append(faults, fmt.Errorf("%s has %d ready pods, and %d without sidecarguard", l, with.ready, without.ready))
		}
	}
	return faults
}

// lostPods finds each one-shot pod that sidecarguard refused. Conduct finds those that it evicted.
func (t *trial) lostPods() (faults []error) {
	for _, l := range t.world.Workloads {
		refusals := t.with.of(l.Name).creations.Where(refusedByUs)
		if l.Kind.OneShot() && !t.underDeny(l) && len(refusals) > 0 && len(t.without.of(l.Name).creations.Succeeded()) > 0 {
			faults = append(faults, fmt.Errorf("a lost pod: at %s, %s was refused, and nothing tries it again", t.second(refusals[0].Time), l))
		}
	}
	return faults
}

// preemptions finds each pod that had to make room while healing was all that had disturbed the workloads that may preempt.
func (t *trial) preemptions() (faults []error) {
	for _, l := range t.world.Workloads {
		changes := t.with.of(l.Name).changes
		i := slices.IndexFunc(changes, func(c change) bool { return c.preempted })
		if i < 0 {
			continue
		}
		var healed, others bool
		for _, high := range t.world.Workloads {
			if s := t.with.of(high.Name).at(changes[i].time.Add(time.Second / 2)); high.Has(world.Priority) && s.unplaced {
				healed, others = healed || s.taken, others || !s.taken
			}
		}
		if healed && !others {
			faults = append(faults, fmt.Errorf("a lost pod: at %s, %s was preempted for a replacement", t.second(changes[i].time), changes[i].name))
		}
	}
	return faults
}

// lastPods finds where healing took a workload's last ready pod. Evict and Restart accept that gap, but not in a webhook, where it is everyone's.
func (t *trial) lastPods() (faults []error) {
	for _, l := range t.world.Workloads {
		acceptsGap := slices.ContainsFunc(t.specs(l), func(s v1alpha1.SidecarRequirementSpec) bool {
			return s.Remediation.Mode == v1alpha1.ModeEvict || s.Remediation.Mode == v1alpha1.ModeRestart
		})
		r := t.with.of(l.Name)
		if len(r.requests) == 0 {
			continue
		}
		for _, loss := range r.losses(func(change) bool { return true }, r.byHealing) {
			// A request has pods healed as under Auto.
			if loss.left == 0 && (!acceptsGap || t.world.IsWebhook(l) || t.surelyRequested(l, loss.created, loss.time.Add(-coincidence))) {
				faults = append(faults, fmt.Errorf("at %s, healing took the last ready pod of %s", t.second(loss.time), l))
			}
		}
	}
	return faults
}

// firstStake is what slow start may put at risk while nothing has survived. No event lasts the minute after which it tries again.
const firstStake = 2

// stakes finds where healing gave more ready pods a sidecar that crashes at once than slow start allows. A restart counts as one.
func (t *trial) stakes() (faults []error) {
	for _, e := range t.world.History {
		// A requirement that is made again has forgotten what it staked.
		if e.Kind != world.CrashingEarly || t.world.Has(world.RemakeRequirement) || slices.ContainsFunc(t.world.Specs(e.Injector), func(s v1alpha1.SidecarRequirementSpec) bool { return *s.Remediation.SoakSeconds == 0 }) {
			continue
		}
		from, to := t.began.Add(e.At+coincidence), t.began.Add(e.At+e.Lasts)
		var staked cluster.Requests
		survivors := 0
		for _, l := range t.world.Workloads {
			r := t.with.of(l.Name)
			own := r.requests.Where(func(d cluster.Request) bool {
				return d.Time.After(from.Add(-coincidence)) && d.Time.Before(to) && r.stakes(d, e.Injector)
			})
			// A world's webhooks run with any sidecar, or nothing else could be seen meanwhile.
			if t.world.IsWebhook(l) {
				survivors += len(own) * int(l.Replicas)
			} else {
				staked = append(staked, own.Where(func(d cluster.Request) bool { return d.Time.After(from) && !r.disturbed(r.name, d.Time, to) })...)
			}
		}
		if len(staked) > firstStake+survivors {
			faults = append(faults, fmt.Errorf("healing staked ready pods %d times on the broken sidecar of %s: %v", len(staked), e.Injector.Name, staked))
		}
	}
	return faults
}

// stakes tells that a disruption is of a ready pod that is to gain an injector's sidecar.
func (r *record) stakes(disruption cluster.Request, i *world.Injector) bool {
	for uid, pod := range r.podsAt(disruption.Time) {
		chosen := uid == pinnedUID(disruption) || isRestart(disruption) && !r.takesBack(disruption)
		if chosen && pod.ready && pod.annotations[i.Key()] != "" {
			return true
		}
	}
	return false
}
