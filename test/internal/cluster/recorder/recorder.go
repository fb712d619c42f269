// Package recorder follows a set of pods by a watch, so that no dip in their
// readiness is too short to be seen.
package recorder

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// History is what happened to the pods since recording began. Lists hold names, in order.
type History struct {
	// LeastReady is the lowest number of pods that were ready and not terminating.
	LeastReady int
	Created    []string
	// Removed pods were deleted by anyone. Evicted is those that went through the Eviction API.
	Removed, Evicted []string
}

// Recorder watches until Stop.
type Recorder struct {
	list    func(context.Context) (*corev1.PodList, error)
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	pods    map[types.UID]*podState
	ready   int
	history History
}

type podState struct {
	revision                      uint64
	ready, removed, evicted, gone bool
}

// Ready tells whether a pod is ready and not terminating.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func evicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

// Start records the pods with these labels. An empty namespace means all.
func Start(ctx context.Context, client kubernetes.Interface, namespace string, selector labels.Set) (*Recorder, error) {
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r := &Recorder{cancel: cancel, pods: map[types.UID]*podState{}}
	r.list = func(ctx context.Context) (*corev1.PodList, error) {
		return client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	}
	informer := coreinformers.NewFilteredPodInformer(client, namespace, 0, cache.Indexers{},
		func(options *metav1.ListOptions) { options.LabelSelector = selector.String() })
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { r.observe(object, false) },
		UpdateFunc: func(_, object any) { r.observe(object, false) },
		DeleteFunc: func(object any) { r.observe(object, true) },
	})
	if err == nil {
		r.running.Go(func() { informer.RunWithContext(background) })
		cache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
		_, err = r.History(ctx)
	}
	if err != nil {
		r.Stop()
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = History{LeastReady: r.ready}
	return r, nil
}

// Stop ends the watch.
func (r *Recorder) Stop() {
	r.cancel()
	r.running.Wait()
}

// History waits until the watch has caught up with the API server.
func (r *Recorder) History(ctx context.Context) (History, error) {
	list, err := r.list(ctx)
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			return r.hasSeen(list), nil
		})
	}
	if err != nil {
		return History{}, fmt.Errorf("catching up with the pods: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.history, nil
}

func (r *Recorder) hasSeen(list *corev1.PodList) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed := map[types.UID]bool{}
	for i := range list.Items {
		pod := &list.Items[i]
		listed[pod.UID] = true
		if state := r.pods[pod.UID]; state == nil || state.revision < revision(pod.ResourceVersion) {
			return false
		}
	}
	for uid, state := range r.pods {
		if !listed[uid] && !state.gone && state.revision <= revision(list.ResourceVersion) {
			return false
		}
	}
	return true
}

// On etcd, a resource version is a revision number.
func revision(resourceVersion string) uint64 {
	n, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return n
}

func (r *Recorder) observe(object any, gone bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	was := r.pods[pod.UID]
	if was == nil {
		was = &podState{}
		r.history.Created = append(r.history.Created, pod.Name)
	}
	now := &podState{
		revision: revision(pod.ResourceVersion),
		ready:    !gone && Ready(pod),
		removed:  gone || pod.DeletionTimestamp != nil,
		evicted:  was.evicted || evicted(pod),
		gone:     gone,
	}
	r.pods[pod.UID] = now
	if now.removed && !was.removed {
		r.history.Removed = append(r.history.Removed, pod.Name)
	}
	if now.evicted && !was.evicted {
		r.history.Evicted = append(r.history.Evicted, pod.Name)
	}
	switch {
	case now.ready && !was.ready:
		r.ready++
	case was.ready && !now.ready:
		r.ready--
		r.history.LeastReady = min(r.history.LeastReady, r.ready)
	}
}
