package explain

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Options say what to explain, and by which requirements.
type Options struct {
	Client client.Reader
	// Workload may also be a pod or an owner within one.
	Workload kube.Workload
	// Requirements are used where the user has named some, or the cluster has none.
	Requirements *requirement.Source
	// ShowAll prints the steps of the requirements that do not apply, too.
	ShowAll bool
}

type explainer struct {
	Options
	installed cluster.Installed
}

// Run explains a workload. It writes nothing, and makes no probe.
func Run(ctx context.Context, options Options) (*Explanation, error) {
	x := explainer{Options: options}
	var err error
	if !options.Requirements.Named() {
		if x.installed, err = cluster.ReadInstalled(ctx, options.Client); err != nil {
			return nil, err
		}
	}
	var e *Explanation
	switch {
	case options.Requirements.Named():
		e, err = x.bySupposed(ctx, "Judged by the requirements that you named, as if they were the cluster's.")
	case x.installed.Forbidden != nil:
		e, err = x.byReport(ctx, x.installed.Forbidden)
	case len(x.installed.Requirements) == 0:
		e, err = x.bySupposed(ctx, "The cluster has no SidecarRequirement, so nothing is guarded. Judged by the presets, as if they were applied.")
	default:
		e, err = x.byInstalled(ctx)
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(e.Requirements, func(a, b Requirement) int { return compareOutcomes(a.Verdict, b.Verdict) })
	answer, _ := e.answer()
	e.Answer = fmt.Sprintf("%s in namespace %s %s", terminal.Workload(e.Kind, e.Name), e.Namespace, answer)
	e.showAll = options.ShowAll
	return e, nil
}

// byInstalled explains by the cluster's own requirements.
func (x explainer) byInstalled(ctx context.Context) (*Explanation, error) {
	requirements := model.CompileRequirements(x.installed.Requirements, x.installed.Scope(x.Requirements.Excluded), nil)
	e, err := x.judge(ctx, requirements)
	if apierrors.IsForbidden(err) {
		return x.byReport(ctx, err)
	} else if err != nil {
		return nil, err
	}
	e.Notes, e.gap = append(x.installed.Notes(), e.Notes...), x.installed.Unjudged(requirements.Rules())
	for i, r := range e.Requirements {
		if r.Verdict != cel.NotRequested {
			e.Requirements[i].Injector = failingInjector(x.installed.Requirements, r.Name)
		}
	}
	return e, nil
}

// failingInjector is nil unless the injector of the named requirement is known to fail.
func failingInjector(installed []*v1alpha1.SidecarRequirement, name string) *Injector {
	for _, r := range installed {
		c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable)
		if r.Name == name && c != nil && c.Status == metav1.ConditionFalse {
			return &Injector{Reason: c.Reason, Cause: string(r.Status.Injector.Cause), Message: c.Message}
		}
	}
	return nil
}

// bySupposed explains by requirements that the cluster need not have. The note says so.
func (x explainer) bySupposed(ctx context.Context, note string) (*Explanation, error) {
	set, err := x.Requirements.Load(ctx)
	if err != nil {
		return nil, err
	}
	e, err := x.judge(ctx, model.CompileRequirements(set.Requirements(), cel.Scope{ExcludedNamespaces: x.Requirements.Excluded}, nil))
	if err != nil {
		return nil, err
	}
	e.Notes = append([]string{note}, e.Notes...)
	// The report speaks of other requirements, but a block is real whichever are supposed.
	if !e.blocked() {
		e.Report, e.NextPod = nil, nil
		if !e.has(cel.Violation) && !e.drifts(Drift.isOutdated) {
			e.Healing = nil
		}
	}
	return e, nil
}

// judge reads the workload, and walks through each requirement's verdicts on it.
func (x explainer) judge(ctx context.Context, requirements *model.Requirements) (*Explanation, error) {
	ref, w, err := x.readWorkload(ctx, requirements.Reads.Compared)
	if err != nil {
		return nil, err
	}
	if w == nil && ref.GroupKind != model.KindPod && !model.IsOwnerKind(ref.GroupKind) {
		return nil, fmt.Errorf("%s in namespace %s does not exist, or itself owns no ReplicaSet and no lasting pod: name one of its pods, or give its manifest to plan --from", ref, ref.Namespace)
	}
	if w == nil {
		return nil, fmt.Errorf("%s in namespace %s has finished, is being deleted, or does not exist", ref, ref.Namespace)
	}
	if requirements.ReadAccounts() {
		w.Namespace, err = cache.LoadAccounts(ctx, x.Client, w.Namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	e := newExplanation(model.Reference{Namespace: ref.Namespace, APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name})
	e.ExcludedNamespaces = cluster.ExcludedByRules(requirements.Rules(), cluster.Only(ref.Namespace))
	report, err := e.readReport(ctx, x.Client, ref, w)
	if err != nil {
		return nil, err
	}
	judged := compliance.Evaluate(requirements, w, report, nil)
	for _, r := range requirements.Active {
		e.addRequirement(judged, r, report)
	}
	e.Refusal = refusalOf(judged)
	e.addReport(report)
	if x.Requirements.Named() {
		// The cluster's own only lead to a pause. Read first, they would cost a second time-out where it does not answer.
		x.installed, _ = cluster.ReadInstalled(ctx, x.Client)
	}
	e.Healing = foreseeHealing(judged, report, x.installed.Pause(ctx, x.Client), time.Now())
	return e, nil
}

// readWorkload climbs from the named object to its workload, which is nil if that is gone.
// Even with an error, the reference is as far as it got.
func (x explainer) readWorkload(ctx context.Context, compared model.Compared) (model.Ref, *model.Workload, error) {
	ref, err := cluster.WorkloadOf(ctx, x.Client, x.Workload)
	if err != nil {
		return ref, nil, err
	}
	w, err := cache.Load(ctx, x.Client, ref, compared)
	if err != nil {
		return ref, nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return ref, w, nil
}
