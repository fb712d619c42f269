package status

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

func exitOf(findings Findings) int {
	if findings.problem() {
		return 1
	} else if findings.doubt() != nil {
		return 2
	}
	return 0
}

func skipping(namespace string) func(*v1alpha1.SidecarRequirement) {
	return func(r *v1alpha1.SidecarRequirement) {
		r.Status.SkippedWorkloads, r.Status.Skipped = 1, []v1alpha1.Violation{{Namespace: namespace, Kind: "Deployment", Name: "web", Reason: "NotMatched"}}
	}
}

func TestOneNamespaceAnswersOnlyForItsOwnWorkloads(t *testing.T) {
	type requirement = v1alpha1.SidecarRequirement
	with := func(kind string, state metav1.ConditionStatus) func(*requirement) {
		return func(r *requirement) { r.Status.Conditions = []metav1.Condition{{Type: kind, Status: state}} }
	}
	fine, unchanged := Condition{Status: "True"}, func(*requirement) {}
	for name, c := range map[string]struct {
		change func(*requirement)
		report Report
		exit   int
	}{
		"violations elsewhere":        {with("Compliant", "False"), Report{Compliant: fine}, 0},
		"a failure elsewhere":         {with("Compliant", "Unknown"), Report{Compliant: fine}, 0},
		"blocked elsewhere":           {func(r *requirement) { r.Status.BlockedWorkloads = 1 }, Report{Compliant: fine}, 0},
		"skipped elsewhere":           {skipping("billing"), Report{Compliant: fine}, 0},
		"skipped, not yet reported":   {skipping("shop"), Report{Compliant: fine}, 1},
		"the injector is down":        {with("InjectorAvailable", "False"), Report{Compliant: fine}, 1},
		"the injector cannot be seen": {with("InjectorAvailable", "Unknown"), Report{Compliant: fine}, 2},
		"a violation here":            {unchanged, Report{Compliant: Condition{Status: "False"}}, 1},
		"a failure here":              {unchanged, Report{Compliant: Condition{Status: "Unknown"}}, 2},
		"a failure here, and skipped": {unchanged, Report{Compliant: Condition{Status: "Unknown"}, NextPod: &Condition{Status: "False"}}, 1},
	} {
		r := &requirement{Status: v1alpha1.SidecarRequirementStatus{Workloads: 1}}
		c.change(r)
		findings := examine(seen{controller: cluster.Controller{State: cluster.Alive}, requirements: []*requirement{r}, reports: []Report{c.report}, namespace: "shop"}, time.Now())
		if exit := exitOf(findings); exit != c.exit {
			t.Errorf("%s: got exit %d, want %d: %+v", name, exit, c.exit, findings)
		}
	}
}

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
		controller cluster.Liveness
		change     func(*requirement)
		exit       int
		reasons    []string
	}{
		"all is well":              {cluster.Alive, working, 0, []string{"Alive", "Injecting"}},
		"no election":              {cluster.NoLease, working, 0, []string{"NoLease", "Injecting"}},
		"stale good news":          {cluster.Dead, working, 2, []string{"Dead", "Injecting"}},
		"an outage":                {cluster.Alive, down, 1, []string{"TimedOut", "Alive"}},
		"an outage, and dead":      {cluster.Dead, down, 1, []string{"Dead", "TimedOut"}},
		"no right to probe":        {cluster.Alive, set("InjectorAvailable", "Unknown", "Forbidden"), 2, []string{"Forbidden", "Alive"}},
		"violations":               {cluster.Alive, set("Compliant", "False", "ViolationsFound"), 1, []string{"ViolationsFound", "Alive", "Injecting"}},
		"not compared":             {cluster.Alive, set("Compliant", "Unknown", "NotCompared"), 2, []string{"NotCompared", "Alive", "Injecting"}},
		"a skipped workload":       {cluster.Alive, skipping("shop"), 1, []string{"WorkloadsSkipped", "Alive", "Injecting"}},
		"a broken spec":            {cluster.Alive, set("Ready", "False", "InvalidExpression"), 1, []string{"InvalidExpression", "Alive", "Injecting"}},
		"an edit that is not seen": {cluster.Alive, func(r *requirement) { r.Generation++ }, 2, []string{"Pending", "Alive", "Injecting"}},
		"six days of CA":           {cluster.Alive, expiresIn(6 * 24 * time.Hour), 0, []string{"CABundleExpires", "Alive", "Injecting"}},
		"eight days of CA":         {cluster.Alive, expiresIn(8 * 24 * time.Hour), 0, []string{"Alive", "Injecting"}},
	} {
		r := &requirement{Status: v1alpha1.SidecarRequirementStatus{Workloads: 1}}
		working(r)
		c.change(r)
		findings := examine(seen{controller: cluster.Controller{State: c.controller}, requirements: []*requirement{r}}, now)
		exit := exitOf(findings)
		var reasons []string
		for _, f := range findings {
			reasons = append(reasons, f.Reason)
		}
		if exit != c.exit || !slices.Equal(reasons, c.reasons) {
			t.Errorf("%s: got exit %d and %v, want %d and %v", name, exit, reasons, c.exit, c.reasons)
		}
	}
}
