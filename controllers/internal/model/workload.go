// Package model holds the plain values that the other packages share: workloads,
// kinds, compiled requirements and probe results. It has no client.
package model

import "k8s.io/apimachinery/pkg/types"

// Workload is a snapshot of one workload and its surroundings.
type Workload struct {
	Ref
	APIVersion string
	UID        types.UID
	Namespace  *Namespace
	// Root is nil for a pod that stands alone, and for a foreign owner of ReplicaSets.
	Root *Owner
	// Sets lists the direct owners that have or want pods, newest first.
	Sets []Set
	// Current has the template that the workload's next pods come from. It is nil for a lone pod.
	Current *Owner
	// LatestRefusals has what Events say of its direct owners' tries at a pod. Only the leader knows them.
	LatestRefusals map[types.UID]LatestRefusal
	// Budgets are all those of the namespace.
	Budgets []*Budget
	// Nodes is empty where they are not known.
	Nodes map[string]*Node
}

// Set is a direct owner with its pods, sorted by name. Owner is nil for a pod that stands alone.
type Set struct {
	Owner *Owner
	Pods  []*Pod
}
