// Package fleet makes realistic workloads, and loads a cluster with as many of
// them as Kubernetes supports in less time than its controllers would need.
package fleet

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

const (
	// Annotation is the key by which pods ask for Sidecar.
	Annotation = "example.com/inject"
	// Sidecar is the container that they ask for.
	Sidecar = injector.DefaultContainer
	// AppLabel holds the workload's name on each of its pods.
	AppLabel = "app.kubernetes.io/name"
)

// Template is a typical service's pod, before any injector. It asks by the annotation key, unless that is empty.
func Template(app, key string) corev1.PodTemplateSpec {
	probe := func(path string) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}}}
	}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{AppLabel: app, "app.kubernetes.io/version": "1.24.3", "app.kubernetes.io/part-of": "storefront"},
			Annotations: map[string]string{"prometheus.io/scrape": "true", "checksum/config": digest(app)},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:  "app",
			Image: "registry.example.com/storefront/" + app + ":1.24.3",
			Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
			Env: []corev1.EnvVar{
				{Name: "SERVICE_NAME", Value: app},
				{Name: "LOG_LEVEL", Value: "info"},
				{Name: "DATABASE_URL", Value: "postgres://db.storefront.svc.cluster.local:5432/" + app},
				{Name: "CACHE_ADDRESS", Value: "cache.storefront.svc.cluster.local:6379"},
				{Name: "REQUEST_TIMEOUT", Value: "30s"},
			},
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
				Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("256Mi")},
			},
			ReadinessProbe: probe("/readyz"),
			LivenessProbe:  probe("/healthz"),
		}}},
	}
	if key != "" {
		template.Annotations[key] = "true"
	}
	return template
}

// Inject adds the sidecar.
func Inject(spec *corev1.PodSpec) {
	spec.Containers = append(spec.Containers, corev1.Container{Name: Sidecar, Image: injector.DefaultImage})
}

// Selector selects a workload's pods.
func Selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{AppLabel: app}}
}

// Deployment runs Template.
func Deployment(namespace, app, key string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app, Labels: map[string]string{AppLabel: app}},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: Selector(app), Template: Template(app, key)},
	}
}

// running is what a kubelet reports of a ready pod.
func running(pod *corev1.Pod) corev1.PodStatus {
	now := metav1.Now()
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, QOSClass: pod.Status.QOSClass, StartTime: &now,
		HostIP: "192.0.2.10", HostIPs: []corev1.HostIP{{IP: "192.0.2.10"}}, PodIP: "198.51.100.7", PodIPs: []corev1.PodIP{{IP: "198.51.100.7"}},
	}
	for _, kind := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	for _, c := range pod.Spec.Containers {
		repository, _, _ := strings.Cut(c.Image, ":")
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ImageID: repository + "@sha256:" + digest(c.Image), ContainerID: "containerd://" + digest(c.Name),
			Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return status
}

// cniAnnotations are Calico's, which differ for each pod.
func cniAnnotations(pod int) map[string]string {
	address := fmt.Sprintf("10.%d.%d.%d/32", pod>>16, pod>>8&255, pod&255)
	return map[string]string{
		"cni.projectcalico.org/containerID": digest(strconv.Itoa(pod)),
		"cni.projectcalico.org/podIP":       address,
		"cni.projectcalico.org/podIPs":      address,
	}
}

func node(name string) *corev1.Node {
	n := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for i := range 25 {
		image := fmt.Sprintf("registry.example.com/storefront/image-%d", i)
		n.Status.Images = append(n.Status.Images, corev1.ContainerImage{Names: []string{image + "@sha256:" + digest(image), image + ":1.24.3"}})
	}
	return n
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
