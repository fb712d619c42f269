package heal_test

import (
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func healedJustNow(s *scene) {
	attempt(func(a *v1alpha1.HealingAttempt) {
		a.Outcome, a.FinishedAt = v1alpha1.OutcomeHealed, new(metav1.NewTime(start))
	})(s)
}

func flapped(ago time.Duration) edit {
	return func(s *scene) { s.Injectors[guard] = model.Injector{FlappedAt: start.Add(-ago)} }
}

func inARow(n int) edit { return probe(func(r *model.ProbeResult) { r.InARow = n }) }

func asksInARow(n int) matcher {
	return And(HaveField("Action", BeNil()), HaveField("Probes", ContainElement(HaveField("InARow", n))))
}

var _ = DescribeTable("An injector that may fail by chance", decides,
	Entry("gets three probes before any restart", deployment("v"), asksInARow(3), inARow(2)),
	Entry("gets more for each pod that is fine", deployment("vss"), asksInARow(14), mode(v1alpha1.ModeRestart), inARow(13)),
	Entry("and then the restart", deployment("vss"), restarts(), mode(v1alpha1.ModeRestart), inARow(14)),
	Entry("gets no restart soon after it came out both ways", deployment("v"), And(held(v1alpha1.ReasonInjectorUnavailable, "steady for 1m"), again(50*time.Second)), flapped(10*time.Second)),
	Entry("gets one a minute later", deployment("v"), restarts(), flapped(time.Minute)),
	Entry("gets an eviction only after a clean run", deployment("vv"), asksInARow(3), flapped(0), inARow(2)),
	Entry("and then the eviction", deployment("vv"), evicts("web-0"), flapped(0), inARow(3)),
)

// stuckRestart is a restart of 10 s ago, whose one new pod is the scene's last.
func stuckRestart(s *scene) {
	evicted(0, 0)(s)
	last := &s.record.Attempts[0]
	last.Action, last.Pods, last.Generation = v1alpha1.HealingRestart, nil, 2
	old := int32(len(s.pods) - 1)
	next := replicaSet("web-b", 1, ownedBy(model.KindDeployment, "web"))
	next.Spec.Template.Annotations[model.AnnotationRestartedAt] = model.Stamp(last)
	owner(func(d *appsv1.Deployment) {
		d.Generation, d.Spec.Replicas, d.Spec.Template = 2, &old, next.Spec.Template
	})(s)
	owner(func(set *appsv1.ReplicaSet) { set.Spec.Replicas = &old })(s)
	s.owners = append(s.owners, next)
	s.pods[old].OwnerReferences, s.pods[old].Annotations = ownedBy(model.KindReplicaSet, "web-b"), maps.Clone(next.Spec.Template.Annotations)
}

var _ = DescribeTable("A restart", decides,
	Entry("goes on within its deadline", deployment("vd"), And(held(v1alpha1.ReasonRestarting, ""), HaveField("TakeBack", BeNil())), edit(stuckRestart)),
	Entry("is taken back after it", deployment("vd"), And(ended(v1alpha1.OutcomeFailed, "taken back"), HaveField("TakeBack", HaveValue(BeEmpty()))), edit(stuckRestart), after(10*time.Minute)),
	Entry("is taken back where it would cost fine pods their sidecar", deployment("vssv"), And(ended(v1alpha1.OutcomeFailed, "without the sidecar"), HaveField("TakeBack", Not(BeNil()))), edit(stuckRestart)),
	Entry("is left where that would replace a pod that serves", deployment("vn"), And(ended(v1alpha1.OutcomeFailed, "did not become"), HaveField("TakeBack", BeNil())), edit(stuckRestart), after(10*time.Minute)),
	Entry("or a protected one", deployment("vssv"), HaveField("TakeBack", BeNil()), edit(stuckRestart), annotated(3, v1alpha1.AnnotationDoNotHeal, "true")),
	Entry("or any, during a pause", deployment("vssv"), HaveField("TakeBack", BeNil()), edit(stuckRestart), pause(model.HoldForever)),
	Entry("is left where no pod has one to lose", deployment("vv"), And(ended(v1alpha1.OutcomeFailed, "without the sidecar"), HaveField("TakeBack", BeNil())), edit(stuckRestart)),
)

func webhook(s *scene) { s.called = []cel.Exemption{"shop/app=web"} }

var _ = DescribeTable("The last ready pod of a webhook", decides,
	Entry("is not evicted", deployment("v"), held(v1alpha1.ReasonLastReadyPod, "The API server calls these pods"), mode(v1alpha1.ModeEvict), edit(webhook)),
	Entry("is not taken by a restart", deployment("v"), held(v1alpha1.ReasonLastReadyPod, "The API server calls these pods"), mode(v1alpha1.ModeRestart), edit(recreate), edit(webhook)),
	Entry("is replaced by a surge", deployment("v"), restarts(), mode(v1alpha1.ModeRestart), edit(webhook)),
	Entry("may go once there is a second", deployment("vs"), evicts("web-0"), mode(v1alpha1.ModeEvict), edit(webhook)),
	Entry("holds no other workload of its namespace", deployment("v"), evicts("web-0"), mode(v1alpha1.ModeEvict), edit(func(s *scene) { s.called = []cel.Exemption{"shop/app=other"} })),
)
