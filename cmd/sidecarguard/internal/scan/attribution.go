package scan

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// attribution groups pods into workloads as the controller does, for a single
// pass over objects that come in any order and may be incomplete.
type attribution struct {
	// parents has an entry, nil for none, for each owner that was seen.
	parents map[model.Ref]*model.Controller
	// implied holds the parents that pods' labels show.
	implied map[model.Ref]*model.Controller
}

func newAttribution() *attribution {
	return &attribution{parents: map[model.Ref]*model.Controller{}, implied: map[model.Ref]*model.Controller{}}
}

// addOwner notes an object that makes pods, such as a ReplicaSet or a Job.
func (a *attribution) addOwner(kind schema.GroupKind, owner metav1.Object) {
	a.parents[model.Ref{GroupKind: kind, Namespace: owner.GetNamespace(), Name: owner.GetName()}] = model.ControllerOf(owner)
}

// addPod returns what a verdict reads of a pod, and its direct owner or else
// the pod itself. It takes a pod that has finished as it was before.
func (a *attribution) addPod(pod *corev1.Pod) (cel.Object, model.Reference) {
	if model.HasFinished(pod) {
		pod = &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	p := model.NewPod(pod)
	if p.StandsAlone() {
		return p.View.Object, model.Reference{Namespace: pod.Namespace, APIVersion: "v1", Kind: model.KindPod.Kind, Name: pod.Name}
	}
	if parent := impliedParent(p.Controller, pod.Labels); parent != nil {
		a.implied[p.Controller.In(pod.Namespace)] = parent
	}
	return p.View.Object, model.Reference{Namespace: pod.Namespace, APIVersion: p.Controller.APIVersion, Kind: p.Controller.Kind, Name: p.Controller.Name}
}

// impliedParent reads a ReplicaSet's name as its parent's and the hash that its pods are labelled with.
func impliedParent(owner *model.Controller, podLabels map[string]string) *model.Controller {
	if owner.GroupKind != model.KindReplicaSet {
		return nil
	}
	for _, parent := range []struct {
		label string
		kind  schema.GroupVersionKind
	}{
		{appsv1.DefaultDeploymentUniqueLabelKey, model.KindDeployment.WithVersion("v1")},
		{"rollouts-pod-template-hash", schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Rollout"}},
	} {
		if name, found := strings.CutSuffix(owner.Name, "-"+podLabels[parent.label]); found && name != "" {
			return &model.Controller{APIVersion: parent.kind.GroupVersion().String(), GroupKind: parent.kind.GroupKind(), Name: name}
		}
	}
	return nil
}

// workloadOf names the workload of a direct owner. Call it once all objects are added.
func (a *attribution) workloadOf(direct model.Reference) model.Reference {
	owner := direct.Ref()
	parent, seen := a.parents[owner]
	if !seen {
		parent = a.implied[owner]
	}
	if model.WorkloadOf(owner, parent) == owner {
		return direct
	}
	return model.Reference{Namespace: direct.Namespace, APIVersion: parent.APIVersion, Kind: parent.Kind, Name: parent.Name}
}
