package model_test

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestAChangeOfOneRequirementConcernsOthersOnlyIfItCouldChangeAVerdict(t *testing.T) {
	type object = v1alpha1.SidecarRequirement
	both := []string{"changed", "other"}
	condition := func(kind, reason string) func(*object) {
		return func(r *object) {
			r.Status.Conditions = []metav1.Condition{{Type: kind, Status: metav1.ConditionTrue, Reason: reason, ObservedGeneration: r.Generation}}
		}
	}
	for name, c := range map[string]struct {
		change   func(*object)
		concerns []string
	}{
		"its counts":    {func(r *object) { r.Status.Workloads++ }, nil},
		"it is ready":   {condition(v1alpha1.ConditionReady, v1alpha1.ReasonVerifying), both[:1]},
		"its verifying": {func(r *object) { r.Status.LastDenySpec = model.EncodeSpec(&r.Spec) }, both[:1]},
		"it is stalled": {condition(v1alpha1.ConditionStalled, v1alpha1.ReasonPolicyRejected), both},
		"an edit":       {func(r *object) { r.Generation, r.Spec.RequiredContainer.Name = 2, "agent" }, both},
		"a namesake":    {func(r *object) { r.UID = "new" }, both},
		"its deletion":  {func(r *object) { r.DeletionTimestamp = new(metav1.Now()) }, both},
	} {
		var objects []*object
		for _, name := range both {
			objects = append(objects, &object{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}, Spec: v1alpha1.SidecarRequirementSpec{
				Annotation: &v1alpha1.AnnotationOptIn{Key: name}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
				Admission: v1alpha1.Admission{Action: v1alpha1.ActionDenyOnceVerified},
			}})
		}
		before := model.CompileRequirements(objects, cel.Scope{}, nil)
		c.change(objects[0])
		after := model.CompileRequirements(objects, cel.Scope{}, before)
		// A follower may see only a later set.
		later := model.CompileRequirements(objects, cel.Scope{}, after)
		concerns := slices.DeleteFunc(slices.Clone(both), func(name string) bool { return !later.Changed(before, name) })
		if !slices.Equal(concerns, c.concerns) || (later.Version != before.Version) != (len(concerns) > 0) || later.Changed(after, both[0]) {
			t.Errorf("%s: it concerns %v, want %v; the versions are %d, %d and %d", name, concerns, c.concerns, before.Version, after.Version, later.Version)
		}
	}
}
