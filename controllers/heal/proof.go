package heal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// trialPatience lets workloads that risk less ask for their turn first.
const trialPatience = 2 * time.Second

// provenAt returns when a pod of this workload will have run the sidecars for the whole soak, or zero if none is running them.
func (p *planner) provenAt(r *model.Requirement, sidecars model.Images) (at time.Time) {
	for _, running := range p.running() {
		if running.Requirement == r.Name && sidecars.Within(running.Images) {
			at = model.Sooner(at, soakedAt(running.Since, r.Soak()))
		}
	}
	return at
}

// soakedAt allows for the API's whole seconds.
func soakedAt(since time.Time, soak time.Duration) time.Time { return since.Add(soak + time.Second) }

func (p *planner) reached(moment time.Time) bool { return !moment.IsZero() && !p.until(moment) }

func (p *planner) workloadProven(r *model.Requirement, sidecars model.Images) bool {
	return r.Soak() == 0 || p.reached(p.provenAt(r, sidecars))
}

func (p *planner) requirementProven(r *model.Requirement, sidecars model.Images) bool {
	return p.workloadProven(r, sidecars) || slices.ContainsFunc(p.Limits[r.Name].Running, func(running model.Running) bool {
		return sidecars.Within(running.Images) && p.reached(soakedAt(running.Since, r.Soak()))
	})
}

// running lists the sidecars that the workload's pods are ready with, for the requirements that heal.
func (p *planner) running() []model.Running {
	if p.result.Running == nil {
		p.result.Running = []model.Running{}
		for _, result := range p.Results {
			if r := result.Requirement; r.Soak() > 0 && r.Mode() != v1alpha1.ModeReport {
				p.result.Running = append(p.result.Running, p.runningFor(r)...)
			}
		}
	}
	return p.result.Running
}

func (p *planner) runningFor(r *model.Requirement) (list []model.Running) {
	for _, pod := range p.Pods {
		since, steady := pod.SteadySince()
		if !steady || pod.Unreachable {
			continue
		}
		images := p.Sidecars(pod, r)
		switch i := slices.IndexFunc(list, func(known model.Running) bool { return maps.Equal(known.Images, images) }); {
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
func (p *planner) onTrial(r *model.Requirement, sidecars model.Images) (pods int32, enough bool) {
	has := func(pod *compliance.Pod) bool {
		own := p.Sidecars(pod, r)
		return own != nil && sidecars.Within(own)
	}
	pods = p.count(has)
	return pods, pods >= max(1, p.count(func(pod *compliance.Pod) bool { return pod.Ready || has(pod) })/3)
}

// losesNothing tells that only pods that are not ready would go, which need no proof.
func (c *candidate) losesNothing(ch *choice) bool { return ch.unready || !c.anyReady() }

func workloadUnproven(c *candidate, ch *choice) string {
	if c.losesNothing(ch) {
		return ""
	}
	for _, r := range c.violated() {
		sidecars := c.probe.Present[r.Name]
		// A restart takes all pods, so it waits for any that is on trial.
		if pods, enough := c.onTrial(r, sidecars); (enough || ch.restarts() && pods > 0) && !c.workloadProven(r, sidecars) {
			return fmt.Sprintf("No more ready pods are replaced until one that has the sidecar of SidecarRequirement %s has stayed ready for %s without a restart. If this lasts, find out why the sidecar restarts.", r.Name, r.Soak())
		}
	}
	return ""
}

// requirementUnproven lets few workloads try a sidecar out, those that risk least first. It notes in the choice which it would try.
func requirementUnproven(c *candidate, ch *choice) string {
	if c.losesNothing(ch) {
		return ""
	}
	for _, r := range c.violated() {
		sidecars := c.probe.Present[r.Name]
		if c.requirementProven(r, sidecars) {
			continue
		}
		ch.unproven = append(ch.unproven, r.Name)
		state := &c.result.State
		state.trialSince = cmp.Or(state.trialSince, c.Now)
		limit, risk := c.Limits[r.Name], c.risk()
		yields := limit.LeastRisk != 0 && limit.LeastRisk < risk && (limit.Urgent || !c.anyMissing())
		if limit.TrialsFull || risk > model.RiskSparePod && (c.until(state.trialSince.Add(trialPatience)) || yields) {
			c.waitFor(r)
			return fmt.Sprintf("No pod has yet stayed ready for %s with the sidecar of SidecarRequirement %s, so at most %d workloads try it first. This workload follows once the sidecar has run in one of them. If this lasts, see the attempts in their reports.",
				r.Soak(), r.Name, model.MaxTrials)
		}
	}
	return ""
}

// risk is foreseen from the mode where nothing has been chosen yet.
func (c *candidate) risk() model.Risk {
	mode, alone := c.mode(), c.count(isReady) <= 1
	switch {
	case c.chosen != nil && c.chosen.restarts(), c.reinject, mode == v1alpha1.ModeRestart, mode == v1alpha1.ModeAuto && alone:
		return model.RiskAllPods
	}
	return c.evictionRisk()
}

func (p *planner) evictionRisk() model.Risk {
	if p.count(isReady) <= 1 {
		return model.RiskOnlyPod
	}
	return model.RiskSparePod
}

// trial is a sidecar that an attempt has brought into the workload.
type trial struct {
	*model.Requirement
	sidecars model.Images
}

// unprovenBy lists what the newest pod with an attempt's sidecars has, and no pod of the workload has proven.
func (p *planner) unprovenBy(attempt *v1alpha1.HealingAttempt) (trials []trial) {
	replacements := p.replacements(attempt)
	if len(replacements) == 0 {
		return nil
	}
	newest := slices.MaxFunc(replacements, func(a, b *compliance.Pod) int { return cmp.Compare(a.Created, b.Created) })
	for _, r := range p.requirementsOf(attempt) {
		if sidecars := p.Sidecars(newest, r); sidecars != nil && !p.workloadProven(r, sidecars) {
			trials = append(trials, trial{r, sidecars})
		}
	}
	return trials
}

// replacements lists the live pods that have what an attempt is about.
func (p *planner) replacements(attempt *v1alpha1.HealingAttempt) (pods []*compliance.Pod) {
	for _, pod := range p.Pods {
		if _, violates := p.violationOf(attempt, pod.Violations); !violates && counts(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (p *planner) requirementsOf(attempt *v1alpha1.HealingAttempt) (list []*model.Requirement) {
	for _, name := range attempt.Requirements {
		if p.Requirements().IsActive(name) && p.Requirements().Get(name).Mode() != v1alpha1.ModeReport {
			list = append(list, p.Requirements().Get(name))
		}
	}
	return list
}

func (p *planner) soakOf(attempt *v1alpha1.HealingAttempt) (soak time.Duration) {
	for _, r := range p.requirementsOf(attempt) {
		soak = max(soak, r.Soak())
	}
	return soak
}

// soak is the outcome of an attempt whose replacements are available. It stays
// pending until they have proven the sidecar, unless the next pod may go first.
func (p *planner) soak(attempt *v1alpha1.HealingAttempt, violators int) outcome {
	waits := func(t trial) bool {
		_, enough := p.onTrial(t.Requirement, t.sidecars)
		return enough || violators == 0
	}
	if attempt.Unready || !slices.ContainsFunc(p.unprovenBy(attempt), waits) {
		return healed
	}
	if attempt.SoakingSince == nil {
		// By the pods' own clock, which also dates a restart.
		var latest time.Time
		for _, pod := range p.replacements(attempt) {
			if since, _ := pod.SteadySince(); pod.Ready {
				latest = model.Later(latest, since)
			}
		}
		attempt.SoakingSince = new(metav1.NewTime(cmp.Or(latest, attempt.StartedAt.Time)))
	}
	p.onlyWaits = true
	return stillPending
}

// failedInSoak looks for a pod that was ready with an unproven sidecar, and has not stayed so.
func (p *planner) failedInSoak(attempt *v1alpha1.HealingAttempt) (outcome, bool) {
	onTrial := attempt.Outcome == v1alpha1.OutcomePending ||
		attempt.Outcome == v1alpha1.OutcomeHealed && attempt.FinishedAt != nil && p.Now.Before(attempt.FinishedAt.Add(p.soakOf(attempt)))
	if !onTrial || attempt.Unready || len(p.unprovenBy(attempt)) == 0 {
		return outcome{}, false
	}
	replacements := p.replacements(attempt)
	down := func(pod *compliance.Pod) bool {
		_, steady := pod.SteadySince()
		return !steady && !pod.Unreachable
	}
	broken := -1
	if began := attempt.SoakingSince; began != nil {
		broken = slices.IndexFunc(replacements, func(pod *compliance.Pod) bool {
			since, _ := pod.SteadySince()
			return !pod.Created.Time().After(began.Time) && (down(pod) || since.After(began.Time))
		})
	} else if attempt.Action == v1alpha1.HealingEvict {
		// The next pod may go before the soak ends, so earlier attempts' replacements are still on trial.
		expected := attempt.ExpectedAvailable
		if attempt.Outcome == v1alpha1.OutcomePending {
			expected -= attempt.DisruptedPods
		}
		if up := slices.DeleteFunc(slices.Clone(replacements), down); int32(len(up)) < expected {
			slices.SortFunc(replacements, func(a, b *compliance.Pod) int { return cmp.Compare(a.Created, b.Created) })
			broken = slices.IndexFunc(replacements, down)
		}
	}
	if broken < 0 {
		return outcome{}, false
	}
	return failed("Pod %s got its sidecar, but restarted or stopped being ready within the soak of %s. See the logs of its containers.", replacements[broken].Name, p.soakOf(attempt)), true
}
