package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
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

var _ = It("disrupts nothing while real pods are refused in spite of good probes", func() {
	result := deployment("vv").decide(func(s *scene) {
		s.Injectors[guard] = model.Injector{Intermittent: true, Contradiction: model.PodsRefused}
	})
	Expect(result).To(And(held(v1alpha1.ReasonInjectorUnavailable, "real pods are refused"), HaveField("Action", BeNil())))
})

func injectorIsDown(s *scene) { s.Injectors[guard] = model.Injector{NotInjecting: true} }

func outFor8Seconds(r *model.ProbeResult) { *r = model.ProbeResult{Began: start.Add(-8 * time.Second)} }
