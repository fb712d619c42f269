package invariants

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// app names the pods of a workload.
type app struct{ namespace, name string }

func (a app) String() string { return a.namespace + "/" + a.name }

func appOf(pod *corev1.Pod) app { return app{pod.Namespace, pod.Labels[fixture.AppLabel]} }

// change is a pod as it was from one moment on.
type change struct {
	time        time.Time
	created     time.Time
	uid, owner  types.UID
	name, node  string
	app         app
	annotations map[string]string
	// lacks names the sidecars that it asks for in vain.
	lacks          []string
	editions       map[string]Edition
	ready, removed bool
	// crashing names a sidecar that is in a crash loop, and failing tells that any container is.
	crashing string
	failing  bool
	// unplaced tells that the scheduler finds no node for it, and preempted that it has taken its node for another.
	unplaced, preempted bool
	// runsOnce tells that nothing restarts it, and finished that it has ended.
	runsOnce, finished bool
	// listed tells that it was found by a list, so that its order among others is not known.
	listed bool
}

func (c change) bare() bool { return len(c.lacks) > 0 }

func (c change) state() [7]bool {
	return [...]bool{c.ready, c.removed, c.crashing != "", c.failing, c.unplaced, c.preempted, c.finished}
}

// podLog is a reflector's store that keeps every change of readiness.
type podLog struct {
	stop   func()
	synced chan struct{}
	once   sync.Once

	mu      sync.Mutex
	latest  map[types.UID]change
	changes []change
}

func followPods(ctx context.Context, client kubernetes.Interface) (*podLog, error) {
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	l := &podLog{synced: make(chan struct{}), latest: map[types.UID]change{}, stop: func() { cancel(); running.Wait() }}
	source := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.Everything())
	// After an outage it must be watching again before anything else is.
	reflector := cache.NewReflectorWithOptions(source, &corev1.Pod{}, l, cache.ReflectorOptions{
		Backoff: &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1, Cap: time.Second, Steps: math.MaxInt32},
	})
	running.Go(func() { reflector.RunWithContext(background) })
	select {
	case <-l.synced:
		return l, nil
	case <-ctx.Done():
		l.stop()
		return nil, fmt.Errorf("listing pods: %w", ctx.Err())
	}
}

func (l *podLog) all() []change {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.changes)
}

func (l *podLog) Add(item any) error    { return l.Update(item) }
func (l *podLog) Update(item any) error { return l.event(item, false) }
func (l *podLog) Delete(item any) error { return l.event(item, true) }
func (*podLog) Resync() error           { return nil }

func (l *podLog) event(item any, gone bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, err := changeOf(item)
	if err != nil {
		return err
	}
	if gone {
		c.ready, c.removed = false, true
	}
	l.note(c)
	return nil
}

func (l *podLog) Replace(items []any, _ string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	present := map[types.UID]bool{}
	for _, item := range items {
		c, err := changeOf(item)
		if err != nil {
			return err
		}
		c.listed, present[c.uid] = true, true
		l.note(c)
	}
	for uid, c := range l.latest {
		if !present[uid] {
			c.time, c.ready, c.removed, c.listed = time.Now(), false, true, true
			l.note(c)
		}
	}
	l.once.Do(func() { close(l.synced) })
	return nil
}

func (l *podLog) note(c change) {
	if was, known := l.latest[c.uid]; !known || was.state() != c.state() {
		l.latest[c.uid], l.changes = c, append(l.changes, c)
	}
}

func changeOf(item any) (change, error) {
	pod, ok := item.(*corev1.Pod)
	if !ok {
		return change{}, fmt.Errorf("unexpected %T among pods", item)
	}
	sidecars := sidecarsOf(pod.Annotations)
	c := change{
		time: time.Now(), uid: pod.UID, name: pod.Name, node: pod.Spec.NodeName, app: appOf(pod), annotations: pod.Annotations, editions: editionsOf(pod),
		created: pod.CreationTimestamp.Time,
		lacks:   slices.DeleteFunc(slices.Clone(sidecars), func(name string) bool { return kubelet.HasContainer(&pod.Spec, name) }),
		ready:   recorder.Ready(pod) && !finished(pod), removed: pod.DeletionTimestamp != nil,
		unplaced: unplaced(pod), preempted: hasReason(pod, corev1.PodReasonPreemptionByScheduler),
		runsOnce: pod.Spec.RestartPolicy != corev1.RestartPolicyAlways, finished: finished(pod),
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if s.RestartCount > 0 && s.State.Running == nil {
			c.failing = true
			if slices.Contains(sidecars, s.Name) {
				c.crashing = s.Name
			}
		}
	}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		c.owner = owner.UID
	}
	return c, nil
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func unplaced(pod *corev1.Pod) bool { return hasReason(pod, corev1.PodReasonUnschedulable) }

func hasReason(pod *corev1.Pod, reason string) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == reason })
}

// sidecarsOf names the containers that a pod asks for: as a world's pods do, or by the key of a spec's namespace.
func sidecarsOf(annotations map[string]string) (names []string) {
	for key := range annotations {
		if name, found := strings.CutPrefix(key, world.NeedsPrefix); found {
			names = append(names, name)
		}
	}
	if _, inWorld := annotations[world.Stamp]; !inWorld {
		return []string{fixture.Sidecar}
	}
	return names
}
