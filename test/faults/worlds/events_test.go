package worlds

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// happen plays an event to its end.
func (s *side) happen(ctx context.Context, e world.Event) {
	end := time.Now().Add(e.Lasts)
	last := func() { stage.Hold(ctx, time.Until(end)) }
	switch e.Kind {
	case world.Stop:
		s.stopAndStart(ctx, e)
	case world.Drain:
		s.drain(ctx, e.Node, end)
	case world.Cordon:
		s.checker.Disturb("")
		for _, n := range s.world.Nodes {
			defer s.cordon(ctx, n.Name)()
		}
		last()
	case world.LoseNode:
		s.checker.Disturb("")
		s.try(ctx, func() error { return s.Kubelet.LoseNode(ctx, e.Node) })
		last()
		s.try(ctx, func() error { return s.Kubelet.RecoverNode(ctx, e.Node) })
	case world.ControlPlaneAway:
		s.APIServer.Stop()
		last()
		s.note(s.APIServer.Start(ctx))
	case world.DeleteNamespace:
		s.launch(ctx, e.Workload)
		last()
		s.checker.Disturb(e.Workload.Name)
		s.want(e.Workload, 0)
		s.delete(ctx, namespaceOf(s.world.Namespace(e.Workload.Namespace)))
	case world.Create:
		s.launch(ctx, e.Workload)
	case world.Scale, world.Roll, world.LosePods, world.Remake, world.BeginAsking:
		s.change(ctx, e)
	case world.Upgrade, world.CrashingEarly, world.CrashingLate:
		s.upgrade(ctx, e, last)
	case world.Rotate, world.RotateAndRestart:
		s.rotate(ctx, e)
	case world.ScaleToZero, world.Fail, world.Hang, world.Skip, world.Flap, world.BreakReplica, world.MissRealPods, world.Narrow, world.Uninstall:
		s.outage(ctx, e, last)
	default:
		if s.guard != nil {
			s.guard.happen(ctx, e, last)
		}
	}
}

// stopAndStart does what a managed cluster does at night: its nodes go with their pods, and new ones come.
func (s *side) stopAndStart(ctx context.Context, e world.Event) {
	morning := time.Now().Add(e.Lasts - world.StartUp)
	if s.guard != nil && e.Unwatched {
		s.guard.leave()
	}
	s.checker.Disturb("")
	for _, n := range s.world.Nodes {
		s.try(ctx, func() error { return client.IgnoreNotFound(s.Kubelet.RemoveNode(ctx, n.Name)) })
	}
	s.takeBoundPods(ctx)
	stage.Hold(ctx, time.Second)
	s.takeBoundPods(ctx)
	var controller sync.WaitGroup
	if s.guard != nil {
		s.guard.leave()
		controller.Go(func() { s.guard.comeBack(ctx, morning.Add(time.Duration(e.Number)*time.Second)) })
	}
	for i, n := range s.world.Nodes {
		stage.Hold(ctx, time.Until(morning.Add(world.StartUp*time.Duration(i)/time.Duration(len(s.world.Nodes)))))
		s.addNode(ctx, n)
	}
	s.checker.Disturb("")
	controller.Wait()
}

func (s *side) takeBoundPods(ctx context.Context) {
	for _, pod := range s.podsOn(func(node string) bool { return node != "" }) {
		err := s.Client.Delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
		if !apierrors.IsConflict(err) {
			s.note(client.IgnoreNotFound(err))
		}
	}
}

func (s *side) podsOn(match func(node string) bool) []*corev1.Pod {
	pods, _ := s.pods.List(labels.Everything()) // Listing a cache cannot fail.
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !match(pod.Spec.NodeName) })
}

// drain respects budgets, and gives up on the pods that are left at the end. It leaves a validator the pod without which it could not return.
func (s *side) drain(ctx context.Context, name string, end time.Time) {
	s.checker.Disturb("")
	defer s.cordon(ctx, name)()
	for time.Now().Before(end) && ctx.Err() == nil {
		for _, pod := range s.podsOn(func(node string) bool { return node == name }) {
			l := s.world.Workload(pod.Labels[fixture.AppLabel])
			if l == nil || l.Kind == world.DaemonSet || pod.DeletionTimestamp != nil || slices.Contains(s.world.Validators, world.Validator{Server: l, GuardsItself: true}) {
				continue
			}
			eviction := &policyv1.Eviction{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
			}
			if s.Clientset.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error() == nil {
				s.checker.Disturb(l.Name)
			}
		}
		stage.Hold(ctx, 2*time.Second)
	}
}

func (s *side) cordon(ctx context.Context, name string) (uncordon func()) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	s.update(ctx, node, func() { node.Spec.Unschedulable = true })
	return func() { s.update(ctx, node, func() { node.Spec.Unschedulable = false }) }
}

func (s *side) change(ctx context.Context, e world.Event) {
	l := e.Workload
	s.checker.Disturb(l.Name)
	defer s.checker.Disturb(l.Name)
	switch e.Kind {
	case world.Scale:
		s.scale(ctx, l, e.Number)
	case world.LosePods:
		pods := s.podsOf(l)
		for _, pod := range pods[:min(len(pods), int(e.Number))] {
			s.delete(ctx, pod.DeepCopy())
		}
	case world.Remake:
		s.delete(ctx, objectOf(s.world, l), client.PropagationPolicy(metav1.DeletePropagationBackground))
		s.launch(ctx, l)
	default:
		s.roll(ctx, l, e)
	}
}

func (s *side) scale(ctx context.Context, l *world.Workload, replicas int32) {
	s.checker.Disturb(l.Name)
	s.want(l, replicas)
	if object := objectOf(s.world, l); object != nil {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
		s.try(ctx, func() error { return s.Client.Patch(ctx, object, patch) })
	}
}

func (s *side) roll(ctx context.Context, l *world.Workload, e world.Event) {
	s.checker.Disturb(l.Name)
	object := objectOf(s.world, l)
	s.update(ctx, object, func() {
		var template *corev1.PodTemplateSpec
		switch o := object.(type) {
		case *appsv1.Deployment:
			template = &o.Spec.Template
		case *appsv1.StatefulSet:
			template = &o.Spec.Template
		case *appsv1.DaemonSet:
			template = &o.Spec.Template
		}
		template.Annotations[world.Stamp] = e.Stamp()
		if e.Kind == world.BeginAsking {
			ask(template, e.Injector)
		}
	})
}

// upgrade ends a broken sidecar by mending what it crashes on, so that the pods that have it recover.
func (s *side) upgrade(ctx context.Context, e world.Event, last func()) {
	state := s.injectors[e.Injector]
	s.locked(func() {
		state.version++
		s.renewed(e.Injector)
		if e.Kind != world.Upgrade {
			state.crashes[state.image(e.Injector)] = map[world.EventKind]time.Duration{world.CrashingLate: world.LateCrash}[e.Kind]
		}
	})
	s.roll(ctx, e.Injector.Server, e)
	last()
	s.locked(func() { clear(state.crashes) })
}

// rotate has all of an injector's pods give the new trust at once, as where they read it for each call.
func (s *side) rotate(ctx context.Context, e world.Event) {
	s.locked(func() {
		s.injectors[e.Injector].rotations++
		s.renewed(e.Injector)
	})
	if e.Kind == world.RotateAndRestart {
		s.roll(ctx, e.Injector.Server, e)
	}
}

func (s *side) outage(ctx context.Context, e world.Event, last func()) {
	i := e.Injector
	s.locked(func() { s.injectors[i].fault = e.Kind })
	defer s.locked(func() { s.injectors[i].fault = "" })
	register := func(leftOut ...string) {
		live := s.network.mutating(i)
		s.update(ctx, live, func() { live.Webhooks = s.network.mutating(i, leftOut...).Webhooks })
	}
	switch e.Kind {
	case world.Narrow:
		register(e.Namespace)
		defer register()
	case world.Uninstall:
		s.delete(ctx, s.network.mutating(i))
		s.delete(ctx, serviceOf(i.Server))
		defer s.create(ctx, serviceOf(i.Server), s.network.mutating(i))
		fallthrough
	case world.ScaleToZero:
		s.scale(ctx, i.Server, 0)
		defer s.scale(ctx, i.Server, i.Server.Replicas)
	default:
	}
	last()
}

// down names the injectors that serve no pod, and those among them that have no ready pod.
func (s *side) down() (all, noPods []string) {
	for _, i := range s.world.Injectors {
		var fault world.EventKind
		s.locked(func() { fault = s.injectors[i].fault })
		if s.ready(i.Server) == 0 {
			noPods = append(noPods, i.Name)
		}
		if slices.Contains(noPods, i.Name) || slices.Contains([]world.EventKind{world.Fail, world.Hang, world.Skip, world.Uninstall}, fault) {
			all = append(all, i.Name)
		}
	}
	return all, noPods
}
