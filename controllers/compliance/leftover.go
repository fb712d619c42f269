package compliance

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Leftover names the live pods that have a requirement's sidecar although their template no longer asks for it.
// It names none where all have it, or where an exception is in force.
func (w *Workload) Leftover(r *model.Requirement) (pods []string) {
	template := w.Current
	if template == nil || template.Template == nil || !template.Traits().Recreates || r.Spec().Target != v1alpha1.TargetPod ||
		outcomeOf(w.TemplateVerdicts(template), r.Name) != cel.NotRequested {
		return nil
	}
	// An expression gives no names for a pod that does not ask.
	has := func(pod *Pod) bool { return w.onceAsked(pod, r) }
	if required := r.Spec().RequiredContainer; required.NamesExpression == "" {
		names := []string{required.Name}
		if !r.Rule().Lacks(template.Template.Object, names) { // it brings its own
			return nil
		}
		has = func(pod *Pod) bool { return !r.Rule().Lacks(pod.View.Object, names) }
	} else if w.sameContainers() { // which saves evaluating each pod
		return nil
	}
	live := 0
	for _, pod := range w.Pods {
		if pod.Terminating {
			continue
		}
		if live++; has(pod) {
			pods = append(pods, pod.Name)
		}
	}
	if len(pods) == 0 || len(pods) == live || !w.stoppedAsking(r) {
		return nil
	}
	return pods
}

func (w *Workload) sameContainers() bool {
	return !slices.ContainsFunc(w.Pods, func(pod *Pod) bool {
		first := w.Pods[0].View
		return !pod.View.HasContainersOf(first.Object) || !first.HasContainersOf(pod.View.Object)
	})
}

// stoppedAsking leaves out a workload that asks its injector, and is merely outside the requirement's selectors, unless it was once inside.
func (w *Workload) stoppedAsking(r *model.Requirement) bool {
	standing := r.Rule().StandingOf(cel.NewInput(v1alpha1.TargetPod, w.Current.Template.Object, w.Namespace.Name, &w.Namespace.Namespace))
	return standing == cel.Silent || standing == cel.Unselected && slices.ContainsFunc(w.Pods, func(pod *Pod) bool { return w.onceAsked(pod, r) })
}

// onceAsked tells that a pod complies, or did when it was admitted, as far as its namespace's history or the report shows.
func (w *Workload) onceAsked(pod *Pod, r *model.Requirement) bool {
	if reported := model.ReportedResult(w.report, r.Name); pod.Outcome(r.Name) == cel.Compliant ||
		reported.Reason == v1alpha1.ReasonSidecarNotRequested && slices.Contains(reported.Pods, pod.Name) {
		return true
	}
	earlier := w.Namespace.Before(pod.Created, pod.UID, 0)
	return earlier != nil && r.Rule().Evaluate(cel.NewInput(v1alpha1.TargetPod, pod.View.Object, w.Namespace.Name, earlier)).Outcome == cel.Compliant
}

func (w *Workload) addLeftovers() {
	for _, r := range w.Requirements().Active {
		if !r.FindsOutdated() {
			continue
		}
		if pods := w.Leftover(r); len(pods) > 0 {
			if result := w.result(r.Name); len(result.Pods) == 0 {
				result.Leftover, result.Pods = true, pods
			}
		}
	}
}
