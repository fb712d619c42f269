package workload

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/probe"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

var _ = It("counts every workload to verify, though another requirement becomes ready during the pass", func(ctx SpecContext) {
	r := &Reconciler{
		Cache: cache.New(), Requirements: cache.NewRequirements(ctx, nil, cel.Scope{ControllerNamespace: "guard"}), Counts: report.NewCounts(),
		Reports: &report.Writer{Reports: cache.NewStore[*v1alpha1.SidecarReport](nil, &v1alpha1.SidecarReportList{})},
		queue:   priorityqueue.New[model.Ref](""),
	}
	DeferCleanup(r.queue.ShutDown)
	r.Prober = probe.NewProber(ctx, func(context.Context, model.ProbeRequest) model.ProbeResult { return model.ProbeResult{} }, r.Requirements.Current)
	apply := func(name string, ready metav1.ConditionStatus) *model.Requirements {
		r.Requirements.Put(cache.Key{Name: name}, &v1alpha1.SidecarRequirement{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: v1alpha1.SidecarRequirementSpec{
				Selector: &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"asks": v1alpha1.LabelValue(name)}}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
				Admission: v1alpha1.Admission{Action: v1alpha1.ActionDenyOnceVerified},
			},
			Status: v1alpha1.SidecarRequirementStatus{Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: ready}}},
		})
		return r.Requirements.Current()
	}
	web := model.NewReplicaSet(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(0)), Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"asks": guard}}}},
	})
	r.Cache.SetNamespace("shop", model.NewNamespace(&corev1.Namespace{}))
	r.Cache.SetOwner(web.Ref, web)

	apply(guard, metav1.ConditionTrue)
	first, later := apply("other", metav1.ConditionFalse), apply("other", metav1.ConditionTrue)
	Expect(later.Rebased(first)).To(BeFalse())
	Expect(later.Version).To(BeNumerically(">", first.Version))
	r.Counts.SetVerifications(model.Ref{Name: "reconciled meanwhile"}, later, nil)
	r.countAndQueue(nil, first, web.Ref)
	sum, _ := r.Counts.Verification(guard, later, time.Time{})
	Expect(sum.AwaitProbe).To(ConsistOf(web.Ref))
})
