package dryrun

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const daprAppID = "dapr.io/app-id"

// optIn copies those of a pod's labels and annotations by which it may be
// asking: keys that the requirement names, and others with their prefix, which
// configure the same injector. Tenants' other metadata stays out of our namespace.
func optIn(r *model.Requirement, pod *corev1.Pod, namespace *model.Namespace) metav1.ObjectMeta {
	keys := r.Rule().Mentions(cel.StepSelector, cel.StepAnnotation, cel.StepNames, cel.StepWhen).WithDomains()
	relevant := func(all map[string]string) map[string]string {
		kept := map[string]string{}
		for key, value := range all {
			if keys.Has(key) {
				kept[key] = value
			}
		}
		return kept
	}
	asked := metav1.ObjectMeta{Labels: relevant(pod.Labels), Annotations: relevant(pod.Annotations)}
	if a := r.Spec().Annotation; a != nil && a.InheritFromNamespace && asked.Annotations[a.Key] == "" {
		asked.Annotations[a.Key] = namespace.Annotations.Get(a.Key)
	}
	// Dapr names an app after its pod, and refuses one that has no name yet, as a canary's has not.
	if _, dapr := asked.Annotations["dapr.io/enabled"]; dapr && pod.Name != "" && asked.Annotations[daprAppID] == "" {
		asked.Annotations[daprAppID] = pod.Name
	}
	return asked
}

func canarySet(r *model.Requirement, namespace string, asked metav1.ObjectMeta, image string) *appsv1.ReplicaSet {
	name := canaryPrefix + rand.String(8)
	own := map[string]string{v1alpha1.LabelCanary: name}
	nominal := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	labels := maps.Clone(asked.Labels)
	maps.Copy(labels, own)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name,
			Labels: map[string]string{v1alpha1.LabelCanary: name, v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
			// So that an uninstall takes it along, even if the controller never runs again.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SidecarRequirement", Name: r.Name, UID: r.UID}},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: own},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: asked.Annotations},
				Spec: corev1.PodSpec{
					SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.LabelCanary}},
					SecurityContext: &corev1.PodSecurityContext{
						RunAsNonRoot:   new(true),
						SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
					},
					Containers: []corev1.Container{{
						Name: canaryContainer, Image: image,
						// For a quota or a rule that wants them stated.
						Resources: corev1.ResourceRequirements{Requests: nominal, Limits: nominal},
						SecurityContext: &corev1.SecurityContext{
							AllowPrivilegeEscalation: new(false),
							Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
						},
					}},
				},
			},
		},
	}
}

// canary is a pod that Kubernetes' own controller has created for us.
type canary struct {
	// sent is the pod before admission, and created the same after it.
	sent, created *corev1.Pod
	asked         metav1.ObjectMeta
	began, seen   time.Time
}

// gained tells whether an injector added anything of the kind that a requirement asks for.
func (c *canary) gained(r *model.Requirement) bool {
	if r.Rule().AnyOf() {
		return !r.Rule().Lacks(view(c.created), nil)
	}
	return len(c.created.Spec.Containers)+len(c.created.Spec.InitContainers) > 1
}

// graft gives a pod the containers, volumes and environment variables that the canary gained.
// Containers replace any of the same name, as an injector replaces a placeholder.
func (c *canary) graft(pod *corev1.Pod) {
	gain := c.created.Spec.DeepCopy()
	for _, own := range gain.Containers {
		if own.Name == canaryContainer {
			graftEnv(pod, own.Env)
		}
	}
	gain.Containers = slices.DeleteFunc(gain.Containers, func(own corev1.Container) bool { return own.Name == canaryContainer })
	added := slices.Concat(gain.InitContainers, gain.Containers)
	replaced := func(own corev1.Container) bool {
		return slices.ContainsFunc(added, func(other corev1.Container) bool { return other.Name == own.Name })
	}
	pod.Spec.InitContainers = append(slices.DeleteFunc(pod.Spec.InitContainers, replaced), gain.InitContainers...)
	pod.Spec.Containers = append(slices.DeleteFunc(pod.Spec.Containers, replaced), gain.Containers...)
	for _, volume := range gain.Volumes {
		if !slices.ContainsFunc(pod.Spec.Volumes, func(own corev1.Volume) bool { return own.Name == volume.Name }) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
		}
	}
}

// graftEnv leaves a variable that a container sets itself as it is.
func graftEnv(pod *corev1.Pod, gained []corev1.EnvVar) {
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		for _, variable := range gained {
			if !slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name }) {
				container.Env = append(container.Env, variable)
			}
		}
	}
}
