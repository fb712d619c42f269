package status

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

func TestRefusals(t *testing.T) {
	type requirement = v1alpha1.SidecarRequirement
	const suspected, deletion = "may be the cause", "kubectl delete sidecarrequirement mesh"
	at := metav1.Date(2030, 1, 1, 6, 10, 0, 0, time.UTC)
	cause := func(cause v1alpha1.Cause) func(*requirement) {
		return func(r *requirement) { r.Status.Injector.Cause = cause }
	}
	for name, c := range map[string]struct {
		controller cluster.Liveness
		change     func(*requirement)
		says, not  string
	}{
		"no ready pod":       {cluster.Alive, cause(v1alpha1.CauseNoEndpoints), suspected, deletion},
		"a wrong name":       {cluster.Alive, cause(v1alpha1.CauseWrongName), "give way to the first at 2030-01-01T06:10:00Z", suspected},
		"no webhook":         {cluster.Alive, cause(v1alpha1.CauseWebhookMissing), deletion, suspected},
		"no Service":         {cluster.Alive, func(r *requirement) { r.Status.Conditions[0].Reason = v1alpha1.ReasonServiceNotFound }, deletion, suspected},
		"no Service named":   {cluster.Alive, cause(v1alpha1.CauseSkipped), suspected, deletion},
		"no clock that runs": {cluster.Alive, func(r *requirement) { r.Status.GiveWayAt = nil }, "None is due yet", "the first at"},
		"Deny":               {cluster.Alive, func(r *requirement) { r.Spec.Admission.Action = v1alpha1.ActionDeny }, "never gives way", "the first at"},
		"no controller":      {cluster.Dead, cause(v1alpha1.CauseNoEndpoints), "cannot give way", "the first at"},
		"let through, and still without pods": {cluster.Alive, func(r *requirement) {
			r.Status.GiveWayAt, r.Status.LetThrough = nil, []v1alpha1.LetThroughWorkload{{Violation: v1alpha1.Violation{Reason: v1alpha1.ReasonCreationBlocked}}}
		}, "what else refuses them", "None is due"},
		"more than are listed": {cluster.Alive, func(r *requirement) {
			r.Status.BlockedWorkloads, r.Status.LetThroughWorkloads, r.Status.LetThrough = 0, 23, make([]v1alpha1.LetThroughWorkload, 20)
		}, "3 other workloads", "refuses"},
	} {
		r := &requirement{ObjectMeta: metav1.ObjectMeta{Name: "mesh"}, Status: v1alpha1.SidecarRequirementStatus{
			BlockedWorkloads: 2, GiveWayAt: &at,
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionInjectorAvailable, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonNotInjecting}},
		}}
		r.Spec.Admission.Action = v1alpha1.ActionDenyOnceVerified
		c.change(r)
		var said strings.Builder
		for _, f := range refusalsOf(r, c.controller) {
			said.WriteString(f.Message)
		}
		if !strings.Contains(said.String(), c.says) || strings.Contains(said.String(), c.not) {
			t.Errorf("%s: want %q and not %q in %q", name, c.says, c.not, &said)
		}
	}
}
