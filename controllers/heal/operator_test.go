package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var podSet = schema.GroupKind{Group: "example.com", Kind: "PodSet"}

func operated(pods string) *scene {
	s := newScene(model.KindPod, pods)
	for _, pod := range s.pods {
		pod.OwnerReferences = ownedBy(podSet, "web")
	}
	return s
}

func evictOwners(s *scene) {
	s.specs[guard].Remediation.EvictOwners = []v1alpha1.OwnerKind{{APIGroup: podSet.Group, Kind: podSet.Kind}}
}

func unsure(injector model.Injector) edit {
	return func(s *scene) {
		s.Injectors[guard] = injector
		s.probe = func(r *model.ProbeResult) { r.Present, r.Unsure = nil, []string{guard} }
	}
}

var _ = DescribeTable("An operator's pods", decides,
	Entry("are left alone", operated("vv"), held(v1alpha1.ReasonUnknownController, "evictOwners")),
	Entry("are left alone if they are meant to finish", operated("v"), held(v1alpha1.ReasonUnknownController, "PodSet"), edit(evictOwners),
		onPod(0, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })),
	Entry("are evicted under evictOwners", operated("vv"), evicts("web-0"), edit(evictOwners)),
	Entry("go one at a time even if they are not ready", operated("uu"), evicts("web-0"), edit(evictOwners)),
	Entry("are each tried on a copy of their own", operated("vv"), held(v1alpha1.ReasonInjectorUnavailable, "A copy of pod web-0"), edit(evictOwners),
		edit(func(s *scene) { s.skipped, s.pods[1].Spec = "web-0", operated("s").pods[0].Spec })),
	Entry("do not wait for one that the injector skips", operated("vv"), evicts("web-1"), edit(evictOwners), edit(func(s *scene) { s.skipped = "web-0" })),
	Entry("do not go by a newest pod of another role", operated("vn"), held(v1alpha1.ReasonInjectorUnavailable, ""), edit(evictOwners), unsure(model.Injector{Injecting: true}),
		onPod(0, func(pod *corev1.Pod) { pod.Spec.Containers = []corev1.Container{{Name: "head"}} })),
	Entry("keep their last ready pod, with no advice to restart", operated("v"), held(v1alpha1.ReasonLastReadyPod, "mode to Evict to accept"), edit(evictOwners)),
	Entry("wait for a pod to come back", operated("vv"), held(v1alpha1.ReasonEvicting, "gone"), edit(evictOwners), evicted(2, 1)),
	Entry("stop for good if it does not", operated("vv"), held(v1alpha1.ReasonBackingOff, "has not recreated pod gone"), edit(evictOwners), failedAt(time.Hour),
		attempt(func(a *v1alpha1.HealingAttempt) { a.RemainingViolators, a.ExpectedAvailable = 2, 1 })),
	Entry("go by the newest pod and the injector where a copy shows nothing", operated("vn"), evicts("web-0"), edit(evictOwners), unsure(model.Injector{Injecting: true})),
	Entry("are held then if the injector's state is not known", operated("vn"), held(v1alpha1.ReasonInjectorUnavailable, ""), edit(evictOwners), unsure(model.Injector{})),
	Entry("or if the newest pod lacks the sidecar", operated("sv"), held(v1alpha1.ReasonInjectorUnavailable, ""), edit(evictOwners), unsure(model.Injector{Injecting: true})),
)

var _ = DescribeTable("An operator that has lost a pod",
	func(expected matcher, e edit) {
		s := operated("sss")
		Expect(s.decide(e).Blocked).To(BeEmpty(), "it lacks nothing yet")
		s.State, s.pods = s.decide().State, s.pods[1:]
		Expect(s.decide()).To(expected)
	},
	Entry("is blocked in an outage, and never woken", blocked(false), edit(uninjected)),
	Entry("has scaled down if a copy gets the sidecar", HaveField("Blocked", BeEmpty()), after(0)),
	Entry("is not blocked by a copy that was never served", HaveField("Blocked", BeEmpty()), unsure(model.Injector{Injecting: true})),
	Entry("unless the injector is down", blocked(false), unsure(model.Injector{NotInjecting: true})),
)

var _ = DescribeTable("A Rollout of one replica is told what works", decides,
	Entry("under Auto", newScene(rollout, "v"), held(v1alpha1.ReasonLastReadyPod, "mode to Evict to accept")),
	Entry("under Restart", newScene(rollout, "v"), held(v1alpha1.ReasonCannotRestart, "mode to Evict to accept"), mode(v1alpha1.ModeRestart)),
)
