package heal

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// gained is a sidecar that an attempt has brought into the workload.
type gained struct {
	*model.Requirement
	sidecars model.Images
}

// unprovenBy lists what the newest pod with an attempt's sidecars has, and no pod of the workload has proven.
// It has the workload decided again when a proof is due.
func (d *decision) unprovenBy(attempt *v1alpha1.HealingAttempt) (list []gained) {
	replacements := d.replacements(attempt)
	if len(replacements) == 0 {
		return nil
	}
	newest := slices.MaxFunc(replacements, func(a, b *compliance.Pod) int { return cmp.Compare(a.Created, b.Created) })
	for _, r := range d.requirementsOf(attempt) {
		sidecars := d.Sidecars(newest, r)
		if sidecars == nil {
			continue
		}
		p := d.workloadProof(r, sidecars)
		d.timer.Set(p.due)
		if !p.proven {
			list = append(list, gained{r, sidecars})
		}
	}
	return list
}

// replacements lists the live pods that have what an attempt is about.
func (f *facts) replacements(attempt *v1alpha1.HealingAttempt) (pods []*compliance.Pod) {
	for _, pod := range f.Pods {
		if _, violates := f.violationOf(attempt, pod.Violations); !violates && observed.Wanted(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (f *facts) requirementsOf(attempt *v1alpha1.HealingAttempt) (list []*model.Requirement) {
	for _, name := range attempt.Requirements {
		if f.Requirements().IsActive(name) && f.Requirements().Get(name).Mode() != v1alpha1.ModeReport {
			list = append(list, f.Requirements().Get(name))
		}
	}
	return list
}

func (f *facts) soakOf(attempt *v1alpha1.HealingAttempt) (soak time.Duration) {
	for _, r := range f.requirementsOf(attempt) {
		soak = max(soak, r.Soak())
	}
	return soak
}

// soak is the outcome of an attempt whose replacements are available. It stays
// pending until they have proven the sidecar, unless the next pod may go first.
func (d *decision) soak(attempt *v1alpha1.HealingAttempt, violators int) outcome {
	waits := func(g gained) bool {
		_, atLimit := d.onTrial(g.Requirement, g.sidecars)
		return atLimit || violators == 0
	}
	if attempt.Unready || !slices.ContainsFunc(d.unprovenBy(attempt), waits) {
		return healed
	}
	if attempt.SoakingSince == nil {
		// By the pods' own clock, which also dates a restart.
		var latest time.Time
		for _, pod := range d.replacements(attempt) {
			if pod.Ready {
				since, _ := pod.SteadySince()
				latest = model.Later(latest, since)
			}
		}
		attempt.SoakingSince = new(metav1.NewTime(cmp.Or(latest, attempt.StartedAt.Time)))
	}
	return onlyWaiting
}

// failedInSoak looks for a pod that was ready with an unproven sidecar, and has not stayed so.
func (d *decision) failedInSoak(attempt *v1alpha1.HealingAttempt) (outcome, bool) {
	onTrial := attempt.Outcome == v1alpha1.OutcomePending ||
		attempt.Outcome == v1alpha1.OutcomeHealed && attempt.FinishedAt != nil && d.Now.Before(attempt.FinishedAt.Add(d.soakOf(attempt)))
	if !onTrial || attempt.Unready || len(d.unprovenBy(attempt)) == 0 {
		return outcome{}, false
	}
	replacements := d.replacements(attempt)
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
	return failed("Pod %s got its sidecar, but restarted or stopped being ready within the soak of %s. See the logs of its containers.", replacements[broken].Name, d.soakOf(attempt)), true
}
