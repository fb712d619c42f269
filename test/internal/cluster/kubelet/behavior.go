package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	// CrashWithout makes it crash-loop unless it has this container.
	CrashWithout string
	// CrashWith makes it crash-loop if it has this container.
	CrashWith string
	// Finish ends it for good, as PodSucceeded or PodFailed.
	Finish corev1.PodPhase
}

func (b Behavior) crashes(pod *corev1.Pod) bool {
	return b.CrashWithout != "" && !HasContainer(&pod.Spec, b.CrashWithout) ||
		b.CrashWith != "" && HasContainer(&pod.Spec, b.CrashWith)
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
	behavior Behavior
}

// Steer gives a behavior to present and future pods until undo is called. The
// latest rule that matches a pod is the only one that counts.
func (k *Kubelet) Steer(match Match, behavior Behavior) (undo func()) {
	added := &rule{match, behavior}
	k.mu.Lock()
	k.rules = append(k.rules, added)
	k.mu.Unlock()
	k.requeue(match)
	return func() {
		k.mu.Lock()
		k.rules = slices.DeleteFunc(k.rules, func(r *rule) bool { return r == added })
		k.mu.Unlock()
		k.requeue(match)
	}
}

func (k *Kubelet) behaviorOf(pod *corev1.Pod) Behavior {
	k.mu.Lock()
	defer k.mu.Unlock()
	var behavior Behavior
	for _, r := range slices.Backward(k.rules) {
		if r.match(pod) {
			behavior = r.behavior
			break
		}
	}
	behavior.StartDelay = cmp.Or(behavior.StartDelay, k.startDelay)
	return behavior
}

func (k *Kubelet) requeue(match Match) {
	pods, _ := k.pods.List(labels.Everything()) // Listing a cache cannot fail.
	for _, pod := range pods {
		if match(pod) {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
}
