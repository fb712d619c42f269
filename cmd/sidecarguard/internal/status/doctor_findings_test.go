package status

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func TestExamine(t *testing.T) {
	type requirement = v1alpha1.SidecarRequirement
	now := time.Now()
	set := func(kind string, state metav1.ConditionStatus, reason string) func(*requirement) {
		return func(r *requirement) {
			meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{Type: kind, Status: state, Reason: reason})
		}
	}
	expiresIn := func(d time.Duration) func(*requirement) {
		return func(r *requirement) { r.Status.Injector.CABundleExpiresAt = &metav1.Time{Time: now.Add(d)} }
	}
	working := set("InjectorAvailable", "True", "Injecting")
	down := func(r *requirement) {
		set("InjectorAvailable", "False", "NotInjecting")(r)
		r.Status.Injector.Cause = v1alpha1.CauseTimedOut
	}
	for name, c := range map[string]struct {
		controller Liveness
		change     func(*requirement)
		exit       int
		reasons    []string
	}{
		"all is well":              {Alive, working, 0, []string{"Alive", "Injecting"}},
		"no election":              {NoLease, working, 0, []string{"NoLease", "Injecting"}},
		"stale good news":          {Dead, working, 2, []string{"Dead", "Injecting"}},
		"an outage":                {Alive, down, 1, []string{"TimedOut", "Alive"}},
		"an outage, and dead":      {Dead, down, 1, []string{"Dead", "TimedOut"}},
		"no right to probe":        {Alive, set("InjectorAvailable", "Unknown", "Forbidden"), 2, []string{"Forbidden", "Alive"}},
		"violations":               {Alive, set("Compliant", "False", "ViolationsFound"), 1, []string{"ViolationsFound", "Alive", "Injecting"}},
		"a broken spec":            {Alive, set("Ready", "False", "InvalidExpression"), 1, []string{"InvalidExpression", "Alive", "Injecting"}},
		"an edit that is not seen": {Alive, func(r *requirement) { r.Generation++ }, 2, []string{"Pending", "Alive", "Injecting"}},
		"six days of CA":           {Alive, expiresIn(6 * 24 * time.Hour), 0, []string{"CABundleExpires", "Alive", "Injecting"}},
		"eight days of CA":         {Alive, expiresIn(8 * 24 * time.Hour), 0, []string{"Alive", "Injecting"}},
	} {
		r := &requirement{Status: v1alpha1.SidecarRequirementStatus{Workloads: 1}}
		working(r)
		c.change(r)
		d := examine(Controller{State: c.controller}, []*requirement{r}, now)
		exit := 0
		if d.Violated() {
			exit = 1
		} else if d.Incomplete() != nil {
			exit = 2
		}
		var reasons []string
		for _, f := range d.Findings {
			reasons = append(reasons, f.Reason)
		}
		if exit != c.exit || !slices.Equal(reasons, c.reasons) {
			t.Errorf("%s: got exit %d and %v, want %d and %v", name, exit, reasons, c.exit, c.reasons)
		}
	}
}
