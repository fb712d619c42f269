package dryrun

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestACanaryCopiesOnlyWhatMayAskForItsSidecar(t *testing.T) {
	r := model.CompileRequirements([]*v1alpha1.SidecarRequirement{{ObjectMeta: metav1.ObjectMeta{Name: "guard"}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation:        &v1alpha1.AnnotationOptIn{Key: "mesh.example/inject"},
		NamespaceSelector: &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"team": "shop"}},
		When:              "object.metadata.?labels[?'tier'].hasValue() // not 'secret'",
		RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"}, Target: v1alpha1.TargetPod,
	}}}, cel.Scope{}, nil).Get("guard")
	asked := optIn(r, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{"tier": "web", "team": "shop", "app": "web", "secret": "x"},
		Annotations: map[string]string{"mesh.example/inject": "true", "mesh.example/cpu": "1", "other.example/inject": "true"},
	}}, nil)
	NewWithT(t).Expect(asked).To(Equal(metav1.ObjectMeta{
		Labels:      map[string]string{"tier": "web"},
		Annotations: map[string]string{"mesh.example/inject": "true", "mesh.example/cpu": "1"},
	}))
}

func TestCanaryServesAgain(t *testing.T) {
	const moment = 10 * time.Millisecond
	began := time.Now()
	made := &canary{began: began, seen: began.Add(2 * moment)}
	heal, watch := model.ProbeRequest{Purpose: model.ToHeal}, model.ProbeRequest{Purpose: model.ToWatch}
	otherwise := metav1.ObjectMeta{Annotations: map[string]string{"dapr.io/config": "other"}}
	for name, c := range map[string]struct {
		request model.ProbeRequest
		asked   metav1.ObjectMeta
		changed time.Time
		age     time.Duration
		want    bool
	}{
		"a workload that asks alike":          {request: heal, want: true},
		"healing of one that asks otherwise":  {request: heal, asked: otherwise},
		"watching of one that asks otherwise": {request: watch, asked: otherwise, want: true},
		"probes that must agree":              {request: model.ProbeRequest{Purpose: model.ToCompare, InARow: 2}},
		"a check of one that asks otherwise":  {request: model.ProbeRequest{Purpose: model.ToCheck}, asked: otherwise},
		"the repeat of a miss":                {request: model.ProbeRequest{Purpose: model.AsReference, Inquiry: 1}},
		"once it is old":                      {request: heal, age: canaryReuse},
		"the injector changed before it":      {request: heal, changed: began.Add(-moment), want: true},
		"the injector changed meanwhile":      {request: heal, changed: began.Add(moment)},
		"the injector changed after it":       {request: watch, changed: made.seen.Add(moment), age: 2 * moment},
	} {
		if got := made.serves(c.request, c.asked, c.changed, made.seen.Add(c.age)); got != c.want {
			t.Errorf("%s: serves is %t, want %t", name, got, c.want)
		}
	}
}
