package coldstart

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// site is a cluster that a case builds. Workloads and Services are written NAMESPACE/NAME.
type site struct {
	objects      []client.Object
	requirements []*v1alpha1.SidecarRequirement
	presets      []*v1alpha1.SidecarRequirement
	proposed     []string
}

func metaOf(path string) metav1.ObjectMeta {
	namespace, name, _ := strings.Cut(path, "/")
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(path)}
}

func (s *site) add(objects ...client.Object) { s.objects = append(s.objects, objects...) }

// app is a ReplicaSet with its ready pods, each on a node of its own.
type app struct {
	*appsv1.ReplicaSet
	pods []*corev1.Pod
}

type podChange func(*metav1.ObjectMeta, *corev1.PodSpec)

func asking(meta *metav1.ObjectMeta, _ *corev1.PodSpec) {
	metav1.SetMetaDataAnnotation(meta, "mesh", "true")
}

func priority(class string) podChange {
	return func(_ *metav1.ObjectMeta, spec *corev1.PodSpec) { spec.PriorityClassName = class }
}

func label(key, value string) podChange {
	return func(meta *metav1.ObjectMeta, _ *corev1.PodSpec) { metav1.SetMetaDataLabel(meta, key, value) }
}

func (s *site) app(path string, changes ...podChange) *app {
	a := &app{ReplicaSet: &appsv1.ReplicaSet{ObjectMeta: metaOf(path)}}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
	template.Labels = map[string]string{"app": a.Name, "version": "1"}
	for _, change := range changes {
		change(&template.ObjectMeta, &template.Spec)
	}
	a.Spec = appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.Name}}, Template: template}
	s.add(a.ReplicaSet)
	for i := range 2 {
		pod := &corev1.Pod{ObjectMeta: metaOf(fmt.Sprint(path, "-", i)), Spec: *template.Spec.DeepCopy()}
		pod.Labels, pod.Annotations, pod.Spec.NodeName = template.DeepCopy().Labels, template.Annotations, fmt.Sprint("node-", i)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(a, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		if pod.Annotations["mesh"] != "" {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy"})
		}
		a.pods = append(a.pods, pod)
		s.add(pod)
	}
	return a
}

func (a *app) eachPod(change func(*corev1.Pod)) {
	for _, pod := range a.pods {
		change(pod)
	}
}

// ownedBy leaves its pods to another controller, or to none.
func (a *app) ownedBy(apiVersion, kind string) {
	a.Spec.Replicas = new(int32(0))
	a.eachPod(func(pod *corev1.Pod) {
		if pod.OwnerReferences = nil; kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: a.Name, UID: "other", Controller: new(true)}}
		}
	})
}

func (s *site) service(path string, selector map[string]string) {
	s.add(&corev1.Service{ObjectMeta: metaOf(path), Spec: corev1.ServiceSpec{Selector: selector}})
}

// server is an app behind a Service of its name.
func (s *site) server(path string, changes ...podChange) *app {
	a := s.app(path, changes...)
	s.service(path, a.Spec.Selector.MatchLabels)
	return a
}

type hookChange func(*admissionv1.MutatingWebhook)

func open(w *admissionv1.MutatingWebhook) { w.FailurePolicy = new(admissionv1.Ignore) }

func seconds(n int32) hookChange {
	return func(w *admissionv1.MutatingWebhook) { w.TimeoutSeconds = &n }
}

func term(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

func allBut(namespaces ...string) hookChange {
	return func(w *admissionv1.MutatingWebhook) {
		w.NamespaceSelector = term(corev1.LabelMetadataName, metav1.LabelSelectorOpNotIn, namespaces...)
	}
}

func only(namespaces ...string) hookChange {
	return func(w *admissionv1.MutatingWebhook) {
		w.NamespaceSelector = term(corev1.LabelMetadataName, metav1.LabelSelectorOpIn, namespaces...)
	}
}

func objects(selector *metav1.LabelSelector) hookChange {
	return func(w *admissionv1.MutatingWebhook) { w.ObjectSelector = selector }
}

func on(operation admissionv1.OperationType, resources ...string) hookChange {
	return func(w *admissionv1.MutatingWebhook) {
		w.Rules = []admissionv1.RuleWithOperations{{Operations: []admissionv1.OperationType{operation},
			Rule: admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: resources}}}
	}
}

func when(expression string) hookChange {
	return func(w *admissionv1.MutatingWebhook) {
		w.MatchConditions = []admissionv1.MatchCondition{{Name: "condition", Expression: expression}}
	}
}

// hookTo fails closed for every new pod, unless it is changed. It is named after its Service, or else calls a URL.
func hookTo(address string, changes []hookChange) admissionv1.MutatingWebhook {
	service := metaOf(address)
	w := admissionv1.MutatingWebhook{Name: service.Name, NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{}}
	if w.ClientConfig.Service = (&admissionv1.ServiceReference{Namespace: service.Namespace, Name: service.Name}); strings.HasPrefix(address, "https:") {
		w.Name, w.ClientConfig = "url", admissionv1.WebhookClientConfig{URL: &address}
	}
	for _, change := range append([]hookChange{on(admissionv1.Create, "pods")}, changes...) {
		change(&w)
	}
	return w
}

func called(name string) hookChange { return func(w *admissionv1.MutatingWebhook) { w.Name = name } }

func (s *site) configurationMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: fmt.Sprintf("c%03d", len(s.objects))}
}

func (s *site) mutating(address string, changes ...hookChange) {
	s.add(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: s.configurationMeta(), Webhooks: []admissionv1.MutatingWebhook{hookTo(address, changes)}})
}

func (s *site) validating(address string, changes ...hookChange) {
	w := hookTo(address, changes)
	s.add(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: s.configurationMeta(), Webhooks: []admissionv1.ValidatingWebhook{{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, TimeoutSeconds: w.TimeoutSeconds,
		NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
	}}})
}

// require installs the requirement mesh, whose injector is mesh/injector, and a controller. Under DenyOnceVerified it is verified.
func (s *site) require(action v1alpha1.AdmissionAction, changes ...func(*v1alpha1.SidecarRequirementSpec)) *v1alpha1.SidecarRequirement {
	r := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: "mesh"}, Spec: v1alpha1.SidecarRequirementSpec{
		Target: v1alpha1.TargetPod, Annotation: &v1alpha1.AnnotationOptIn{Key: "mesh"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "proxy"},
		Admission: v1alpha1.Admission{Action: action}, Injector: v1alpha1.Injector{Service: &v1alpha1.ServiceReference{Namespace: "mesh", Name: "injector"}},
	}}
	for _, change := range changes {
		change(&r.Spec)
	}
	r.Status.AdmissionAction, r.Status.LastDenySpec = v1alpha1.ActionDeny, model.EncodeSpec(&r.Spec)
	s.requirements = append(s.requirements, r)
	s.app("guard/sidecarguard", label("app.kubernetes.io/name", "sidecarguard"), label("app.kubernetes.io/component", "controller"))
	return r
}

func (s *site) propose(action v1alpha1.AdmissionAction, changes ...func(*v1alpha1.SidecarRequirementSpec)) {
	s.require(action, changes...).Status, s.proposed = v1alpha1.SidecarRequirementStatus{}, []string{"mesh"}
}

func (s *site) client() client.WithWatch {
	all := []client.Object{&corev1.ServiceAccount{ObjectMeta: metaOf("kube-system/replicaset-controller")}}
	var namespaces []string
	for _, object := range s.objects {
		all = append(all, cluster.Copy(object))
		if name := object.GetNamespace(); name != "" && !slices.Contains(namespaces, name) {
			namespaces = append(namespaces, name)
			all = append(all, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}})
		}
	}
	return fake.NewClientBuilder().WithScheme(apiclient.Scheme()).WithObjects(all...).Build()
}

func (s *site) predict(t testing.TB, c client.Client) *Forecast {
	t.Helper()
	read, err := Read(t.Context(), cluster.NewSnapshot(c, "", terminal.NewProgress(io.Discard)), s.requirements)
	if err != nil {
		t.Fatal(err)
	}
	exempt, err := cache.ReadCalled(t.Context(), c, func(string) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	requirements := model.CompileRequirements(s.requirements, cel.Scope{}, nil).WithCalled(exempt)
	return read.Predict(Guard{Installed: cluster.Installed{Requirements: s.requirements}, Presets: model.CompileRequirements(s.presets, cel.Scope{}, nil),
		Requirements: requirements, Admission: requirements.Admission, Proposed: s.proposed})
}

// apply makes the changes of some cycles, by their patches.
func apply(t testing.TB, c client.Client, cycles []Cycle) {
	t.Helper()
	for _, cycle := range cycles {
		for _, change := range cycle.Changes {
			var configuration client.Object = &admissionv1.MutatingWebhookConfiguration{}
			if change.Kind == "ValidatingWebhookConfiguration" {
				configuration = &admissionv1.ValidatingWebhookConfiguration{}
			}
			configuration.SetName(change.Configuration)
			if err := c.Patch(t.Context(), configuration, client.RawPatch(types.StrategicMergePatchType, []byte(change.Patch))); err != nil {
				t.Fatal(err)
			}
		}
	}
}
