package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (k *Kubelet) report(ctx context.Context, pod *corev1.Pod, status *corev1.PodStatus) error {
	if equality.Semantic.DeepEqual(&pod.Status, status) {
		return nil
	}
	updated := *pod
	updated.Status = *status
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &updated, metav1.UpdateOptions{FieldManager: "kubelet"})
	return err
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// statusOf is the status of a started pod. It changes only when the behavior does.
func statusOf(pod *corev1.Pod, behavior Behavior) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	completed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}

	app, sidecar, ready := running, running, false
	status.Phase = corev1.PodRunning
	switch {
	case behavior.Finish == corev1.PodSucceeded:
		status.Phase, app, sidecar = corev1.PodSucceeded, completed, completed
	case behavior.Finish == corev1.PodFailed:
		status.Phase, sidecar = corev1.PodFailed, completed
		app = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1}}
	case behavior.crashes(pod):
		app = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	default:
		ready = !behavior.NeverReady
	}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		state := completed
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			state = sidecar
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, state, true))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, app, ready))
	}
	setCondition(status, corev1.PodScheduled, true)
	setCondition(status, corev1.PodInitialized, true)
	setCondition(status, corev1.ContainersReady, ready)
	setCondition(status, corev1.PodReady, ready)
	return status
}

func lostStatus(pod *corev1.Pod) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if status.Phase == corev1.PodRunning {
		setCondition(status, corev1.PodReady, false)
	}
	return status
}

func containerStatus(c corev1.Container, state corev1.ContainerState, ready bool) corev1.ContainerStatus {
	return corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: ready, Started: new(state.Running != nil)}
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	wanted := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		wanted.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		status.Conditions = append(status.Conditions, wanted)
	case status.Conditions[i].Status != wanted.Status:
		status.Conditions[i] = wanted
	}
}
