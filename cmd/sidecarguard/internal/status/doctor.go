package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Diagnosis is what `doctor -o json` prints. Fields may be added, but none changes.
type Diagnosis struct {
	kube.Fleet
	Findings Findings `json:"findings"`
	// Outages has the latest first.
	Outages []Outage `json:"outages"`
	Listing
}

// Diagnose examines the named requirement or, given "", all, in each cluster that the flags name.
func Diagnose(ctx context.Context, flags *kube.Flags, name string) (*Diagnosis, error) {
	return kube.ReadClusters(ctx, flags, func(ctx context.Context, flags *kube.Flags) (*Diagnosis, error) {
		return diagnoseCluster(ctx, flags, name)
	}, mergeDiagnoses)
}

func diagnoseCluster(ctx context.Context, flags *kube.Flags, name string) (*Diagnosis, error) {
	c, err := flags.Connect()
	if err != nil {
		return nil, err
	}
	installed, err := cluster.RequireInstalled(ctx, c)
	if err != nil {
		return nil, err
	}
	if installed.Forbidden != nil {
		return nil, installed.Forbidden
	}
	chosen, err := choose(installed.Requirements, name)
	if err != nil {
		return nil, err
	}
	controller, err := installed.ReadController(ctx, c)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	holds, notes, err := listHolds(ctx, c, controller.Namespace, "", controller.HoldPlaces, now)
	if err != nil {
		return nil, err
	}
	d := &Diagnosis{
		Findings: examine(seen{controller: controller, requirements: chosen}, now), Outages: outagesOf(chosen),
		Listing: Listing{Holds: holds, Exceptions: exceptionsOf(chosen, "", now), ExcludedNamespaces: cluster.ExcludedByController(chosen, "")},
	}
	for _, note := range notes {
		d.Findings = append(d.Findings, Finding{Severity: SeverityWarning, Reason: "HoldsHidden", Message: note})
	}
	var injector *v1alpha1.ServiceReference
	if name != "" {
		injector = chosen[0].Spec.Injector.Service
	}
	d.Findings = append(d.Findings, findCycles(ctx, c, installed, injector)...)
	d.sort()
	return d, ctx.Err()
}

func choose(all []*v1alpha1.SidecarRequirement, name string) ([]*v1alpha1.SidecarRequirement, error) {
	if name == "" {
		return all, nil
	}
	var names []string
	for _, r := range all {
		if r.Name == name {
			return []*v1alpha1.SidecarRequirement{r}, nil
		}
		names = append(names, r.Name)
	}
	return nil, fmt.Errorf("there is no SidecarRequirement %q; the cluster has %s", name, cmp.Or(text.Some(names, 10), "none"))
}

func mergeDiagnoses(clusters kube.Fleet, members []kube.Member[*Diagnosis]) *Diagnosis {
	all := &Diagnosis{Fleet: clusters, Listing: newListing(), Findings: Findings{}, Outages: []Outage{}}
	for _, m := range members {
		for _, f := range m.Found.Findings {
			f.Cluster = m.Name
			all.Findings = append(all.Findings, f)
		}
		all.include(m.Name, m.Found.Listing)
		for _, o := range m.Found.Outages {
			o.Cluster = m.Name
			all.Outages = append(all.Outages, o)
		}
	}
	all.sort()
	return all
}

func (d *Diagnosis) sort() {
	d.Findings.sort()
	slices.SortStableFunc(d.Outages, func(a, b Outage) int { return b.Start.Compare(a.Start.Time) })
}

// Violated tells whether anything is known to be wrong.
func (d *Diagnosis) Violated() bool { return d.Findings.problem() }

// Incomplete says why finding no problem does not mean that all is fine, if it does not.
func (d *Diagnosis) Incomplete() error {
	if d.IsFleet() {
		return d.AnyIncomplete()
	}
	return d.Findings.doubt()
}
