package status

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Report sums up one SidecarReport.
type Report struct {
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace"`
	v1alpha1.WorkloadReference
	Compliant     Condition                    `json:"compliant"`
	Healing       *Condition                   `json:"healing,omitempty"`
	NextPod       *Condition                   `json:"nextPod,omitempty"`
	ViolatingPods int32                        `json:"violatingPods"`
	Requirements  []v1alpha1.RequirementResult `json:"requirements"`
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
	if c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionNextPod); c != nil && c.Status == metav1.ConditionFalse {
		out.NextPod = &Condition{c.Status, c.Reason, c.Message}
	}
	return out
}

func (r Report) subject() string { return nameOf(r.Namespace, r.Kind, r.Name) }

// trouble is the worst condition that is not true, or nil.
func (r Report) trouble() *Condition {
	switch {
	case r.NextPod != nil && r.Compliant.Status != metav1.ConditionFalse:
		return r.NextPod
	case r.Compliant.Status != metav1.ConditionTrue:
		return &r.Compliant
	}
	return nil
}

func (r Report) rank() int {
	violates := r.Compliant.Status == metav1.ConditionFalse
	return firstTrue(
		r.Compliant.Reason == v1alpha1.ReasonCreationBlocked,
		violates && (r.Healing == nil || r.Healing.Status != metav1.ConditionTrue),
		violates,
		r.NextPod != nil && r.NextPod.Reason == v1alpha1.ReasonBlocked,
		r.NextPod != nil,
		r.Compliant.Status == metav1.ConditionUnknown,
	)
}

// readReports does what it can with rights in one namespace.
func (s *Status) readReports(ctx context.Context, c client.Reader) error {
	err := apiclient.Each(ctx, c, &v1alpha1.SidecarReportList{}, func(r *v1alpha1.SidecarReport) {
		s.Reports = append(s.Reports, newReport(r))
	}, client.InNamespace(s.Namespace))
	switch {
	case apierrors.IsForbidden(err) && s.Namespace == "":
		return fmt.Errorf("listing SidecarReports: %w; for one namespace, pass -n", err)
	case apierrors.IsForbidden(err):
		s.gap = fmt.Errorf("listing SidecarReports: %w", err)
		s.Notes = append(s.Notes, "You may not list SidecarReports in namespace "+s.Namespace+", which the role view allows.")
	case err != nil:
		return fmt.Errorf("listing SidecarReports: %w", err)
	case !s.requirementsHidden || s.Namespace == "":
		return nil
	}
	return s.addRefusals(ctx, c)
}

// addRefusals adds the refusals that a namespace's ReplicaSets show and its reports do not.
// A tenant cannot see whether the controller runs, so the reports may be out of date.
func (s *Status) addRefusals(ctx context.Context, c client.Reader) error {
	err := apiclient.Each(ctx, c, &appsv1.ReplicaSetList{}, func(set *appsv1.ReplicaSet) {
		w, requirement, refusal := blockedWorkload(set)
		if requirement == "" {
			return
		}
		i := slices.IndexFunc(s.Reports, func(r Report) bool { return r.Kind == w.Kind && r.Name == w.Name })
		if i < 0 {
			i, s.Reports = len(s.Reports), append(s.Reports, Report{
				Namespace: w.Namespace, WorkloadReference: v1alpha1.WorkloadReference{APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name},
				Requirements: []v1alpha1.RequirementResult{{Name: requirement, Reason: v1alpha1.ReasonCreationBlocked}},
			})
		}
		if r := &s.Reports[i]; r.Compliant.Status != metav1.ConditionFalse {
			r.Compliant = Condition{metav1.ConditionFalse, v1alpha1.ReasonCreationBlocked, fmt.Sprintf(
				"This is not from a report. ReplicaSet %s lacks pods, and was last told: %s", set.Name, refusal)}
		}
	}, client.InNamespace(s.Namespace))
	if apierrors.IsForbidden(err) {
		s.Notes = append(s.Notes, "You may not list ReplicaSets, so the reports were not checked against their refusals.")
	} else if err != nil {
		return fmt.Errorf("listing ReplicaSets: %w", err)
	}
	return nil
}

// blockedWorkload names a ReplicaSet's workload, and the requirement whose policy last refused a pod that the set still lacks, if one did.
func blockedWorkload(set *appsv1.ReplicaSet) (workload model.Reference, requirement, refusal string) {
	owner := model.NewReplicaSet(set)
	if owner == nil || set.Status.Replicas >= owner.Replicas {
		return workload, "", ""
	}
	workload = model.Reference{Namespace: set.Namespace, APIVersion: owner.APIVersion(), Kind: owner.Kind, Name: set.Name}
	if owner.Workload() != owner.Ref {
		workload = model.Reference{Namespace: set.Namespace, APIVersion: owner.Parent.APIVersion, Kind: owner.Parent.Kind, Name: owner.Parent.Name}
	}
	return workload, owner.Refusal.Requirement(), owner.Refusal.Cause()
}
