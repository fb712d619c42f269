package model

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// The kinds of what workloads share, beside owners.
const (
	SharedBudget = "PodDisruptionBudget "
	SharedNode   = "Node "
	// AnyNode is a restart's. It clashes with each node that is named, and not with itself.
	AnyNode = SharedNode + "*"
)

// Shares names what the workload may have in common with others of its namespace, as messages and reports word it.
func (w *Workload) Shares() (names []string) {
	if w.Top.Name != "" {
		names = append(names, w.Top.String())
	}
	for _, budget := range w.BudgetsOfPods() {
		names = append(names, SharedBudget+budget.Name)
	}
	return names
}

// Whole tells that the workload has all the pods that it wants, and that all are ready.
func (w *Workload) Whole() bool {
	var wanted, ready int32
	for _, set := range w.Sets {
		wanted += set.Owner.Replicas
		for _, pod := range set.Pods {
			if pod.Ready && !pod.Terminating {
				ready++
			}
		}
	}
	if w.Root != nil {
		wanted = w.Root.Replicas
	}
	return ready >= wanted
}

// Peer is a workload that lacks a ready pod, or a pod that lacks its workload, and what another has in common with it. The zero value is none.
type Peer struct {
	Ref
	Shares string
	// ReadyAt is set for a fleeting workload that has all its pods, and tells since when.
	ReadyAt Instant
}

// Fleeting tells that a pod controls the workload, as in a LeaderWorkerSet. Its operator may replace it whole whenever it loses a pod.
func (w *Workload) Fleeting() bool {
	return w.Root != nil && w.Root.Parent != nil && w.Root.Parent.GroupKind == KindPod
}

// Settled tells that there is no such peer, or that it has had its pods for a soak.
func (p Peer) Settled(soak time.Duration, now time.Time) bool {
	return p.Name == "" || p.ReadyAt != 0 && (soak == 0 || now.Sub(p.ReadyAt.Time()) > soak+time.Second)
}

// Surroundings look up what a workload's snapshot does not have, and what few decisions read.
type Surroundings struct {
	// OwnerOrders reads those on a workload of a foreign kind.
	OwnerOrders func() (Orders, error)
	// Peer finds another workload that is short of pods, and Neighbours lists all the pods of the namespace.
	Peer       func() Peer
	Neighbours func() []*Pod
	Claim      func(name string) Claim
	Occupants  func(node string) ([]Occupant, error)
	Volumes    func(v1alpha1.PodReference) ([]LocalVolume, error)
	// Ended tells of a pod that has left the snapshot what Workload.Ended would, had a watch seen it leave.
	Ended func(v1alpha1.PodReference) (bool, error)
}

// Spending is what one workload's healing takes of what it shares with others. It is immutable.
type Spending struct {
	Workload Ref
	// Shares is what no other workload may lose ready pods under meanwhile.
	Shares []string
	// Charge is what its replacements, which have yet to be created, need of the namespace's quotas.
	Charge corev1.ResourceList
}

// Spendings are those of other workloads.
type Spendings []*Spending

// Holder returns a workload that is being healed under any of these shares, and that share. It is empty for none.
func (all Spendings) Holder(workload Ref, shares []string) (holder Ref, share string) {
	for _, s := range all {
		for _, share := range s.Shares {
			if s.Workload != workload && slices.ContainsFunc(shares, func(own string) bool { return clash(own, share) }) &&
				(s.Workload.Namespace == workload.Namespace || strings.HasPrefix(share, SharedNode)) {
				return s.Workload, share
			}
		}
	}
	return Ref{}, ""
}

func clash(a, b string) bool {
	if a == AnyNode || b == AnyNode {
		return a != b && strings.HasPrefix(a, SharedNode) && strings.HasPrefix(b, SharedNode)
	}
	return a == b
}

// Charged sums up what the other workloads of a namespace are about to take of its quotas, and returns one of them.
func (all Spendings) Charged(workload Ref) (sum corev1.ResourceList, by Ref) {
	for _, s := range all {
		if len(s.Charge) > 0 && s.Workload != workload && s.Workload.Namespace == workload.Namespace {
			sum, by = quota.Add(sum, s.Charge), s.Workload
		}
	}
	return sum, by
}

// Quota is what is kept of a ResourceQuota. It is immutable.
type Quota struct {
	Name       string
	Hard, Free corev1.ResourceList
	// Scoped tells that it applies only to some pods.
	Scoped bool
}

// NewQuota reduces a ResourceQuota.
func NewQuota(q *corev1.ResourceQuota) *Quota {
	hard := q.Status.Hard
	return &Quota{
		Name: q.Name, Hard: hard, Free: quota.SubtractWithNonNegativeResult(hard, quota.Mask(q.Status.Used, quota.ResourceNames(hard))),
		Scoped: len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil,
	}
}

// Exceeded returns a quota that has no room for a charge beside what others are about to take, or nil.
func Exceeded(quotas []*Quota, charge, taken corev1.ResourceList) *Quota {
	needed := quota.Mask(quota.Add(charge, taken), quota.ResourceNames(quota.RemoveZeros(charge)))
	for _, q := range quotas {
		if fits, _ := quota.LessThanOrEqual(needed, q.Free); !fits {
			return q
		}
	}
	return nil
}

// Booking is a disruption as the limits that workloads share see it.
type Booking struct {
	Attempt v1alpha1.HealingAttempt
	// By is the requirement at whose pace it is made.
	By *Requirement
	// Stakes has one for each requirement under whose slow start it puts pods at risk.
	Stakes []Stake
	// Quotas were read after Spendings. Those may have been charged since, so they count even if they have ended.
	Quotas    []*Quota
	Spendings Spendings
	// Growth is what the replacements will take of those quotas for good, beyond what the old pods took.
	Growth corev1.ResourceList
}
