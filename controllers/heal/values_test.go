package heal_test

import (
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func trusting(value string) []corev1.EnvVar {
	if value == "" {
		return nil
	}
	return []corev1.EnvVar{{Name: "TRUST_CA", Value: value}, {Name: "POD", Value: value}}
}

// comparing gives each pod's sidecar a value.
func comparing(values ...string) edit {
	return func(s *scene) {
		s.specs[guard].Remediation.OnOutdated, s.specs[guard].Remediation.Compare = v1alpha1.OutdatedHeal, &v1alpha1.Compare{Env: []string{"TRUST_*"}}
		for i, value := range values {
			s.pods[i].Spec.Containers[1].Env = trusting(value)
		}
	}
}

// shown is what some probes in a row got: all but the last so long before the start, and the last at the start or with the next.
type shown struct {
	value  string
	probes int
	ago    time.Duration
}

func valuesOf(history ...shown) (values *model.Values) {
	compared := model.Compared{Env: cel.KeysLike([]string{"TRUST_*"})}
	for i, run := range history {
		spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}, {Name: "sidecar", Env: trusting(run.value)}}}
		for n := range run.probes {
			at := start.Add(-run.ago)
			if i == len(history)-1 && n == run.probes-1 {
				at = start
			}
			values = compared.Probed(nil, &spec, model.Instant(at.Unix()), at).After(values)
		}
	}
	return values
}

func probesShowed(history ...shown) edit {
	return probe(func(r *model.ProbeResult) { r.Values = map[string]*model.Values{guard: valuesOf(history...)} })
}

var (
	rotated   = probesShowed(shown{"old", 1, time.Hour}, shown{"new", 4, time.Minute})
	leftAlone = held("", "")
)

func comparesAgainIn(wait time.Duration) matcher {
	return HaveField("Probes", ContainElement(And(HaveField("Purpose", model.ToCompare), HaveField("NotBefore", BeTemporally("~", start.Add(wait), time.Millisecond)))))
}

func reportedValue(hash string, ago time.Duration) edit {
	return func(s *scene) {
		s.results = []v1alpha1.RequirementResult{{Name: guard, OutdatedValues: []v1alpha1.OutdatedValue{
			{Container: "sidecar", Name: "TRUST_CA", CurrentHash: hash, Since: metav1.NewTime(start.Add(-ago))},
		}}}
	}
}

func formerlyOld(s *scene) {
	former, _ := valuesOf(shown{"old", 1, 0}).Get(model.ValueName{Container: "sidecar", Name: "TRUST_CA"})
	s.results[0].OutdatedValues[0].FormerHash = former.Hash
}

// hashOfNew is pinned, since reports store it. A change needs another version.
const hashOfNew = "v1:2fd4119798d7a818"

var aimedAtNew edit = func(s *scene) {
	evicted(0, 1)(s)
	attempt(func(a *v1alpha1.HealingAttempt) {
		a.Values = []v1alpha1.OutdatedValue{{Container: "sidecar", Name: "TRUST_CA", CurrentHash: hashOfNew, Since: metav1.NewTime(start.Add(-time.Minute))}}
	})(s)
}

var _ = DescribeTable("A pod of an older revision", func(noted int, edits ...edit) {
	in := statefulSet("ss").probed(append(edits, comparing("old", "old"), oldRevision)...)
	Expect(in.Workload.Result(guard)).To(And(HaveField("Outdated", false), HaveField("OutdatedValues", HaveLen(noted))))
},
	Entry("is noted where the value has changed", 1, rotated),
	Entry("is not where only its template may differ", 0, probesShowed(shown{"new", 4, time.Minute})),
)

var _ = It("Names that differ with each probe are probed ever more slowly", func() {
	compared, probes := model.Compared{Annotations: cel.KeysLike([]string{"id-*"})}, 0
	late := 0
	var values *model.Values
	for at := start; at.Before(start.Add(24*time.Hour)) && probes < 1000; probes++ {
		values = compared.Probed(map[string]string{fmt.Sprint("id-", probes): ""}, &corev1.PodSpec{}, model.Instant(at.Unix()), at).After(values)
		wait := time.Hour
		for _, value := range values.Changing() {
			wait = min(wait, value.Wait())
		}
		if probes == 0 {
			wait = 0 // since the pods differ
		}
		if at = at.Add(wait + 100*time.Millisecond); at.After(start.Add(12 * time.Hour)) {
			late++
		}
	}
	Expect(probes).To(BeNumerically("<", 1000))
	Expect(late).To(BeNumerically("<=", 12*5), "a few an hour in the end")
})

var _ = DescribeTable("A compared value", decides,
	Entry("that is current leaves the pods alone, at one probe", deployment("ss"), And(leftAlone, Not(comparesAgainIn(0))), comparing("old", "old"), probesShowed(shown{"old", 1, 0})),
	Entry("that is outdated has just that pod replaced", deployment("ss"), evicts("web-1"), comparing("new", "old"), rotated),
	Entry("that the pod lacks counts", deployment("ss"), evicts("web-1"), comparing("new", ""), rotated),
	Entry("that the probe lacks counts", deployment("ss"), evicts("web-1"), comparing("", "old"), probesShowed(shown{"", 4, time.Minute})),
	Entry("from valueFrom counts as none", deployment("ss"), leftAlone, comparing("", "old"), probesShowed(shown{"", 4, time.Minute}),
		onPod(1, func(pod *corev1.Pod) {
			pod.Spec.Containers[1].Env[0] = corev1.EnvVar{Name: "TRUST_CA", ValueFrom: &corev1.EnvVarSource{}}
		})),
	Entry("in a container that the probe lacks does not count", deployment("ss"), leftAlone, comparing("new", "new"), rotated,
		onPod(1, func(pod *corev1.Pod) {
			pod.Spec.InitContainers = []corev1.Container{{Name: "other", Env: trusting("old")}}
		})),
	Entry("is not looked at under Ignore", deployment("ss"), And(leftAlone, HaveField("Probes", BeEmpty())), comparing("old", "old"), rotated,
		edit(func(s *scene) { s.specs[guard].Remediation.OnOutdated = v1alpha1.OutdatedIgnore })),
	Entry("that an edit has added is not judged by a probe from before it", deployment("ss"), leftAlone, comparing("new", "new"), rotated,
		edit(func(s *scene) { s.specs[guard].Remediation.Compare.Env = []string{"TRUST_*", "POD"} })),
	Entry("needs four probes", deployment("ss"), And(leftAlone, comparesAgainIn(0)), comparing("old", "old"), probesShowed(shown{"new", 3, time.Minute})),
	Entry("needs more than one second", deployment("ss"), And(leftAlone, comparesAgainIn(time.Second)), comparing("old", "old"), probesShowed(shown{"new", 4, 0})),
	Entry("that has changed is followed up although the pods have it", deployment("ss"), comparesAgainIn(0), comparing("new", "new"), probesShowed(shown{"old", 1, time.Hour}, shown{"new", 1, 0})),
	Entry("that keeps changing is not compared, and is probed ever more slowly", deployment("ss"), And(leftAlone, comparesAgainIn(20*time.Second)), comparing("a", "b"),
		probesShowed(shown{"1", 1, 0}, shown{"2", 1, 0}, shown{"3", 1, 0}, shown{"4", 1, 0}, shown{"5", 9, 0})),

	Entry("waits for a probe after a newer pod that differs", deployment("ss"), And(held(v1alpha1.ReasonRateLimited, "newer than the latest probe"), comparesAgainIn(time.Second)),
		comparing("old", "third"), rotated, createdAt(1, 0)),
	Entry("stops where that probe shows the same again", deployment("ss"), held(v1alpha1.ReasonBackingOff, "Pod web-1 was admitted after a probe, and yet differs from it in env TRUST_CA of container sidecar"),
		comparing("old", "third"), rotated, createdAt(1, -30*time.Second)),
	Entry("never condemns the newer pod", deployment("ss"), leftAlone, comparing("new", "third"), rotated, createdAt(1, -30*time.Second)),
	Entry("stops for a while where the newer pod has the former value", deployment("ss"), And(held(v1alpha1.ReasonBackingOff, "web-1"), comparesAgainIn(61*time.Second)),
		comparing("old", "old"), rotated, createdAt(1, -30*time.Second)),
	Entry("takes that pod once the injector has had time to settle", deployment("ss"), evicts("web-1"),
		comparing("new", "old"), probesShowed(shown{"old", 1, time.Hour}, shown{"new", 4, 3 * time.Minute}), createdAt(1, -150*time.Second)),
	Entry("stops for good where a pod got the former value even then", deployment("ss"), held(v1alpha1.ReasonBackingOff, "web-1"),
		comparing("old", "old"), probesShowed(shown{"old", 1, time.Hour}, shown{"new", 4, 3 * time.Minute}), createdAt(1, -30*time.Second)),
	Entry("stays stopped under a new leader, whose probes are all newer", deployment("ss"), held(v1alpha1.ReasonBackingOff, "web-1"),
		comparing("old", "third"), probesShowed(shown{"new", 4, 2 * time.Second}), createdAt(1, -30*time.Second), reportedValue(hashOfNew, time.Minute)),
	Entry("stays stopped where only the last attempt tells since when", deployment("ss"), held(v1alpha1.ReasonBackingOff, "web-1"),
		comparing("old", "third"), probesShowed(shown{"new", 4, 2 * time.Second}), createdAt(1, -30*time.Second), aimedAtNew, attempt(func(a *v1alpha1.HealingAttempt) {
			a.Outcome, a.Values[0].ContradictedBy = v1alpha1.OutcomeFailed, "gone"
		})),
	Entry("that has come back is not dated by an attempt that failed for another cause", deployment("ss"), evicts("web-1"),
		comparing("new", "third"), probesShowed(shown{"new", 4, 2 * time.Second}), createdAt(1, -30*time.Second), aimedAtNew, attempt(func(a *v1alpha1.HealingAttempt) {
			a.Outcome, a.FinishedAt = v1alpha1.OutcomeFailed, &a.StartedAt
		})),
	Entry("abandons the attempt whose replacement met a late replica", deployment("s"), And(ended(v1alpha1.OutcomeAbandoned, "old replica"), HaveField("Record.Failures", BeZero())),
		comparing("old"), rotated, createdAt(0, -5*time.Second), aimedAtNew),
	Entry("leaves that pod alone while only the report is known", deployment("ss"), leftAlone, comparing("new", "old"), createdAt(1, -30*time.Second), reportedValue(hashOfNew, time.Minute), edit(formerlyOld),
		edit(func(s *scene) { s.results[0].OutdatedValues[0].ContradictedBy = "web-1" })),
	Entry("fails the attempt whose replacement did not get it", statefulSet("s"), ended(v1alpha1.OutcomeFailed, "web-0 did not get what the probe got in env TRUST_CA"),
		comparing("old"), probesShowed(shown{"new", 4, 2 * time.Second}), createdAt(0, -5*time.Second), aimedAtNew),
	Entry("keeps the attempt open until a probe has followed that replacement", deployment("s"), ended(v1alpha1.OutcomePending, ""), comparing("old"), rotated, createdAt(0, 0), aimedAtNew),
	Entry("is still probed while healing has taken the only pod", statefulSet(""), HaveField("Probes", ContainElement(HaveField("Purpose", model.ToCompare))), comparing(), aimedAtNew),
	Entry("takes a pod that met a late replica, also under a new leader", deployment("ss"), evicts("web-1"),
		comparing("new", "old"), probesShowed(shown{"new", 4, 2 * time.Second}), createdAt(1, -150*time.Second), reportedValue(hashOfNew, 3*time.Minute), edit(formerlyOld)),
	Entry("stays reported where one probe gets the old one again", deployment("ss"), And(HaveField("Healing.Reason", v1alpha1.ReasonInjectorUnavailable), comparesAgainIn(0)),
		comparing("old", "old"), probesShowed(shown{"old", 1, 0}), reportedValue(hashOfNew, time.Minute)),
	Entry("is taken from the report until probes agree", deployment("ss"), evicts("web-1"), comparing("new", "old"), probesShowed(shown{"new", 1, 0}), reportedValue(hashOfNew, time.Minute)),
	Entry("is not taken from a report with another version of the hash", deployment("ss"), leftAlone, comparing("new", "new"), reportedValue("v0:1234", time.Minute)),
	Entry("is not healed while the probe for healing gets another", deployment("ss"), held(v1alpha1.ReasonInjectorUnavailable, "more than one value for env TRUST_CA"),
		comparing("old", "old"), probesShowed(shown{"third", 1, 0}), reportedValue(hashOfNew, time.Minute)),
	Entry("waits for a pod that lacks the sidecar", deployment("sv"), evicts("web-1"), comparing("old"), rotated),
	Entry("but not for one that has no room", daemonSet("vs"), evicts("web-1"), comparing(), onPod(1, func(pod *corev1.Pod) { pod.Spec.Containers[1].Env = trusting("old") }),
		edit(twoCores), requesting("1", "500m", corev1.PodSpec{}), occupied("600m", 0), edit(func(s *scene) {
			placed := s.probe
			rotated(s)
			values := s.probe
			s.probe = func(r *model.ProbeResult) { placed(r); values(r) }
		})),
	Entry("is healed on request where it is only reported", deployment("ss"), evicts("web-1"), reportOnly, comparing("new", "old"), rotated, requested(0),
		edit(func(s *scene) { s.specs[guard].Remediation.OnOutdated = v1alpha1.OutdatedReport })),
)

var _ = It("Survivors are shared by workloads that gain the same value, and by no others", func() {
	sidecar := func(value string) string {
		return deployment("ss").decide(comparing("old", "old"), soaking, probesShowed(shown{value, 4, time.Minute})).Action.Stakes[0].Sidecar
	}
	Expect(sidecar("new")).To(And(Equal(sidecar("new")), Not(Equal(sidecar("newer"))), Not(Equal(deployment("vv").decide(soaking).Action.Stakes[0].Sidecar))))
})

var _ = DescribeTable("A value that holds a clock has pods replaced only a few times", func(tick time.Duration, most int) {
	compared, steady := model.Compared{Env: cel.KeysLike([]string{"TRUST_*"})}, map[string]bool{}
	var values *model.Values
	for at := start; at.Before(start.Add(24 * time.Hour)); at = at.Add(250 * time.Millisecond) {
		spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "sidecar", Env: trusting(fmt.Sprint(at.Truncate(tick).Unix()))}}}
		values = compared.Probed(nil, &spec, model.Instant(at.Unix()), at).After(values)
		value, _ := values.Get(model.ValueName{Container: "sidecar", Name: "TRUST_CA"})
		if value.Steady() {
			steady[value.Hash] = true
		}
		at = at.Add(min(value.Wait(), tick/4))
		if value.Steady() {
			at = at.Add(tick / 4)
		}
	}
	Expect(steady).To(HaveLen(most))
},
	Entry("of minutes", time.Minute, 6),
	Entry("of ten minutes", 10*time.Minute, 9),
)

// unlabelled has the requirement ask by a namespace label that is not there.
func unlabelled(s *scene) {
	spec := s.specs[guard]
	spec.Annotation, spec.When, spec.Remediation.OnOutdated = nil, "'mesh' in namespaceObject.metadata.?labels.orValue({})", v1alpha1.OutdatedHeal
}

func onSpec(change func(*v1alpha1.SidecarRequirementSpec)) edit {
	return func(s *scene) { change(s.specs[guard]) }
}

var (
	leftOver = And(held(v1alpha1.ReasonReportOnly, "no longer asked for"), HaveField("Probes", Not(ContainElement(HaveField("Purpose", model.ToHeal)))))
	selected = onSpec(func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.NamespaceSelector, spec.Remediation.OnOutdated = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"mesh": "on"}}, v1alpha1.OutdatedHeal
	})
)

var _ = DescribeTable("A sidecar that is no longer asked for", decides,
	Entry("is reported where only some pods have it", deployment("ssv"), leftOver, edit(unlabelled)),
	Entry("is not healed on request", deployment("ssv"), leftOver, edit(unlabelled), requested(0)),
	Entry("is reported where being selected was asking", deployment("ssv"), leftOver, selected, onSpec(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation = nil })),
	Entry("is not where the workload asks, outside the selector", deployment("ssv"), leftAlone, selected),
	Entry("stays where the report says that it was inside", deployment("ssv"), leftOver, selected, edit(func(s *scene) {
		s.results = []v1alpha1.RequirementResult{{Name: guard, Reason: v1alpha1.ReasonSidecarNotRequested, Pods: []string{"web-0"}}}
	})),
	Entry("is not where all have it", deployment("sst"), leftAlone, edit(unlabelled)),
	Entry("is not where none has it", deployment("vv"), leftAlone, edit(unlabelled)),
	Entry("is not under Ignore", deployment("ssv"), leftAlone, edit(unlabelled), onSpec(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.OnOutdated = "" })),
	Entry("is not under an exception", deployment("ssv"), leftAlone, edit(unlabelled), onSpec(func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Exceptions = []v1alpha1.Exception{{Namespace: "shop", Until: "2999-01-01", Reason: "migration"}}
	})),
	Entry("is not in an excluded namespace", deployment("ssv"), leftAlone, edit(unlabelled), onSpec(func(spec *v1alpha1.SidecarRequirementSpec) { spec.ExcludeNamespaces = []string{"shop"} })),
	Entry("is not where the template brings it", deployment("ssv"), leftAlone, edit(unlabelled), owner(func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers = slices.Concat(d.Spec.Template.Spec.Containers, []corev1.Container{{Name: "sidecar"}})
	})),
)
