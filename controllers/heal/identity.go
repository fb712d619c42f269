package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// Which pods are an attempt's replacements is told without a clock. Those of a restart have its template, a StatefulSet's
// the old pod's name, and a DaemonSet's its node. Other pods are interchangeable, and so are only counted.

// hasPlaces tells that an eviction's replacements go by name or node.
func (f *facts) hasPlaces(attempt *v1alpha1.HealingAttempt) bool {
	return attempt.Action == v1alpha1.HealingEvict && (len(attempt.Nodes) > 0 || f.Current.Traits().Numbered)
}

func (f *facts) mayReplace(attempt *v1alpha1.HealingAttempt, pod *compliance.Pod) bool {
	switch attempt.Action {
	case v1alpha1.HealingRestart:
		return pod.IsFromRestart(attempt)
	case v1alpha1.HealingReinject:
		return f.Root != nil && pod.Owner.SameTemplate(f.Root)
	case v1alpha1.HealingEvict:
	}
	if _, violates := f.violationOf(attempt, pod.Violations); violates || !f.hasPlaces(attempt) {
		return !violates
	}
	return slices.Contains(attempt.Nodes, pod.Node) || slices.ContainsFunc(attempt.Pods, func(old v1alpha1.PodReference) bool { return old.Name == pod.Name })
}

// gained counts the replacements that are available, or have been.
func (f *facts) gained(attempt *v1alpha1.HealingAttempt) int32 {
	if attempt.Action == v1alpha1.HealingEvict && !f.hasPlaces(attempt) {
		if f.onlyOthersAreDown(attempt) {
			return attempt.DisruptedPods
		}
		return f.othersAvailable(attempt) - attempt.ExpectedAvailable + attempt.DisruptedPods
	}
	watched := f.watched()
	return f.Count(func(pod *compliance.Pod) bool {
		return f.mayReplace(attempt, pod) && (f.Available(pod) || watched[pod.UID])
	})
}

// onlyOthersAreDown tells that no pod is missing, and that those with the sidecar that are down are too old to be the replacements.
func (f *facts) onlyOthersAreDown(eviction *v1alpha1.HealingAttempt) bool {
	if f.IsOperator() || f.Live() < f.Replicas() {
		return false
	}
	var newestDown model.Instant
	for _, pod := range f.Pods {
		if observed.Wanted(pod) && f.mayReplace(eviction, pod) && !f.Available(pod) {
			newestDown = max(newestDown, pod.Created)
		}
	}
	watched := f.watched()
	return newestDown != 0 && eviction.ReplacedPods+f.Count(func(pod *compliance.Pod) bool {
		return f.mayReplace(eviction, pod) && pod.Created > newestDown && !watched[pod.UID]
	}) >= eviction.DisruptedPods
}

// vacant tells that an evicted pod has no available replacement. A pod that is no longer wanted is not waited for.
func (f *facts) vacant(eviction *v1alpha1.HealingAttempt, violators []*compliance.Pod) bool {
	if !f.hasPlaces(eviction) {
		expected := eviction.ExpectedAvailable
		if !f.IsOperator() { // which does not say whether it has scaled down
			expected = min(expected, f.Replicas()-int32(len(violators)))
		}
		return f.othersAvailable(eviction) < expected && !f.onlyOthersAreDown(eviction)
	}
	if f.gained(eviction) >= eviction.DisruptedPods {
		return false
	}
	unscheduled := func(pod *compliance.Pod) bool { return len(eviction.Nodes) > 0 && pod.Node == "" }
	return f.Live() < f.Replicas() || slices.ContainsFunc(f.starting(eviction), unscheduled) ||
		f.Count(func(pod *compliance.Pod) bool {
			return !pod.Unreachable && f.mayReplace(eviction, pod) && !f.Available(pod)
		}) > 0
}
