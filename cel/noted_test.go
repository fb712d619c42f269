package cel_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

func TestAVerdictCoversOnlyPodsThatDifferInWhatWasNotRead(t *testing.T) {
	pod := func(key, value string) cel.Object {
		return cel.NewObject(&metav1.ObjectMeta{Annotations: map[string]string{"team": "a", key: value}}, &corev1.PodSpec{})
	}
	for when, covers := range map[string]bool{
		`object.metadata.annotations["team"] == "a"`:                                   true,
		`object.metadata.annotations.exists(key, key.startsWith("i"))`:                 true,
		`"ip" in object.metadata.annotations`:                                          true,
		`object.metadata.annotations["ip"] == "1"`:                                     false,
		`object.metadata.annotations.ip == "1"`:                                        false,
		`object.metadata.?annotations[?"ip"].orValue("") == "1"`:                       false,
		`object.metadata.?annotations.orValue({})["i" + "p"] == "1"`:                   false,
		`object.metadata.annotations.exists(k, object.metadata.annotations[k] == "1")`: false,
		`[object.metadata.annotations].exists(all, all["ip"] == "1")`:                  false,
		`object.metadata.annotations == {"team": "a", "ip": "1"}`:                      false,
		`{"team": "a", "ip": "1"} == object.metadata.annotations`:                      false,
		`object.metadata.annotations in [{"team": "a", "ip": "1"}]`:                    false,
		`"%s".format([object.metadata.annotations]).contains("1")`:                     false,
	} {
		rule, err := cel.Compile("test", &v1alpha1.SidecarRequirementSpec{When: when, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"}}, cel.Scope{})
		if err != nil {
			t.Errorf("%s: %v", when, err)
			continue
		}
		in := cel.NewInput(v1alpha1.TargetPod, pod("ip", "1"), "shop", &cel.Namespace{Name: "shop"})
		if v := rule.Evaluate(in); v.Outcome != cel.Violation {
			t.Errorf("%s: got %s (%v), want a violation", when, v.Outcome, v.Err)
		}
		if got := in.Covers(pod("ip", "2")); got != covers {
			t.Errorf("%s: covers another value: got %t, want %t", when, got, covers)
		}
		if in.Covers(pod("mac", "1")) {
			t.Errorf("%s: covers a pod with other keys", when)
		}
	}
}
