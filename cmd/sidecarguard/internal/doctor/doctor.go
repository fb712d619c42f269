// Package doctor sums up the health of the controller and of each injector, worst first.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/holds"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/status"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Diagnosis is what `doctor -o json` prints. Fields may be added, but none changes.
type Diagnosis struct {
	fleet.Result
	Findings []Finding `json:"findings"`
	// Outages has the latest first.
	Outages []Outage `json:"outages"`
	holds.Listing
}

// Severity is how bad a finding is.
type Severity string

// The severities. A Problem makes the command exit with 1, and an Unknown with 2.
const (
	Problem Severity = "Problem"
	Unknown Severity = "Unknown"
	Warning Severity = "Warning"
	OK      Severity = "OK"
)

var worstFirst = []Severity{Problem, Unknown, Warning, OK}

// Finding is one thing that was looked at.
type Finding struct {
	Cluster  string   `json:"cluster,omitempty"`
	Severity Severity `json:"severity"`
	// Requirement is empty for what concerns them all.
	Requirement string `json:"requirement,omitempty"`
	// Reason is a condition's reason, an injector's cause, or the controller's state.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Outage is one entry of a requirement's status.outages.
type Outage struct {
	Cluster     string `json:"cluster,omitempty"`
	Requirement string `json:"requirement"`
	v1alpha1.Outage
}

// Read examines the named requirement or, given "", all.
func Read(ctx context.Context, c client.Reader, name string) (*Diagnosis, error) {
	var all []*v1alpha1.SidecarRequirement
	err := kube.Each(ctx, c, &v1alpha1.SidecarRequirementList{}, func(r *v1alpha1.SidecarRequirement) { all = append(all, r) })
	if kube.IsNotInstalled(err) {
		return nil, status.ErrNotInstalled
	} else if err != nil {
		return nil, fmt.Errorf("listing SidecarRequirements: %w", err)
	}
	chosen := all
	if name != "" {
		if chosen, err = only(all, name); err != nil {
			return nil, err
		}
	}
	controller, err := status.ReadController(ctx, c, all)
	if err != nil {
		return nil, err
	}
	d := examine(controller, chosen, time.Now())
	var hidden []string
	if d.Listing, hidden, err = holds.List(ctx, c, chosen, "", time.Now()); err != nil {
		return nil, err
	}
	for _, note := range hidden {
		d.Findings = append(d.Findings, Finding{Severity: Warning, Reason: "HoldsHidden", Message: note})
	}
	d.sort()
	return d, nil
}

func only(all []*v1alpha1.SidecarRequirement, name string) ([]*v1alpha1.SidecarRequirement, error) {
	var names []string
	for _, r := range all {
		if r.Name == name {
			return []*v1alpha1.SidecarRequirement{r}, nil
		}
		names = append(names, r.Name)
	}
	return nil, fmt.Errorf("there is no SidecarRequirement %q; the cluster has %s", name, cmp.Or(terminal.Some(names, 10), "none"))
}

// Merge makes one diagnosis of several clusters'.
func Merge(clusters fleet.Result, members []fleet.Member[*Diagnosis]) *Diagnosis {
	all := &Diagnosis{Result: clusters, Listing: holds.NewListing(), Findings: []Finding{}, Outages: []Outage{}}
	for _, m := range members {
		for _, f := range m.Found.Findings {
			f.Cluster = m.Name
			all.Findings = append(all.Findings, f)
		}
		all.Include(m.Name, m.Found.Listing)
		for _, o := range m.Found.Outages {
			o.Cluster = m.Name
			all.Outages = append(all.Outages, o)
		}
	}
	all.sort()
	return all
}

func (d *Diagnosis) sort() {
	slices.SortStableFunc(d.Findings, func(a, b Finding) int { return cmp.Compare(a.rank(), b.rank()) })
	slices.SortStableFunc(d.Outages, func(a, b Outage) int { return b.Start.Compare(a.Start.Time) })
}

// rank puts a dead controller first, since it puts all else in doubt.
func (f Finding) rank() int {
	if f.Reason == string(status.Dead) {
		return -1
	}
	return slices.Index(worstFirst, f.Severity)
}

// Violated tells whether anything is known to be wrong.
func (d *Diagnosis) Violated() bool {
	return slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Severity == Problem })
}

// Incomplete says why finding no problem does not mean that all is fine, if it does not.
func (d *Diagnosis) Incomplete() error {
	if d.IsFleet() {
		return d.AnyIncomplete()
	}
	for _, f := range d.Findings {
		if f.Severity == Unknown {
			return errors.New("it is not known whether all is fine (" + f.subject() + ": " + f.Reason + ")")
		}
	}
	return nil
}

func (f Finding) subject() string { return cmp.Or(f.Requirement, "controller") }
