package world

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// EventKind is what happens, in the words that describe it.
type EventKind string

// These happen to the cluster.
const (
	Stop             EventKind = "all nodes stop, and then start one by one"
	Drain            EventKind = "is drained"
	Cordon           EventKind = "all nodes are cordoned"
	LoseNode         EventKind = "is unreachable"
	ControlPlaneAway EventKind = "the API server is away"
	DeleteNamespace  EventKind = "is deleted with its namespace"
)

// These happen to a workload.
const (
	Create      EventKind = "is created"
	Scale       EventKind = "is scaled"
	Roll        EventKind = "is rolled out"
	LosePods    EventKind = "loses pods"
	Remake      EventKind = "is deleted and made again"
	BeginAsking EventKind = "begins to ask"
)

// These happen to an injector.
const (
	ScaleToZero   EventKind = "has no pods"
	Fail          EventKind = "answers with errors"
	Hang          EventKind = "times out"
	Skip          EventKind = "adds nothing"
	Flap          EventKind = "fails every other second"
	BreakReplica  EventKind = "misses half of all calls"
	MissRealPods  EventKind = "serves only dry runs"
	Narrow        EventKind = "is narrowed"
	Uninstall     EventKind = "is uninstalled"
	Upgrade       EventKind = "is upgraded"
	CrashingEarly EventKind = "is upgraded to a sidecar that crashes at once"
	CrashingLate  EventKind = "is upgraded to a sidecar that crashes late"

	Rotate           EventKind = "has its trust rotated"
	RotateAndRestart EventKind = "has its trust rotated, and is restarted"
)

// These happen to sidecarguard, and so only where it is installed.
const (
	KillLeader         EventKind = "the leader is killed"
	FreezeLeader       EventKind = "the leader is frozen"
	Throttle           EventKind = "the API server throttles the controller"
	Blind              EventKind = "the controller's watches go silent, and then expire"
	Crowd              EventKind = "100 requirements come and go"
	EditRequirement    EventKind = "has its requirement edited"
	RemakeRequirement  EventKind = "has its requirement deleted and made again"
	OverwriteSelectors EventKind = "has its policy's selectors overwritten by a platform"
	// Request is on a workload or a namespace. One that lasts is then withdrawn.
	Request EventKind = "has healing requested"
)

// Event begins At, and is undone after Lasts if it can be.
type Event struct {
	Kind      EventKind
	At, Lasts time.Duration
	// Each is set only for the kinds that concern one.
	Node      string
	Workload  *Workload
	Injector  *Injector
	Namespace string
	// Number is the replicas of Scale, the pods of LosePods, and the seconds for which the controller stays away after Stop.
	Number int32
	// Unwatched tells that Stop takes the controller first.
	Unwatched bool
	// Spec is that of EditRequirement.
	Spec v1alpha1.SidecarRequirementSpec
	// Dating is that of Request.
	Dating Dating
}

// Stamp is the value that an event gives to the template that it rolls out.
func (e Event) Stamp() string { return e.At.String() }

// LateCrash is how long a sidecar runs that crashes late: longer than any world's soak.
const LateCrash = 8 * time.Second

// StartUp is how long the nodes take to come back after Stop.
const StartUp = 5 * time.Second

var (
	outages = []EventKind{ScaleToZero, ScaleToZero, ScaleToZero, Fail, Hang, Skip, Flap, BreakReplica, MissRealPods, Narrow, Narrow, Uninstall, Uninstall}
	// Each is as likely as it is frequent.
	sideShows = []EventKind{
		Drain, Drain, Drain, Cordon, LoseNode, Scale, Scale, Roll, Roll, Remake, BeginAsking, Create, LosePods, Upgrade, CrashingEarly, CrashingEarly, CrashingLate, CrashingLate,
		KillLeader, KillLeader, FreezeLeader, Throttle, Blind, EditRequirement, EditRequirement, EditRequirement, RemakeRequirement, OverwriteSelectors,
	}
	rareShows = []EventKind{ControlPlaneAway, DeleteNamespace, Crowd}
)

// subject is what an event keeps to itself while it lasts, or is empty.
func (e *Event) subject() []string {
	switch e.Kind {
	case Stop, ControlPlaneAway:
		return []string{"nodes", "controller"}
	case Drain, Cordon, LoseNode:
		return []string{"nodes"}
	case KillLeader, FreezeLeader, Throttle, Blind, Crowd:
		return []string{"controller"}
	case Upgrade, CrashingEarly, CrashingLate:
		return []string{e.Injector.Name + "'s version"}
	case Rotate, RotateAndRestart:
		return []string{e.Injector.Name + "'s trust"}
	case Request:
		return []string{fmt.Sprint("the request on ", e.Workload, e.Namespace)}
	case EditRequirement, RemakeRequirement, OverwriteSelectors:
		return []string{e.Injector.Name + "'s requirement"}
	case Create, Scale, Roll, LosePods, Remake, BeginAsking, DeleteNamespace:
		return []string{e.Workload.Name}
	default:
		return []string{e.Injector.Name}
	}
}

// add leaves out an event that would get in the way of another. It ends the event with its chapter.
func (m *maker) add(e Event) (added bool) {
	const gap = 2 * time.Second
	e.Lasts = min(e.Lasts, Chapter-e.At%Chapter)
	for _, other := range m.History {
		shared := slices.ContainsFunc(e.subject(), func(s string) bool { return slices.Contains(other.subject(), s) })
		if shared && e.At < other.At+other.Lasts+gap && other.At < e.At+e.Lasts+gap {
			return false
		}
	}
	m.History = append(m.History, e)
	return true
}

// addChapter has a stop or an outage, or both, and lesser events around them.
func (m *maker) addChapter(from time.Duration) {
	stops := m.chance(40)
	if stops {
		stop := Event{Kind: Stop, At: from + m.seconds(1, 8), Lasts: m.seconds(3, 6) + StartUp, Number: int32(m.between(0, 6)), Unwatched: m.chance(40)}
		m.add(stop)
		m.addOneShots(pick(m.dice, m.Injectors...), "", stop.At+stop.Lasts-StartUp)
	}
	for range pick(m.dice, 1, 1, 2) {
		if !stops || m.chance(40) {
			m.addOutage(from)
		}
	}
	for range m.between(2, 5) {
		m.addSideShow(pick(m.dice, sideShows...), from+m.seconds(0, 36))
	}
	for _, i := range m.Injectors {
		if i.Requirement.Remediation.OnOutdated != "" {
			m.add(Event{Kind: pick(m.dice, Upgrade, CrashingEarly, CrashingLate), Injector: i, At: from + m.seconds(0, 15), Lasts: m.seconds(25, 40)})
		}
	}
	if m.chance(15) {
		m.addSideShow(pick(m.dice, rareShows...), from+m.seconds(0, 25))
	}
}

// addOutage has pods come and go while it lasts, or nobody would meet it.
func (m *maker) addOutage(from time.Duration) {
	e := Event{Kind: pick(m.dice, outages...), Injector: pick(m.dice, m.Injectors...), At: from + m.seconds(0, 12), Lasts: pick(m.dice, m.seconds(5, 15), m.seconds(30, 40), m.seconds(30, 40))}
	if e.Kind == Narrow {
		e.Namespace = pick(m.dice, m.servedBy(e.Injector)...).Name
	}
	if !m.add(e) {
		return
	}
	for range m.between(3, 5) {
		if l := m.pickWorkload(func(l *Workload) bool {
			return slices.Contains(l.Asks, e.Injector.Name) && cmp.Or(e.Namespace, l.Namespace) == l.Namespace
		}); l != nil {
			m.addChurn(pick(m.dice, LosePods, LosePods, LosePods, Roll, Scale), l, e.At+m.seconds(1, 4))
		}
	}
	m.addOneShots(e.Injector, e.Namespace, e.At+2*time.Second)
}

// addOneShots makes them where they meet the outage: in one namespace, if that is named, and asking for the sidecar.
func (m *maker) addOneShots(i *Injector, namespace string, from time.Duration) {
	for _, kind := range []Kind{pick(m.dice, Pod, Step), pick(m.dice, Pod, Step, Job, Job)}[:m.between(1, 2)] {
		n := cmp.Or(m.Namespace(namespace), pick(m.dice, m.servedBy(i)...))
		if l := m.addLate(kind, n, from+m.seconds(0, 2)); !slices.Contains(l.Asks, i.Name) {
			l.Asks = append(l.Asks, i.Name)
		}
	}
}

// servedBy lists the tenants whose pods can ask for a sidecar.
func (m *maker) servedBy(i *Injector) []*Namespace {
	return slices.DeleteFunc(slices.Clone(m.tenants), func(n *Namespace) bool { return i.OptIn == ByNamespace && !slices.Contains(n.Asks, i.Name) })
}

func (m *maker) addLate(kind Kind, n *Namespace, at time.Duration) *Workload {
	l := m.addWorkload(kind, n)
	l.Late, l.BornBare = true, 0
	m.add(Event{Kind: Create, At: at, Workload: l})
	return l
}

// pickWorkload chooses among those that serve from the start, and is nil if none matches.
func (m *maker) pickWorkload(match func(*Workload) bool) *Workload {
	among := slices.DeleteFunc(slices.Clone(m.Workloads), func(l *Workload) bool { return l.Late || !l.Kind.Serves() || !match(l) })
	if len(among) == 0 {
		return nil
	}
	return pick(m.dice, among...)
}

// addChurn falls back to losing pods where a workload cannot do as asked. Webhooks only ever lose one replica of several.
func (m *maker) addChurn(kind EventKind, l *Workload, at time.Duration) {
	e := Event{Kind: kind, At: at, Workload: l}
	switch {
	case kind == Roll && l.Kind.Rolls(), kind == Remake && !m.IsWebhook(l) && l.Kind != PodSet && l.Kind != StatefulSet:
	case kind == Scale && l.Kind != DaemonSet && !m.IsWebhook(l) && !l.Has(Apart, HostPort) && l.Replicas > 1:
		e.Number = l.Replicas + pick[int32](m.dice, -1, 1, 1)
	case m.IsWebhook(l) && l.Replicas == 1:
		return
	case m.IsWebhook(l):
		e.Kind, e.Number = LosePods, 1
	default:
		e.Kind, e.Number = LosePods, pick(m.dice, 1, l.Replicas, l.Replicas)
	}
	m.add(e)
}

func (m *maker) addSideShow(kind EventKind, at time.Duration) {
	e := Event{Kind: kind, At: at}
	switch kind {
	case Create:
		m.addLate(pick(m.dice, Deployment, StatefulSet, DaemonSet), pick(m.dice, m.tenants...), at)
		return
	case Scale, Roll, Remake, LosePods:
		if l := m.pickWorkload(func(*Workload) bool { return true }); l != nil {
			m.addChurn(kind, l, at)
		}
		return
	case BeginAsking:
		e.Injector = pick(m.dice, m.Injectors...)
		e.Workload = m.pickWorkload(func(l *Workload) bool { return l.Kind.Rolls() && !slices.Contains(l.Asks, e.Injector.Name) })
		if e.Workload == nil || e.Injector.OptIn == ByNamespace {
			return
		}
	case DeleteNamespace:
		e.Workload = m.addWorkload(Deployment, m.addNamespace(fmt.Sprint("preview-", len(m.Namespaces))))
		e.Workload.Late, e.Workload.BornBare = true, e.Workload.Replicas
		e.Lasts = m.seconds(2, 8)
	case Drain, LoseNode:
		e.Node, e.Lasts = pick(m.dice, m.Nodes...).Name, m.seconds(8, 30)
	case Cordon:
		e.Lasts = m.seconds(8, 30)
	case CrashingEarly, CrashingLate:
		e.Injector, e.Lasts = pick(m.dice, m.Injectors...), m.seconds(25, 40)
	case Upgrade, RemakeRequirement:
		e.Injector = pick(m.dice, m.Injectors...)
	case EditRequirement:
		e.Injector = pick(m.dice, m.Injectors...)
		e.Spec = m.edit(e.Injector.Requirement)
	case OverwriteSelectors:
		e.Injector, e.Lasts = pick(m.dice, m.Injectors...), m.seconds(2, 5)
	case KillLeader, FreezeLeader:
		e.Lasts = 18 * time.Second
	default:
		e.Lasts = m.seconds(4, 10)
	}
	m.add(e)
}

// edit changes the mode, lowers or restores the action, or narrows the rule in a way that concerns no pod.
func (m *maker) edit(spec v1alpha1.SidecarRequirementSpec) v1alpha1.SidecarRequirementSpec {
	switch m.IntN(3) {
	case 0:
		spec.Remediation.Mode = m.mode()
	case 1:
		spec.Admission = m.admission(pick(m.dice, "", v1alpha1.ActionWarn))
	default:
		spec.ExcludeNamespaces = []string{"sandbox"}
	}
	return spec
}
