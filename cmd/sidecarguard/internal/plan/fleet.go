package plan

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// Merge makes one plan of several clusters'. Each cluster heals by itself, so its order of healing is kept.
func Merge(clusters kube.Fleet, members []kube.Member[*Plan]) *Plan {
	all := &Plan{Fleet: clusters, Workloads: []Workload{}, Healing: []Healing{}, Hints: []hint.Hint{}, Notes: []string{}, ExcludedNamespaces: cluster.Exclusions{}}
	for _, m := range members {
		one := m.Found
		all.manifests, all.seen = one.manifests, all.seen+one.seen
		all.Workloads = appendIn(m.Name, all.Workloads, one.Workloads)
		all.Healing = appendIn(m.Name, all.Healing, one.Healing)
		all.NotChecked = appendIn(m.Name, all.NotChecked, one.NotChecked)
		if one.Comparison != nil {
			if all.Comparison == nil {
				all.Comparison = &Comparison{Outdated: []Outdated{}, NotCompared: []NotCompared{}}
			}
			all.Outdated = appendIn(m.Name, all.Outdated, one.Outdated)
			all.NotCompared = appendIn(m.Name, all.NotCompared, one.NotCompared)
			all.CurrentSidecars += one.CurrentSidecars
		}
		for _, h := range one.Hints {
			h.Cluster = m.Name
			all.Hints = append(all.Hints, h)
		}
		for _, note := range one.Notes {
			all.Notes = append(all.Notes, kube.Label(m.Name, note))
		}
		all.ExcludedNamespaces.Include(m.Name, one.ExcludedNamespaces)
	}
	slices.SortStableFunc(all.Workloads, func(a, b Workload) int { return a.NextPod.compare(b.NextPod) })
	return all
}

func (s *Subject) setCluster(name string) { s.Cluster = name }

func appendIn[Row any, P interface {
	*Row
	setCluster(string)
}](cluster string, all, rows []Row) []Row {
	for _, row := range rows {
		P(&row).setCluster(cluster)
		all = append(all, row)
	}
	return all
}
