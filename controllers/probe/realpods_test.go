package probe_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// replicaSet is a workload that asks for the first requirement's sidecar, and is probed whenever it gets a pod.
type replicaSet struct {
	*stage
	cache  *cache.Cache
	object *appsv1.ReplicaSet
	ref    model.Ref
	pods   int
}

// replicaSet returns one whose injector has just been seen to work.
func (s *stage) replicaSet() *replicaSet {
	r := &replicaSet{stage: s, cache: cache.New(), object: &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"}}}
	r.object.Spec.Template.Annotations = map[string]string{guard: "true"}
	r.object.Spec.Template.Spec.Containers = []corev1.Container{{Name: "app"}}
	owner := model.NewReplicaSet(r.object)
	r.ref = owner.Ref
	r.cache.SetNamespace("shop", model.NewNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
	r.cache.SetOwner(owner.Ref, owner)
	s.set(func() { s.up = true })
	s.ask("other")
	time.Sleep(5 * time.Second)
	return r
}

// create adds a pod, which the controller sees after a delay.
func (r *replicaSet) create(injected bool, delay time.Duration) {
	template := r.object.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	r.pods++
	pod.Namespace, pod.Name, pod.CreationTimestamp = "shop", fmt.Sprint("web-", r.pods), metav1.Now()
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(r.object, model.KindReplicaSet.WithVersion("v1"))}
	if injected {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar"})
	}
	r.cache.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
	time.Sleep(delay)
	for range 2 { // for the pod, and for its probe's result
		r.reconcile(pod.CreationTimestamp.Time)
		time.Sleep(time.Second)
	}
}

func (r *replicaSet) reconcile(probeAfter time.Time, blocked ...model.BlockedOwner) {
	w := r.cache.Workload(r.ref)
	requests := []model.ProbeRequest{{Workload: r.ref, Owner: w.Current, Namespace: w.Namespace, Wants: []string{guard}, NotBefore: probeAfter}}
	judged := compliance.Evaluate(requirements(v1alpha1.ProbeDryRun), w, nil, nil)
	r.See(r.ref, injector.SightingsOf(observed.Facts{Workload: judged, Probes: r.Results(r.ref)}, blocked, requests))
	r.Prober.Want(r.ref, requests)
}

func contradicted(how model.Contradiction) OmegaMatcher {
	return And(HaveField("Contradiction", how), HaveField("Intermittent", how != model.NoContradiction))
}

func TestAPodWithoutTheSidecarContradictsOnlyProbesThatMetTheSameInjector(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*replicaSet)
		delay  time.Duration
		want   model.Contradiction
	}{
		"between two good probes":    {want: model.PodsUninjected},
		"probed long after":          {delay: 5 * time.Second},
		"the endpoints had changed":  {before: func(r *replicaSet) { r.Signal(guard) }},
		"the webhook had changed":    {before: func(r *replicaSet) { r.WebhookChanged(guard) }},
		"its own probe lacks it too": {before: func(r *replicaSet) { r.set(func() { r.skipped["web"] = true }) }},
	} {
		play(t, func(g Gomega, s *stage) {
			r := s.replicaSet()
			if c.before != nil {
				c.before(r)
			}
			r.create(false, c.delay)
			g.Expect(s.Injector(guard)).To(contradicted(c.want), name)
			g.Expect(s.Injector(second)).To(BeZero(), name)
		})
	}
}

func TestThatContradictionEndsWithANewerPodOrAfterFiveMinutes(t *testing.T) {
	for name, end := range map[string]func(*replicaSet){
		"a newer pod": func(r *replicaSet) { r.create(true, 0) },
		"time":        func(*replicaSet) { time.Sleep(time.Minute) },
	} {
		play(t, func(g Gomega, s *stage) {
			r := s.replicaSet()
			r.create(false, 0)
			time.Sleep(4 * time.Minute)
			g.Expect(s.Injector(guard)).To(contradicted(model.PodsUninjected), name)
			end(r)
			g.Expect(s.Injector(guard)).To(contradicted(model.NoContradiction), name)
		})
	}
}

func TestARefusalContradictsProbesForAsLongAsItLasts(t *testing.T) {
	for name, end := range map[string]func(*replicaSet){
		"it gets its pods": func(r *replicaSet) { r.reconcile(time.Time{}) },
		"it is deleted":    func(r *replicaSet) { r.See(r.ref, nil) },
	} {
		play(t, func(g Gomega, s *stage) {
			r, told := s.replicaSet(), make(chan string, 100)
			s.InjectorChanged.Subscribe(context.Background(), func(name string) { told <- name })
			r.reconcile(time.Time{}, model.BlockedOwner{DespiteProbe: guard})
			time.Sleep(time.Hour)
			g.Expect(s.Injector(guard)).To(contradicted(model.PodsRefused), name)
			g.Expect(s.Injector(second)).To(BeZero(), name)
			g.Expect(told).To(HaveLen(1), name)
			end(r)
			time.Sleep(time.Second)
			g.Expect(s.Injector(guard)).To(contradicted(model.NoContradiction), name)
			g.Expect(told).To(HaveLen(2), name)
		})
	}
}
