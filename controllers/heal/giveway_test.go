package heal_test

import (
	"errors"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const never = time.Duration(-1)

// wanting has every owner want so many pods, and a ReplicaSet say that we have refused one.
func wanting(pods int32) edit {
	return func(s *scene) {
		for _, object := range s.owners {
			switch o := object.(type) {
			case *appsv1.Deployment:
				o.Spec.Replicas = &pods
			case *appsv1.ReplicaSet:
				o.Spec.Replicas = &pods
				o.Status.Conditions = []appsv1.ReplicaSetCondition{{
					Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: "ValidatingAdmissionPolicy 'sidecarguard-guard'",
				}}
			case *appsv1.StatefulSet:
				o.Spec.Replicas = &pods
			case *appsv1.DaemonSet:
				o.Status.DesiredNumberScheduled = pods
			}
		}
	}
}

// outage puts a scene under the default action, with a ready node and an injector that is down.
func outage(s *scene, edits ...edit) *scene {
	s.specs[guard].Admission.Action = v1alpha1.ActionDenyOnceVerified
	s.nodes = append(s.nodes, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "spare"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})
	s.probe = func(r *model.ProbeResult) {
		*r = model.ProbeResult{Outcome: model.Outage, Began: r.Began, Ended: r.Ended, Lacking: map[string][]string{guard: nil}}
	}
	for _, apply := range edits {
		apply(s)
	}
	return s
}

func onSpare(change func(*corev1.Node)) edit {
	return func(s *scene) { change(s.nodes[len(s.nodes)-1]) }
}

func letThrough(result heal.Result) []string {
	if record := result.GiveWay[guard].LetThrough; record != nil {
		return record.Owners
	}
	return nil
}

// step decides with the state that the last step left.
func (s *scene) step(edits ...edit) heal.Result {
	result := s.decide(edits...)
	s.State, s.record = result.State, result.Record
	return result
}

// givesWayIn decides whenever the decision asks to, for a while, and returns when it let the workload through.
func (s *scene) givesWayIn(while time.Duration) time.Duration {
	for began := s.Now; s.Now.Sub(began) <= while; {
		result := s.step()
		if len(letThrough(result)) > 0 {
			return s.Now.Sub(began)
		}
		s.Now = model.Sooner(result.RequeueAt, s.Now.Add(while+time.Second))
	}
	return never
}

var _ = Describe("Giving way", func() {
	const wait, noticed = v1alpha1.DefaultGiveWayAfter, 3 * time.Second
	stopped := onSpare(func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown })
	injector := func(i model.Injector) edit { return func(s *scene) { s.Injectors[guard] = i } }
	admission := func(a v1alpha1.Admission) edit { return func(s *scene) { s.specs[guard].Admission = a } }
	tainted := onSpare(func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "system", Effect: corev1.TaintEffectNoSchedule}}
	})
	template := func(change func(*corev1.PodSpec)) edit {
		return owner(func(rs *appsv1.ReplicaSet) { change(&rs.Spec.Template.Spec) })
	}
	var unchanged edit = func(*scene) {}
	restarting := func(s *scene) {
		last := &s.record.Attempts[0]
		last.Action, last.Pods = v1alpha1.HealingRestart, nil
		owner(func(d *appsv1.Deployment) {
			d.Generation, d.Spec.Template.Annotations[model.AnnotationRestartedAt] = 2, model.Stamp(last)
		})(s)
	}
	surging := func(s *scene) {
		next := replicaSet("web-b", 3, ownedBy(model.KindDeployment, "web"))
		wanting(3)(&scene{owners: []model.Object{next}})
		s.owners = append(s.owners, next)
	}

	It("tries a refused wake-up again, and quotes the refusal each time", func() {
		s := outage(deployment(""), wanting(2))
		Expect(s.givesWayIn(wait)).To(Equal(wait))
		s.Now = s.Now.Add(noticed)
		for range 3 {
			result := s.decide()
			Expect(result.Blocked).To(ConsistOf(HaveField("Wake", true)))
			result = result.AfterFailedWake(s.State, errors.New("not in this house"), true)
			Expect(result.Healing.Message).To(ContainSubstring("not in this house"))
			s.State, s.Now = result.State, s.Now.Add(50*time.Millisecond)
		}
	})

	DescribeTable("comes",
		func(s *scene, want time.Duration) { Expect(s.givesWayIn(wait + time.Minute)).To(Equal(want)) },
		Entry("with no pod", outage(deployment(""), wanting(2)), wait),
		Entry("with one of three ready", outage(deployment("s"), wanting(3)), wait),
		Entry("with pods that are not ready", outage(deployment("ddd"), wanting(4)), wait),
		Entry("not while the policy cannot be written", outage(deployment(""), wanting(2), func(s *scene) {
			s.status.PolicyFrozen, s.status.AdmissionAction = true, v1alpha1.ActionDeny
		}), never),
		Entry("not with half ready", outage(deployment("ss"), wanting(4)), never),
		Entry("not to a surge, however large", outage(deployment("ss"), surging), never),
		Entry("not to an Argo Rollout's preview", outage(newScene(rollout, "sssd"), func(s *scene) {
			preview := replicaSet("web-b", 4, ownedBy(rollout, "web"))
			s.owners = append(s.owners, preview)
			for _, set := range s.owners {
				set.SetAnnotations(map[string]string{"rollout.argoproj.io/desired-replicas": "4"})
			}
			wanting(4)(s)
		}), never),
		Entry("to a rollout whose old pods are down", outage(deployment("dd"), surging), wait),
		Entry("to a StatefulSet", outage(statefulSet("s"), wanting(3)), noticed+wait),
		Entry("to a DaemonSet that lacks any pod", outage(newScene(model.KindDaemonSet, "sss"), wanting(4)), noticed+wait),
		Entry("to a Job", outage(newScene(model.KindJob, "")), noticed+wait),
		Entry("where probes are served and real pods are not", outage(deployment(""), wanting(2), probe(func(*model.ProbeResult) {})), wait),
		Entry("as it is set", outage(deployment(""), wanting(2),
			admission(v1alpha1.Admission{GiveWayAfter: &metav1.Duration{Duration: 5 * time.Second}})), 5*time.Second),
		Entry("not under 0s", outage(deployment(""), wanting(2), admission(v1alpha1.Admission{GiveWayAfter: &metav1.Duration{}})), never),
		Entry("not under Deny", outage(deployment(""), wanting(2), admission(v1alpha1.Admission{Action: v1alpha1.ActionDeny})), never),

		Entry("not while the nodes are stopped", outage(deployment(""), wanting(2), stopped), never),
		Entry("not while they are cordoned", outage(deployment(""), wanting(2), onSpare(func(n *corev1.Node) { n.Spec.Unschedulable = true })), never),
		Entry("not with only a tainted pool", outage(deployment(""), wanting(2), tainted), never),
		Entry("unless the pod tolerates it", outage(deployment(""), wanting(2), tainted,
			template(func(p *corev1.PodSpec) {
				p.Tolerations = []corev1.Toleration{{Key: "system", Operator: corev1.TolerationOpExists}}
			})), wait),
		Entry("not while its own pool is at zero", outage(deployment(""), wanting(2),
			template(func(p *corev1.PodSpec) { p.NodeSelector = map[string]string{"pool": "gpu"} })), never),
		Entry("with no node, where the injector has one", outage(deployment(""), wanting(2), stopped, injector(model.Injector{HasNode: true})), wait),
		Entry("or serves others", outage(deployment(""), wanting(2), stopped, injector(model.Injector{Injecting: true})), wait),
		Entry("not without an API server", outage(deployment(""), wanting(2), func(s *scene) { s.WatchFailing = true }), never),

		Entry("after a minute for a pod that healing took", outage(deployment("vvv"), wanting(4), evicted(3, 1)), time.Minute),
		Entry("or that its restart took", outage(deployment("vvv"), wanting(4), evicted(3, 1), restarting), time.Minute),
		Entry("unless the restart would go on to a pod with the sidecar", outage(deployment("vvs"), wanting(4), evicted(3, 1), restarting), never),
		Entry("not for a pod that went long after an attempt had failed", outage(deployment("vvv"), wanting(4), evicted(3, 1), failedAt(time.Hour)), never),
		Entry("but not at night", outage(deployment("vvv"), wanting(4), evicted(3, 1), stopped), never),
		Entry("nor under 0s", outage(deployment("vvv"), wanting(4), evicted(3, 1), admission(v1alpha1.Admission{GiveWayAfter: &metav1.Duration{}})), never),
	)

	It("counts the evening and the morning, and not the night", func() {
		s := outage(deployment(""), wanting(2))
		Expect(s.givesWayIn(4*time.Minute - time.Second)).To(Equal(never))
		stopped(s)
		Expect(s.givesWayIn(time.Hour)).To(Equal(never))
		onSpare(func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionTrue })(s)
		Expect(s.givesWayIn(time.Hour)).To(Equal(6 * time.Minute))
	})

	It("names one time while its clock runs, and a later one after a time that was not watched", func() {
		s := outage(deployment(""), wanting(2))
		Expect(s.step().GiveWay[guard].At).To(Equal(start.Add(wait)))
		Expect(s.step(after(7 * time.Second)).GiveWay[guard].At).To(Equal(start.Add(wait)))
		Expect(s.step(after(time.Hour)).GiveWay[guard].At).To(Equal(start.Add(time.Hour + wait - 17*time.Second)))
	})

	It("wakes the owner once the policy can have changed", func() {
		s := outage(deployment(""), wanting(2))
		Expect(s.givesWayIn(time.Hour)).To(Equal(wait))
		woken := func(result heal.Result) bool {
			return slices.ContainsFunc(result.Blocked, func(o model.BlockedOwner) bool { return o.Wake })
		}
		Expect(woken(s.step(after(wait + time.Second)))).To(BeFalse())
		Expect(woken(s.step(after(wait + 3*time.Second)))).To(BeTrue())
		Expect(woken(s.step(after(wait + 4*time.Second)))).To(BeFalse())
	})

	DescribeTable("then",
		func(pods string, change edit, owners ...string) {
			s := outage(statefulSet(""), wanting(3))
			Expect(s.givesWayIn(time.Hour)).NotTo(Equal(never))
			for i, letter := range pods {
				s.addPod(i, letter)
			}
			result := s.step(change)
			Expect(letThrough(result)).To(HaveExactElements(owners))
			Expect(result.GiveWay[guard].LetThrough).NotTo(BeNil(), "it is remembered while pods lack the sidecar")
		},
		Entry("lasts while the next pod waits for this one", "u", unchanged, "web"),
		Entry("lasts past half of the pods", "vv", unchanged, "web"),
		Entry("ends with the wanted pods", "vvu", unchanged),
		Entry("ends once a probe gets the sidecar", "u", probe(func(*model.ProbeResult) {})),
		Entry("ends under Deny", "u", admission(v1alpha1.Admission{Action: v1alpha1.ActionDeny})),
	)
})
