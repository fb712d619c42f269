// Package kubelet stands in for the scheduler and the nodes of a local cluster.
// It binds pods, reports their status and finishes their deletion, and runs nothing.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const workers = 8

// Kubelet simulates every node of one cluster.
type Kubelet struct {
	client        kubernetes.Interface
	nodes         corelisters.NodeLister
	queue         workqueue.TypedRateLimitingInterface[cache.ObjectName]
	startDelay    time.Duration
	turn          atomic.Uint64
	notScheduling atomic.Bool
	stopped       <-chan struct{}
	cancel        context.CancelFunc
	running       sync.WaitGroup

	mu sync.Mutex
	// pods has a lister for each namespace that is served, or one for all.
	pods      map[string]corelisters.PodLister
	rules     []*rule
	reachable map[string]bool
	clocks    map[types.UID]*podClock
}

// podClock keeps when we first saw a pod bound and deleted. The API's own times are whole seconds.
type podClock struct{ bound, deleted time.Time }

// Start registers node-1 to node-N and serves their pods until Stop.
func Start(ctx context.Context, client kubernetes.Interface, nodes int, startDelay time.Duration) (*Kubelet, error) {
	k, background, err := start(ctx, client, startDelay)
	if err != nil {
		return nil, err
	}
	for i := 1; i <= nodes && err == nil; i++ {
		err = k.AddNode(ctx, fmt.Sprintf("node-%d", i))
	}
	if err == nil {
		_, err = k.Serve(ctx, metav1.NamespaceAll)
	}
	if err != nil {
		k.Stop()
		return nil, err
	}
	k.running.Go(func() { k.heartbeat(background) })
	return k, nil
}

// start runs the workers, and returns the context that Stop ends.
func start(ctx context.Context, client kubernetes.Interface, startDelay time.Duration) (*Kubelet, context.Context, error) {
	nodes := coreinformers.NewNodeInformer(client, 0, cache.Indexers{})
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	k := &Kubelet{
		client:     client,
		nodes:      corelisters.NewNodeLister(nodes.GetIndexer()),
		startDelay: startDelay,
		stopped:    background.Done(),
		cancel:     cancel,
		pods:       map[string]corelisters.PodLister{},
		reachable:  map[string]bool{},
		clocks:     map[types.UID]*podClock{},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, time.Second)),
	}
	k.running.Go(func() { nodes.RunWithContext(background) })
	for range workers {
		k.running.Go(func() { k.work(background) })
	}
	if !cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced) {
		k.Stop()
		return nil, nil, fmt.Errorf("listing nodes: %w", ctx.Err())
	}
	return k, background, nil
}

// Serve looks after the pods of a namespace until stop or Stop is called.
func (k *Kubelet) Serve(ctx context.Context, namespace string) (stop func(), err error) {
	pods := coreinformers.NewPodInformer(k.client, namespace, 0, cache.Indexers{})
	if err := k.watch(pods); err != nil {
		return nil, err
	}
	k.mu.Lock()
	k.pods[namespace] = corelisters.NewPodLister(pods.GetIndexer())
	k.mu.Unlock()
	serving, cancel := context.WithCancel(wait.ContextForChannel(k.stopped))
	k.running.Go(func() { pods.RunWithContext(serving) })
	stop = func() {
		cancel()
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.pods, namespace)
	}
	if !cache.WaitForCacheSync(ctx.Done(), pods.HasSynced) {
		stop()
		return nil, fmt.Errorf("listing pods: %w", ctx.Err())
	}
	return stop, nil
}

// podsIn is nil for a namespace that is not served.
func (k *Kubelet) podsIn(namespace string) corelisters.PodNamespaceLister {
	k.mu.Lock()
	defer k.mu.Unlock()
	lister := k.pods[namespace]
	if lister == nil && !strings.HasPrefix(namespace, GuestPrefix) {
		lister = k.pods[metav1.NamespaceAll]
	}
	if lister == nil {
		return nil
	}
	return lister.Pods(namespace)
}

// Stop leaves nodes and pods as they are.
func (k *Kubelet) Stop() {
	k.cancel()
	k.queue.ShutDown()
	k.running.Wait()
}

func (k *Kubelet) watch(pods cache.SharedIndexInformer) error {
	enqueue := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    enqueue,
		UpdateFunc: func(_, object any) { enqueue(object) },
		DeleteFunc: func(object any) {
			if pod, ok := object.(*corev1.Pod); ok {
				k.mu.Lock()
				defer k.mu.Unlock()
				delete(k.clocks, pod.UID)
			}
		},
	})
	return errors.Join(err, pods.SetTransform(func(object any) (any, error) {
		if pod, ok := object.(*corev1.Pod); ok {
			pod.ManagedFields = nil
		}
		return object, nil
	}))
}

func (k *Kubelet) work(ctx context.Context) {
	for {
		name, shutDown := k.queue.Get()
		if shutDown {
			return
		}
		// After a conflict, the newer pod is on its way and will be queued.
		if err := k.sync(ctx, name); err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
			k.queue.Forget(name)
		} else {
			k.queue.AddRateLimited(name)
		}
		k.queue.Done(name)
	}
}

func (k *Kubelet) sync(ctx context.Context, name cache.ObjectName) error {
	neighbours := k.podsIn(name.Namespace)
	if neighbours == nil {
		return nil
	}
	pod, err := neighbours.Get(name.Name)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		return k.schedule(ctx, pod)
	}
	switch reachable, ours := k.nodeState(pod.Spec.NodeName); {
	case !ours:
		return nil
	case !reachable:
		// Kubernetes does this when it declares a node lost, which LoseNode has done for it.
		return k.report(ctx, pod, lostStatus(pod))
	}

	behavior := k.behaviorOf(pod)
	age, remaining := k.times(pod, behavior)
	if remaining > 0 {
		k.queue.AddAfter(name, remaining)
		return nil
	}
	switch {
	case pod.DeletionTimestamp != nil:
		return k.finishDeletion(ctx, pod)
	case finished(pod):
		return nil
	}
	if delay := behavior.changesIn(age); delay > 0 {
		k.queue.AddAfter(name, delay)
	}
	behavior.NeverReady = behavior.NeverReady || !behavior.hasQuorum(pod, neighbours)
	return k.report(ctx, pod, statusOf(pod, behavior, age))
}

// times tells how long the pod has run, and how much of its start or stop delay is left.
func (k *Kubelet) times(pod *corev1.Pod, behavior Behavior) (age, remaining time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	clock := k.clocks[pod.UID]
	if clock == nil {
		clock = &podClock{bound: time.Now()}
		k.clocks[pod.UID] = clock
	}
	age = time.Since(clock.bound.Add(behavior.StartDelay))
	switch {
	case pod.DeletionTimestamp != nil:
		if clock.deleted.IsZero() {
			clock.deleted = time.Now()
		}
		return age, time.Until(clock.deleted.Add(behavior.StopDelay))
	case pod.Status.StartTime == nil:
		return age, -age
	default:
		return max(age, 0), 0
	}
}

func (k *Kubelet) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	// A finalizer's owner, such as a Job, may be waiting to learn how the pod ended.
	if len(pod.Finalizers) > 0 && !finished(pod) {
		return k.report(ctx, pod, statusOf(pod, Behavior{Finish: corev1.PodFailed}, 0))
	}
	// An API server that is killed in mid-deletion can leave such a pod without a finalizer too.
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 && len(pod.Finalizers) > 0 {
		return nil
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}
