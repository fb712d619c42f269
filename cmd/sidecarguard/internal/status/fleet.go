package status

import (
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/holds"
)

// Merge makes one status of several clusters'.
func Merge(clusters fleet.Result, members []fleet.Member[*Status]) *Status {
	all := &Status{Result: clusters, Listing: holds.NewListing(), Controllers: []Controller{}, Requirements: []Requirement{}, Reports: []Report{}, Notes: []string{}}
	for i, m := range members {
		if i == 0 {
			all.Namespace = m.Found.Namespace
		} else if m.Found.Namespace != members[0].Found.Namespace {
			all.Namespace, all.namespacesDiffer = "", true
		}
		for _, c := range m.Found.Controllers {
			c.Cluster = m.Name
			all.Controllers = append(all.Controllers, c)
		}
		for _, r := range m.Found.Requirements {
			r.Cluster = m.Name
			all.Requirements = append(all.Requirements, r)
		}
		for _, r := range m.Found.Reports {
			r.Cluster = m.Name
			all.Reports = append(all.Reports, r)
		}
		all.Include(m.Name, m.Found.Listing)
		for _, note := range m.Found.Notes {
			all.Notes = append(all.Notes, fleet.Label(m.Name, note))
		}
	}
	if all.namespacesDiffer {
		all.Notes = append(all.Notes, "Each cluster's reports are those of its context's namespace. -A shows all.")
	}
	all.sort()
	return all
}
