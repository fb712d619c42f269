package world

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Chapter is how long the history of an ordinary world is. A longer one has several.
const Chapter = 45 * time.Second

// ample is more room than any world can use.
const ample = 16000

type maker struct {
	dice
	*World

	tenants []*Namespace
}

// New gives the same world for the same seed. Its history lasts so many chapters.
func New(seed uint64, chapters int) *World {
	m := &maker{dice: dice{rand.New(rand.NewPCG(seed, 0))}, World: &World{Seed: seed, Length: time.Duration(chapters) * Chapter}}
	m.addNodes()
	for _, name := range []string{"shop", "data", "tools"}[:m.between(2, 3)] {
		m.tenants = append(m.tenants, m.addNamespace(name))
	}
	m.addInjectors()
	m.addValidator()
	for range m.between(5, 9) {
		m.addTenantWorkload(pick(m.dice, Deployment, Deployment, Deployment, Deployment, Deployment, StatefulSet, StatefulSet, StatefulSet,
			DaemonSet, ReplicaSet, ReplicationController, Rollout, PodSet, PodSet, Job, CronJob, Pod))
	}
	m.addSiblings()
	m.addBudgets()
	for _, i := range m.Injectors {
		i.Requirement = m.requirement(i)
	}
	for chapter := range chapters {
		m.addChapter(time.Duration(chapter) * Chapter)
	}
	m.limitRoom()
	// These have dice of their own, so that a change to them leaves the rest of each seed's world as it is.
	m.dice = dice{rand.New(rand.NewPCG(seed, 1))}
	for _, i := range m.Injectors {
		if m.chance(45) {
			m.addTrust(i)
			for chapter := range chapters {
				m.addRotations(i, time.Duration(chapter)*Chapter)
			}
		}
	}
	for chapter := range chapters {
		m.addRequests(time.Duration(chapter) * Chapter)
	}
	slices.SortStableFunc(m.History, func(a, b Event) int { return int(a.At - b.At) })
	return m.World
}

func (m *maker) addNodes() {
	zones := m.between(2, 3)
	for i := range m.between(3, 5) {
		m.Nodes = append(m.Nodes, Node{Name: fmt.Sprint("node-", i+1), Zone: fmt.Sprint("zone-", i%zones+1), Dedicated: i == 3 && m.chance(60)})
	}
}

func (m *maker) addNamespace(name string) *Namespace {
	n := &Namespace{Name: name}
	m.Namespaces = append(m.Namespaces, n)
	return n
}

func (m *maker) addInjectors() {
	for _, name := range []string{"mesh", "vault", "otel"}[:pick(m.dice, 1, 1, 2, 2, 3)] {
		i := &Injector{Name: name, OptIn: pick(m.dice, ByAnnotation, ByAnnotation, ByLabel, ByNamespace), Native: m.chance(25), Privileged: m.chance(15)}
		i.Picky = i.OptIn == ByAnnotation && m.chance(20)
		m.Injectors = append(m.Injectors, i)
	}
	for _, i := range m.Injectors {
		if i.OptIn == ByNamespace {
			for _, n := range m.tenants[:m.between(1, len(m.tenants))] {
				n.Asks = append(n.Asks, i.Name)
			}
		}
	}
	for _, i := range m.Injectors {
		i.Server = m.addService(Deployment, i.Name+"-injector", m.ownOrShared(i.Name+"-system"), 20)
		if m.chance(65) {
			i.Needs = m.addService(pick(m.dice, Deployment, Deployment, StatefulSet, DaemonSet, PodSet), i.Name+"-issuer", pick(m.dice, m.tenants...), 85)
		}
	}
}

func (m *maker) addValidator() {
	if m.chance(45) {
		m.Validators = append(m.Validators, Validator{Server: m.addService(Deployment, "validator", m.addNamespace("policy"), 70), GuardsItself: m.chance(30)})
	}
}

func (m *maker) ownOrShared(name string) *Namespace {
	if m.chance(10) {
		return m.tenants[len(m.tenants)-1]
	}
	return m.addNamespace(name)
}

// addService adds a workload that others depend on. It runs without its sidecars, or no cluster could start.
func (m *maker) addService(kind Kind, name string, n *Namespace, asks int) *Workload {
	l := &Workload{Namespace: n.Name, Name: name, Kind: kind, Replicas: int32(m.between(1, 2)), Start: m.seconds(0, 3), Asks: m.asks(n, asks)}
	if kind == DaemonSet {
		l.Replicas = int32(len(m.Nodes))
	}
	if len(l.Asks) > 0 && m.chance(25) {
		l.BornBare = l.Replicas
	}
	m.Workloads = append(m.Workloads, l)
	return l
}

func (m *maker) asks(n *Namespace, percent int) (names []string) {
	for _, i := range m.Injectors {
		if slices.Contains(n.Asks, i.Name) || i.OptIn != ByNamespace && m.chance(percent) {
			names = append(names, i.Name)
		}
	}
	return names
}

func (m *maker) addTenantWorkload(kind Kind) *Workload {
	return m.addWorkload(kind, pick(m.dice, m.tenants...))
}

func (m *maker) addWorkload(kind Kind, n *Namespace) *Workload {
	l := &Workload{Namespace: n.Name, Kind: kind, Replicas: 1, Asks: m.asks(n, 90-15*len(m.Injectors)), Stop: time.Duration(pick(m.dice, 0, 1, 1, 3)) * time.Second}
	l.Name = fmt.Sprint(pick(m.dice, "web", "cart", "db", "queue", "search", "cache", "mail"), "-", string(rune('a'+len(m.Workloads)%26)), len(m.Workloads)/26+1)
	l.Start = time.Duration(pick(m.dice, 0, 0, 1, 1, 2, 5)) * time.Second
	switch {
	case kind == DaemonSet:
		l.Replicas = int32(len(m.Nodes))
	case kind.Serves():
		l.Replicas = pick[int32](m.dice, 1, 1, 2, 2, 3, 3, 5)
	}
	if l.Replicas > 3 {
		l.Start = min(l.Start, time.Second)
	}
	if kind.Serves() {
		m.addTraits(l)
	}
	if len(l.Asks) > 0 && m.chance(40) {
		l.BornBare = int32(m.between(1, int(l.Replicas)))
	}
	m.Workloads = append(m.Workloads, l)
	return l
}

func (m *maker) addTraits(l *Workload) {
	placements, storage, strategies := []Trait{"", "", "", "", ""}, []Trait{"", "", "", "", "", "", EmptyDir, TmpDir}, []Trait{"", "", "", ""}
	switch l.Kind {
	case Deployment:
		strategies = append(strategies, Recreate, NoSurge)
	case StatefulSet:
		storage, strategies = append(storage, LocalVolume, LocalVolume, LocalVolume, ZonalVolume, ZonalVolume), append(strategies, OnDelete, Parallel, Parallel)
	case DaemonSet:
		strategies = append(strategies, OnDelete)
	default:
	}
	traits := []Trait{pick(m.dice, storage...), pick(m.dice, strategies...)}
	if l.Kind != DaemonSet && traits[0] != LocalVolume && traits[0] != ZonalVolume {
		placements = append(placements, Spread, Spread)
		if l.Replicas <= 3 {
			placements = append(placements, Apart, Apart, HostPort)
		}
		if slices.ContainsFunc(m.Nodes, func(n Node) bool { return n.Dedicated }) {
			placements = append(placements, Dedicated)
		}
	}
	traits = append(traits, pick(m.dice, placements...))
	// One that is down may preempt others in order to come up, so those two do not go together.
	traits = append(traits, pick(m.dice, "", "", "", "", "", "", NeedsSidecar, NeedsSidecar, Priority))
	for _, rare := range []struct {
		Trait
		occurs bool
	}{{MinReady, m.chance(12) && l.Kind.Rolls()}, {DoNotHeal, m.chance(4)}, {Giant, m.chance(1)}} {
		if rare.occurs {
			traits = append(traits, rare.Trait)
		}
	}
	l.Traits = slices.DeleteFunc(traits, func(t Trait) bool { return t == "" })
}

// addSiblings adds an operator's object that owns several sets.
func (m *maker) addSiblings() {
	if !m.chance(25) {
		return
	}
	n := pick(m.dice, m.tenants...)
	for range m.between(2, 3) {
		l := m.addWorkload(StatefulSet, n)
		l.Parent, l.Replicas, l.BornBare = "quorum", min(l.Replicas, 2), min(l.BornBare, 2)
	}
}

func (m *maker) addBudgets() {
	for _, n := range m.Namespaces {
		shared := Budget{Namespace: n.Name}
		for _, l := range m.Workloads {
			if l.Namespace != n.Name || !l.Kind.Serves() {
				continue
			}
			switch own := (Budget{Namespace: n.Name, Workloads: []string{l.Name}}); m.IntN(14) {
			case 0, 1:
				own.MinAvailable = max(1, l.Replicas-1)
				m.Budgets = append(m.Budgets, own)
			case 2, 3:
				own.MaxUnavailable = 1
				m.Budgets = append(m.Budgets, own)
			case 4:
				own.MinAvailable = l.Replicas
				m.Budgets = append(m.Budgets, own)
			case 5, 6, 7:
				shared.Workloads, shared.MinAvailable = append(shared.Workloads, l.Name), shared.MinAvailable+l.Replicas
			}
		}
		if shared.MinAvailable--; len(shared.Workloads) > 1 {
			m.Budgets = append(m.Budgets, shared)
		}
	}
}

// requirement leaves most fields to their defaults. Only the waits are always short.
func (m *maker) requirement(i *Injector) (spec v1alpha1.SidecarRequirementSpec) {
	spec.RequiredContainer.Name = i.Name
	switch asking := (&v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{i.Key(): "true"}}); i.OptIn {
	case ByAnnotation:
		spec.Annotation = &v1alpha1.AnnotationOptIn{Key: i.Key()}
	case ByLabel:
		spec.Selector = asking
	case ByNamespace:
		spec.NamespaceSelector = asking
	}
	if m.chance(65) {
		spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: i.Server.Namespace, Name: i.Server.Name}
	}
	if i.Picky {
		spec.Injector.Probe = v1alpha1.ProbeCanary
	}
	if m.chance(50) {
		spec.Injector.CheckInterval = &metav1.Duration{Duration: 5 * time.Second}
	}
	spec.Admission = m.admission(pick(m.dice, "", "", "", "", "", "", "", "", "", "", "", "", v1alpha1.ActionDeny, v1alpha1.ActionWarn, v1alpha1.ActionDisabled))
	// Under Deny, a wait between an injector and what it needs is the user's to prevent. Each requirement's list holds for all.
	for _, other := range m.Injectors {
		if other.Needs != nil && (spec.Admission.Action == v1alpha1.ActionDeny || other == i && m.chance(25)) {
			spec.Injector.DependsOn = append(spec.Injector.DependsOn, dependencyOn(other.Needs))
		}
	}
	spec.Remediation = m.remediation()
	// Only then does an upgrade show at once.
	if spec.Injector.Service != nil && !i.Picky && m.chance(30) {
		spec.Remediation.OnOutdated = v1alpha1.OutdatedHeal
	}
	return spec
}

func dependencyOn(l *Workload) v1alpha1.Dependency {
	return v1alpha1.Dependency{Namespace: l.Namespace, Selector: &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"app": v1alpha1.LabelValue(l.Name)}}}
}

func (m *maker) admission(action v1alpha1.AdmissionAction) v1alpha1.Admission {
	if action != "" {
		return v1alpha1.Admission{Action: action}
	}
	return v1alpha1.Admission{GiveWayAfter: &metav1.Duration{Duration: m.seconds(5, 7)}}
}

func (m *maker) remediation() v1alpha1.Remediation {
	r := v1alpha1.Remediation{Mode: m.mode(), SoakSeconds: new(pick[int32](m.dice, 0, 2, 2, 2, 3, 3, 3, 4))}
	if m.chance(20) {
		r.LocalData = v1alpha1.LocalDataDiscard
	}
	if m.chance(40) {
		r.EvictOwners = []v1alpha1.OwnerKind{{APIGroup: OperatorGroup, Kind: string(PodSet)}}
	}
	if m.chance(10) {
		r.MaxConcurrentWorkloads = 2
	}
	if m.chance(3) {
		r.Windows = []v1alpha1.Window{{Kind: v1alpha1.WindowDeny, Schedule: "* * * * *", Duration: metav1.Duration{Duration: time.Hour}}}
	}
	return r
}

func (m *maker) mode() v1alpha1.RemediationMode {
	const auto = v1alpha1.ModeAuto
	return pick(m.dice, "", "", auto, auto, auto, auto, auto, auto, auto, v1alpha1.ModeEvict, v1alpha1.ModeRestart)
}

// limitRoom leaves a cluster that is stopped as a whole the room, and the rights, to start again.
func (m *maker) limitRoom() {
	stops, spares := m.Has(Stop), pick(m.dice, []int64{ample}, []int64{0, 50, 150, 300}, []int64{0, 0, 0, 50}, []int64{150, 300, 500})
	if stops {
		spares = pick(m.dice, []int64{ample}, []int64{600, 800})
	}
	for i := range m.Nodes {
		m.Nodes[i].Spare = pick(m.dice, spares...)
	}
	for _, n := range m.tenants {
		n.Quota, n.QuotaSpare = m.chance(25), pick[int64](m.dice, 0, 100, 200, 400)
		if stops {
			n.QuotaSpare += 1000
		}
		hostPorts := slices.ContainsFunc(m.Workloads, func(l *Workload) bool { return l.Namespace == n.Name && l.Has(HostPort) })
		privileged := slices.ContainsFunc(m.Injectors, func(i *Injector) bool { return i.Privileged })
		n.Baseline = m.chance(35) && !hostPorts && (!stops || !privileged)
	}
	for i := range m.Validators {
		m.Validators[i].GuardsItself = m.Validators[i].GuardsItself && !stops
	}
}
