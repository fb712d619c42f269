package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const initializing = "PodInitializing"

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

// statusOf is the status of a pod that started so long ago.
func statusOf(pod *corev1.Pod, behavior Behavior, age time.Duration) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if status.StartTime == nil {
		status.StartTime = new(now())
	}
	if behavior.IP != "" {
		status.PodIP, status.PodIPs = behavior.IP, []corev1.PodIP{{IP: behavior.IP}}
	}
	status.Phase = corev1.PodRunning
	if behavior.Finish != "" {
		status.Phase = behavior.Finish
	}

	hangs := behavior.HangsIn != "" && HasContainer(&pod.Spec, behavior.HangsIn)
	if hangs {
		status.Phase = corev1.PodPending
	}

	before := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
	ready := behavior.Finish == ""
	next := func(c corev1.Container, init bool) corev1.ContainerStatus {
		s := corev1.ContainerStatus{Name: c.Name, Image: c.Image}
		if i := slices.IndexFunc(before, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); i >= 0 {
			s = before[i]
		}
		switch runsOnce := init && (c.RestartPolicy == nil || *c.RestartPolicy != corev1.ContainerRestartPolicyAlways); {
		case hangs && c.Name == behavior.HangsIn:
			run(&s, 0)
		case hangs && !init:
			s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: initializing}}
		case runsOnce:
			s.State, s.Ready = exited(0), true
		case behavior.Finish == corev1.PodFailed && !init:
			s.State, s.Ready = exited(1), false
		case behavior.Finish != "":
			s.State, s.Ready = exited(0), false
		case behavior.crashes(pod, c.Name, init, age):
			crashLoop(&s)
		default:
			run(&s, behavior.restarts(c.Name, age))
			s.Ready = init || !behavior.NeverReady
		}
		s.Started = new(s.State.Running != nil)
		ready = ready && s.Ready
		return s
	}
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, next(c, true))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, next(c, false))
	}
	setCondition(status, corev1.PodScheduled, true, 0)
	setCondition(status, corev1.PodInitialized, !hangs, 0)
	setCondition(status, corev1.ContainersReady, ready, behavior.ClockAhead)
	setCondition(status, corev1.PodReady, ready, behavior.ClockAhead)
	return status
}

// now is in whole seconds, as the API keeps it.
func now() metav1.Time { return metav1.Now().Rfc3339Copy() }

func exited(code int32) corev1.ContainerState {
	if code == 0 {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: code}}
}

// crash ends a container's present run, and counts the restart that follows.
func crash(s *corev1.ContainerStatus) {
	last := exited(1)
	last.Terminated.StartedAt, last.Terminated.FinishedAt = now(), now()
	if s.State.Running != nil {
		last.Terminated.StartedAt = s.State.Running.StartedAt
	}
	s.LastTerminationState, s.State = last, corev1.ContainerState{}
	s.RestartCount++
}

// crashLoop shows a container that has failed again after its first restart, and now waits for its second.
func crashLoop(s *corev1.ContainerStatus) {
	if s.State.Waiting == nil {
		crash(s)
	}
	s.State, s.Ready = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}, false
}

// run shows a running container that has been restarted at least so often.
func run(s *corev1.ContainerStatus, restarts int32) {
	if s.State.Waiting != nil && s.State.Waiting.Reason != initializing {
		s.RestartCount++
	}
	for s.RestartCount < restarts {
		crash(s)
	}
	if s.State.Running == nil {
		s.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now()}}
	}
}

func lostStatus(pod *corev1.Pod) *corev1.PodStatus {
	status := pod.Status.DeepCopy()
	if status.Phase == corev1.PodRunning {
		setCondition(status, corev1.PodReady, false, 0)
	}
	return status
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, clockAhead time.Duration) {
	wanted := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(now().Add(clockAhead))}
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
