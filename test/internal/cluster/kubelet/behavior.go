package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Behavior is how a pod fares on its node. With the zero value it runs and is ready.
type Behavior struct {
	// StartDelay is how long it stays Pending once bound. Zero means the cluster's default.
	StartDelay time.Duration
	// StopDelay is how long it stays terminating once deleted.
	StopDelay time.Duration
	// NeverReady runs it without readiness.
	NeverReady bool
	// CrashWithout makes its containers crash-loop unless it has this one.
	CrashWithout string
	// Quorum keeps it unready until so many pods of its owner run the container CrashWithout.
	Quorum int
	// CrashWith makes this container crash-loop, once the pod has run for CrashAfter.
	CrashWith  string
	CrashAfter time.Duration
	// RestartEvery makes CrashWith come back at once each time instead, so that only its status shows the crashes.
	RestartEvery time.Duration
	// HangsIn is an init container that keeps running, and the pod Pending.
	HangsIn string
	// ClockAhead is added to the time from which its node says that it is ready.
	ClockAhead time.Duration
	// Finish ends it for good, as PodSucceeded or PodFailed.
	Finish corev1.PodPhase
	// IP makes it an endpoint of the Services that select it.
	IP string
}

func (b Behavior) crashes(pod *corev1.Pod, container string, init bool, age time.Duration) bool {
	return b.CrashWithout != "" && !init && !HasContainer(&pod.Spec, b.CrashWithout) ||
		b.CrashWith == container && b.RestartEvery == 0 && age >= b.CrashAfter
}

func (b Behavior) restarts(container string, age time.Duration) int32 {
	if b.CrashWith != container || b.RestartEvery == 0 {
		return 0
	}
	return int32(age / b.RestartEvery)
}

func (b Behavior) hasQuorum(pod *corev1.Pod, neighbours corelisters.PodNamespaceLister) bool {
	if b.Quorum == 0 {
		return true
	}
	pods, _ := neighbours.List(labels.Everything()) // Listing a cache cannot fail.
	members := slices.DeleteFunc(pods, func(other *corev1.Pod) bool {
		return !equality.Semantic.DeepEqual(other.OwnerReferences, pod.OwnerReferences) ||
			other.DeletionTimestamp != nil || other.Status.Phase != corev1.PodRunning || !HasContainer(&other.Spec, b.CrashWithout)
	})
	return len(members) >= b.Quorum
}

// changesIn is how soon a pod's status may change with no change to the pod, or else not above zero.
func (b Behavior) changesIn(age time.Duration) time.Duration {
	switch {
	case b.Quorum > 0:
		return 200 * time.Millisecond
	case b.RestartEvery > 0:
		return b.RestartEvery - age%b.RestartEvery
	default:
		return b.CrashAfter - age
	}
}

// HasContainer looks for a name among containers and init containers.
func HasContainer(spec *corev1.PodSpec, name string) bool {
	named := func(c corev1.Container) bool { return c.Name == name }
	return slices.ContainsFunc(spec.Containers, named) || slices.ContainsFunc(spec.InitContainers, named)
}

// Match chooses pods. It must not change them.
type Match func(*corev1.Pod) bool

// InNamespace matches every pod of a namespace.
func InNamespace(namespace string) Match {
	return func(pod *corev1.Pod) bool { return pod.Namespace == namespace }
}

// Named matches pods by name, so a StatefulSet's replacements too.
func Named(namespace string, names ...string) Match {
	return func(pod *corev1.Pod) bool { return pod.Namespace == namespace && slices.Contains(names, pod.Name) }
}

// Labelled matches the pods of a namespace that carry a label.
func Labelled(namespace, key, value string) Match {
	return func(pod *corev1.Pod) bool { return pod.Namespace == namespace && pod.Labels[key] == value }
}

type rule struct {
	match    Match
	behavior func(*corev1.Pod) Behavior
}

// Steer gives a behavior to present and future pods until undo is called. The
// latest rule that matches a pod is the only one that counts.
func (k *Kubelet) Steer(match Match, behavior Behavior) (undo func()) {
	return k.SteerBy(match, func(*corev1.Pod) Behavior { return behavior })
}

// SteerBy is Steer with a behavior for each pod. Where that changes with no change to the pod, call Requeue.
func (k *Kubelet) SteerBy(match Match, behavior func(*corev1.Pod) Behavior) (undo func()) {
	added := &rule{match, behavior}
	k.mu.Lock()
	k.rules = append(k.rules, added)
	k.mu.Unlock()
	k.Requeue(match)
	return func() {
		k.mu.Lock()
		k.rules = slices.DeleteFunc(k.rules, func(r *rule) bool { return r == added })
		k.mu.Unlock()
		k.Requeue(match)
	}
}

func (k *Kubelet) behaviorOf(pod *corev1.Pod) Behavior {
	k.mu.Lock()
	defer k.mu.Unlock()
	var behavior Behavior
	for _, r := range slices.Backward(k.rules) {
		if r.match(pod) {
			behavior = r.behavior(pod)
			break
		}
	}
	behavior.StartDelay = cmp.Or(behavior.StartDelay, k.startDelay)
	return behavior
}

// Requeue has the pods looked at again.
func (k *Kubelet) Requeue(match Match) {
	k.mu.Lock()
	listers := slices.Collect(maps.Values(k.pods))
	k.mu.Unlock()
	for _, lister := range listers {
		pods, _ := lister.List(labels.Everything()) // Listing a cache cannot fail.
		for _, pod := range pods {
			if match(pod) {
				k.queue.Add(cache.MetaObjectToName(pod))
			}
		}
	}
}
