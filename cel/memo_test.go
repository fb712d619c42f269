package cel_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// readers has a way of reading each thing that an expression may read.
var readers = []string{
	`object.metadata.annotations["ip"] == "1"`,
	`object.metadata.annotations.ip == "1"`,
	`"ip" in object.metadata.annotations`,
	`has(object.metadata.annotations)`,
	`size(object.metadata.annotations) == 1`,
	`object.metadata.annotations.exists(key, key.startsWith("i"))`,
	`object.metadata.?annotations[?"ip"].orValue("1") == ""`,
	`object.metadata.?annotations.orValue({})["i" + "p"] == "1"`,
	`object.metadata.annotations.exists(k, object.metadata.annotations[k] == "1")`,
	`[object.metadata.annotations].exists(all, all["ip"] == "1")`,
	`object.metadata.annotations == {"ip": "1"}`,
	`{"ip": "1"} == object.metadata.annotations`,
	`object.metadata.annotations in [{"ip": "1"}]`,
	`"%s".format([object.metadata.annotations]).contains("1")`,
	`object.metadata.?labels[?"ip"].orValue("") == object.metadata.?annotations[?"team"].orValue("")`,
	`size(object.metadata.labels) == 1`,
	`object.metadata.namespace == "1"`,
	`namespaceObject.metadata.?labels[?"ip"].hasValue()`,
	`namespaceObject.metadata.?annotations[?"ip"].hasValue()`,
	`object.spec.?hostNetwork.orValue(false)`,
	`object.spec.?serviceAccountName.orValue("") == "1"`,
	`has(object.spec.automountServiceAccountToken)`,
	`object.spec.?shareProcessNamespace.orValue(false)`,
	`object.spec.?volumes.orValue([]).exists(v, v.name == "1")`,
	`object.spec.containers.exists(c, c.?image.orValue("") == "1")`,
	`object.spec.containers.exists(c, c.?env.orValue([]).exists(e, e.name == "1"))`,
	`object.spec.?initContainers.orValue([]).exists(c, c.?restartPolicy.orValue("") == "1")`,
}

// A rule that has judged other objects must judge the next as one does that has judged none.
func TestAVerdictDoesNotDependOnWhatWasJudgedBefore(t *testing.T) {
	for seed, when := range readers {
		used, err := cel.Compile("test", &v1alpha1.SidecarRequirementSpec{When: when, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"}}, cel.Scope{})
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
		pods, outcomes := drifting{random: rand.New(rand.NewPCG(uint64(seed), 0))}, map[cel.Outcome]bool{}
		for step := range 600 {
			input := pods.next()
			got := used.Evaluate(input())
			outcomes[got.Outcome] = true
			// A new rule takes milliseconds to compile. Objects of other namespaces make one forget.
			for i := range 4 {
				used.Evaluate(cel.NewInput(v1alpha1.TargetPod, cel.NewObject(&metav1.ObjectMeta{}, &corev1.PodSpec{}), fmt.Sprint("other-", step, i), nil))
			}
			if want := used.Evaluate(input()); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, step %d: got %+v, want %+v", when, step, got, want)
			}
		}
		if !outcomes[cel.Violation] || len(outcomes) < 2 {
			t.Errorf("%s: the pods had only the outcomes %v", when, outcomes)
		}
	}
}

// drifting gives pods of which each differs from the last in one thing at most.
type drifting struct {
	random  *rand.Rand
	choices [14]int
}

func (d *drifting) next() func() *cel.Input {
	d.choices[d.random.IntN(len(d.choices))] = d.random.IntN(6)
	c := d.choices
	pairs := func(i int) map[string]string {
		return []map[string]string{nil, {"ip": "1"}, {"ip": "2"}, {"ip": ""}, {"team": "1"}, {"ip": "1", "team": "2"}}[c[i]]
	}
	text := func(i int) string { return []string{"", "1", "2"}[c[i]%3] }
	flag := func(i int) *bool { return []*bool{nil, new(true), new(false)}[c[i]%3] }
	spec := corev1.PodSpec{
		HostNetwork: c[0]%2 == 0, ServiceAccountName: text(1), AutomountServiceAccountToken: flag(2), ShareProcessNamespace: flag(3),
		Volumes:        []corev1.Volume{{Name: text(4)}},
		Containers:     []corev1.Container{{Name: "app", Image: text(5), Env: []corev1.EnvVar{{Name: text(6)}}}},
		InitContainers: []corev1.Container{{Name: "init", RestartPolicy: new(corev1.ContainerRestartPolicy(text(7)))}},
	}
	namespace := cel.NewNamespace(&metav1.ObjectMeta{Name: text(8), Labels: pairs(9), Annotations: pairs(10)})
	if c[11] == 1 {
		namespace = nil
	}
	return func() *cel.Input {
		return cel.NewInput(v1alpha1.TargetPod, cel.NewObject(&metav1.ObjectMeta{Labels: pairs(12), Annotations: pairs(13)}, &spec), text(8), namespace)
	}
}

func TestAnExpressionRunsOnceForObjectsThatDifferInWhatItDoesNotRead(t *testing.T) {
	rule, err := cel.Compile("test", &v1alpha1.SidecarRequirementSpec{When: `"ip" in object.metadata.labels`, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"}}, cel.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	allocations := func(namespace func(i int) string) float64 {
		var inputs []*cel.Input
		for i := range 11 {
			object := cel.NewObject(&metav1.ObjectMeta{Labels: map[string]string{"app": fmt.Sprint(i)}}, &corev1.PodSpec{ServiceAccountName: fmt.Sprint(i)})
			inputs = append(inputs, cel.NewInput(v1alpha1.TargetPod, object, namespace(i), nil))
		}
		return testing.AllocsPerRun(len(inputs)-1, func() {
			rule.Evaluate(inputs[0])
			inputs = inputs[1:]
		})
	}
	together, apart := allocations(func(int) string { return "shop" }), allocations(func(i int) string { return fmt.Sprint("shop-", i) })
	if together > apart/10 {
		t.Errorf("a verdict makes %.0f allocations within a namespace, and %.0f in a new one", together, apart)
	}
}
