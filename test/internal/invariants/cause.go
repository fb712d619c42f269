package invariants

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// cause is when the controller has had cause to compare a workload with an injector's edition, and false if it has none before the hour is over.
func (t *trial) cause(i *world.Injector, l *world.Workload, edition renewal) (time.Time, bool) {
	causes := slices.Concat(t.edits(i), t.endpointChanges(i), t.newPods(i, l, edition.Edition))
	if settings := i.Requirement.Injector; settings.CheckInterval != nil && settings.Probe != v1alpha1.ProbeCanary {
		// Each check goes to one workload, in turn.
		causes = append(causes, edition.time.Add(time.Duration(len(t.world.Workloads))*settings.CheckInterval.Duration))
	}
	causes = slices.DeleteFunc(causes, func(at time.Time) bool { return !at.After(edition.time) })
	if len(causes) == 0 {
		return time.Time{}, false
	}
	return slices.MinFunc(causes, time.Time.Compare), true
}

func (t *trial) edits(i *world.Injector) (times []time.Time) {
	spec := i.Requirement
	for _, e := range t.world.History {
		switch {
		case e.Injector != i:
		case e.Kind == world.RemakeRequirement:
			spec, times = i.Requirement, append(times, t.began.Add(e.At))
		case e.Kind == world.EditRequirement && !reflect.DeepEqual(spec, e.Spec):
			spec, times = e.Spec, append(times, t.began.Add(e.At))
		}
	}
	return times
}

func (t *trial) endpointChanges(i *world.Injector) (times []time.Time) {
	if i.Requirement.Injector.Service == nil {
		return nil
	}
	ready := map[string]bool{}
	for _, c := range t.with.of(i.Server.Name).changes {
		if c.ready != ready[c.name] {
			ready[c.name], times = c.ready, append(times, c.time)
		}
	}
	return times
}

// newPods has the births of the pods that show an edition, and that stay to be seen. One of another workload
// counts only where nothing can refuse that workload's probe.
func (t *trial) newPods(i *world.Injector, l *world.Workload, edition Edition) (times []time.Time) {
	for _, other := range t.world.Workloads {
		if !compared(other.Kind) || other != l && t.limited(other.Namespace) {
			continue
		}
		for _, pod := range t.with.of(other.Name).lives() {
			if seen := pod.time.Add(workloadNotice); pod.editions[i.Name] == edition && pod.liveAt(seen) && t.ofLatestRevision(other, pod.change, seen) {
				times = append(times, pod.time)
			}
		}
	}
	return times
}

// limited tells that something else may refuse a namespace's pods.
func (t *trial) limited(namespace string) bool {
	n := t.world.Namespace(namespace)
	return n.Quota || n.Baseline || len(t.world.Validators) > 0
}

// ofLatestRevision is false wherever healing has restarted the workload, since that may have been taken back.
func (t *trial) ofLatestRevision(l *world.Workload, pod change, at time.Time) bool {
	restarts := t.with.of(l.Name).requests.Where(isRestart)
	return pod.annotations[world.Stamp] == t.world.StampAt(l, at.Sub(t.began)) && (len(restarts) == 0 || restarts[0].Time.After(at))
}

// due has an injector's editions up to the latest that the controller has had cause to compare a workload with, at a time.
func (t *trial) due(i *world.Injector, l *world.Workload, at time.Time) renewals {
	editions := t.with.of(l.Name).renewals[i.Name]
	for n := len(editions); n > 1; n-- {
		if cause, has := t.cause(i, l, editions[n-1]); has && !cause.After(at) {
			return editions[:n]
		}
	}
	return nil
}

// plainlyOutdated tells that a workload has an outdated pod that the controller has had cause to find, and an injector to ask.
func (t *trial) plainlyOutdated(l *world.Workload, m Moment) bool {
	return compared(l.Kind) && slices.ContainsFunc(t.injectorsOf(l), func(i *world.Injector) bool {
		if !compares(i.Requirement.Remediation) || slices.Contains(m.Down, i.Name) || slices.Contains(m.Faulty, i.Name) {
			return false
		}
		r := t.with.of(l.Name)
		for _, pod := range r.podsAt(m.Time) {
			has := pod.editions[i.Name]
			// Seeking a cause is slow, so it comes last.
			if !pod.removed && r.renewals[i.Name].until(m.Time).outdate(has) && t.ofLatestRevision(l, pod, m.Time) && t.due(i, l, m.Time).outdate(has) {
				return true
			}
		}
		return false
	})
}

// editionsFor has what a workload's pods are to be judged by at the end. That is each injector's latest edition, or an earlier one
// that its report goes by, where the controller has had no cause to look since, or no probe could show it.
func (v *verdict) editionsFor(w *workload) map[string]renewals {
	l := v.world.Workload(w.Name)
	if l == nil || !compared(l.Kind) {
		return nil
	}
	var status v1alpha1.SidecarReportStatus
	if i := slices.IndexFunc(v.reports.Items, func(r v1alpha1.SidecarReport) bool { return r.Status.Workload.Name == w.Name }); i >= 0 {
		status = v.reports.Items[i].Status
	}
	refused := v.limited(w.Namespace) && !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionCompliant)
	editions := map[string]renewals{}
	for _, result := range status.Requirements {
		at := slices.IndexFunc(v.requirements.Items, func(r v1alpha1.SidecarRequirement) bool { return r.Name == result.Name })
		i := v.world.Injector(result.Name)
		if at < 0 || i == nil {
			continue
		}
		all, least := v.with.of(l.Name).renewals[i.Name], 0
		if !refused && !slices.Contains(v.now.Down, i.Name) {
			// The wait for the end is long enough for each workload's check.
			least = len(v.due(i, l, v.now.Time.Add(time.Hour)))
		}
		editions[i.Name] = all
		for n := len(all); n >= least; n-- {
			tried := *w
			if tried.editions = map[string]renewals{i.Name: all[:n]}; tried.violators(&v.requirements.Items[at]) == result.ViolatingPods {
				editions[i.Name] = all[:n]
				break
			}
		}
	}
	return editions
}
