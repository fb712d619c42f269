package worlds

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// runTime is how long a Job or a step that the history starts takes. That is longer than `status` may take to name it.
const runTime = 20 * time.Second

func everyPod(*corev1.Pod) bool { return true }

func hash(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

// tick moves on whatever waits for something other than its own pod.
func (s *side) tick(ctx context.Context) {
	s.Kubelet.Requeue(func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && (!recorder.Ready(pod) || pod.Spec.RestartPolicy == corev1.RestartPolicyNever)
	})
	for _, l := range s.world.Workloads {
		if l.Kind == world.PodSet {
			s.operate(ctx, l)
		}
	}
}

// operate is an operator that keeps its pods by name, and tries again without a back-off.
func (s *side) operate(ctx context.Context, l *world.Workload) {
	var wanted int32
	s.locked(func() { wanted = s.wanted[l.Name] })
	for i := range l.Replicas + 1 {
		name := fmt.Sprint(l.Name, "-", i)
		// Whatever fails is tried again at the next tick.
		switch pod, err := s.pods.Pods(l.Namespace).Get(name); {
		case err != nil && i < wanted:
			pod = (&fixture.Namespace{Name: l.Namespace}).Pod(l.Name, templateOf(s.world, l))
			pod.Name, pod.OwnerReferences = name, ownedBy(l.Kind, l.Name)
			_ = s.Client.Create(ctx, pod)
		case err == nil && i >= wanted && pod.DeletionTimestamp == nil:
			_ = s.Client.Delete(ctx, pod.DeepCopy())
		}
	}
}

// behavior is how a pod fares. Until the history begins, all are ready at once.
func (s *side) behavior(pod *corev1.Pod) (b kubelet.Behavior) {
	l := s.world.Workload(pod.Labels[fixture.AppLabel])
	if l == nil {
		return b
	}
	if s.world.IsWebhook(l) {
		// The range is reserved for benchmarks, and nothing dials it.
		address := hash(string(pod.UID))
		b.IP = fmt.Sprintf("198.18.%d.%d", address>>8&0xff, address&0xff)
	}
	if !s.begun.Load() {
		return b
	}
	b.StartDelay, b.StopDelay = l.Start, l.Stop
	if i := s.world.InjectorRunBy(l); i != nil && i.Needs != nil {
		b.NeverReady = !recorder.Ready(pod) && s.ready(i.Needs) == 0
	}
	if started := pod.Status.StartTime; started != nil && pod.Spec.RestartPolicy == corev1.RestartPolicyNever && (l.Late || l.Kind == world.CronJob) && time.Since(started.Time) > runTime {
		b.Finish = corev1.PodSucceeded
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, i := range s.world.Injectors {
		if at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == i.Name }); at < 0 {
			if l.Has(world.NeedsSidecar) && pod.Annotations[i.Key()] != "" {
				b.CrashWithout = i.Name
			}
		} else if after, broken := s.injectors[i].crashes[containers[at].Image]; broken && !s.world.IsWebhook(l) {
			b.CrashWith, b.CrashAfter = i.Name, after
		}
	}
	return b
}
