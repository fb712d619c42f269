package worlds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// side is one of the two clusters in which a world is played.
type side struct {
	*cluster.Cluster

	world   *world.World
	network *network
	checker *invariants.Checker
	pods    corelisters.PodLister
	// guard is nil in the cluster without sidecarguard.
	guard *guard
	begun atomic.Bool
	// published, if set, tells whether a webhook's Service has its ready pod as an endpoint.
	published func(context.Context, *world.Workload) bool
	// actors runs until the context of start ends.
	actors sync.WaitGroup

	mu        sync.Mutex
	wanted    map[string]int32
	injectors map[*world.Injector]*injectorState
	// sizes has each node's CPU.
	sizes map[string]int64
	// errs has what the history failed to do.
	errs []error
}

func newSide(w *world.World) *side {
	s := &side{world: w, wanted: map[string]int32{}, injectors: map[*world.Injector]*injectorState{}, sizes: map[string]int64{}}
	for _, i := range w.Injectors {
		s.injectors[i] = &injectorState{crashes: map[string]time.Duration{}, served: map[*world.Workload]int32{}}
	}
	return s
}

// start brings up a control plane, with no node or pod yet.
func (s *side) start(ctx context.Context) (err error) {
	if s.network, err = newNetwork(s.world, s); err != nil {
		return err
	}
	s.Cluster, err = cluster.Start(ctx, cluster.Options{
		Nodes: cluster.NoNodes, AuditPods: true, APIServerEnv: append(s.network.env(), "GOGC=400", "GOMEMLIMIT=1GiB", "GOMAXPROCS=1"),
		APIServerFlags:         []string{"--enable-priority-and-fairness=false"},
		ControllerManagerFlags: []string{"--node-monitor-period=1s"},
	})
	if err != nil {
		return err
	}
	if _, err = s.StartScheduler(); err != nil {
		return err
	}
	if s.checker, err = invariants.Start(ctx, s.Cluster); err != nil {
		return err
	}
	pods := coreinformers.NewPodInformer(s.Clientset, metav1.NamespaceAll, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	s.pods = corelisters.NewPodLister(pods.GetIndexer())
	s.actors.Go(func() { pods.RunWithContext(ctx) })
	s.Kubelet.SteerBy(everyPod, s.behavior)
	s.actors.Go(func() { wait.UntilWithContext(ctx, s.tick, 400*time.Millisecond) })
	return nil
}

// stop follows the end of start's context.
func (s *side) stop() (err error) {
	s.actors.Wait()
	if s.checker != nil {
		s.checker.Stop()
	}
	if s.Cluster != nil {
		err = s.Stop()
	}
	if s.network != nil {
		s.network.close()
	}
	return err
}

// populate makes the world as it is before sidecarguard comes: its pods have run for a day, and then limits were set.
func (s *side) populate(ctx context.Context) error {
	for _, n := range s.world.Nodes {
		s.addNode(ctx, n)
	}
	s.create(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: priorityClass}, Value: 1000})
	for _, n := range s.world.Namespaces {
		s.create(ctx, namespaceOf(n))
	}
	for _, i := range s.world.Injectors {
		s.create(ctx, serviceOf(i.Server), s.network.mutating(i))
		s.locked(func() { s.renewed(i) })
	}
	for _, v := range s.world.Validators {
		s.create(ctx, serviceOf(v.Server), s.network.validating(v))
	}
	for _, b := range s.world.Budgets {
		s.create(ctx, budgetOf(b))
	}
	stage.Hold(ctx, time.Second) // The API server loads the webhooks.
	for _, l := range s.world.Workloads {
		if s.create(ctx, volumesOf(s.world, l)...); !l.Late {
			s.launch(ctx, l)
		}
	}
	if err := poll(ctx, time.Minute, s.running); err != nil {
		return fmt.Errorf("waiting for the world's first pods: %w", errors.Join(err, s.err()))
	}
	for _, n := range s.world.Namespaces {
		if s.guard != nil {
			s.note(s.Age(ctx, n.Name, 24*time.Hour))
		}
		s.limit(ctx, n)
	}
	for _, n := range s.world.Nodes {
		s.resize(ctx, n)
	}
	return s.err()
}

func (s *side) running() error {
	for _, l := range s.world.Workloads {
		if ready := s.ready(l); !l.Late && l.Kind != world.CronJob && ready < l.Replicas {
			return fmt.Errorf("%s has %d ready pods", l, ready)
		}
	}
	return nil
}

func (s *side) launch(ctx context.Context, l *world.Workload) {
	s.want(l, l.Replicas)
	switch object := objectOf(s.world, l); {
	case object == nil:
	case l.Late && l.Kind.OneShot():
		_ = s.Client.Create(ctx, object) // The judge reads the answer from the audit log.
	default:
		s.create(ctx, object)
	}
}

func (s *side) limit(ctx context.Context, n *world.Namespace) {
	if n.Quota {
		hard := cpu(n.QuotaSpare + s.used(func(pod *corev1.Pod) bool { return pod.Namespace == n.Name }))
		s.create(ctx, &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: n.Name, Name: "cpu"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceRequestsCPU: hard[corev1.ResourceCPU]}},
		})
	}
	if n.Baseline {
		object := namespaceOf(n)
		s.update(ctx, object, func() { object.Labels["pod-security.kubernetes.io/enforce"] = "baseline" })
	}
}

func (s *side) used(match func(*corev1.Pod) bool) (total int64) {
	pods, _ := s.pods.List(labels.Everything()) // Listing a cache cannot fail.
	for _, pod := range pods {
		if match(pod) {
			total += invariants.Requests(pod)
		}
	}
	return total
}

func (s *side) resize(ctx context.Context, n world.Node) {
	size := n.Spare + s.used(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == n.Name })
	s.locked(func() { s.sizes[n.Name] = size })
	s.try(ctx, func() error {
		node, err := s.Clientset.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		maps.Copy(node.Status.Allocatable, cpu(size))
		return s.Client.Status().Update(ctx, node)
	})
}

func (s *side) addNode(ctx context.Context, n world.Node) {
	s.try(ctx, func() error {
		return s.Kubelet.AddNode(ctx, n.Name, func(node *corev1.Node) {
			node.Labels[corev1.LabelTopologyZone] = n.Zone
			if n.Dedicated {
				node.Labels[dedicated], node.Spec.Taints = "true", []corev1.Taint{{Key: dedicated, Effect: corev1.TaintEffectNoSchedule}}
			}
			s.locked(func() {
				if size, sized := s.sizes[n.Name]; sized {
					maps.Copy(node.Status.Allocatable, cpu(size))
				}
			})
		})
	})
}

// podsOf is in order of name.
func (s *side) podsOf(l *world.Workload) []*corev1.Pod {
	pods, _ := s.pods.Pods(l.Namespace).List(labels.Set{fixture.AppLabel: l.Name}.AsSelector()) // Listing a cache cannot fail.
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

func (s *side) ready(l *world.Workload) int32 {
	return int32(len(slices.DeleteFunc(s.podsOf(l), func(pod *corev1.Pod) bool { return !recorder.Ready(pod) })))
}

func (s *side) want(l *world.Workload, pods int32) { s.locked(func() { s.wanted[l.Name] = pods }) }

func (s *side) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *side) create(ctx context.Context, objects ...client.Object) {
	for _, object := range objects {
		s.try(ctx, func() error { return client.IgnoreAlreadyExists(s.Client.Create(ctx, object)) })
	}
}

func (s *side) delete(ctx context.Context, object client.Object, options ...client.DeleteOption) {
	s.try(ctx, func() error { return client.IgnoreNotFound(s.Client.Delete(ctx, object, options...)) })
}

func (s *side) update(ctx context.Context, object client.Object, change func()) {
	s.try(ctx, func() error {
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return s.Client.Update(ctx, object)
	})
}

// try goes on through conflicts and an API server that is away, as a person would.
func (s *side) try(ctx context.Context, do func() error) {
	var invalid error
	s.note(errors.Join(poll(ctx, time.Minute, func() error {
		err := do()
		if apierrors.IsInvalid(err) {
			invalid, err = err, nil
		}
		return err
	}), invalid))
}

func (s *side) note(err error) { s.locked(func() { s.errs = append(s.errs, err) }) }

func (s *side) err() (err error) {
	s.locked(func() { err = errors.Join(s.errs...) })
	return err
}

// poll returns the last error of a check that has not passed in time.
func poll(ctx context.Context, patience time.Duration, check func() error) error {
	return pollEvery(ctx, 200*time.Millisecond, patience, check)
}

func pollEvery(ctx context.Context, interval, patience time.Duration, check func() error) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	return last
}
