// Package kubelet stands in for the scheduler and the nodes of a local cluster.
// It binds pods, reports their status and finishes their deletion, and runs nothing.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const workers = 8

// Kubelet simulates every node of one cluster.
type Kubelet struct {
	client     kubernetes.Interface
	pods       corelisters.PodLister
	nodes      corelisters.NodeLister
	queue      workqueue.TypedRateLimitingInterface[cache.ObjectName]
	startDelay time.Duration
	turn       atomic.Uint64
	cancel     context.CancelFunc
	running    sync.WaitGroup

	mu        sync.Mutex
	rules     []*rule
	reachable map[string]bool
	clocks    map[types.UID]*podClock
}

// podClock keeps when we first saw a pod bound and deleted. The API's own times are whole seconds.
type podClock struct{ bound, deleted time.Time }

// Start registers node-1 to node-N and serves their pods until Stop.
func Start(ctx context.Context, client kubernetes.Interface, nodes int, startDelay time.Duration) (*Kubelet, error) {
	podInformer := coreinformers.NewPodInformer(client, metav1.NamespaceAll, 0, cache.Indexers{})
	nodeInformer := coreinformers.NewNodeInformer(client, 0, cache.Indexers{})
	k := &Kubelet{
		client:     client,
		pods:       corelisters.NewPodLister(podInformer.GetIndexer()),
		nodes:      corelisters.NewNodeLister(nodeInformer.GetIndexer()),
		startDelay: startDelay,
		reachable:  map[string]bool{},
		clocks:     map[types.UID]*podClock{},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, time.Second)),
	}
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	k.cancel = cancel
	err := k.watch(podInformer)
	for i := 1; i <= nodes && err == nil; i++ {
		err = k.AddNode(ctx, fmt.Sprintf("node-%d", i))
	}
	if err != nil {
		k.Stop()
		return nil, err
	}

	k.running.Go(func() { podInformer.RunWithContext(background) })
	k.running.Go(func() { nodeInformer.RunWithContext(background) })
	k.running.Go(func() { k.heartbeat(background) })
	for range workers {
		k.running.Go(func() { k.work(background) })
	}
	if !cache.WaitForCacheSync(ctx.Done(), podInformer.HasSynced, nodeInformer.HasSynced) {
		k.Stop()
		return nil, fmt.Errorf("listing pods and nodes: %w", ctx.Err())
	}
	return k, nil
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
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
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
	if remaining := k.remaining(pod, behavior); remaining > 0 {
		k.queue.AddAfter(name, remaining)
		return nil
	}
	switch {
	case pod.DeletionTimestamp != nil:
		return k.finishDeletion(ctx, pod)
	case finished(pod):
		return nil
	default:
		return k.report(ctx, pod, statusOf(pod, behavior))
	}
}

// remaining is how much of the pod's start or stop delay is left.
func (k *Kubelet) remaining(pod *corev1.Pod, behavior Behavior) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	clock := k.clocks[pod.UID]
	if clock == nil {
		clock = &podClock{bound: time.Now()}
		k.clocks[pod.UID] = clock
	}
	switch {
	case pod.DeletionTimestamp != nil:
		if clock.deleted.IsZero() {
			clock.deleted = time.Now()
		}
		return time.Until(clock.deleted.Add(behavior.StopDelay))
	case pod.Status.StartTime == nil:
		return time.Until(clock.bound.Add(behavior.StartDelay))
	default:
		return 0
	}
}

func (k *Kubelet) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	// A finalizer's owner, such as a Job, may be waiting to learn how the pod ended.
	if len(pod.Finalizers) > 0 && !finished(pod) {
		return k.report(ctx, pod, statusOf(pod, Behavior{Finish: corev1.PodFailed}))
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil
	}
	return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}
