package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
)

// census follows a namespace's pods by a watch, so that it sees every dip in readiness.
type census struct {
	mu   sync.Mutex
	apps map[string]*app
}

type app struct {
	pods       map[types.UID]podState
	created    map[types.UID]time.Time
	firstPod   time.Time
	leastReady int
}

type podState struct {
	name                 string
	ready, injected, old bool
}

// takeCensus watches until the context ends.
func takeCensus(ctx context.Context, c *cluster.Cluster, namespace string) (*census, error) {
	s := &census{apps: map[string]*app{}}
	informer := coreinformers.NewPodInformer(c.Clientset, namespace, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { s.observe(object, false) },
		UpdateFunc: func(_, object any) { s.observe(object, false) },
		DeleteFunc: func(object any) { s.observe(object, true) },
	})
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	return s, await(ctx, "pods are watched", 10*time.Millisecond, informer.HasSynced)
}

func (s *census) observe(object any, gone bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	name := pod.Labels[fleet.AppLabel]
	if s.apps[name] == nil {
		s.apps[name] = &app{pods: map[types.UID]podState{}, created: map[types.UID]time.Time{}, firstPod: time.Now()}
	}
	a := s.apps[name]
	a.pods[pod.UID] = podState{pod.Name, recorder.Ready(pod), kubelet.HasContainer(&pod.Spec, fleet.Sidecar), a.pods[pod.UID].old}
	a.created[pod.UID] = cmp.Or(a.created[pod.UID], time.Now())
	if gone {
		delete(a.pods, pod.UID)
		delete(a.created, pod.UID)
	}
	a.leastReady = min(a.leastReady, a.ready())
}

func (a *app) ready() (n int) {
	for _, pod := range a.pods {
		if pod.ready {
			n++
		}
	}
	return n
}

// mark makes the present pods old, and starts the count of ready ones afresh.
func (s *census) mark() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.apps {
		a.leastReady = a.ready()
		for uid, pod := range a.pods {
			pod.old = true
			a.pods[uid] = pod
		}
	}
}

// await waits until there are exactly n pods, all ready and none old.
func (s *census) await(ctx context.Context, n int, injected bool) error {
	return await(ctx, "every pod is new and ready", 20*time.Millisecond, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		total := 0
		for _, a := range s.apps {
			for _, pod := range a.pods {
				total++
				if pod != (podState{name: pod.name, ready: true, injected: injected}) {
					return false
				}
			}
		}
		return total == n
	})
}

// awaitCreated waits until there are n pods, ready or not, and tells when the first and the last were seen.
func (s *census) awaitCreated(ctx context.Context, n int) (first, last time.Time, err error) {
	var times []time.Time
	err = await(ctx, "every pod is created", 100*time.Millisecond, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		times = times[:0]
		for _, a := range s.apps {
			times = slices.AppendSeq(times, maps.Values(a.created))
		}
		return len(times) == n
	})
	if err != nil {
		return first, last, err
	}
	return slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare), nil
}

// nextOld names an old pod of a workload, if it has any, and tells whether it has just its n pods, all ready.
func (s *census) nextOld(workload string, n int) (name string, whole bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.apps[workload]
	for _, pod := range a.pods {
		if pod.old {
			name = max(name, pod.name)
		}
	}
	return name, len(a.pods) == n && a.ready() == n
}

// below counts the workloads that have had fewer ready pods than floor since mark.
func (s *census) below(floor int) (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.apps {
		if a.leastReady < floor {
			n++
		}
	}
	return n
}

// started counts the workloads with this prefix that have had a pod, and tells when the last of them got its first.
func (s *census) started(prefix string) (n int, last time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, a := range s.apps {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		n++
		if a.firstPod.After(last) {
			last = a.firstPod
		}
	}
	return n, last
}
