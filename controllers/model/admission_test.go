package model_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestAdmission(t *testing.T) {
	type requirement = v1alpha1.SidecarRequirement
	type change = func(*requirement, *model.Violator)
	action := func(action v1alpha1.AdmissionAction) change {
		return func(r *requirement, _ *model.Violator) { r.Spec.Admission.Action = action }
	}
	// lastRefused makes the last rule that refused one that reads this annotation. The violator has "asks".
	lastRefused := func(key string) change {
		return func(r *requirement, _ *model.Violator) {
			last := r.Spec.DeepCopy()
			last.Annotation.Key = key
			r.Status.AdmissionAction, r.Status.LastDenySpec = v1alpha1.ActionDeny, model.EncodeSpec(last)
		}
	}
	deny, verified := action(v1alpha1.ActionDeny), lastRefused("asks")
	alone := func(_ *requirement, v *model.Violator) { v.StandsAlone = true }
	labelled := func(key, value string) change {
		return func(_ *requirement, v *model.Violator) {
			v.Namespace.Labels = cel.NewPairs(map[string]string{key: value})
		}
	}
	emergency := labelled(v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	needed := func(app v1alpha1.LabelValue) change {
		return func(r *requirement, _ *model.Violator) {
			r.Spec.Injector.DependsOn = []v1alpha1.Dependency{{Namespace: "shop", Selector: &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"app": app}}}}
		}
	}
	onceNeeded := func(r *requirement, _ *model.Violator) { r.Status.NeverRefused = []string{"shop"} }
	letThrough := func(_ *requirement, v *model.Violator) {
		v.Report = &v1alpha1.SidecarReportStatus{Requirements: []v1alpha1.RequirementResult{{Name: "mesh", LetThrough: &v1alpha1.LetThrough{Owners: []string{"uid"}}}}}
	}
	stalled := func(r *requirement, _ *model.Violator) {
		r.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonInjectionUnsupported}}
	}
	for name, c := range map[string]struct {
		changes []change
		want    model.Admission
	}{
		"Deny":                              {[]change{deny}, model.Refuses},
		"Warn":                              {[]change{action(v1alpha1.ActionWarn)}, model.AdmitsByAction},
		"Disabled, in an emergency":         {[]change{action(v1alpha1.ActionDisabled), emergency}, model.AdmitsAll},
		"an emergency, and all else":        {[]change{verified, emergency, alone, needed("web"), letThrough}, model.AdmitsByLabel},
		"AKS's own namespace":               {[]change{deny, labelled("kubernetes.azure.com/managedby", "aks")}, model.AdmitsByLabel},
		"a control plane":                   {[]change{deny, labelled("control-plane", "true")}, model.AdmitsByLabel},
		"an operator's namespace":           {[]change{deny, labelled("control-plane", "controller-manager")}, model.Refuses},
		"a bare pod that an injector needs": {[]change{verified, alone, needed("web")}, model.AdmitsStandalone},
		"a bare pod under Deny":             {[]change{deny, alone}, model.Refuses},
		"an injector needs it":              {[]change{verified, needed("web"), letThrough}, model.AdmitsExempt},
		"an injector needs another":         {[]change{deny, needed("db")}, model.Refuses},
		"let through":                       {[]change{verified, letThrough}, model.AdmitsLetThrough},
		"let through, and then Deny":        {[]change{deny, letThrough}, model.Refuses},
		"never verified":                    {nil, model.AdmitsUnverified},
		"verified":                          {[]change{verified}, model.Refuses},
		"an edit takes it in":               {[]change{lastRefused("other")}, model.AdmitsUnverified},
		"it violated before an edit too":    {[]change{lastRefused("asks-too")}, model.Refuses},
		"an exemption has ended":            {[]change{verified, onceNeeded}, model.AdmitsOnceExempt},
		"an exemption has ended under Deny": {[]change{deny, onceNeeded}, model.Refuses},
		"Deny without a policy":             {[]change{deny, stalled}, model.AdmitsWithoutPolicy},
	} {
		r := &requirement{ObjectMeta: metav1.ObjectMeta{Name: "mesh"}, Spec: v1alpha1.SidecarRequirementSpec{
			Annotation: &v1alpha1.AnnotationOptIn{Key: "asks"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
			Admission: v1alpha1.Admission{Action: v1alpha1.ActionDenyOnceVerified},
		}}
		pod := cel.NewObject(&metav1.ObjectMeta{Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"asks": "true", "asks-too": "true"}}, &corev1.PodSpec{})
		v := model.Violator{Object: pod, PodLabels: pod.Labels, Namespace: &cel.Namespace{Name: "shop"}}
		for _, change := range c.changes {
			change(r, &v)
		}
		requirements := model.CompileRequirements([]*requirement{r}, cel.Scope{}, nil)
		if got := requirements.Admission(requirements.Get("mesh"), v); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
