package heal

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

type (
	status = v1alpha1.SidecarReportStatus
	change = func(*status)
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// reportOf is a Deployment's report that has answered a request of noon.
func reportOf(compliant metav1.ConditionStatus, reason string, changes ...change) *status {
	r := &status{
		Workload:   v1alpha1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment"},
		Conditions: []metav1.Condition{{Type: "Compliant", Status: compliant, Reason: reason}},
	}
	if compliant == "False" {
		r.ViolatingPods, r.HealRequestedAt = 2, &metav1.Time{Time: noon}
	}
	for _, c := range changes {
		c(r)
	}
	return r
}

func missing(changes ...change) *status { return reportOf("False", "SidecarMissing", changes...) }
func present(changes ...change) *status { return reportOf("True", "SidecarPresent", changes...) }

func because(reason string) change {
	state := metav1.ConditionFalse
	if slices.Contains(v1alpha1.HealingActiveReasons, reason) {
		state = metav1.ConditionTrue
	}
	return func(r *status) {
		r.Conditions = append(r.Conditions, metav1.Condition{Type: "Healing", Status: state, Reason: reason})
	}
}

func attempt(a v1alpha1.HealingAttempt) change {
	return func(r *status) { r.Healing.Attempts = append(r.Healing.Attempts, a) }
}

func ofKind(apiVersion, kind string) change {
	return func(r *status) { r.Workload.APIVersion, r.Workload.Kind = apiVersion, kind }
}

func answering(at *metav1.Time) change { return func(r *status) { r.HealRequestedAt = at } }

func noViolator(r *status) { r.ViolatingPods = 0 }

func TestJudge(t *testing.T) {
	evicting := attempt(v1alpha1.HealingAttempt{Action: "Evict", Outcome: "Pending"})
	soaking := attempt(v1alpha1.HealingAttempt{Outcome: "Healed", SoakingSince: &metav1.Time{Time: noon}})
	done := attempt(v1alpha1.HealingAttempt{Outcome: "Healed"})
	for name, c := range map[string]struct {
		report  *status
		outcome outcome
		reason  string
		mayPass bool
	}{
		"healed":                        {present(done), healed, "", false},
		"the last pod is only going":    {present(evicting), healing, "Evicting", false},
		"a restart rolls on":            {present(attempt(v1alpha1.HealingAttempt{Action: "Restart", Outcome: "Pending"})), healing, "Restarting", false},
		"an earlier attempt soaks":      {present(soaking, done), healing, "Soaking", false},
		"compliant, after a failure":    {present(func(r *status) { r.Healing.Failures = 1 }), held, "BackingOff", true},
		"overtaken by a new template":   {present(attempt(v1alpha1.HealingAttempt{Outcome: "Abandoned", ImagesHash: "a"})), unknown, "Abandoned", true},
		"no report":                     {nil, unknown, "NoReport", false},
		"not compared":                  {reportOf("Unknown", "NotCompared"), unknown, "NotCompared", true},
		"not compared, while evicting":  {reportOf("Unknown", "NotCompared", evicting), healing, "Evicting", false},
		"no request seen":               {missing(because("ReportOnly"), answering(nil)), unknown, "NoAnswer", false},
		"an earlier request seen":       {missing(because("Paused"), answering(&metav1.Time{Time: noon.Add(-time.Second)})), unknown, "NoAnswer", false},
		"a later request seen":          {missing(because("Paused"), answering(&metav1.Time{Time: noon.Add(time.Second)})), held, "Paused", false},
		"no word on healing":            {missing(), unknown, "SidecarMissing", false},
		"no word, while evicting":       {missing(evicting), healing, "Evicting", false},
		"soaking":                       {missing(because("Soaking")), healing, "Soaking", false},
		"waiting for its turn":          {missing(because("RateLimited")), healing, "RateLimited", false},
		"a budget":                      {missing(because("DisruptionBudget")), held, "DisruptionBudget", true},
		"a rollout":                     {missing(because("RolloutInProgress")), held, "RolloutInProgress", true},
		"paused, in a soak":             {missing(because("Paused"), soaking), held, "Paused", false},
		"a reason of a later version":   {missing(because("Eclipse")), held, "Eclipse", false},
		"no longer asking":              {reportOf("False", "SidecarNotRequested", because("ReportOnly")), held, "SidecarNotRequested", false},
		"no longer asking, and soaking": {reportOf("False", "SidecarNotRequested", soaking), healing, "Soaking", false},
		"a bare pod":                    {missing(ofKind("v1", "Pod"), because("ReportOnly")), held, "NoController", false},
		"a CronJob":                     {missing(ofKind("batch/v1", "CronJob"), because("ReportOnly")), held, "JobPod", false},
		"a blocked Job":                 {reportOf("False", "CreationBlocked", ofKind("batch/v1", "Job"), noViolator, because("Retrying")), healing, "Retrying", false},
	} {
		if got := judge(c.report, noon); got.outcome != c.outcome || got.reason != c.reason || got.mayPass != c.mayPass {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAFailureCountsWithoutARequestToo(t *testing.T) {
	if got := judge(present(func(r *status) { r.Healing.Failures = 1 }), time.Time{}); got.outcome != held {
		t.Errorf("got %+v", got)
	}
}

func TestNeedsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		report *status
		want   bool
	}{
		"missing":                       {missing(), true},
		"outdated":                      {reportOf("False", "SidecarOutdated"), true},
		"target Deployment":             {missing(noViolator), true},
		"an Argo Rollout":               {missing(ofKind("argoproj.io/v1alpha1", "Rollout")), true},
		"blocked, with violators":       {reportOf("False", "CreationBlocked"), true},
		"only blocked":                  {reportOf("False", "CreationBlocked", noViolator), false},
		"an unhealthy replacement":      {reportOf("False", "ReplacementUnhealthy", noViolator), false},
		"no longer asking":              {reportOf("False", "SidecarNotRequested"), false},
		"not compared":                  {reportOf("Unknown", "NotCompared"), false},
		"a Job":                         {missing(ofKind("batch/v1", "Job")), false},
		"an operator that is not known": {missing(because("UnknownController")), false},
		"compliant":                     {present(), false},
	} {
		if got := needsRequest(c.report); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestHoldsUpOthers(t *testing.T) {
	budget := []string{"PodDisruptionBudget all"}
	for name, c := range map[string]struct {
		attempt v1alpha1.HealingAttempt
		want    bool
	}{
		"under a budget": {v1alpha1.HealingAttempt{Outcome: "Pending", Shares: budget}, true},
		"under a quota":  {v1alpha1.HealingAttempt{Outcome: "Pending", QuotaCharge: corev1.ResourceList{"pods": {}}}, true},
		"by itself":      {v1alpha1.HealingAttempt{Outcome: "Pending"}, false},
		"done":           {v1alpha1.HealingAttempt{Outcome: "Healed", Shares: budget}, false},
	} {
		if got := holdsUpOthers(present(attempt(c.attempt))); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAStandingMustLast(t *testing.T) {
	budget, paused := judge(missing(because("DisruptionBudget")), noon), judge(missing(because("Paused")), noon)
	fewer, refused := budget, judge(missing(because("ReplacementRefused")), noon)
	fewer.pods--
	type sight struct {
		standing
		stirring bool
		second   int
	}
	for name, c := range map[string]struct {
		sights []sight
		due    bool
	}{
		"a hold, briefly":            {[]sight{{paused, false, 0}, {paused, false, 3}}, false},
		"a hold, while others heal":  {[]sight{{paused, true, 0}, {paused, true, 4}}, true},
		"a budget, briefly":          {[]sight{{budget, false, 0}, {budget, false, 9}}, false},
		"a budget that lasts":        {[]sight{{budget, false, 0}, {budget, false, 10}}, true},
		"a budget that others use":   {[]sight{{budget, false, 0}, {budget, true, 60}, {budget, false, 69}}, false},
		"a budget, and progress":     {[]sight{{budget, false, 0}, {fewer, false, 10}}, false},
		"a full quota":               {[]sight{{refused, false, 0}, {refused, false, 10}}, true},
		"a quota that others filled": {[]sight{{refused, true, 0}, {refused, false, 60}}, false},
		"a quota that stays full":    {[]sight{{refused, true, 0}, {refused, false, 70}}, true},
		"another reason":             {[]sight{{budget, false, 0}, {paused, false, 9}}, false},
		"a long eviction":            {[]sight{{judge(missing(because("Evicting")), noon), false, 0}, {judge(missing(because("Evicting")), noon), false, 600}}, false},
	} {
		w, due := &workload{}, false
		for _, s := range c.sights {
			due = w.see(s.standing, s.stirring, noon.Add(time.Duration(s.second)*time.Second))
		}
		if due != c.due {
			t.Errorf("%s: due is %v", name, due)
		}
	}
}

func TestPodsOnTheirWay(t *testing.T) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(noon.Add(-d)) }
	pod := func(age time.Duration, status corev1.PodStatus) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: ago(age)}, Status: status}
	}
	readyFor := func(d time.Duration) *corev1.Pod {
		return pod(time.Hour, corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "Ready", Status: "True", LastTransitionTime: ago(d)}}})
	}
	overdueBy := func(d time.Duration) *corev1.Pod {
		p := readyFor(time.Hour)
		p.DeletionTimestamp = new(ago(d))
		return p
	}
	container := func(s corev1.ContainerStatus) *corev1.Pod {
		return pod(time.Minute, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{s}})
	}
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		want bool
	}{
		"available":           {readyFor(time.Minute), false},
		"not yet available":   {readyFor(20 * time.Second), true},
		"starting":            {pod(time.Minute, corev1.PodStatus{}), true},
		"unready for long":    {pod(time.Hour, corev1.PodStatus{}), false},
		"crashing":            {container(corev1.ContainerStatus{RestartCount: 1}), false},
		"without its image":   {container(corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}}), false},
		"unschedulable":       {pod(time.Minute, corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: "PodScheduled", Status: "False", Reason: "Unschedulable"}}}), false},
		"in its grace period": {overdueBy(-time.Minute), true},
		"stuck terminating":   {overdueBy(time.Minute), false},
	} {
		w := &model.Workload{Sets: []model.Set{{Owner: &model.Owner{MinReadySeconds: 30}, Pods: []*model.Pod{model.NewPod(c.pod)}}}}
		if got := anyOnItsWay(w, noon); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
