package invariants

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// noRoom tells that no node would take a violator's replacement, in its place or, where that is how it is healed, beside it.
func (s *subject) noRoom() bool {
	restarts := s.heals(v1alpha1.ModeRestart) ||
		s.is.Kind == world.Deployment && (s.wanted == 1 || slices.ContainsFunc(s.budgets.Items, s.heldBy))
	// A pod that waits to be scheduled may take the room that an old pod frees.
	contested := slices.ContainsFunc(s.snapshot.pods.Items, func(pod corev1.Pod) bool { return unplaced(&pod) })
	// One that is created at once would not wait for that room.
	preempts := s.is.Has(world.Priority) && !slices.Contains([]world.Kind{world.StatefulSet, world.DaemonSet, world.PodSet}, s.is.Kind)
	placed := s.count(func(pod *corev1.Pod) bool {
		return s.violates(pod, s.violated...) && s.fits(pod, false) && (!contested && !preempts || s.fits(pod, true))
	})
	if !restarts {
		return placed == 0
	}
	var free int64
	for i := range s.nodes.Items {
		free += s.nodes.Items[i].Status.Allocatable.Cpu().MilliValue()
	}
	for i := range s.snapshot.pods.Items {
		free -= Requests(&s.snapshot.pods.Items[i])
	}
	// Room for one pod is not room for each in turn.
	tight := free < int64(s.wanted)*s.request()
	return placed < s.violators(s.violated...) || tight || s.surges() && !s.fits(s.pods[0], true)
}

// fits is this world's scheduler, for the replacement of one pod.
func (s *subject) fits(old *corev1.Pod, beside bool) bool {
	used, own, zones := map[string]int64{}, map[string]int{}, map[string]int{}
	for i := range s.snapshot.pods.Items {
		if pod := &s.snapshot.pods.Items[i]; !finished(pod) && (beside || pod != old) {
			used[pod.Spec.NodeName] += Requests(pod)
			if appOf(pod) == appOf(old) {
				own[pod.Spec.NodeName]++
			}
		}
	}
	for _, n := range s.world.Nodes {
		zones[n.Zone] += own[n.Name]
	}
	home := s.world.Nodes[max(0, slices.IndexFunc(s.world.Nodes, func(n world.Node) bool { return n.Name == old.Spec.NodeName }))]
	return slices.ContainsFunc(s.world.Nodes, func(n world.Node) bool {
		switch {
		case s.is.Kind == world.DaemonSet || s.is.Has(world.LocalVolume):
			if n != home {
				return false
			}
		case n.Dedicated != s.is.Has(world.Dedicated),
			s.is.Has(world.ZonalVolume) && n.Zone != home.Zone,
			s.is.Has(world.Apart, world.HostPort) && own[n.Name] > 0,
			s.is.Has(world.Spread) && zones[n.Zone] > slices.Min(slices.Collect(maps.Values(zones))):
			return false
		}
		return slices.ContainsFunc(s.nodes.Items, func(node corev1.Node) bool {
			return node.Name == n.Name && used[n.Name]+s.request() <= node.Status.Allocatable.Cpu().MilliValue()
		})
	})
}

// Requests is the CPU that a world's pod takes, in thousandths. Its init containers are sidecars.
func Requests(pod *corev1.Pod) (total int64) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		total += c.Resources.Requests.Cpu().MilliValue()
	}
	return total
}
