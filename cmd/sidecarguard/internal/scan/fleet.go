package scan

import (
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// merge makes one result of several clusters'. Its summary counts over all of them.
func merge(clusters kube.Fleet, members []kube.Member[*Result]) *Result {
	all := &Result{Fleet: clusters, Requirements: []Requirement{}, Workloads: []*Workload{}, Notes: []string{}, ExcludedNamespaces: cluster.Exclusions{}}
	unknown := map[string]bool{}
	for _, m := range members {
		all.Summary.ScannedPods += m.Found.Summary.ScannedPods
		all.Summary.ScannedDeployments += m.Found.Summary.ScannedDeployments
		for _, w := range m.Found.Workloads {
			w.Cluster = m.Name
			all.Workloads = append(all.Workloads, w)
			all.Summary.add(w.Verdict, w.ViolatingPods)
		}
		for _, q := range m.Found.Requirements {
			q.Cluster = m.Name
			all.Requirements = append(all.Requirements, q)
		}
		all.ExcludedNamespaces.Include(m.Name, m.Found.ExcludedNamespaces)
		for _, name := range m.Found.UnknownNamespaces {
			unknown[name] = true
		}
		for _, h := range m.Found.Hints {
			h.Cluster = m.Name
			all.Hints = append(all.Hints, h)
		}
		for _, note := range m.Found.Notes {
			all.Notes = append(all.Notes, kube.Label(m.Name, note))
		}
	}
	all.UnknownNamespaces = append([]string{}, slices.Sorted(maps.Keys(unknown))...)
	all.sort()
	// The next steps are for the cluster of the worst requirement.
	for _, m := range members {
		if m.Name == all.Requirements[0].Cluster {
			all.origin.noCRDs, all.origin.applied = m.Found.origin.noCRDs, m.Found.origin.applied
		}
	}
	return all
}
