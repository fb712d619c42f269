package heal_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

type verificationCase struct {
	// pods tells, oldest first, whether each has the sidecar.
	pods  []bool
	probe *model.ProbeResult

	loading, canary, verified, injector, notAsking, lone, operated, oneShot bool
	// exempt is what the status says that the policy exempts.
	exempt string

	want model.VerificationOutcome
}

func TestVerification(t *testing.T) {
	now := time.Unix(1000, 0)
	var (
		pending   = &model.ProbeResult{Began: now}
		injected  = &model.ProbeResult{Outcome: model.Admitted, Began: now, Present: model.CurrentImages{"guard": nil}}
		old       = &model.ProbeResult{Outcome: model.Admitted, Began: time.Unix(1, 0), Present: injected.Present}
		skipped   = &model.ProbeResult{Outcome: model.Admitted, Began: now, Lacking: map[string][]string{"guard": nil}}
		unasked   = &model.ProbeResult{Outcome: model.Admitted, Began: now}
		refused   = &model.ProbeResult{Outcome: model.Refused, Began: now}
		forbidden = &model.ProbeResult{Outcome: model.Forbidden, Began: now}
		failed    = &model.ProbeResult{Outcome: model.Failed, Began: now}
	)
	// A case without a probe must not ask for one.
	for name, c := range map[string]verificationCase{
		"no answer yet":                         {probe: pending, pods: []bool{true}, want: model.AwaitsProbe},
		"no verdict from the API server":        {probe: failed, pods: []bool{true}, want: model.AwaitsProbe},
		"injected, with no pod":                 {probe: injected, want: model.GetsSidecar},
		"injected, with an old violator":        {probe: injected, pods: []bool{false}, want: model.GetsSidecar},
		"a violator newer than the probe":       {probe: old, pods: []bool{false}, want: model.AwaitsProbe},
		"skipped, with healthy pods":            {probe: skipped, pods: []bool{true}, want: model.WouldBeBlocked},
		"refused, and the newest pod has it":    {probe: refused, pods: []bool{false, true}, want: model.GetsSidecar},
		"forbidden, and the newest lacks it":    {probe: forbidden, pods: []bool{true, false}, want: model.WouldBeBlocked},
		"forbidden, with no pod":                {probe: forbidden},
		"canary, and the newest pod has it":     {canary: true, pods: []bool{false, true}, want: model.GetsSidecar},
		"canary, with no pod":                   {canary: true},
		"an injector's own pods":                {injector: true, pods: []bool{false}},
		"a generation that is not in force yet": {loading: true, pods: []bool{true}},
		"verified already":                      {verified: true, pods: []bool{true}},
		"a template that asks no longer":        {notAsking: true, probe: unasked, pods: []bool{false}},
		"an opt-in that a webhook adds":         {notAsking: true, probe: skipped, pods: []bool{false}, want: model.WouldBeBlocked},
		"a pod that nobody recreates":           {lone: true, pods: []bool{false}},
		"a workflow's step":                     {lone: true, operated: true, oneShot: true, pods: []bool{false}},
		"an exemption that has ended":           {verified: true, exempt: "shop", probe: skipped, want: model.WouldBeBlocked},
		"one of other pods":                     {verified: true, exempt: "shop/app=other", pods: []bool{false}},
		"one that still holds":                  {verified: true, exempt: "shop/app=web", injector: true, pods: []bool{false}},
		"an operator's pod without the sidecar": {lone: true, operated: true, pods: []bool{false}, want: model.WouldBeBlocked},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			in := heal.Input{Now: now, Workload: c.workload(), Probes: model.ProbeResults{}, Found: heal.Found{Access: &model.Access{}}}
			for _, request := range heal.Decide(in).Probes {
				if request.Purpose == model.ToVerify {
					g.Expect(c.probe).NotTo(BeNil(), "it was probed")
					in.Probes[request.Key()] = *c.probe
				}
			}
			probed := len(in.Probes) > 0
			g.Expect(probed).To(Equal(c.probe != nil))
			got := model.NotCounted
			for _, v := range heal.Decide(in).Verifications {
				got = v.Outcome
			}
			g.Expect(got).To(Equal(c.want))
		})
	}
}

func (c verificationCase) workload() *compliance.Workload {
	requirement := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: "guard"}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "proxy"},
	}}
	if !c.loading {
		requirement.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}
	}
	if c.canary {
		requirement.Spec.Injector.Probe = v1alpha1.ProbeCanary
	}
	if c.verified {
		requirement.Status.LastDenySpec = model.EncodeSpec(&requirement.Spec)
	}
	if c.exempt != "" {
		requirement.Status.NeverRefused = []string{c.exempt}
	}
	requirements := model.CompileRequirements([]*v1alpha1.SidecarRequirement{requirement}, cel.Scope{ControllerNamespace: "guard"}, nil)
	meta := metav1.ObjectMeta{Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"inject": "true"}}
	if c.injector {
		requirements = requirements.WithCalled([]cel.Exemption{"shop/app=web"})
	}
	view := func(container string) *model.PodView {
		return &model.PodView{Object: cel.NewObject(&meta, &corev1.PodSpec{Containers: []corev1.Container{{Name: container}}})}
	}
	var set model.Set
	for i, injected := range c.pods {
		pod := &model.Pod{Created: model.Instant(100 + i), View: view("app"), Ready: true}
		if injected {
			pod.View = view("proxy")
		}
		if c.operated {
			pod.Controller, pod.Lasting = &model.Controller{GroupKind: rollout}, !c.oneShot
		}
		set.Pods = append(set.Pods, pod)
	}
	ref := model.Ref{GroupKind: model.KindPod, Namespace: "shop", Name: "web"}
	if c.notAsking {
		meta.Annotations = nil
	}
	if !c.lone {
		ref.GroupKind = model.KindReplicaSet
		set.Owner = &model.Owner{Ref: ref, Template: view("app"), Replicas: int32(len(c.pods)), Observed: true}
	}
	namespace := model.NewNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})
	return compliance.Evaluate(requirements, &model.Workload{Ref: ref, Namespace: namespace, Root: set.Owner, Current: set.Owner, Sets: []model.Set{set}}, nil, nil)
}
