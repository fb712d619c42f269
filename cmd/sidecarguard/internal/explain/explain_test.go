package explain

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// scene is a pod that asks for the sidecar of a requirement, and lacks it.
type scene struct {
	namespace   corev1.Namespace
	pod         corev1.Pod
	requirement v1alpha1.SidecarRequirement
}

func newScene() *scene {
	s := &scene{}
	s.namespace.Name, s.requirement.Name = "shop", "mesh"
	s.pod.ObjectMeta = metav1.ObjectMeta{Namespace: "shop", Name: "web", Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"asks": "true"}}
	s.requirement.Spec = v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "asks"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Admission: v1alpha1.Admission{Action: v1alpha1.ActionDeny},
	}
	return s
}

func (s *scene) explain(t *testing.T, others ...client.Object) *Explanation {
	t.Helper()
	e, err := Run(t.Context(), Options{
		Client:       fake.NewClientBuilder().WithScheme(apiclient.Scheme()).WithObjects(append(others, &s.namespace, &s.pod, &s.requirement)...).Build(),
		Workload:     kube.Workload{Kind: model.KindPod.WithVersion("v1"), ObjectKey: client.ObjectKeyFromObject(&s.pod)},
		Requirements: &requirement.Source{},
	})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestAdmission(t *testing.T) {
	injectorRunsThere := func(s *scene) { s.requirement.Spec.Injector.DependsOn = []v1alpha1.Dependency{{Namespace: "shop"}} }
	for says, change := range map[string]func(*scene){
		"Deny refuses a new pod":       func(*scene) {},
		"since an injector runs there": injectorRunsThere,
		"as status.neverRefused says":  func(s *scene) { s.requirement.Status.NeverRefused = []string{"shop/app=web"} },
		"admission.action is Disabled": func(s *scene) { s.requirement.Spec.Admission.Action = v1alpha1.ActionDisabled },
		"Audit only writes":            func(s *scene) { s.requirement.Spec.Admission.Action = v1alpha1.ActionAudit },
		"since it is labelled": func(s *scene) {
			injectorRunsThere(s)
			s.namespace.Labels = map[string]string{v1alpha1.LabelAdmission: v1alpha1.LabelAdmissionDisabled}
		},
		"nobody would create it again": func(s *scene) {
			injectorRunsThere(s)
			s.requirement.Spec.Admission.Action = v1alpha1.ActionDenyOnceVerified
		},
		"has no policy in force": func(s *scene) {
			s.requirement.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionStalled, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonInjectionUnsupported}}
		},
	} {
		s := newScene()
		change(s)
		if got := s.explain(t).Requirements[0].Admission; !strings.Contains(got, says) {
			t.Errorf("got %q, want it to say %q", got, says)
		}
	}
}

func TestAFinishedPodLeadsToItsJob(t *testing.T) {
	s := newScene()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "migrate", UID: "uid"}}
	s.pod.Status.Phase = corev1.PodFailed
	s.pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	if e := s.explain(t, job); e.Kind != "Job" || e.Name != job.Name {
		t.Errorf("explained %s %s", e.Kind, e.Name)
	}
}

func TestANearMissNeedsAKeyOfTheRule(t *testing.T) {
	for label, want := range map[string]bool{"asks": true, "sidecar": false, "name": false} {
		s := newScene()
		s.pod.Annotations, s.pod.Labels = nil, map[string]string{label: "true"}
		if got := s.explain(t).Requirements[0].nearMiss; got != want {
			t.Errorf("with the label %s: got %t", label, got)
		}
	}
}
