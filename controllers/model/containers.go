package model

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

const crashLoop = "CrashLoopBackOff"

// Startup is what keeps a pod from being ready, as far as its status says.
type Startup struct {
	// Unschedulable is the scheduler's message.
	Unschedulable string
	// Container is one that Kubernetes cannot get to run, for that Reason.
	Container, Reason string
	// initializing has the init containers that are running or yet to run, with spaces between them.
	initializing string
}

// Initializing names the init containers that are running or yet to run. Native sidecars are not among them.
func (s Startup) Initializing() []string { return strings.Fields(s.initializing) }

// Startup is zero for a pod that is ready.
func (p *Pod) Startup() Startup {
	if p.startup == (unique.Handle[Startup]{}) {
		return Startup{}
	}
	return p.startup.Value()
}

func (p *Pod) readContainers(pod *corev1.Pod) {
	status := &pod.Status
	var startup Startup
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			state := &statuses[i].State
			p.Restarts += statuses[i].RestartCount
			p.Halted = p.Halted || p.Ready && (state.Waiting != nil || state.Terminated != nil && state.Terminated.ExitCode != 0)
			if reason := waitsFor(state); startup.Reason == "" && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, reason) {
				startup.Container, startup.Reason = statuses[i].Name, reason
			}
		}
	}
	p.Runs = p.Ready || applicationRuns(status)
	if p.Ready {
		return
	}
	for _, c := range status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			startup.Unschedulable = cmp.Or(c.Message, c.Reason)
		}
	}
	if startup.initializing = unfinishedInit(pod); startup != (Startup{}) {
		p.startup = unique.Make(startup)
	}
}

func waitsFor(state *corev1.ContainerState) string {
	if state.Waiting == nil {
		return ""
	}
	return state.Waiting.Reason
}

// applicationRuns takes a container that is between two runs for running, unless it is in a crash loop.
func applicationRuns(status *corev1.PodStatus) bool {
	started := status.Phase == corev1.PodRunning
	for i := range status.ContainerStatuses {
		if state := &status.ContainerStatuses[i].State; state.Running != nil || started && waitsFor(state) != crashLoop {
			return true
		}
	}
	return started && len(status.ContainerStatuses) == 0
}

func unfinishedInit(pod *corev1.Pod) string {
	var names []string
	for i := range pod.Spec.InitContainers {
		container, statuses := &pod.Spec.InitContainers[i], pod.Status.InitContainerStatuses
		unfinished := pod.Status.Phase == corev1.PodPending
		if j := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name }); j >= 0 {
			unfinished = statuses[j].State.Terminated == nil && waitsFor(&statuses[j].State) != crashLoop
		}
		if unfinished && container.RestartPolicy == nil {
			names = append(names, container.Name)
		}
	}
	return strings.Join(names, " ")
}
