package heal

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// trialPatience lets workloads that risk less ask for their turn first.
const trialPatience = 2 * time.Second

// proof tells whether a sidecar has been seen to run for the whole soak. due is when one that runs now will have, or zero.
type proof struct {
	proven bool
	due    time.Time
}

// with adds a pod that has been ready with the sidecar since a moment. It allows for the API's whole seconds.
func (p proof) with(since time.Time, soak time.Duration, now time.Time) proof {
	if at := since.Add(soak + time.Second); now.Before(at) {
		p.due = model.Sooner(p.due, at)
	} else {
		p.proven = true
	}
	return p
}

// workloadProof goes by the workload's own pods.
func (f *facts) workloadProof(r *model.Requirement, sidecars model.Images) (p proof) {
	for _, running := range f.running {
		if running.Requirement == r.Name && sidecars.Within(running.Images) {
			p = p.with(running.Since, r.Soak(), f.Now)
		}
	}
	if p.proven || r.Soak() == 0 {
		return proof{proven: true}
	}
	return p
}

// requirementProof also goes by the pods of the requirement's other workloads.
func (f *facts) requirementProof(r *model.Requirement, sidecars model.Images) proof {
	p := f.workloadProof(r, sidecars)
	for _, running := range f.limits[r.Name].Running {
		if !p.proven && sidecars.Within(running.Images) {
			p = p.with(running.Since, r.Soak(), f.Now)
		}
	}
	return p
}

// runningSidecars lists the sidecars that the workload's pods are ready with, for the requirements that heal.
func runningSidecars(w *compliance.Workload) (list []model.Running) {
	for _, result := range w.Results {
		if r := result.Requirement; r.Soak() > 0 && r.Mode() != v1alpha1.ModeReport {
			list = append(list, runningFor(w, r)...)
		}
	}
	return list
}

func runningFor(w *compliance.Workload, r *model.Requirement) (list []model.Running) {
	for _, pod := range w.Pods {
		since, steady := pod.SteadySince()
		if !steady || pod.Unreachable {
			continue
		}
		images := w.Sidecars(pod, r)
		i := slices.IndexFunc(list, func(known model.Running) bool { return maps.Equal(known.Images, images) })
		switch {
		case images == nil:
		case i >= 0:
			list[i].Since = model.Sooner(list[i].Since, since)
		default:
			list = append(list, model.Running{Requirement: r.Name, Images: images, Since: since})
		}
	}
	return list
}

// onTrial counts the pods that have the sidecars, and tells whether one more would be over a third of those that serve.
func (f *facts) onTrial(r *model.Requirement, sidecars model.Images) (pods int32, atLimit bool) {
	has := func(pod *compliance.Pod) bool {
		own := f.Sidecars(pod, r)
		return own != nil && sidecars.Within(own)
	}
	pods = f.Count(has)
	return pods, pods >= max(1, f.Count(func(pod *compliance.Pod) bool { return pod.Ready || has(pod) })/3)
}

// takesNoReadyPod tells that only pods that are not ready would go, which need no proof.
func (c *candidate) takesNoReadyPod() bool { return c.choice.unready || !c.anyReady() }

// soaking is a requirement whose unproven sidecar must get into no more of the workload's pods, and when its proof is due.
type soaking struct {
	requirement *model.Requirement
	due         time.Time
}

func (c *candidate) findSoaking() soaking {
	if c.takesNoReadyPod() {
		return soaking{}
	}
	for _, r := range c.violated() {
		sidecars := c.probe.Present[r.Name]
		// A restart takes all pods, so it waits for any that is on trial.
		pods, atLimit := c.onTrial(r, sidecars)
		if p := c.workloadProof(r, sidecars); !p.proven && (atLimit || c.choice.restarts() && pods > 0) {
			return soaking{r, p.due}
		}
	}
	return soaking{}
}

func workloadUnproven(c *candidate) objection {
	r := c.soaking.requirement
	if r == nil {
		return none
	}
	return because("No more ready pods are replaced until one that has the sidecar of SidecarRequirement %s has stayed ready for %s without a restart. If this lasts, find out why the sidecar restarts.", r.Name, r.Soak()).until(c.soaking.due)
}

// trial is what a disruption would try out.
type trial struct {
	// unproven names the requirements whose sidecar has not been seen to run, up to the one at which it must wait, if any.
	unproven []string
	waitsAt  *model.Requirement
	// changes is when that may change with no event to say so, or zero.
	changes time.Time
}

// listUnproven lets few workloads try a sidecar out, those that risk least first. This one has wanted to since wantedSince.
func (c *candidate) listUnproven(wantedSince time.Time) (t trial) {
	if c.takesNoReadyPod() {
		return t
	}
	for _, r := range c.violated() {
		p := c.requirementProof(r, c.probe.Present[r.Name])
		t.changes = model.Sooner(t.changes, p.due)
		if p.proven {
			continue
		}
		t.unproven = append(t.unproven, r.Name)
		limit, risk, patienceEnds := c.limits[r.Name], c.risk(), wantedSince.Add(trialPatience)
		switch {
		case limit.TrialsFull:
		case risk == model.RiskSparePod:
			continue
		case c.Now.Before(patienceEnds):
			t.changes = model.Sooner(t.changes, patienceEnds)
		case limit.LeastRisk != 0 && limit.LeastRisk < risk && (limit.Urgent || !c.anyMissing()): // it yields
		default:
			continue
		}
		t.waitsAt = r
		break
	}
	return t
}

func requirementUnproven(c *candidate) objection {
	r := c.trial.waitsAt
	if r == nil {
		return none
	}
	return because("No pod has yet stayed ready for %s with the sidecar of SidecarRequirement %s, so at most %d workloads try it first. This workload follows once the sidecar has run in one of them. If this lasts, see the attempts in their reports.",
		r.Soak(), r.Name, model.MaxTrials).untilTurnAt(r)
}
