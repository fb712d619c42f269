package heal_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var onDisk = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}

// withVolume gives every template the volume data, which the application mounts at these paths.
func withVolume(source corev1.VolumeSource, paths ...string) edit {
	return func(s *scene) {
		for _, object := range s.owners {
			template, _ := kindOf(object).Pods(object)
			template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
			for _, path := range paths {
				template.Spec.Containers[0].VolumeMounts = append(template.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: path})
			}
		}
	}
}

func discarding(s *scene) { s.specs[guard].Remediation.LocalData = v1alpha1.LocalDataDiscard }

func hasOwn(volume model.LocalVolume) edit {
	return func(s *scene) { s.Volumes = map[types.UID][]model.LocalVolume{"pod-0": {volume}} }
}

var keepsData = held(v1alpha1.ReasonLocalData, "volume data")

var _ = DescribeTable("Local data", decides,
	Entry("in an emptyDir keeps its pod", deployment("vv"), keepsData, withVolume(onDisk, "/data")),
	Entry("so does an ephemeral volume, even if only a sidecar would mount it", deployment("vv"), keepsData, withVolume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}})),
	Entry("also in an outage", deployment("vv"), keepsData, withVolume(onDisk, "/data"), edit(uninjected)),
	Entry("and if the pod is not ready", deployment("uu"), keepsData, withVolume(onDisk, "/data")),
	Entry("but not in a crash loop", deployment("uu"), evicts("web-0"), withVolume(onDisk, "/data"), onPod(0, waiting("CrashLoopBackOff"))),
	Entry("nor before it has started", deployment("uu"), evicts("web-0"), withVolume(onDisk, "/data"), onPod(0, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodPending })),
	Entry("is not what is in memory", deployment("vv"), evicts("web-0"), withVolume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}, "/data")),
	Entry("nor scratch space", deployment("vv"), evicts("web-0"), withVolume(onDisk, "/tmp", "/var/tmp/", "/run/app", "/var/run", "/var/cache/nginx")),
	Entry("unless that is also mounted elsewhere", deployment("vv"), keepsData, withVolume(onDisk, "/tmp", "/data")),
	Entry("or only looks like it", deployment("vv"), keepsData, withVolume(onDisk, "/runtime")),
	Entry("or leads out of it", deployment("vv"), keepsData, withVolume(onDisk, "/tmp/../data")),
	Entry("is freed by safe-to-evict", deployment("vv"), evicts("web-1"), withVolume(onDisk, "/data"), annotated(1, model.AutoscalerSafeToEvict, "true")),
	Entry("or by its name", deployment("vv"), evicts("web-1"), withVolume(onDisk, "/data"), annotated(0, model.AutoscalerSafeVolumes, "logs"), annotated(1, model.AutoscalerSafeVolumes, "logs, data")),
	Entry("goes under Discard", deployment("vv"), evicts("web-0"), withVolume(onDisk, "/data"), edit(discarding)),
	Entry("of any pod holds a restart", deployment("vs"), held(v1alpha1.ReasonLocalData, "Pod web-1"), mode(v1alpha1.ModeRestart), withVolume(onDisk, "/data"), annotated(0, model.AutoscalerSafeToEvict, "true")),
	Entry("is looked up for an operator's pods", operated("vs"), HaveField("Needs.Volumes", ConsistOf(HaveField("Name", "web-0"))), edit(evictOwners)),
	Entry("and keeps them", operated("vs"), keepsData, edit(evictOwners), hasOwn(model.LocalVolume{Name: "data", MountedBy: []string{"app"}})),
	Entry("unless it is a sidecar's", operated("vs"), evicts("web-0"), edit(evictOwners), hasOwn(model.LocalVolume{Name: "data", MountedBy: []string{"sidecar"}})),
	Entry("keeps a pod whose own revision has it", statefulSet("us"), keepsData, edit(oldRevision), hasOwn(model.LocalVolume{Name: "data"})),
)

func initializing(name string, state corev1.ContainerState) edit {
	return func(s *scene) {
		if len(s.owners) > 0 {
			owner(func(s *appsv1.StatefulSet) {
				s.Status.UpdateRevision, s.Spec.UpdateStrategy.RollingUpdate = "new", &appsv1.RollingUpdateStatefulSetStrategy{}
			})(s)
		}
		pod := s.pods[0]
		pod.Spec.InitContainers = []corev1.Container{{Name: name}}
		pod.Status.Phase, pod.Status.InitContainerStatuses = corev1.PodPending, []corev1.ContainerStatus{{Name: name, State: state}}
	}
}

var running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}

var _ = DescribeTable("An init container that the replacement would not have", decides,
	Entry("keeps its pod while it runs, even under Discard", statefulSet("u"), held(v1alpha1.ReasonProtected, `"restore-wait"`), initializing("restore-wait", running), edit(discarding)),
	Entry("and before", statefulSet("u"), held(v1alpha1.ReasonProtected, `"restore-wait"`), initializing("restore-wait", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}})),
	Entry("also an operator's, whose copy has it too", operated("u"), held(v1alpha1.ReasonProtected, "restore-wait"), edit(evictOwners),
		initializing("restore-wait", running), probe(func(r *model.ProbeResult) { r.Containers["restore-wait"] = "wait" })),
	Entry("but not afterwards", statefulSet("u"), evicts("web-0"), initializing("restore-wait", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}})),
	Entry("is not one that every pod gets", statefulSet("u"), evicts("web-0"), initializing("migrate", running), probe(func(r *model.ProbeResult) { r.Containers["migrate"] = "" })),
)
