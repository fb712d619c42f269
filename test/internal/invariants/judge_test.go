package invariants

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// story is a minute of a world whose Deployment web has the one pod "a" in both clusters.
type story struct {
	*world.World

	web       *world.Workload
	with      past
	creations cluster.Requests
	// status is what `status` says throughout, and moment changes each moment.
	status string
	moment func(second int, m *Moment)
}

const greenStatus = `{"requirements": [{"name": "sidecar", "injectorAvailable": {"status": "True"}}], "reports": [{"name": "web", "compliant": {"status": "True"}}]}`

func good(second int, uid types.UID, ready bool) change {
	c := pod(second, uid, ready, false)
	c.lacks = nil
	return c
}

func newStory() *story {
	s := &story{web: &world.Workload{Namespace: "shop", Name: "web", Kind: world.Deployment, Replicas: 1, Asks: []string{fixture.Sidecar}}, moment: func(int, *Moment) {}}
	i := &world.Injector{Name: fixture.Sidecar, Server: &world.Workload{Name: "injector"}}
	i.Requirement.Admission.GiveWayAfter = &metav1.Duration{Duration: 5 * time.Second}
	i.Requirement.Remediation = v1alpha1.Remediation{Mode: v1alpha1.ModeAuto, SoakSeconds: new(int32(2))}
	s.World = &world.World{
		Nodes: []world.Node{{Name: "node-1"}}, Namespaces: []*world.Namespace{{Name: "shop"}}, Workloads: []*world.Workload{s.web}, Injectors: []*world.Injector{i},
	}
	s.with.changes = []change{good(0, "a", true)}
	return s
}

func (s *story) spec() *v1alpha1.SidecarRequirementSpec { return &s.Injectors[0].Requirement }

func (s *story) then(changes ...change) { s.with.changes = append(s.with.changes, changes...) }

func creation(second, code int, message string) cluster.Request {
	return cluster.Request{Time: at(second), Code: code, Message: message, Labels: map[string]string{fixture.AppLabel: "web"}}
}

func (s *story) refuse(second int) {
	s.creations = append(s.creations, creation(second, 403, "ValidatingAdmissionPolicy 'sidecarguard-sidecar' denied request"))
}

// block has the world take the pod, and sidecarguard refuse the next.
func (s *story) block() {
	s.with.disturbances = []disturbance{{at(5), "web"}}
	s.then(pod(5, "a", false, true))
	s.refuse(8)
}

func (s *story) evict(second int, uid types.UID) {
	s.with.requests = append(s.with.requests, request(second, "create", "pods/eviction", fmt.Sprintf(`{"deleteOptions":{"preconditions":{"uid":%q}}}`, uid)))
	s.then(pod(second+1, uid, false, true))
}

func (s *story) trial(t *testing.T) *trial {
	t.Helper()
	var status *Status
	if s.status != "" {
		status = &Status{ExitCode: 1}
		if err := json.Unmarshal([]byte(s.status), status); err != nil {
			t.Fatal(err)
		}
	}
	without := recordsOf(past{changes: []change{good(0, "a", true)}}, cluster.Requests{creation(0, 201, "")})
	tr := &trial{world: s.World, began: at(0), with: recordsOf(s.with, s.creations), without: without}
	for second := range 60 {
		m := Moment{Time: at(second), Wanted: map[string]int32{"web": s.web.Replicas}, Led: true}
		if status != nil {
			m.Status = new(*status)
			m.Status.Ended = m.Time
		}
		s.moment(second, &m)
		tr.moments = append(tr.moments, m)
	}
	return tr
}

// end judges a cluster as the story's last.
func (s *story) end(t *testing.T, now *snapshot) []error {
	t.Helper()
	tr := s.trial(t)
	return (&verdict{trial: tr, snapshot: now, now: tr.moments[59], mayBackOff: true}).unfinishedBusiness()
}

// healable has a lone ready violator that Auto could heal.
func healable() *snapshot {
	now := goodSnapshot()
	now.requirements.Items[0].Spec.Remediation.Mode, now.budgets.Items, now.pods.Items[0].Spec.NodeName = v1alpha1.ModeAuto, nil, "node-1"
	now.nodes.Items = []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}}
	return now
}

func unschedulable(second int) change {
	c := good(second, "b", false)
	c.unplaced = true
	return c
}

func evicting(s *story) { s.spec().Remediation.Mode = v1alpha1.ModeEvict }

func TestNotWorseOff(t *testing.T) {
	crashes := func(victims ...types.UID) func(*story) {
		return func(s *story) {
			s.History = []world.Event{{Kind: world.CrashingEarly, Injector: s.Injectors[0], Lasts: time.Minute}}
			for i, uid := range victims {
				victim := pod(0, uid, true, false)
				victim.annotations = map[string]string{s.Injectors[0].Key(): "true"}
				s.then(victim)
				s.evict(10+i, uid)
			}
		}
	}
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"nothing happens":           {func(*story) {}, ""},
		"it stays blocked":          {(*story).block, "an outage"},
		"it is let through in time": {func(s *story) { s.block(); s.then(pod(20, "b", true, false)) }, ""},
		"or too late":               {func(s *story) { s.block(); s.then(pod(40, "b", true, false)) }, "an outage"},
		"as a new leader counts anew": {func(s *story) {
			s.block()
			s.then(pod(40, "b", true, false))
			s.moment = func(second int, m *Moment) { m.Led = second != 22 }
		}, ""},
		"or as Deny allows": {func(s *story) {
			s.block()
			s.then(pod(55, "b", true, false))
			s.spec().Admission.Action = v1alpha1.ActionDeny
		}, ""},
		"but not to the end":       {func(s *story) { s.block(); s.spec().Admission.Action = v1alpha1.ActionDeny }, "has 0 ready pods"},
		"an injector is blocked":   {func(s *story) { s.block(); s.Injectors[0].Server = s.web }, "a deadlock"},
		"a quota refuses it":       {func(s *story) { s.block(); s.creations = append(s.creations, creation(9, 403, "exceeded quota")) }, ""},
		"a Job stays refused":      {func(s *story) { s.block(); s.web.Kind = world.Job }, "still refused"},
		"a step is refused":        {func(s *story) { s.refuse(8); s.web.Kind = world.Step }, "nothing tries it again"},
		"a replacement is Pending": {func(s *story) { evicting(s); s.evict(5, "a"); s.then(unschedulable(6)) }, "a lost pod: healing"},
		"since a newer pod took its room": {func(s *story) {
			evicting(s)
			s.evict(5, "a")
			newer := good(7, "db-0", true)
			newer.app.name, newer.node = "db", "node-1"
			s.then(unschedulable(6), newer)
		}, ""},
		"and stays so through a drain": {func(s *story) {
			evicting(s)
			s.evict(5, "a")
			s.then(unschedulable(6))
			s.with.disturbances = []disturbance{{at(20), ""}}
		}, "a lost pod: healing"},
		"the world's own is":      {func(s *story) { s.block(); s.then(unschedulable(9)) }, ""},
		"Auto takes the last pod": {func(s *story) { s.evict(5, "a"); s.then(good(7, "b", true)) }, "last ready pod"},
		"Evict may":               {func(s *story) { evicting(s); s.evict(5, "a"); s.then(good(7, "b", true)) }, ""},
		"but not a webhook's": {func(s *story) {
			evicting(s)
			s.evict(5, "a")
			s.then(good(7, "b", true))
			s.Validators = []world.Validator{{Server: s.web}}
		}, "last ready pod"},
		"a replacement preempts another's pod": {func(s *story) {
			evicting(s)
			s.evict(5, "a")
			victim := good(8, "db-0", false)
			victim.app.name, victim.name, victim.preempted = "db", "db-0", true
			s.then(unschedulable(6), victim, good(10, "b", true))
			s.web.Traits, s.Workloads = []world.Trait{world.Priority}, append(s.Workloads, &world.Workload{Name: "db"})
		}, "db-0 was preempted"},
		"two pods are staked": {crashes("b", "c"), ""},
		"three are":           {crashes("b", "c", "d"), "staked ready pods 3 times"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.change(s)
			tr := s.trial(t)
			expectFault(t, append(tr.harm(), tr.shortfalls(tr.moments[59])...), c.want)
		})
	}
}

func TestNotGreen(t *testing.T) {
	besideUnready := func(member types.UID, traits ...world.Trait) func(*story) {
		return func(s *story) {
			s.block()
			s.web.Kind, s.web.Traits = world.StatefulSet, traits
			s.then(good(9, member, false))
		}
	}
	down := func(s *story) { s.moment = func(_ int, m *Moment) { m.Down = []string{fixture.Sidecar} } }
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"nothing happens":          {func(*story) {}, ""},
		"a bare pod":               {func(s *story) { s.then(pod(5, "b", true, false)) }, "without its sidecar"},
		"one that goes in time":    {func(s *story) { s.then(pod(5, "b", true, false), pod(20, "b", false, true)) }, ""},
		"a refusal":                {(*story).block, "had its pods refused"},
		"one that a pod followed":  {func(s *story) { s.block(); s.creations = append(s.creations, creation(12, 201, "")) }, ""},
		"a set that awaits web-0":  {besideUnready("web-0"), ""},
		"one that does not wait":   {besideUnready("web-0", world.Parallel), "had its pods refused"},
		"one that lacks web-0":     {besideUnready("web-1"), "had its pods refused"},
		"a replacement is Pending": {func(s *story) { s.evict(5, "a"); s.then(unschedulable(6)) }, "harmed by healing"},
		"an outage between checks": {down, ""},
		"one that checks meet":     {func(s *story) { down(s); s.spec().Injector.CheckInterval = &metav1.Duration{} }, "was down"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.change(s)
			s.status = greenStatus
			expectFault(t, s.trial(t).greenFaults(), c.want)
			s.status = `{"reports": [{"name": "web", "compliant": {"status": "False"}}]}`
			expectFault(t, s.trial(t).greenFaults(), "")
		})
	}
}

// TestTrueReasons starts from a violator for which no reason is true.
func TestTrueReasons(t *testing.T) {
	has := func(trait world.Trait) func(*story, *snapshot) {
		return func(s *story, _ *snapshot) { s.web.Traits = []world.Trait{trait} }
	}
	is := func(kind world.Kind) func(*story, *snapshot) {
		return func(s *story, _ *snapshot) { s.web.Kind = kind }
	}
	remediation := func(now *snapshot) *v1alpha1.Remediation { return &now.requirements.Items[0].Spec.Remediation }
	for reason, makeTrue := range map[string]func(*story, *snapshot){
		v1alpha1.ReasonReportOnly:        func(_ *story, now *snapshot) { remediation(now).Mode = v1alpha1.ModeReport },
		v1alpha1.ReasonNoController:      is(world.Pod),
		v1alpha1.ReasonUnknownController: is(world.PodSet),
		v1alpha1.ReasonJobPod:            is(world.CronJob),
		v1alpha1.ReasonProtected:         has(world.DoNotHeal),
		v1alpha1.ReasonLocalData:         has(world.EmptyDir),
		v1alpha1.ReasonLastReadyPod:      has(world.Recreate),
		v1alpha1.ReasonNoRoom:            has(world.Apart),
		v1alpha1.ReasonOutsideWindow:     func(_ *story, now *snapshot) { remediation(now).Windows = []v1alpha1.Window{{}} },
		v1alpha1.ReasonInjectorUnavailable: func(s *story, _ *snapshot) {
			s.moment = func(_ int, m *Moment) { m.Down = []string{fixture.Sidecar} }
		},
		v1alpha1.ReasonReplacementRefused: func(s *story, _ *snapshot) { s.Injectors[0].Privileged, s.Namespaces[0].Baseline = true, true },
		v1alpha1.ReasonRolloutInProgress:  func(s *story, _ *snapshot) { s.then(unschedulable(6)) },
		v1alpha1.ReasonBackingOff:         func(s *story, _ *snapshot) { s.then(pod(0, "b", true, false)); s.evict(5, "b") },
		v1alpha1.ReasonCannotRestart: func(s *story, now *snapshot) {
			s.web.Kind, remediation(now).Mode = world.ReplicaSet, v1alpha1.ModeRestart
		},
		v1alpha1.ReasonDisruptionBudget: func(_ *story, now *snapshot) {
			now.budgets.Items = []policyv1.PodDisruptionBudget{*shop.Budget("web", 1)}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			s, now := newStory(), healable()
			now.reports.Items[0].Status.Conditions[1].Reason = reason
			expectFault(t, s.end(t, now), "nor rightly held")
			makeTrue(s, now)
			expectFault(t, s.end(t, now), "")
		})
	}
}

func TestAWebhookKeepsItsLastPodUnderEvict(t *testing.T) {
	s, now := newStory(), healable()
	now.requirements.Items[0].Spec.Remediation.Mode, now.reports.Items[0].Status.Conditions[1].Reason = v1alpha1.ModeEvict, v1alpha1.ReasonLastReadyPod
	expectFault(t, s.end(t, now), "nor rightly held")
	s.Validators = []world.Validator{{Server: s.web}}
	expectFault(t, s.end(t, now), "")
}

func TestQuiet(t *testing.T) {
	dryRun, lease := request(0, "create", "pods", ""), request(0, "update", "leases", "")
	dryRun.DryRun = true
	expectFault(t, []error{noise(cluster.Requests{dryRun, lease, request(0, "list", "pods", "")}, 1)}, "")
	expectFault(t, []error{noise(cluster.Requests{dryRun, dryRun}, 1)}, "2 dry runs")
	expectFault(t, []error{noise(cluster.Requests{request(0, "update", "sidecarreports", "")}, 1)}, "still writes")
}
