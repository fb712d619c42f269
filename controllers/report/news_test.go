package report

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func TestOnlyWhatNobodyDependsOnCanWait(t *testing.T) {
	type status = v1alpha1.SidecarReportStatus
	saying := func(compliant, healing string, changes ...func(*status)) *status {
		s := &status{
			Conditions:   []metav1.Condition{{Type: v1alpha1.ConditionCompliant, Status: metav1.ConditionFalse, Reason: compliant}},
			Requirements: []v1alpha1.RequirementResult{{Name: "guard", Reason: compliant}},
		}
		if compliant == v1alpha1.ReasonSidecarPresent {
			s.Conditions[0].Status = metav1.ConditionTrue
		}
		if healing != "" {
			s.Conditions = append(s.Conditions, metav1.Condition{Type: v1alpha1.ConditionHealing, Reason: healing})
		}
		for _, change := range changes {
			change(s)
		}
		return s
	}
	fine := func(changes ...func(*status)) *status { return saying(v1alpha1.ReasonSidecarPresent, "", changes...) }
	missing := func(changes ...func(*status)) *status {
		return saying(v1alpha1.ReasonSidecarMissing, v1alpha1.ReasonReportOnly, changes...)
	}
	blocked := func(healing string, changes ...func(*status)) *status {
		return saying(v1alpha1.ReasonCreationBlocked, healing, changes...)
	}
	reworded := func(s *status) { s.Conditions[0].Message = "other" }
	attempted := func(s *status) { s.Healing.Attempts = []v1alpha1.HealingAttempt{{}} }
	skipped := func(s *status) {
		s.Conditions = append(s.Conditions, metav1.Condition{Type: v1alpha1.ConditionNextPod, Status: metav1.ConditionFalse})
	}
	letThrough := func(s *status) { s.Requirements[0].LetThrough = &v1alpha1.LetThrough{} }
	operator := func(s *status) { s.Workload.Operator = true }
	onePodMore := func(s *status) { s.ViolatingPods++ }
	const down, woken = v1alpha1.ReasonInjectorUnavailable, v1alpha1.ReasonRetrying

	for name, c := range map[string]struct {
		earlier, now *status
		want         News
	}{
		"the same":                        {missing(), missing(), NoNews},
		"a first report, in good order":   {nil, fine(), GoodNews},
		"mended by someone else":          {missing(), fine(), GoodNews},
		"woken":                           {blocked(down), blocked(woken, reworded), GoodNews},
		"another message":                 {missing(), missing(reworded), Rewording},
		"a first report of a violation":   {nil, missing(), Pressing},
		"a first report of a skip":        {nil, fine(skipped), Pressing},
		"a first report of an attempt":    {nil, fine(attempted), Pressing},
		"a first report of an operator's": {nil, fine(operator), Pressing},
		"a violation":                     {fine(), missing(), Pressing},
		"a skip":                          {fine(), fine(skipped), Pressing},
		"a further pod":                   {missing(), missing(onePodMore), Pressing},
		"an attempt":                      {missing(), missing(attempted, reworded), Pressing},
		"an attempt that took the last":   {missing(), fine(attempted), Pressing},
		"blocked again":                   {blocked(woken), blocked(down), Pressing},
		"woken, with a further violator":  {blocked(down), blocked(woken, onePodMore), Pressing},
		"woken, and blocked until now":    {fine(), blocked(woken), Pressing},
		"let through":                     {blocked(down), blocked(woken, letThrough), Pressing},
		"let through no longer":           {blocked(down, letThrough), fine(), Pressing},
		"an operator's, which keeps more": {blocked(down, operator), fine(operator), Pressing},
	} {
		if got := NewsIn(c.now, c.earlier); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
