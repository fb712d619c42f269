package explain

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// addRequirement adds how the workload stands with a requirement.
func (e *Explanation) addRequirement(w *compliance.Workload, requirement *model.Requirement, report *v1alpha1.SidecarReportStatus) {
	rule := requirement.Rule()
	if rule.ReadsAccount() && w.Namespace.Accounts == nil {
		e.Notes = append(e.Notes, "Not checked, since you may not list ServiceAccounts: "+rule.Name()+".")
		e.accountsHidden = true
		return
	}
	r := Requirement{Name: rule.Name(), Verdict: cel.NotRequested, Subjects: subjects(w, rule), Drift: driftOf(w, requirement, report)}
	if len(r.Subjects) > 0 {
		r.Verdict = r.Subjects[0].Verdict
	}
	if r.Verdict == cel.NotRequested {
		r.nearMiss = hasKeyOf(w, rule)
	} else {
		r.Admission = admission(w, requirement, report)
	}
	e.Requirements = append(e.Requirements, r)
}

// templateOf is the workload's next pod before admission, or nil.
func templateOf(w *compliance.Workload) *model.PodView {
	if next := w.NextOwner(); next != nil {
		return next.Template
	}
	return nil
}

// deploymentOf is the workload as target Deployment sees it, or nil.
func deploymentOf(w *compliance.Workload) *model.PodView {
	if w.Root != nil {
		return w.Root.Self
	}
	return nil
}

// viewsOf lists the workload's template, its pods that are not terminating, and its Deployment, as far as it has them.
func viewsOf(w *compliance.Workload) []*model.PodView {
	views := []*model.PodView{templateOf(w)}
	for _, pod := range w.Pods {
		if !pod.Terminating {
			views = append(views, pod.View)
		}
	}
	return slices.DeleteFunc(append(views, deploymentOf(w)), func(view *model.PodView) bool { return view == nil })
}

// subjects are worst first. A template is shown where it asks and no pod does, or there is no pod.
func subjects(w *compliance.Workload, rule *cel.Rule) []Subject {
	walk, all := newWalk(rule, &w.Namespace.Namespace), []Subject{}
	if rule.Spec().Target == v1alpha1.TargetDeployment {
		if deployment := deploymentOf(w); deployment != nil {
			all = append(all, walk.subject("Deployment", "Deployment", deployment.Object))
		}
		return all
	}
	for _, pod := range w.Pods {
		if pod.Terminating {
			continue
		}
		s := walk.subject("Pod", "pod", pod.View.Object)
		i := slices.IndexFunc(all, func(like Subject) bool { return slices.Equal(like.Steps, s.Steps) })
		if i < 0 {
			i, all = len(all), append(all, s)
		}
		all[i].Pods = append(all[i].Pods, pod.Name)
	}
	if template := templateOf(w); template != nil && !slices.ContainsFunc(all, func(s Subject) bool { return s.Verdict != cel.NotRequested }) {
		s := walk.subject("Template", "template", template.Object)
		if s.Verdict == cel.Violation {
			s.Verdict = requested
		}
		if len(all) == 0 || s.Verdict == requested {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b Subject) int { return compareOutcomes(a.Verdict, b.Verdict) })
	return all
}

// hasKeyOf tells whether the workload or its namespace has a label or annotation that the rule mentions.
func hasKeyOf(w *compliance.Workload, rule *cel.Rule) bool {
	keys, sets := rule.Mentions(rule.Steps()...), []cel.Pairs{w.Namespace.Labels, w.Namespace.Annotations}
	for _, view := range viewsOf(w) {
		sets = append(sets, view.Labels, view.Annotations)
	}
	for _, set := range sets {
		for key := range set.All() {
			if keys.Has(key) {
				return true
			}
		}
	}
	return false
}

// admission says what the requirement's policy would do with a violator of the workload, which must have a subject.
func admission(w *compliance.Workload, r *model.Requirement, report *v1alpha1.SidecarReportStatus) string {
	pod := viewsOf(w)[0]
	// The cache has asked Pod.StandsAlone: it makes a workload of kind Pod of exactly those pods.
	v := model.Violator{Object: pod.Object, PodLabels: pod.Labels, Namespace: &w.Namespace.Namespace, StandsAlone: w.GroupKind == model.KindPod, Report: report}
	if r.Spec().Target == v1alpha1.TargetDeployment {
		v.Object = deploymentOf(w).Object
	}
	// The status has the pods that the controller found the API server to call.
	switch w.Requirements().WithCalled(r.NeverRefused).Admission(r, v) {
	case model.AdmitsAll:
		return "nothing is refused, since admission.action is Disabled"
	case model.AdmitsByLabel:
		return fmt.Sprintf("nothing is refused in namespace %s, since it is labelled %s", v.Namespace.Name, v.Namespace.SparingLabel())
	case model.AdmitsStandalone:
		return "DenyOnceVerified never refuses this pod, since nobody would create it again"
	case model.AdmitsExempt, model.AdmitsOnceExempt:
		if w.Requirements().Exemptions().Whole(v.Namespace.Name) {
			return fmt.Sprintf("nothing is refused in namespace %s, since an injector runs there or depends on it", v.Namespace.Name)
		}
		return "its pods are never refused, as status.neverRefused says: the API server calls them, or an injector depends on them"
	case model.AdmitsLetThrough:
		return "DenyOnceVerified has given way, and admits its pods without the sidecar until it has them all"
	case model.AdmitsWithoutPolicy:
		return "nothing is refused, since the requirement has no policy in force"
	default:
		return actionInWords(r.Rule())
	}
}

// actionInWords is for a workload that nothing spares.
func actionInWords(rule *cel.Rule) string {
	violator := "a new pod that asks and lacks the sidecar"
	if rule.Spec().Target == v1alpha1.TargetDeployment {
		violator = "a Deployment that newly asks and lacks the sidecar"
	}
	switch action, after := rule.Action(), rule.Spec().GiveWayAfter(); {
	case rule.Verifying() && action == v1alpha1.ActionWarn:
		return "DenyOnceVerified is not verified yet, so it only warns of " + violator
	case rule.Verifying():
		return "while an edit is verified, Deny refuses " + violator + ", if the last verified rule would too"
	case after > 0:
		return fmt.Sprintf("Deny refuses %s, and gives way once the workload has been mostly down for %s", violator, after)
	case action == v1alpha1.ActionWarn:
		return "Warn only warns of " + violator
	case action == v1alpha1.ActionAudit:
		return "Audit only writes to the audit log about " + violator
	}
	return "Deny refuses " + violator
}

// onlyControllerKnows lists the reasons that rest on the controller's probes, rights and pace, or on the nodes and webhooks that it watches.
var onlyControllerKnows = []string{
	v1alpha1.ReasonRetrying, v1alpha1.ReasonSoaking, v1alpha1.ReasonNoRoom, v1alpha1.ReasonProtected, v1alpha1.ReasonPaused, v1alpha1.ReasonNoController, v1alpha1.ReasonForbidden,
	v1alpha1.ReasonInjectorUnavailable, v1alpha1.ReasonReplacementRefused, v1alpha1.ReasonBackingOff, v1alpha1.ReasonRateLimited, v1alpha1.ReasonLocalData,
	v1alpha1.ReasonLastReadyPod,
}

// foreseeHealing decides as the controller does, with every probe taken to succeed, unless the report knows better.
func foreseeHealing(w *compliance.Workload, report *v1alpha1.SidecarReportStatus, pause model.Hold, now time.Time) *Condition {
	reported := reportedHealing(report)
	if !w.Violates() {
		undecided := slices.ContainsFunc(w.Results, func(r *compliance.Result) bool { return r.Undecided })
		if undecided || len(model.BlockedBy(report)) > 0 || model.AnyUnhealthy(report) || report != nil && awaitsReplacement(&report.Healing) {
			return reported
		}
		return nil
	}
	probed := false
	// An owner of a kind that is not watched is not read here, but the report has its request.
	ownerOrders := func() (orders model.Orders) {
		if report != nil {
			orders.Request = model.ReportedRequest(report)
		}
		return orders
	}
	in := cluster.ProbedInput(w, report, pause, now, ownerOrders, func(request model.ProbeRequest) model.ProbeResult {
		probed = true
		return cluster.Success(w, request, now)
	})
	if probed && reported != nil && slices.Contains(onlyControllerKnows, reported.Reason) {
		return reported
	}
	result := heal.Decide(in)
	// Only the controller sees the other workloads under the same budget or owner.
	shares := result.Needs.Peer || w.Root != nil && w.Root.Parent != nil
	if result.Action != nil && shares && reported != nil && reported.status == metav1.ConditionFalse {
		return reported
	}
	return &Condition{Reason: result.Healing.Reason, Message: result.Healing.Message, Assumed: probed && result.Action != nil, RequestedAt: timeOf(result.Request)}
}

func awaitsReplacement(record *v1alpha1.HealingRecord) bool {
	last := model.LastAttempt(record)
	return last != nil && last.Outcome == v1alpha1.OutcomePending
}
