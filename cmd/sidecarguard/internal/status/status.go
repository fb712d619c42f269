// Package status shows what the controller has found, worst first.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/holds"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// Status is what `status -o json` prints. Fields may be added, but none changes.
type Status struct {
	fleet.Result
	// Namespace is that of the reports, or empty for all.
	Namespace string `json:"namespace"`
	// Controllers has an entry for each cluster.
	Controllers  []Controller  `json:"controllers"`
	Requirements []Requirement `json:"requirements"`
	Reports      []Report      `json:"reports"`
	Notes        []string      `json:"notes"`
	holds.Listing

	// clusterWide lets a violation in any namespace count, and not only the reports'.
	clusterWide                          bool
	requirementsHidden, namespacesDiffer bool
	// gap is set where the reports could not be read.
	gap error
}

// Requirement sums up one SidecarRequirement, for the whole cluster.
type Requirement struct {
	Cluster            string                   `json:"cluster,omitempty"`
	Name               string                   `json:"name"`
	Action             v1alpha1.AdmissionAction `json:"action"`
	Mode               v1alpha1.RemediationMode `json:"mode"`
	Ready              Condition                `json:"ready"`
	Compliant          Condition                `json:"compliant"`
	InjectorAvailable  Condition                `json:"injectorAvailable"`
	Workloads          int32                    `json:"workloads"`
	ViolatingWorkloads int32                    `json:"violatingWorkloads"`
	ViolatingPods      int32                    `json:"violatingPods"`
	// Cause is why InjectorAvailable is False.
	Cause                       v1alpha1.Cause `json:"cause,omitempty"`
	AdmissionDisabledNamespaces []string       `json:"admissionDisabledNamespaces,omitempty"`
	Warnings                    []Warning      `json:"warnings,omitempty"`
}

// Report sums up one SidecarReport.
type Report struct {
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace"`
	v1alpha1.WorkloadReference
	Compliant     Condition                    `json:"compliant"`
	Healing       *Condition                   `json:"healing,omitempty"`
	ViolatingPods int32                        `json:"violatingPods"`
	Requirements  []v1alpha1.RequirementResult `json:"requirements"`
}

// Condition leaves out the times, so that output changes only with the facts.
type Condition struct {
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// ErrNotInstalled means that the cluster lacks the CRDs.
var ErrNotInstalled = errors.New("sidecarguard is not installed in this cluster; the command scan needs nothing installed")

// Read lists all requirements, and the reports of one namespace or, given "", of all.
func Read(ctx context.Context, c client.Reader, namespace string, clusterWide bool) (*Status, error) {
	s := &Status{clusterWide: clusterWide, Namespace: namespace, Requirements: []Requirement{}, Reports: []Report{}, Notes: []string{}}
	var all []*v1alpha1.SidecarRequirement
	err := kube.Each(ctx, c, &v1alpha1.SidecarRequirementList{}, func(r *v1alpha1.SidecarRequirement) {
		all = append(all, r)
		s.Requirements = append(s.Requirements, newRequirement(r))
	})
	switch {
	case kube.IsNotInstalled(err):
		return nil, ErrNotInstalled
	case apierrors.IsForbidden(err):
		s.requirementsHidden = true
		s.Notes = append(s.Notes, "You may not list SidecarRequirements, so only reports are shown. Whether the requirements are ready and their injectors work is not known.")
	case err != nil:
		return nil, fmt.Errorf("listing SidecarRequirements: %w", err)
	}
	if err := s.readReports(ctx, c); err != nil {
		return nil, err
	}
	controller, err := ReadController(ctx, c, all)
	if err != nil {
		return nil, err
	}
	s.Controllers = []Controller{controller}
	var hidden []string
	if s.Listing, hidden, err = holds.List(ctx, c, all, namespace, time.Now()); err != nil {
		return nil, err
	}
	s.Notes = append(s.Notes, hidden...)
	s.sort()
	return s, nil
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

func newRequirement(r *v1alpha1.SidecarRequirement) Requirement {
	conditions := r.Status.Conditions
	out := Requirement{
		Name: r.Name, Action: r.Spec.Admission.Action, Mode: r.Spec.Remediation.Mode,
		Ready:             condition(conditions, v1alpha1.ConditionReady, v1alpha1.ReasonPending),
		Compliant:         condition(conditions, v1alpha1.ConditionCompliant, v1alpha1.ReasonNotReady),
		InjectorAvailable: condition(conditions, v1alpha1.ConditionInjectorAvailable, v1alpha1.ReasonNotProbed),
		Workloads:         r.Status.Workloads, ViolatingWorkloads: r.Status.ViolatingWorkloads, ViolatingPods: r.Status.ViolatingPods,
		Cause: r.Status.Injector.Cause, AdmissionDisabledNamespaces: r.Status.AdmissionDisabledNamespaces, Warnings: Warnings(r, time.Now()),
	}
	// A Ready that speaks of an earlier spec would hide a controller that is not running.
	if r.Status.ObservedGeneration != r.Generation {
		out.Ready = Condition{metav1.ConditionUnknown, v1alpha1.ReasonPending, "The controller has not seen this spec yet. If that lasts, check that it is running."}
	}
	return out
}

func newReport(r *v1alpha1.SidecarReport) Report {
	out := Report{
		Namespace: r.Namespace, WorkloadReference: r.Status.Workload, ViolatingPods: r.Status.ViolatingPods,
		Compliant:    condition(r.Status.Conditions, v1alpha1.ConditionCompliant, v1alpha1.ReasonNotReady),
		Requirements: append([]v1alpha1.RequirementResult{}, r.Status.Requirements...),
	}
	if c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionHealing); c != nil {
		out.Healing = &Condition{c.Status, c.Reason, c.Message}
	}
	return out
}

func condition(conditions []metav1.Condition, conditionType, reasonIfAbsent string) Condition {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return Condition{c.Status, c.Reason, c.Message}
	}
	return Condition{Status: metav1.ConditionUnknown, Reason: reasonIfAbsent}
}

// firstTrue ranks by the first of several troubles, worst first, that applies.
func firstTrue(troubles ...bool) int { return slices.Index(append(troubles, true), true) }

func (r Requirement) rank() int {
	return firstTrue(
		r.Ready.Status != metav1.ConditionTrue,
		r.Compliant.Status == metav1.ConditionFalse,
		r.InjectorAvailable.Status == metav1.ConditionFalse,
		r.Compliant.Status == metav1.ConditionUnknown,
	)
}

func (r Report) rank() int {
	violates := r.Compliant.Status == metav1.ConditionFalse
	return firstTrue(
		r.Compliant.Reason == v1alpha1.ReasonCreationBlocked,
		violates && (r.Healing == nil || r.Healing.Status != metav1.ConditionTrue),
		violates,
		r.Compliant.Status == metav1.ConditionUnknown,
	)
}

// Violated tells whether a report shows a violation or, with clusterWide, whether a requirement does.
func (s *Status) Violated() bool {
	return s.AnyViolated() || s.clusterWide && s.violatedAnywhere() ||
		slices.ContainsFunc(s.Reports, func(r Report) bool { return r.Compliant.Status == metav1.ConditionFalse })
}

func (s *Status) violatedAnywhere() bool {
	return slices.ContainsFunc(s.Requirements, func(r Requirement) bool { return r.Compliant.Status == metav1.ConditionFalse })
}

// Incomplete says why finding no violation does not mean that all is fine, if it does not.
func (s *Status) Incomplete() error {
	if s.IsFleet() {
		return s.AnyIncomplete()
	}
	if slices.ContainsFunc(s.Controllers, func(c Controller) bool { return c.State == Dead }) {
		return errors.New("no controller is running, so the status may be out of date")
	}
	if len(s.Requirements) == 0 && !s.requirementsHidden {
		return errors.New("there is no SidecarRequirement, so nothing is guarded")
	}
	for _, r := range s.Requirements {
		if r.Ready.Status != metav1.ConditionTrue {
			return fmt.Errorf("requirement %s is not ready (%s)", r.Name, r.Ready.Reason)
		}
		if s.clusterWide && r.Compliant.Status == metav1.ConditionUnknown {
			return fmt.Errorf("it is not known whether requirement %s is met (%s)", r.Name, r.Compliant.Reason)
		}
	}
	for _, r := range s.Reports {
		if r.Compliant.Status == metav1.ConditionUnknown {
			return fmt.Errorf("it is not known whether %s %s/%s complies (%s)", r.Kind, r.Namespace, r.Name, r.Compliant.Reason)
		}
	}
	return s.gap
}
