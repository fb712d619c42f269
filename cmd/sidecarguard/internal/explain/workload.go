package explain

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Request names a workload, or a pod or owner within one.
type Request struct {
	Kind            schema.GroupKind
	Namespace, Name string
	// Requirements must have their defaults applied.
	Requirements []*v1alpha1.SidecarRequirement
	Scope        cel.Scope
}

// workloadState is how a workload stands now.
type workloadState struct {
	Workload  v1alpha1.WorkloadReference
	Namespace *cel.Namespace
	// Rules has the rule in effect for each requirement that has one.
	Rules []*cel.Rule
	// Template is the workload's next pod before admission, and Deployment the
	// workload as target Deployment sees it. Either may be nil.
	Template, Deployment *cel.Object
	Pods                 []livePod
	// Report is what the controller last wrote, or nil.
	Report *v1alpha1.SidecarReport
	// ReportHidden tells that the caller may not get it.
	ReportHidden bool
	// Refusal is how a requirement's policy last refused a pod that the workload still lacks.
	Refusal string
	// Exempt names the requirements whose status says that they never refuse its pods, and LetThrough those that have given way to it.
	Exempt, LetThrough []string
	// Retried tells that its pods would be created again after a refusal.
	Retried bool
	// Healing is the controller's own decision, made now; it is nil where nothing violates.
	Healing *metav1.Condition
	// Assumed tells that the decision takes for granted what only the controller
	// can find out: that a probe gets the sidecar, and that rights and pace allow it.
	Assumed bool
}

// livePod is a live pod as a verdict reads it.
type livePod struct {
	Name   string
	Object cel.Object
}

// readWorkload reads a workload from the API server. It writes nothing, and makes no probe.
func readWorkload(ctx context.Context, config *rest.Config, request Request) (*workloadState, error) {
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
	if c.ReadAccounts() {
		if w.Namespace, err = cache.LoadAccounts(ctx, reader, w.Namespace); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	e := &workloadState{Workload: v1alpha1.WorkloadReference{APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name}, Namespace: &w.Namespace.Namespace}
	e.Rules = c.Rules()
	if next := w.NextOwner(); next != nil && next.Template != nil {
		e.Template = &next.Template.Object
	}
	if w.Root != nil && w.Root.Self != nil {
		e.Deployment = &w.Root.Self.Object
	}
	if err := e.readReport(ctx, reader, ref, w); err != nil {
		return nil, err
	}
	earlier := model.StatusOf(e.Report, w)
	a := compliance.Evaluate(c, w, earlier, nil)
	for _, pod := range a.Pods {
		if !pod.Terminating {
			e.Pods = append(e.Pods, livePod{pod.Name, pod.View.Object})
		}
	}
	e.noteRefusal(a)
	e.noteAdmitted(c, w, earlier)
	e.Healing, e.Assumed = foresee(a, earlier, cluster.VisiblePause(ctx, reader), time.Now())
	return e, nil
}

// noteAdmitted finds what admits the workload's pods although they violate. The status has what the controller found to be exempt.
func (e *workloadState) noteAdmitted(c *model.Requirements, w *model.Workload, report *v1alpha1.SidecarReportStatus) {
	var labels cel.Pairs
	if e.Template != nil {
		labels = e.Template.Labels
	} else if len(e.Pods) > 0 {
		labels = e.Pods[0].Object.Labels
	}
	e.Retried = w.GroupKind != model.KindPod
	for _, r := range c.Active {
		if c.ExemptionsWith(r.NeverRefused).Include(e.Namespace.Name, labels) {
			e.Exempt = append(e.Exempt, r.Name)
		}
		if model.IsLetThrough(report, r.Name) {
			e.LetThrough = append(e.LetThrough, r.Name)
		}
	}
}

// workloadOf climbs from a pod or owner to its workload.
func workloadOf(ctx context.Context, reader client.Reader, ref model.Ref) (model.Ref, error) {
	if ref.GroupKind == model.KindPod {
		var pod corev1.Pod
		if err := reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &pod); err != nil {
			return ref, err
		}
		live := model.NewPod(&pod)
		if owner := model.ControllerOf(&pod); owner != nil && (model.MakesPods(owner.GroupKind) || live != nil && live.Operated()) {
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
	v1alpha1.ReasonRetrying, v1alpha1.ReasonSoaking, v1alpha1.ReasonNoRoom, v1alpha1.ReasonProtected, v1alpha1.ReasonPaused, v1alpha1.ReasonNoController, v1alpha1.ReasonForbidden,
	v1alpha1.ReasonInjectorUnavailable, v1alpha1.ReasonReplacementRefused, v1alpha1.ReasonBackingOff, v1alpha1.ReasonRateLimited,
}

// foresee plans as the controller does, with every probe taken to succeed, unless the report knows better.
func foresee(w *compliance.Workload, earlier *v1alpha1.SidecarReportStatus, pause model.Hold, now time.Time) (healing *metav1.Condition, assumed bool) {
	reported := model.Condition(earlier, v1alpha1.ConditionHealing)
	if !w.Violates() {
		if len(model.BlockedBy(earlier)) > 0 {
			return reported, false
		}
		return nil, false
	}
	in := cluster.ProbedInput(w, earlier, pause, now, func(request model.ProbeRequest) model.ProbeResult {
		assumed = true
		return cluster.Success(w, request, now)
	})
	if assumed && reported != nil && slices.Contains(onlyControllerKnows, reported.Reason) {
		return reported, false
	}
	result := heal.Plan(in)
	return &result.Healing, assumed && result.Action != nil
}
