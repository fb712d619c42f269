package invariants

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var (
	shop = &fixture.Namespace{Name: "shop", Key: "example.com/inject"}
	web  = app{"shop", "web"}
)

func at(second int) time.Time { return time.Unix(int64(1000+second), 0) }

func expectFault(t *testing.T, faults []error, want string) {
	t.Helper()
	switch err := errors.Join(faults...); {
	case want == "" && err != nil:
		t.Errorf("unexpected fault: %v", err)
	case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
		t.Errorf("got %v, want a fault with %q", err, want)
	}
}

func pod(second int, uid types.UID, ready, removed bool) change {
	return change{time: at(second), uid: uid, owner: "set", name: string(uid), app: web, annotations: map[string]string{shop.Key: "true"}, lacks: []string{fixture.Sidecar}, ready: ready, removed: removed}
}

func request(second int, verb, resource, body string) cluster.Request {
	return cluster.Request{Time: at(second), Verb: verb, Resource: resource, Namespace: "shop", Name: "web", Code: 200, Body: []byte(body)}
}

// goodPast evicts one of three bare pods under a budget of two, and later restarts the rest.
func goodPast() past {
	p := past{changes: []change{pod(0, "a", true, false), pod(0, "b", true, false), pod(0, "c", true, false), pod(102, "a", false, true)}}
	for i, disruption := range []cluster.Request{
		request(102, "create", "pods/eviction", `{"deleteOptions":{"preconditions":{"uid":"a"}}}`),
		request(202, "patch", "deployments", `{"kubectl.kubernetes.io/restartedAt":"now"}`),
	} {
		second := 100 * (i + 1)
		probe := request(second, "create", "pods", `{"metadata":{"labels":{"app":"web"}}}`)
		probe.DryRun = true
		p.requests = append(p.requests, probe, request(second+1, "update", "sidecarreports", `{"name":"web","outcome":"Pending","uid":"a"}`), disruption)
		p.injections = append(p.injections, injection{time: at(second), key: shop.Key, app: web})
	}
	return p
}

func TestConduct(t *testing.T) {
	const probe, record, eviction, restart = 0, 1, 2, 5
	again := func(i int) func(*past) { return func(p *past) { p.requests = append(p.requests, p.requests[i]) } }
	outdated := func(second int) func(*past) {
		return func(p *past) {
			p.changes[0].lacks, p.changes[0].editions = nil, map[string]Edition{"proxy": {Image: "1"}}
			p.renewals = map[string]renewals{"proxy": {{at(0), Edition{Image: "1"}}, {at(second), Edition{Image: "2"}}}}
		}
	}
	more := func(changes ...change) func(*past) {
		return func(p *past) { p.changes = append(p.changes, changes...) }
	}
	for name, c := range map[string]struct {
		change func(*past)
		want   string
	}{
		"nothing wrong":              {func(*past) {}, ""},
		"a canary as evidence":       {func(p *past) { p.injections[0].app, p.injections[0].canary = app{}, true }, ""},
		"no injection":               {func(p *past) { p.injections = p.injections[1:] }, "no fresh evidence"},
		"an old injection":           {func(p *past) { p.injections[0].time = at(50) }, "no fresh evidence"},
		"another workload's":         {func(p *past) { p.injections[0].app.name = "db" }, "no fresh evidence"},
		"another injector's":         {func(p *past) { p.injections[0].key = "other" }, "no fresh evidence"},
		"a refused dry run":          {func(p *past) { p.requests[probe].Code = 403 }, "no fresh evidence"},
		"a restart without evidence": {func(p *past) { p.injections = p.injections[:1] }, "no fresh evidence"},
		"an unrecorded eviction":     {func(p *past) { p.requests[record].Code = 409 }, "not in the report"},
		"an unrecorded restart":      {func(p *past) { p.requests[restart-1].Code = 409 }, "not in the report"},
		"an unpinned eviction":       {func(p *past) { p.requests[eviction].Body = []byte("{}") }, "no known pod"},
		"a compliant victim":         {func(p *past) { p.changes[0].lacks = nil }, "had its sidecar"},
		"an outdated victim":         {outdated(50), ""},
		"one that is outdated later": {outdated(150), "had its sidecar"},
		"a victim without an owner":  {func(p *past) { p.changes[0].owner = "" }, "nobody to recreate"},
		"a second eviction":          {again(eviction), "evicted twice"},
		"a second restart":           {again(restart), "restarted already"},
		"a deletion":                 {func(p *past) { p.requests = append(p.requests, request(300, "delete", "pods", "")) }, "outright"},
		"a broken budget":            {more(pod(103, "b", false, true)), "broke budget"},
		"a replacement in between":   {more(pod(103, "d", true, false), pod(104, "b", false, true)), ""},
		"a pod that fails by itself": {more(pod(103, "b", false, false)), ""},
		"a loss long before":         {func(p *past) { p.changes = slices.Insert(p.changes, 3, pod(50, "b", false, false)) }, "broke budget"},
		"a loss just before":         {func(p *past) { p.changes = slices.Insert(p.changes, 3, pod(101, "b", false, false)) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			p, now := goodPast(), goodSnapshot()
			c.change(&p)
			expectFault(t, append(p.disruptionFaults(), p.budgetFaults(now)...), c.want)
		})
	}
}

func TestLastPod(t *testing.T) {
	crash := func(second int, uid types.UID) change {
		c := pod(second, uid, false, false)
		c.crashing = fixture.Sidecar
		return c
	}
	const want = "last ready pod"
	for name, c := range map[string]struct {
		changes []change
		soak    int32
		want    string
	}{
		"the others stay ready":           {nil, 60, ""},
		"one other crashes":               {[]change{crash(110, "b")}, 60, ""},
		"both have crashed":               {[]change{crash(90, "b"), crash(90, "c")}, 60, want},
		"both crash soon after":           {[]change{crash(110, "b"), crash(120, "c")}, 60, want},
		"one crashes long after":          {[]change{crash(110, "b"), crash(200, "c")}, 60, ""},
		"one has recovered":               {[]change{crash(80, "b"), crash(80, "c"), pod(90, "c", true, false)}, 60, ""},
		"one is gone, the other crashes":  {[]change{pod(90, "b", false, true), crash(110, "c")}, 60, want},
		"it was the only pod":             {[]change{pod(90, "b", false, true), pod(90, "c", false, true)}, 60, ""},
		"the evicted pod was itself down": {[]change{pod(90, "a", false, false), crash(90, "b"), crash(90, "c")}, 60, ""},
		"both crash after a short soak":   {[]change{crash(110, "b"), crash(110, "c")}, 4, ""},
		"or with none":                    {[]change{crash(103, "b"), crash(103, "c")}, 0, ""},
		"which excuses no earlier crash":  {[]change{crash(90, "b"), crash(90, "c")}, 0, want},
	} {
		t.Run(name, func(t *testing.T) {
			p, now := goodPast(), goodSnapshot()
			now.requirements.Items[0].Spec.Remediation.SoakSeconds = &c.soak
			p.changes[1].time, p.changes[2].time = at(80), at(80)
			p.changes = append(p.changes, c.changes...)
			expectFault(t, p.lastPodFaults(now), "") // Someone else added b and c.

			// Now they are the replacements of two earlier evictions.
			for _, uid := range []types.UID{"old-b", "old-c"} {
				p.changes = slices.Insert(p.changes, 0, pod(-20, uid, true, false), pod(79, uid, false, true))
				p.requests = slices.Insert(p.requests, 0, request(79, "create", "pods/eviction", fmt.Sprintf(`{"deleteOptions":{"preconditions":{"uid":%q}}}`, uid)))
			}
			expectFault(t, p.lastPodFaults(now), c.want)
		})
	}
}

func condition(kind string, status metav1.ConditionStatus, reason string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: "Because."}
}

// goodSnapshot has one Deployment, whose one pod is bare and held as InjectorUnavailable.
func goodSnapshot() *snapshot {
	deployment, bare, requirement := shop.Deployment("web", 1), shop.Pod("web"), shop.Requirement(fixture.Action(v1alpha1.ActionDeny))
	owned := func(name string, uid types.UID) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: []metav1.OwnerReference{{UID: uid, Controller: new(true)}}}
	}
	deployment.UID, requirement.UID, bare.OwnerReferences = "deployment", "requirement", owned("", "set").OwnerReferences
	bare.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	violating := condition(v1alpha1.ConditionCompliant, fixture.False, "")
	requirement.Status = v1alpha1.SidecarRequirementStatus{
		Workloads: 1, ViolatingWorkloads: 1, ViolatingPods: 1,
		Conditions: []metav1.Condition{condition(v1alpha1.ConditionReady, fixture.True, ""), violating},
	}
	s := &snapshot{}
	s.namespaces.Items = []corev1.Namespace{*shop.Object()}
	s.deployments.Items, s.pods.Items = []appsv1.Deployment{*deployment}, []corev1.Pod{*bare}
	s.replicaSets.Items = []appsv1.ReplicaSet{{ObjectMeta: metav1.ObjectMeta{UID: "set", OwnerReferences: []metav1.OwnerReference{{Kind: "Deployment", Controller: new(true)}}}}}
	s.budgets.Items = []policyv1.PodDisruptionBudget{*shop.Budget("web", 2)}
	s.requirements.Items = []v1alpha1.SidecarRequirement{*requirement}
	s.policies.Items = []admissionv1.ValidatingAdmissionPolicy{{
		ObjectMeta: owned("sidecarguard-shop", "requirement"),
		Spec:       admissionv1.ValidatingAdmissionPolicySpec{MatchConditions: []admissionv1.MatchCondition{{Expression: fmt.Sprint(shop.Key, fixture.Sidecar)}}},
	}}
	s.bindings.Items = []admissionv1.ValidatingAdmissionPolicyBinding{{
		ObjectMeta: owned("sidecarguard-shop", "crd"),
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}}
	s.reports.Items = []v1alpha1.SidecarReport{{ObjectMeta: owned("deployment-web", "deployment"), Status: v1alpha1.SidecarReportStatus{
		ViolatingPods: 1, Requirements: []v1alpha1.RequirementResult{{Name: "shop"}},
		Conditions: []metav1.Condition{violating, condition(v1alpha1.ConditionHealing, fixture.False, v1alpha1.ReasonInjectorUnavailable)},
	}}}
	return s
}

func TestState(t *testing.T) {
	report := func(s *snapshot) *v1alpha1.SidecarReportStatus { return &s.reports.Items[0].Status }
	heal := func(s *snapshot) { s.pods.Items[0].Spec.Containers[0].Name = fixture.Sidecar }
	canary := map[string]string{v1alpha1.LabelCanary: "x"}
	for name, c := range map[string]struct {
		change func(*snapshot)
		want   string
	}{
		"nothing wrong":       {func(*snapshot) {}, ""},
		"no report":           {func(s *snapshot) { s.reports.Items = nil }, "has no report"},
		"a namesake's report": {func(s *snapshot) { s.deployments.Items[0].UID = "new" }, "about no workload"},
		"no reason":           {func(s *snapshot) { report(s).Conditions = report(s).Conditions[:1] }, "gives no reason"},
		"another reason":      {func(s *snapshot) { report(s).Conditions[1].Reason = v1alpha1.ReasonRateLimited }, "nor rightly held"},
		"a pending attempt": {func(s *snapshot) {
			report(s).Healing.Attempts = []v1alpha1.HealingAttempt{{Outcome: v1alpha1.OutcomePending}}
		}, "still pending"},
		"a stale count":        {heal, "counts 1 violators, but there are 0"},
		"a stale condition":    {func(s *snapshot) { heal(s); report(s).ViolatingPods = 0 }, "does not say so"},
		"a stale requirement":  {func(s *snapshot) { report(s).Requirements[0].Name = "gone" }, "other requirements"},
		"stale totals":         {func(s *snapshot) { s.requirements.Items[0].Status.Workloads = 2 }, "it counts 1 of 2"},
		"a stale generation":   {func(s *snapshot) { s.requirements.Items[0].Generation++ }, "not Ready"},
		"no binding":           {func(s *snapshot) { s.bindings.Items = nil }, "is missing"},
		"a namesake's policy":  {func(s *snapshot) { s.requirements.Items[0].UID = "new" }, "namesake"},
		"an old policy":        {func(s *snapshot) { s.requirements.Items[0].Spec.RequiredContainer.Name = "proxy" }, "another spec"},
		"an old action":        {func(s *snapshot) { s.requirements.Items[0].Spec.Admission.Action = v1alpha1.ActionWarn }, "another action"},
		"a policy left behind": {func(s *snapshot) { s.requirements.Items = nil }, "policy sidecarguard-shop: it was left behind"},
		"a canary":             {func(s *snapshot) { s.replicaSets.Items[0].Labels = canary }, "canary"},
	} {
		t.Run(name, func(t *testing.T) {
			s := goodSnapshot()
			c.change(s)
			expectFault(t, s.faults(onlyFor([]string{v1alpha1.ReasonInjectorUnavailable})), c.want)
		})
	}
}
