// Package world makes a cluster and its history from a seed. It only describes them:
// test/faults/worlds plays them, and test/internal/invariants judges by them.
//
// A world has 3 to 5 nodes, workloads of every kind, operators, budgets, quotas, Pod Security, 1 to 3 injectors and
// perhaps a validator. Requirements have mostly the defaults, or the mode Auto. Only the waits are always short:
// giveWayAfter is 5 to 7 s, and the soak at most 4 s. [Trait] and [EventKind] list what else may be and happen.
//
// No world has target: Deployment, inject, exceptions, a LeaderWorkerSet or an autoscaler. No template stops asking
// for a sidecar. A second API server, and a node that vanishes with its pods, are left to the other fault suites.
package world

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// What each pod's application and each sidecar request, in thousandths of a CPU.
const (
	AppCPU     = 100
	SidecarCPU = 50
)

// NeedsPrefix begins the annotation that a pod has for each sidecar that it asks for, in
// whatever way. So the judge knows who asks without reading a selector.
const NeedsPrefix = "needs.example.com/"

// Stamp is an annotation of every pod. A change of its value causes a rollout.
const Stamp = "example.com/rollout"

// FirstStamp is its value until then.
const FirstStamp = "0"

// World is a cluster as it is when sidecarguard is installed, and what then happens to it.
type World struct {
	Seed       uint64
	Nodes      []Node
	Namespaces []*Namespace
	// Workloads has the injectors' and validators' own too, and those that the history creates. Names are unique.
	Workloads  []*Workload
	Budgets    []Budget
	Injectors  []*Injector
	Validators []Validator
	// History is in order of time, and all of it is over after Length.
	History []Event
	Length  time.Duration
}

// Node is sized once the first pods run, so that Spare is left on it.
type Node struct {
	Name, Zone string
	// Dedicated nodes are tainted, and take only the workloads that select them and DaemonSets.
	Dedicated bool
	Spare     int64
}

// Namespace may have a quota, which is sized like a node.
type Namespace struct {
	Name string
	// Asks names the injectors that it asks for by a label.
	Asks       []string
	Quota      bool
	QuotaSpare int64
	// Baseline is Pod Security's level.
	Baseline bool
}

// Kind is that of the object that a report is about.
type Kind string

// A Rollout owns a ReplicaSet, a PodSet is an operator's and owns pods, and a Step is a workflow's pod.
const (
	Deployment            Kind = "Deployment"
	StatefulSet           Kind = "StatefulSet"
	DaemonSet             Kind = "DaemonSet"
	ReplicaSet            Kind = "ReplicaSet"
	ReplicationController Kind = "ReplicationController"
	Rollout               Kind = "Rollout"
	PodSet                Kind = "PodSet"
	Job                   Kind = "Job"
	CronJob               Kind = "CronJob"
	Pod                   Kind = "Pod"
	Step                  Kind = "Step"
)

// OperatorGroup is the API group of the kinds that Kubernetes does not have.
const OperatorGroup = "operators.example.com"

// OneShot tells that nobody tries to create the pod twice.
func (k Kind) OneShot() bool { return k == Pod || k == Step }

// Batch tells that Kubernetes runs its pods to their end.
func (k Kind) Batch() bool { return k == Job || k == CronJob }

// Serves tells that it keeps a number of pods running.
func (k Kind) Serves() bool { return !k.OneShot() && !k.Batch() }

// Rolls tells that a change of its template replaces its pods.
func (k Kind) Rolls() bool { return k == Deployment || k == StatefulSet || k == DaemonSet }

// Trait is something that a workload has, in the words that describe it.
type Trait string

// A workload has at most one trait of each group but the last.
const (
	Spread    Trait = "hard spread over zones"
	Apart     Trait = "anti-affinity"
	HostPort  Trait = "a host port"
	Dedicated Trait = "the dedicated node"

	EmptyDir    Trait = "data in an emptyDir"
	TmpDir      Trait = "an emptyDir at /tmp"
	LocalVolume Trait = "local volumes"
	ZonalVolume Trait = "zonal volumes"

	Recreate Trait = "the strategy Recreate"
	NoSurge  Trait = "no surge"
	OnDelete Trait = "the strategy OnDelete"
	Parallel Trait = "parallel pods"

	NeedsSidecar Trait = "a crash without its sidecars"
	DoNotHeal    Trait = "do-not-heal"
	MinReady     Trait = "minReadySeconds"
	Priority     Trait = "a high priority"
	Giant        Trait = "giant pods"
)

// MinReadyFor is what the trait MinReady stands for.
const MinReadyFor = 2 * time.Second

// Workload is anything that makes pods. They carry its name as their label "app".
type Workload struct {
	Namespace, Name string
	Kind            Kind
	Replicas        int32
	// Asks names injectors.
	Asks   []string
	Traits []Trait
	// BornBare is how many of its first pods missed their sidecars.
	BornBare int32
	// Start and Stop are how long a pod takes to become ready and to end.
	Start, Stop time.Duration
	// Parent names an operator's object that owns it.
	Parent string
	// Late tells that the history creates it.
	Late bool
}

// Has looks for any of the traits.
func (w *Workload) Has(traits ...Trait) bool {
	return slices.ContainsFunc(traits, func(t Trait) bool { return slices.Contains(w.Traits, t) })
}

// Budget covers workloads of one namespace, and has one of its two limits.
type Budget struct {
	Namespace                    string
	Workloads                    []string
	MinAvailable, MaxUnavailable int32
}

// OptIn is how pods ask for a sidecar.
type OptIn string

// The webhook's own selectors follow the last two.
const (
	ByAnnotation OptIn = "an annotation"
	ByLabel      OptIn = "a label"
	ByNamespace  OptIn = "their namespace's label"
)

// Injector works while the Deployment Server has a ready pod. It names its container and its requirement.
type Injector struct {
	Name   string
	Server *Workload
	OptIn  OptIn
	// Needs must have a ready pod for the injector's own to start. It may be nil.
	Needs *Workload
	// Native adds an init container, Privileged one that Pod Security's baseline refuses, and Picky ignores our dry runs.
	Native, Privileged, Picky bool
	Trust                     Trust
	Requirement               v1alpha1.SidecarRequirementSpec
}

// Key is the annotation or label that asks for it.
func (i *Injector) Key() string { return NeedsPrefix + i.Name }

// Validator is a webhook that fails closed for the pods of every namespace but kube-system.
type Validator struct {
	Server *Workload
	// GuardsItself leaves its own namespace in, so that it cannot come back once its last pod is gone.
	GuardsItself bool
}

// Workload is nil for a name that is not in the world.
func (w *World) Workload(name string) *Workload {
	return find(w.Workloads, func(l *Workload) bool { return l.Name == name })
}

// Injector is nil for a name that is not in the world.
func (w *World) Injector(name string) *Injector {
	return find(w.Injectors, func(i *Injector) bool { return i.Name == name })
}

// Namespace is nil for a name that is not in the world.
func (w *World) Namespace(name string) *Namespace {
	return find(w.Namespaces, func(n *Namespace) bool { return n.Name == name })
}

// InjectorRunBy is nil unless the workload is an injector's.
func (w *World) InjectorRunBy(l *Workload) *Injector {
	return find(w.Injectors, func(i *Injector) bool { return i.Server == l })
}

// IsWebhook tells that the API server calls the workload's pods.
func (w *World) IsWebhook(l *Workload) bool {
	return w.InjectorRunBy(l) != nil || slices.ContainsFunc(w.Validators, func(v Validator) bool { return v.Server == l })
}

// Specs returns each spec that an injector's requirement has in turn.
func (w *World) Specs(i *Injector) []v1alpha1.SidecarRequirementSpec {
	specs := []v1alpha1.SidecarRequirementSpec{i.Requirement}
	for _, e := range w.History {
		if e.Kind == EditRequirement && e.Injector == i {
			specs = append(specs, e.Spec)
		}
	}
	return specs
}

// StampAt is the Stamp of a workload's template so far into the history.
func (w *World) StampAt(l *Workload, at time.Duration) string {
	stamp := FirstStamp
	for _, e := range w.History {
		switch {
		case e.At > at:
		case e.Kind == Remake && e.Workload == l:
			stamp = FirstStamp
		case (e.Kind == Roll || e.Kind == BeginAsking) && e.Workload == l,
			slices.Contains([]EventKind{Upgrade, CrashingEarly, CrashingLate, RotateAndRestart}, e.Kind) && e.Injector.Server == l:
			stamp = e.Stamp()
		}
	}
	return stamp
}

// Has tells whether the history has an event of any of these kinds.
func (w *World) Has(kinds ...EventKind) bool {
	return slices.ContainsFunc(w.History, func(e Event) bool { return slices.Contains(kinds, e.Kind) })
}

func find[T any](among []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(among, match); i >= 0 {
		return among[i]
	}
	return nil
}
