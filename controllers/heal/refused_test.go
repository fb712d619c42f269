package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const ourRefusal = "ValidatingAdmissionPolicy 'sidecarguard-" + guard + "' denied request"

func failedCreate(refusal model.Refusal, at time.Duration) edit {
	return func(s *scene) {
		s.refusals = map[types.UID]model.LatestRefusal{s.owners[len(s.owners)-1].GetUID(): {Refusal: refusal, At: start.Add(at)}}
	}
}

var _ = DescribeTable("An owner that still lacks its pod after a wake on a good probe", func(latest edit, expected matcher) {
	s := deployment("s")
	s.State = s.decide(refused).State
	Expect(s.decide(latest, after(4*time.Second))).To(expected)
},
	Entry("contradicts the probes if our policy has refused it since", failedCreate(ourRefusal, time.Second),
		And(HaveField("Blocked", ConsistOf(HaveField("DespiteProbe", guard))), held(v1alpha1.ReasonInjectorUnavailable, "Intermittent"))),
	Entry("stays blocked, and contradicts nothing, if it has not tried again", failedCreate(ourRefusal, -time.Second),
		And(blocked(true), HaveField("Blocked", ConsistOf(HaveField("DespiteProbe", ""))))),
	Entry("contradicts nothing until a probe has followed the refusal", failedCreate(ourRefusal, 4*time.Second),
		HaveField("Blocked", ConsistOf(HaveField("DespiteProbe", "")))),
	Entry("is not blocked by us if its latest refusal is another's", failedCreate("exceeded quota", time.Second),
		HaveField("Blocked", ConsistOf(HaveField("By", BeEmpty())))),
)

var _ = DescribeTable("An owner whose probe a quota refuses", func(latest edit, expected matcher) {
	s, overQuota := deployment("s"), probe(func(r *model.ProbeResult) { r.Outcome, r.Detail = model.Refused, "exceeded quota" })
	s.State = s.decide(refused, overQuota).State
	Expect(s.decide(latest, after(4*time.Second))).To(expected)
},
	Entry("is blocked, and woken, while it waits on account of our refusal", failedCreate(ourRefusal, -time.Second), blocked(true)),
	Entry("is neither once it has met the quota itself", failedCreate("exceeded quota", time.Second), HaveField("Blocked", BeEmpty())),
)

var _ = It("disrupts nothing while real pods are refused in spite of good probes", func() {
	result := deployment("vv").decide(func(s *scene) {
		s.Injectors[guard] = model.Injector{Intermittent: true, Contradiction: model.PodsRefused}
	})
	Expect(result).To(And(held(v1alpha1.ReasonInjectorUnavailable, "real pods are refused"), HaveField("Action", BeNil())))
})

func injectorIsDown(s *scene) { s.Injectors[guard] = model.Injector{NotInjecting: true} }

func outFor8Seconds(r *model.ProbeResult) { *r = model.ProbeResult{Began: start.Add(-8 * time.Second)} }

var _ = Describe("Kubernetes drops most Events of an object after the 25th, so an owner", func() {
	// wokenInVain has the injector come back at the start, and the owner woken twice since.
	wokenInVain := func(s *scene) *scene {
		for _, at := range []time.Duration{0, 4 * time.Second, 8 * time.Second} {
			s.State = s.decide(after(at), probe(func(*model.ProbeResult) {})).State
		}
		return s
	}
	lacksOne := owner(func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(2)) })
	blockedBy := func(requirements ...string) matcher {
		return WithTransform(func(result heal.Result) (by []string) {
			for _, o := range result.Blocked {
				by = append(by, o.By...)
			}
			return by
		}, HaveExactElements(requirements))
	}

	It("that was blocked stays so, though its newest Event is an older refusal by quota, until one must have come", func() {
		s := deployment("s")
		s.State = s.decide(refused, uninjected, failedCreate("exceeded quota", -time.Minute)).State
		Expect(wokenInVain(s).decide()).To(blockedBy(guard))
		Expect(s.decide(after(8 * time.Minute))).To(blockedBy())
	})

	It("that has got one pod since our policy's newest Event, and not the next, is blocked", func() {
		s := statefulSet("n")
		lacksOne(s)
		failedCreate(ourRefusal, -time.Minute)(s)
		Expect(wokenInVain(s).decide()).To(blockedBy(guard))
	})

	It("is not blocked by an Event of ours that is too old to have muted the next", func() {
		s := statefulSet("n")
		lacksOne(s)
		failedCreate(ourRefusal, -time.Hour)(s)
		Expect(wokenInVain(s).decide()).To(blockedBy())
	})

	It("that cannot be probed is blocked in an outage, whatever its newest Event says", func() {
		forbidden := probe(func(r *model.ProbeResult) {
			*r = model.ProbeResult{Outcome: model.Forbidden, Began: start, Ended: start}
		})
		Expect(deployment("s").decide(refused, forbidden, failedCreate("exceeded quota", -time.Minute), injectorIsDown)).To(blockedBy(guard))
	})
})

var _ = Describe("A blocked CronJob", func() {
	var s *scene
	hasJob := func(name string) edit {
		return func(s *scene) {
			job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), OwnerReferences: ownedBy(model.KindCronJob, "web")}}
			job.Spec.Template = podTemplate()
			s.owners = append(s.owners[:1], job)
		}
	}
	noJob := func(s *scene) { s.owners = s.owners[:1] }
	step := func(edits ...edit) heal.Result {
		result := s.decide(edits...)
		s.State = result.State
		return result
	}
	BeforeEach(func() {
		s = newScene(model.KindCronJob, "")
		cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"}}
		cron.Spec.JobTemplate.Spec.Template = podTemplate()
		s.owners = []model.Object{cron}
		step(hasJob("web-1"), uninjected)
		Expect(step(after(4 * time.Second))).To(blocked(false))
	})

	It("stays so from one Job to the next", func() {
		Expect(step(noJob)).To(And(blocked(false), held(v1alpha1.ReasonInjectorUnavailable, "")))
		Expect(step(after(5*time.Second), hasJob("web-2"))).To(blocked(false))
	})

	It("is not, once no Job has followed", func() {
		step(noJob)
		Expect(step(after(10 * time.Second)).Blocked).To(BeEmpty())
	})
})
