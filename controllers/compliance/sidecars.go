package compliance

import (
	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Sidecars returns the containers by which a pod meets a requirement, or nil. The result must not be changed.
func (w *Workload) Sidecars(pod *Pod, r *model.Requirement) model.Images {
	// Replicas that look alike share a view, and come one after another.
	if of := (sidecarsOf{pod.View, pod.Terminating, r}); of != w.lastAsked {
		w.lastAsked, w.lastSidecars = of, w.sidecars(pod, r)
	}
	return w.lastSidecars
}

type sidecarsOf struct {
	view        *model.PodView
	terminating bool
	requirement *model.Requirement
}

func (w *Workload) sidecars(pod *Pod, r *model.Requirement) model.Images {
	verdicts := pod.Verdicts
	if r.Spec().Target == v1alpha1.TargetDeployment {
		verdicts = w.DeploymentVerdicts()
	}
	for _, v := range verdicts {
		if v.Requirement == r.Name && v.Outcome != cel.Failed && !r.Rule().Lacks(pod.View.Object, v.Required) {
			return model.ImagesOf(pod.View.Object, v.Required)
		}
	}
	return nil
}
