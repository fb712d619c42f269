package presets_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// testCase is an object with the verdict that one preset must give it.
type testCase struct {
	preset, name, verdict string
	object                client.Object
	// page is set where the injector does otherwise, for a cause that no requirement can see.
	// It is how the preset's comments tell of that, within one line.
	page string
}

// key is that of command.Scan.Verdicts.
func (c testCase) key() string {
	return fmt.Sprintf("%s %s/%s %s", c.object.GetNamespace(), c.object.GetObjectKind().GroupVersionKind().Kind, c.object.GetName(), c.preset)
}

type caseSet struct {
	cases      []testCase
	namespaces map[string]*corev1.Namespace
	accounts   []*corev1.ServiceAccount
}

var all = func() *caseSet {
	s := &caseSet{namespaces: map[string]*corev1.Namespace{}}
	s.loadWhole("testdata/injector-cases.json")
	s.loadWhole("testdata/mutator-cases.json")
	s.loadWhole("testdata/observed-cases.json")
	s.loadShort("testdata/edge-cases.yaml")
	return s
}()

// must is for loading the cases, which happens before any spec can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// add gives a case its own namespace unless it names one.
func (s *caseSet) add(c testCase, ns metav1.ObjectMeta) {
	id := fmt.Sprintf("case-%d", len(s.cases))
	name := cmp.Or(ns.Name, id)
	if s.namespaces[name] == nil {
		s.namespaces[name] = &corev1.Namespace{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: ns.Annotations},
		}
	}
	maps.Copy(s.namespaces[name].Labels, ns.Labels)
	c.object.SetNamespace(name)
	c.object.SetName(id)
	s.cases = append(s.cases, c)
}

func (s *caseSet) loadWhole(path string) {
	var cases []struct {
		Preset, Name, Verdict string
		Namespace             metav1.ObjectMeta
		ServiceAccount        *metav1.ObjectMeta
		Object                json.RawMessage
		Unknowable            struct{ Verdict, Page string }
	}
	must(0, json.Unmarshal(must(os.ReadFile(path)), &cases))
	for _, c := range cases {
		decoded, _, err := scheme.Codecs.UniversalDeserializer().Decode(c.Object, nil, nil)
		object, _ := must(decoded, err).(client.Object)
		s.add(testCase{c.Preset, c.Name, cmp.Or(c.Unknowable.Verdict, c.Verdict), object, c.Unknowable.Page}, c.Namespace)
		if account := c.ServiceAccount; account != nil {
			account.Namespace = object.GetNamespace()
			s.accounts = append(s.accounts, &corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: *account})
		}
	}
}

func (s *caseSet) loadShort(path string) {
	var byPreset map[string][]struct {
		Name, Verdict, In                     string
		Labels, Annotations                   map[string]string
		NamespaceLabels, NamespaceAnnotations map[string]string
		Containers, InitContainers            []corev1.Container
		HostNetwork                           bool
	}
	must(0, yaml.UnmarshalStrict(must(os.ReadFile(path)), &byPreset))
	for _, preset := range slices.Sorted(maps.Keys(byPreset)) {
		for _, c := range byPreset[preset] {
			meta := metav1.ObjectMeta{Labels: c.Labels, Annotations: c.Annotations}
			spec := corev1.PodSpec{
				Containers:     withImages(append([]corev1.Container{{Name: "app"}}, c.Containers...)),
				InitContainers: withImages(c.InitContainers),
				HostNetwork:    c.HostNetwork,
			}
			var object client.Object = &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta, Spec: spec}
			if preset == "jaeger" {
				object = deployment(meta, spec)
			}
			s.add(testCase{preset: preset, name: c.Name, verdict: c.Verdict, object: object}, metav1.ObjectMeta{Name: c.In, Labels: c.NamespaceLabels, Annotations: c.NamespaceAnnotations})
		}
	}
}

func withImages(containers []corev1.Container) []corev1.Container {
	for i := range containers {
		containers[i].Image = cmp.Or(containers[i].Image, "example.invalid/app:1")
	}
	return containers
}

func deployment(meta metav1.ObjectMeta, spec corev1.PodSpec) *appsv1.Deployment {
	labels := map[string]string{"case": "case"}
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: meta,
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

// dump gives the cases as a List, and their namespaces after them if wanted.
func (s *caseSet) dump(withNamespaces bool) string {
	var items []client.Object
	for _, c := range s.cases {
		items = append(items, c.object)
	}
	for _, account := range s.accounts {
		items = append(items, account)
	}
	if withNamespaces {
		for _, ns := range s.namespaces {
			items = append(items, ns)
		}
	}
	return string(must(yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})))
}
