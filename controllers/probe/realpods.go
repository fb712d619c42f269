package probe

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// sameMoment is how soon after a pod a probe must begin, to have met the injector that the pod met.
const sameMoment = 2 * time.Second

// realPods is what real pods have met, which outranks what probes saw.
type realPods struct {
	// goodSince is when the present run of good probes began. Any change to the injector ends it.
	goodSince time.Time
	// missedAt has when each workload's own probe last came back uninjected.
	missedAt map[model.Ref]time.Time
	// injected is when the newest pod with the sidecar was created, and uninjected the newest that contradicts its probe.
	injected, uninjected model.Instant
	// refused has the workloads whose pods our policy refuses although their probes get the sidecar.
	refused map[model.Ref]struct{}
	// announced is what contradiction returned when the requirement was last told.
	announced model.Contradiction
}

func newRealPods() realPods {
	return realPods{missedAt: map[model.Ref]time.Time{}, refused: map[model.Ref]struct{}{}}
}

// contradiction lasts while an owner is refused. A pod without the sidecar must not hold up its
// own healing for ever, so that ends with a newer pod that has it, or with time.
func (i *injector) contradiction(now time.Time) model.Contradiction {
	switch r := &i.real; {
	case i.down():
	case len(r.refused) > 0:
		return model.PodsRefused
	case r.uninjected >= r.injected && now.Sub(r.uninjected.Time()) < mixedMemory:
		return model.PodsUninjected
	}
	return model.NoContradiction
}

func (p *Prober) announceContradiction(i *injector, now time.Time) {
	if is := i.contradiction(now); is != i.real.announced {
		i.real.announced = is
		p.announce(i)
	}
}

// Compare holds a workload's real pods against its probes. w is nil for one that is gone.
func (p *Prober) Compare(workload model.Ref, w *compliance.Workload, blocked []model.BlockedOwner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, i := range p.injectors {
		delete(i.real.refused, workload)
		if slices.ContainsFunc(blocked, func(o model.BlockedOwner) bool { return o.DespiteProbe == name }) {
			i.real.refused[workload] = struct{}{}
		}
	}
	if w == nil {
		return
	}
	for _, pod := range w.Pods {
		for _, v := range pod.Verdicts {
			if pod.Owner == nil || pod.Owner.Template == nil || pod.OldRevision {
				break
			}
			switch i := p.injector(v.Requirement); {
			case pod.Created <= max(i.real.injected-1, i.real.uninjected) || !w.NeedsInjection(pod.Owner, i.name):
			case v.Outcome == cel.Compliant:
				i.real.injected = pod.Created
			case v.Outcome == cel.Violation && p.contradicts(i, workload, pod):
				i.real.uninjected = pod.Created
			}
		}
	}
}

// contradicts tells whether an uninjected pod was created between two good probes, of which the second was its own.
func (p *Prober) contradicts(i *injector, workload model.Ref, pod *compliance.Pod) bool {
	created := pod.Created.Time()
	if i.real.goodSince.IsZero() || !created.After(i.real.goodSince) || !i.real.missedAt[workload].IsZero() ||
		slices.ContainsFunc(pod.Violations, func(v compliance.Violation) bool { return v.AskedLater }) {
		return false
	}
	for _, e := range p.entries[workload] {
		since := e.result.Began.Sub(created)
		if e.request.Owner.SameTemplate(pod.Owner) && e.result.Injected(i.name) && since >= 0 && since < time.Second+sameMoment {
			return true
		}
	}
	return false
}

// forgetMisses lets a workload that is served again count as evidence.
func (r *realPods) forgetMisses(now time.Time) {
	maps.DeleteFunc(r.missedAt, func(_ model.Ref, at time.Time) bool { return now.Sub(at) > mixedMemory })
}
