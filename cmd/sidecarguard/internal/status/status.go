// Package status is the commands status and doctor. Both show what the controller has found, worst first:
// status by workload, and doctor for the controller and each injector.
package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// Status is what `status -o json` prints. Fields may be added, but none changes.
type Status struct {
	kube.Fleet
	// Namespace is that of the reports, or empty for all.
	Namespace string `json:"namespace"`
	// Controllers has an entry for each cluster.
	Controllers  []cluster.Controller `json:"controllers"`
	Requirements []Requirement        `json:"requirements"`
	Reports      []Report             `json:"reports"`
	// Notes are sentences on what could not be read. Their wording may change.
	Notes []string `json:"notes"`
	Listing

	// findings are a single cluster's.
	findings                             Findings
	requirementsHidden, namespacesDiffer bool
	// troubleFirst prints the workloads before the requirements, and folded only counts those that are fine.
	troubleFirst, folded bool
	// gap is set where the reports could not be read.
	gap error
}

// Condition leaves out the times, so that output changes only with the facts.
type Condition struct {
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// Options are the flags of status.
type Options struct {
	// AllNamespaces shows the reports of all namespaces, instead of the current one.
	AllNamespaces bool
	// NamespaceGiven keeps the workloads of other namespaces out of the exit code, unless all are shown.
	NamespaceGiven bool
	// ShowAll also prints the workloads that are fine, where all namespaces are shown.
	ShowAll bool
}

// Read lists the requirements and reports of each cluster that the flags name.
func Read(ctx context.Context, flags *kube.Flags, options Options) (*Status, error) {
	return kube.ReadClusters(ctx, flags, func(ctx context.Context, flags *kube.Flags) (*Status, error) {
		c, err := flags.Connect()
		if err != nil {
			return nil, err
		}
		return options.readCluster(ctx, flags, c)
	}, options.merge)
}

func (o Options) readCluster(ctx context.Context, flags *kube.Flags, c client.Reader) (_ *Status, err error) {
	s := o.newStatus()
	if !o.AllNamespaces {
		if s.Namespace, err = flags.Namespace(); err != nil {
			return nil, err
		}
	}
	installed, err := cluster.RequireInstalled(ctx, c)
	if err != nil {
		return nil, err
	}
	if installed.Forbidden != nil {
		s.requirementsHidden = true
		s.Notes = append(s.Notes, "You may not list SidecarRequirements, so only reports are shown. It is not known whether the requirements are ready, whether their injectors work, or which namespaces they leave out.")
	}
	if err := s.readReports(ctx, c); err != nil {
		return nil, err
	}
	controller, err := installed.ReadController(ctx, c)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	holds, notes, err := listHolds(ctx, c, controller.Namespace, s.Namespace, nil, now)
	if err != nil {
		return nil, err
	}
	for _, r := range installed.Requirements {
		s.Requirements = append(s.Requirements, newRequirement(r, s.Namespace, now))
	}
	s.Controllers, s.Notes = []cluster.Controller{controller}, append(s.Notes, notes...)
	s.Listing = Listing{Holds: holds, Exceptions: exceptionsOf(installed.Requirements, s.Namespace, now)}
	s.sort()
	found := seen{controller: controller, requirements: installed.Requirements, requirementsHidden: s.requirementsHidden, reports: s.Reports}
	if o.NamespaceGiven {
		found.namespace = s.Namespace
	}
	s.ExcludedNamespaces = cluster.ExcludedByController(installed.Requirements, found.namespace)
	s.findings = examine(found, now)
	return s, nil
}

// newStatus has lists that are empty as JSON, not null.
func (o Options) newStatus() *Status {
	return &Status{
		Listing: newListing(), Controllers: []cluster.Controller{}, Requirements: []Requirement{}, Reports: []Report{}, Notes: []string{},
		troubleFirst: o.AllNamespaces, folded: o.AllNamespaces && !o.ShowAll,
	}
}

func (o Options) merge(clusters kube.Fleet, members []kube.Member[*Status]) *Status {
	all := o.newStatus()
	all.Fleet = clusters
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
		all.include(m.Name, m.Found.Listing)
		for _, note := range m.Found.Notes {
			all.Notes = append(all.Notes, kube.Label(m.Name, note))
		}
	}
	if all.namespacesDiffer {
		all.Notes = append(all.Notes, "Each cluster's reports are those of its context's namespace. -A shows all.")
	}
	all.sort()
	return all
}

func (s *Status) sort() {
	slices.SortFunc(s.Requirements, func(a, b Requirement) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.ViolatingWorkloads, a.ViolatingWorkloads),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	slices.SortFunc(s.Reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.ViolatingPods, a.ViolatingPods), cmp.Compare(a.Cluster, b.Cluster),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
	})
}

func condition(conditions []metav1.Condition, conditionType, reasonIfAbsent string) Condition {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return Condition{c.Status, c.Reason, c.Message}
	}
	return Condition{Status: metav1.ConditionUnknown, Reason: reasonIfAbsent}
}

// firstTrue ranks by the first of several troubles, worst first, that applies.
func firstTrue(troubles ...bool) int { return slices.Index(append(troubles, true), true) }

// Violated tells whether anything is known to be wrong.
func (s *Status) Violated() bool { return s.AnyViolated() || s.findings.problem() }

// Incomplete says why finding no problem does not mean that all is fine, if it does not.
func (s *Status) Incomplete() error {
	if s.IsFleet() {
		return s.AnyIncomplete()
	}
	return cmp.Or(s.findings.doubt(), s.gap)
}
