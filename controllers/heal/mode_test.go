package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func requestAt(offset time.Duration) map[string]string {
	return map[string]string{v1alpha1.AnnotationHealRequestedAt: start.Add(offset).Format(time.RFC3339)}
}

func requested(offset time.Duration) edit {
	return owner(func(d *appsv1.Deployment) { d.Annotations = requestAt(offset) })
}

func createdAt(i int, offset time.Duration) edit {
	return onPod(i, func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(start.Add(offset)) })
}

var (
	reportOnly = mode(v1alpha1.ModeReport)
	unasked    = And(held(v1alpha1.ReasonReportOnly, "`sidecarguard heal deployment/web -n shop`"), HaveField("Request", BeZero()))
)

var _ = DescribeTable("A request for healing", decides,
	Entry("is named by ReportOnly", deployment("vv"), unasked, reportOnly),
	Entry("is not named where it could do nothing", newScene(model.KindJob, "v"), HaveField("Healing.Message", Not(ContainSubstring("sidecarguard heal"))), reportOnly),
	Entry("on the workload evicts", deployment("vv"), And(evicts("web-0"), HaveField("Request", model.HealRequest(start.Unix()))), reportOnly, requested(0)),
	Entry("on the namespace evicts", deployment("vv"), evicts("web-0"), reportOnly, edit(func(s *scene) { s.namespace.Annotations = requestAt(0) })),
	Entry("on a Rollout evicts", newScene(rollout, "vv"), evicts("web-0"), reportOnly, edit(func(s *scene) { s.OwnerOrders = &model.Orders{Request: model.HealRequest(start.Unix())} })),
	Entry("is looked for again on a Rollout, which is not watched", newScene(rollout, "vv"),
		And(held(v1alpha1.ReasonReportOnly, "rollout.argoproj.io/web"), HaveField("Needs.OwnerOrders", true), again(30*time.Second)), reportOnly),
	Entry("is not looked for on a bare pod", newScene(model.KindPod, "v"), HaveField("Needs.OwnerOrders", false), reportOnly),
	Entry("does not count on a Deployment's ReplicaSet, which keeps a copy", deployment("vv"), unasked, reportOnly, owner(func(r *appsv1.ReplicaSet) { r.Annotations = requestAt(0) })),
	Entry("keeps the last pod as Auto does, though the mode is Evict", deployment("v"), restarts(), mode(v1alpha1.ModeEvict), requested(0)),
	Entry("takes only older pods", deployment("vv"), evicts("web-1"), reportOnly, requested(-time.Minute), createdAt(0, -time.Minute)),
	Entry("says that the rest are newer", deployment("vs"), held(v1alpha1.ReasonReportOnly, "newer than the request"), reportOnly, requested(-time.Minute), createdAt(0, -time.Minute)),
	Entry("lasts for a day", deployment("vv"), evicts("web-0"), reportOnly, requested(0), after(24*time.Hour-time.Second)),
	Entry("ends after that", deployment("vv"), unasked, reportOnly, requested(0), after(24*time.Hour)),
	Entry("may be five minutes ahead", deployment("vv"), evicts("web-0"), reportOnly, requested(5*time.Minute)),
	Entry("is ignored while it is further ahead", deployment("vv"), And(unasked, again(time.Second)), reportOnly, requested(5*time.Minute+time.Second)),
	Entry("that is far ahead hides no other", deployment("vv"), evicts("web-0"), reportOnly, requested(0), edit(func(s *scene) { s.namespace.Annotations = requestAt(time.Hour) })),
	Entry("is ignored where it is no time", deployment("vv"), unasked, reportOnly,
		owner(func(d *appsv1.Deployment) {
			d.Annotations = map[string]string{v1alpha1.AnnotationHealRequestedAt: "true"}
		})),
	Entry("yields to a hold", deployment("vs"), And(held(v1alpha1.ReasonProtected, "web-0"), again(24*time.Hour)), reportOnly, requested(0), annotated(0, v1alpha1.AnnotationDoNotHeal, "true")),
	Entry("yields to the pace", deployment("vv"), held(v1alpha1.ReasonRateLimited, "maxConcurrentWorkloads"), reportOnly, requested(0), limit(func(l *model.Limit) { l.Slot = false })),
	Entry("yields to a window", deployment("vv"), held(v1alpha1.ReasonOutsideWindow, "windows"), reportOnly, requested(0), edit(func(s *scene) {
		s.specs[guard].Remediation.Windows = []v1alpha1.Window{{Kind: v1alpha1.WindowDeny, Schedule: "* * * * *", Duration: metav1.Duration{Duration: time.Hour}}}
	})),
	Entry("yields to a window that cannot be read", deployment("vv"), held(v1alpha1.ReasonReportOnly, "cannot be used"), reportOnly, requested(0), edit(func(s *scene) {
		s.specs[guard].Remediation.Windows = []v1alpha1.Window{{Kind: v1alpha1.WindowDeny, Schedule: "never", Duration: metav1.Duration{Duration: time.Hour}}}
	})),
	Entry("needs evidence", deployment("vv"), held(v1alpha1.ReasonInjectorUnavailable, "would not get"), reportOnly, requested(0), edit(uninjected)),
	Entry("heals a sidecar that is reported as outdated", deployment("ss"), evicts("web-0"), reportOnly, requested(0), edit(func(s *scene) {
		s.specs[guard].Remediation.OnOutdated = v1alpha1.OutdatedReport
		s.probe = func(r *model.ProbeResult) {
			r.Present[guard]["sidecar"], r.Containers["sidecar"] = "sidecar:2", "sidecar:2"
		}
	})),
)
