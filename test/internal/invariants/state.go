package invariants

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

const policyPrefix = "sidecarguard-"

// snapshot is the cluster at about one moment.
type snapshot struct {
	namespaces   corev1.NamespaceList
	pods         corev1.PodList
	deployments  appsv1.DeploymentList
	replicaSets  appsv1.ReplicaSetList
	statefulSets appsv1.StatefulSetList
	daemonSets   appsv1.DaemonSetList
	controllers  corev1.ReplicationControllerList
	jobs         batchv1.JobList
	cronJobs     batchv1.CronJobList
	nodes        corev1.NodeList
	quotas       corev1.ResourceQuotaList
	budgets      policyv1.PodDisruptionBudgetList
	policies     admissionv1.ValidatingAdmissionPolicyList
	bindings     admissionv1.ValidatingAdmissionPolicyBindingList
	requirements v1alpha1.SidecarRequirementList
	reports      v1alpha1.SidecarReportList
	// editionsOf says what a workload's pods are judged by. It is nil where no requirement minds outdated sidecars.
	editionsOf func(*workload) map[string]renewals
}

// owners has the direct owners of pods that still exist.
func (s *snapshot) owners() map[types.UID]bool {
	owners := map[types.UID]bool{}
	for _, o := range s.replicaSets.Items {
		owners[o.UID] = true
	}
	for _, o := range s.statefulSets.Items {
		owners[o.UID] = true
	}
	for _, o := range s.controllers.Items {
		owners[o.UID] = true
	}
	for _, o := range s.daemonSets.Items {
		owners[o.UID] = true
	}
	return owners
}

// guarded leaves out namespaces that are being deleted: nothing can be created there, not even a report.
func (s *snapshot) guarded(namespace string) bool {
	return namespace != cluster.Namespace && slices.ContainsFunc(s.namespaces.Items, func(n corev1.Namespace) bool {
		return n.Name == namespace && n.DeletionTimestamp == nil
	})
}

// holds says whether a report may give a reason for leaving a workload as it is. With no reason,
// it says whether the workload may lack pods, or have some that are not ready.
type holds func(w *workload, reason string) bool

func onlyFor(reasons []string) holds {
	return func(_ *workload, reason string) bool { return slices.Contains(reasons, reason) }
}

func (s *snapshot) faults(held holds) (faults []error) {
	add := func(subject, fault string) {
		if fault != "" {
			faults = append(faults, fmt.Errorf("%s: %s", subject, fault))
		}
	}
	workloads, reports := s.workloads(), map[types.UID]*v1alpha1.SidecarReport{}
	due := map[*v1alpha1.SidecarReport]bool{}
	for i, report := range s.reports.Items {
		for _, owner := range report.OwnerReferences {
			reports[owner.UID] = &s.reports.Items[i]
		}
	}
	for _, w := range workloads {
		var asked []*v1alpha1.SidecarRequirement
		for i := range s.requirements.Items {
			if r := &s.requirements.Items[i]; w.asks(r) {
				asked = append(asked, r)
			}
		}
		if unasked := w.noLongerAsks(s.requirements.Items); len(unasked) > 0 && w.violators(asked...) == 0 {
			due[reports[w.UID]] = true
			add(w.String(), notRequestedFault(reports[w.UID]))
		} else if len(asked) > 0 && (!w.fleeting() || w.violators(asked...) > 0) {
			due[reports[w.UID]] = true
			add(w.String(), reportFault(w, asked, reports[w.UID], held))
		}
	}
	for i, report := range s.reports.Items {
		if !due[&s.reports.Items[i]] && s.guarded(report.Namespace) {
			add("report "+report.Namespace+"/"+report.Name, "it is about no workload that asks")
		}
	}
	for i := range s.requirements.Items {
		r := &s.requirements.Items[i]
		add("requirement "+r.Name, s.statusFault(r, workloads))
		add("requirement "+r.Name, s.policyFault(r))
	}
	for _, name := range s.leftovers() {
		add(name, "it was left behind")
	}
	return faults
}

func reasonOf(conditions []metav1.Condition, kind string, status metav1.ConditionStatus) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil && c.Status == status {
		return c.Reason
	}
	return ""
}

func notCompared(conditions []metav1.Condition) bool {
	return reasonOf(conditions, v1alpha1.ConditionCompliant, metav1.ConditionUnknown) == v1alpha1.ReasonNotCompared
}

func notRequestedFault(report *v1alpha1.SidecarReport) string {
	if report == nil || reasonOf(report.Status.Conditions, v1alpha1.ConditionCompliant, metav1.ConditionFalse) != v1alpha1.ReasonSidecarNotRequested ||
		reasonOf(report.Status.Conditions, v1alpha1.ConditionHealing, metav1.ConditionFalse) != v1alpha1.ReasonReportOnly {
		return "only some of its pods have a sidecar that it no longer asks for, and no report says just that"
	}
	return ""
}

func reportFault(w *workload, asked []*v1alpha1.SidecarRequirement, report *v1alpha1.SidecarReport, held holds) string {
	if report == nil {
		return "it has no report"
	}
	status, violators, stuck := &report.Status, w.violators(asked...), held(w, "")
	healing := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHealing)
	switch {
	case reasonOf(status.Conditions, v1alpha1.ConditionCompliant, metav1.ConditionFalse) == v1alpha1.ReasonSidecarNotRequested:
		return "its report calls a sidecar not requested, and that is not so"
	case notCompared(status.Conditions) && !held(w, v1alpha1.ReasonNotCompared):
		return "its report says that it is not compared, and nothing keeps it from that"
	case status.ViolatingPods != violators:
		return fmt.Sprintf("its report counts %d violators, but there are %d", status.ViolatingPods, violators)
	case !slices.EqualFunc(status.Requirements, asked, func(a v1alpha1.RequirementResult, b *v1alpha1.SidecarRequirement) bool { return a.Name == b.Name }):
		return "its report names other requirements than it asks for"
	case !stuck && slices.ContainsFunc(status.Healing.Attempts, func(a v1alpha1.HealingAttempt) bool { return a.Outcome == v1alpha1.OutcomePending }):
		return "an attempt is still pending"
	case violators == 0 && stuck:
		if compliant := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionCompliant); compliant == nil || compliant.Reason == v1alpha1.ReasonSidecarMissing {
			return "it is healed, but its report does not say so"
		}
	case violators == 0 && !w.short():
		if healing != nil || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionCompliant) && !notCompared(status.Conditions) {
			return "it is healed, but its report does not say so"
		}
		if !w.whole() {
			return "its pods are still changing"
		}
	case !meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionCompliant) || healing == nil || healing.Message == "":
		return fmt.Sprintf("it has %d of %d pods and %d violators, and its report gives no reason", len(w.pods), w.wanted, violators)
	case !held(w, healing.Reason):
		return fmt.Sprintf("it is neither healed nor rightly held: %s: %s", healing.Reason, healing.Message)
	}
	return ""
}

func (s *snapshot) statusFault(r *v1alpha1.SidecarRequirement, workloads []*workload) string {
	var asking, violating, short, pods int32
	for _, w := range workloads {
		if len(w.noLongerAsks([]v1alpha1.SidecarRequirement{*r})) > 0 {
			asking, violating = asking+1, violating+1
		}
		if !w.asks(r) {
			continue
		}
		violators := w.violators(r)
		pods += violators
		switch {
		case violators > 0:
			violating++
		case w.fleeting():
			continue
		case !w.whole():
			short++
		}
		asking++
	}
	switch status := &r.Status; {
	case status.ObservedGeneration != r.Generation || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady):
		return "it is not Ready"
	case status.Workloads != asking || status.ViolatingPods != pods || status.ViolatingWorkloads < violating || status.ViolatingWorkloads > violating+short:
		return fmt.Sprintf("it counts %d of %d workloads and %d pods as violating, but those are %d of %d and %d",
			status.ViolatingWorkloads, status.Workloads, status.ViolatingPods, violating, asking, pods)
	case notCompared(status.Conditions) != (status.ViolatingWorkloads == 0 && s.anyNotCompared(r)):
		return "it and its reports disagree on whether all workloads are compared"
	case (meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionCompliant) || notCompared(status.Conditions)) != (status.ViolatingWorkloads == 0):
		return "its Compliant condition contradicts its counts"
	}
	return ""
}

func (s *snapshot) anyNotCompared(r *v1alpha1.SidecarRequirement) bool {
	return slices.ContainsFunc(s.reports.Items, func(report v1alpha1.SidecarReport) bool {
		return slices.ContainsFunc(report.Status.Requirements, func(result v1alpha1.RequirementResult) bool {
			return result.Name == r.Name && result.Reason == v1alpha1.ReasonNotCompared
		})
	})
}

func (s *snapshot) policyFault(r *v1alpha1.SidecarRequirement) string {
	name, action := policyPrefix+r.Name, r.Spec.Admission.Action
	if action == v1alpha1.ActionDenyOnceVerified {
		action = r.Status.AdmissionAction
	}
	p := slices.IndexFunc(s.policies.Items, func(p admissionv1.ValidatingAdmissionPolicy) bool { return p.Name == name })
	b := slices.IndexFunc(s.bindings.Items, func(b admissionv1.ValidatingAdmissionPolicyBinding) bool { return b.Name == name })
	switch {
	case action == v1alpha1.ActionDisabled && b >= 0:
		return "its admission is disabled, but still bound"
	case action == v1alpha1.ActionDisabled:
		return ""
	case p < 0 || b < 0:
		return "its policy or binding is missing"
	}
	policy, binding := &s.policies.Items[p], &s.bindings.Items[b]
	tests := fmt.Sprint(policy.Spec.MatchConditions)
	// A policy that has no match condition holds the same tests in a variable.
	if v := slices.IndexFunc(policy.Spec.Variables, func(v admissionv1.Variable) bool { return v.Name == "mayViolate" }); v >= 0 {
		tests = policy.Spec.Variables[v].Expression
	}
	switch {
	case !metav1.IsControlledBy(policy, r):
		return "its policy belongs to a namesake"
	case r.Spec.Annotation != nil && (!strings.Contains(tests, r.Spec.Annotation.Key) || !strings.Contains(tests, r.Spec.RequiredContainer.Name)):
		return "its policy is of another spec"
	case !slices.Contains(binding.Spec.ValidationActions, admissionv1.ValidationAction(action)):
		return "its binding has another action"
	}
	return ""
}

// leftovers names canaries, and the policies and bindings of no requirement.
func (s *snapshot) leftovers() (names []string) {
	orphaned := func(o metav1.ObjectMeta) bool {
		// The install's own policies have the prefix too, but are not owned.
		return len(o.OwnerReferences) > 0 && strings.HasPrefix(o.Name, policyPrefix) &&
			!slices.ContainsFunc(s.requirements.Items, func(r v1alpha1.SidecarRequirement) bool { return o.Name == policyPrefix+r.Name })
	}
	for _, o := range s.policies.Items {
		if orphaned(o.ObjectMeta) {
			names = append(names, "policy "+o.Name)
		}
	}
	for _, o := range s.bindings.Items {
		if orphaned(o.ObjectMeta) {
			names = append(names, "binding "+o.Name)
		}
	}
	for _, o := range s.replicaSets.Items {
		if o.Labels[v1alpha1.LabelCanary] != "" {
			names = append(names, "canary "+o.Name)
		}
	}
	for _, o := range s.pods.Items {
		if o.Labels[v1alpha1.LabelCanary] != "" {
			names = append(names, "canary pod "+o.Name)
		}
	}
	return names
}
