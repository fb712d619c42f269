package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/limits"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/report"
)

// ExplainRequest names a workload, or a pod or owner within one.
type ExplainRequest struct {
	Kind            schema.GroupKind
	Namespace, Name string
	// Requirements must have their defaults applied.
	Requirements []*v1alpha1.SidecarRequirement
	Scope        cel.Scope
}

// Explanation is how a workload stands now.
type Explanation struct {
	Workload  v1alpha1.WorkloadReference
	Namespace *cel.Namespace
	// Rules has the rule in effect for each requirement that has one.
	Rules []*cel.Rule
	// Template is the workload's next pod before admission, and Deployment the
	// workload as target Deployment sees it. Either may be nil.
	Template, Deployment *cel.Object
	Pods                 []ExplainedPod
	// Report is what the controller last wrote, or nil.
	Report *v1alpha1.SidecarReport
	// Healing is the controller's own decision, made now; it is nil where nothing violates.
	Healing *metav1.Condition
	// Assumed tells that the decision takes for granted what only the controller
	// can find out: that a probe gets the sidecar, and that rights and pace allow it.
	Assumed bool
}

// ExplainedPod is a live pod as a verdict reads it.
type ExplainedPod struct {
	Name   string
	Object cel.Object
}

// Explain reads a workload from the API server. It writes nothing, and makes no probe.
func Explain(ctx context.Context, config *rest.Config, request ExplainRequest) (*Explanation, error) {
	reader, err := apiclient.New(config)
	if err != nil {
		return nil, err
	}
	ref, err := workloadOf(ctx, reader, model.Ref{GroupKind: request.Kind, Namespace: request.Namespace, Name: request.Name})
	if err != nil {
		return nil, err
	}
	w, err := cache.Load(ctx, reader, ref)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	if w == nil {
		return nil, fmt.Errorf("%s in namespace %s has finished, is being deleted, or does not exist", ref, ref.Namespace)
	}
	c := model.CompileRequirements(request.Requirements, request.Scope, nil)
	e := &Explanation{Workload: v1alpha1.WorkloadReference{APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name}, Namespace: &w.Namespace.Namespace}
	for _, r := range c.Active {
		e.Rules = append(e.Rules, r.Rule())
	}
	if w.Current != nil && w.Current.Template != nil {
		e.Template = &w.Current.Template.Object
	}
	if w.Root != nil && w.Root.Self != nil {
		e.Deployment = &w.Root.Self.Object
	}
	var stored v1alpha1.SidecarReport
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.ReportName()}, &stored); {
	case err == nil && report.StatusOf(&stored, w) != nil:
		e.Report = &stored
	case client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err):
		return nil, fmt.Errorf("reading the report: %w", err)
	}
	earlier := report.StatusOf(e.Report, w)
	a := compliance.Evaluate(c, w, report.CurrentImages(earlier))
	for _, pod := range a.Pods {
		if !pod.Terminating {
			e.Pods = append(e.Pods, ExplainedPod{pod.Name, pod.View.Object})
		}
	}
	e.Healing, e.Assumed = foresee(a, earlier, time.Now())
	return e, nil
}

// workloadOf climbs from a pod or owner to its workload.
func workloadOf(ctx context.Context, reader client.Reader, ref model.Ref) (model.Ref, error) {
	if ref.GroupKind == model.KindPod {
		var pod corev1.Pod
		if err := reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &pod); err != nil {
			return ref, err
		}
		if owner := model.ControllerOf(&pod); owner != nil && model.MakesPods(owner.GroupKind) {
			ref = owner.In(ref.Namespace)
		}
	}
	if !model.IsOwnerKind(ref.GroupKind) {
		return ref, nil
	}
	live, err := cache.Get(ctx, reader, ref)
	if err != nil {
		return ref, err
	}
	return model.WorkloadOf(ref, model.ControllerOf(live.Object)), nil
}

// onlyControllerKnows lists the reasons that rest on the controller's probes, rights and pace, or on the nodes that it watches.
var onlyControllerKnows = []string{
	v1alpha1.ReasonRetrying, v1alpha1.ReasonProtected, v1alpha1.ReasonNoController, v1alpha1.ReasonForbidden,
	v1alpha1.ReasonInjectorUnavailable, v1alpha1.ReasonReplacementRefused, v1alpha1.ReasonBackingOff, v1alpha1.ReasonRateLimited,
}

// foresee makes the controller's decision with every probe taken to succeed, unless the report knows better.
func foresee(a *compliance.Workload, earlier *v1alpha1.SidecarReportStatus, now time.Time) (healing *metav1.Condition, assumed bool) {
	reported := report.Condition(earlier, v1alpha1.ConditionHealing)
	if !a.Violates() {
		if len(report.BlockedBy(earlier)) > 0 {
			return reported, false
		}
		return nil, false
	}
	s := heal.Situation{
		Now: now, Workload: a, MayEvict: true, MayRestart: true, BudgetSince: now.Add(-time.Hour),
		Evidence: map[model.ProbeKey]model.ProbeResult{}, Pace: map[string]model.Limit{},
	}
	if earlier != nil {
		s.Record = earlier.Healing
	}
	for _, result := range a.Results {
		s.Pace[result.Requirement.Name] = limits.NewLimiter().Limit(result.Requirement, a.Ref, now)
	}
	for _, q := range heal.Questions(a, now) {
		assumed = assumed || q.Purpose == model.ToHeal
		e := model.ProbeResult{Outcome: model.Admitted, Ended: now, Present: model.CurrentImages{}, Containers: model.Images{}}
		for _, name := range q.Wants {
			e.Present[name] = a.Images[name]
		}
		for _, v := range a.TemplateVerdicts(q.Owner) {
			for _, name := range v.Missing {
				e.Containers[name] = ""
			}
		}
		for _, pod := range a.Pods {
			maps.Insert(e.Containers, pod.View.Images())
		}
		s.Evidence[q.Key()] = e
	}
	if assumed && reported != nil && slices.Contains(onlyControllerKnows, reported.Reason) {
		return reported, false
	}
	d := heal.Decide(s)
	healing = &metav1.Condition{Type: v1alpha1.ConditionHealing, Status: metav1.ConditionFalse, Reason: d.Reason, Message: d.Message}
	if heal.Active(d.Reason) {
		healing.Status = metav1.ConditionTrue
	}
	return healing, assumed && d.Action != nil
}
