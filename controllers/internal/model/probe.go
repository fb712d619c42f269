package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Purpose is why a probe is wanted.
type Purpose int

// The purposes.
const (
	// ToHeal needs the workload's own evidence.
	ToHeal Purpose = iota
	// ToWake asks whether an owner that lacks pods could create them now.
	ToWake
	// ToWatch is content with any workload's news of the injector.
	ToWatch
	// ToCompare asks which images the sidecars would have.
	ToCompare
)

// ProbeRequest asks what an owner's next pod would look like.
type ProbeRequest struct {
	Purpose   Purpose
	Workload  Ref
	Owner     *Owner
	Namespace *Namespace
	// Reinject sends the owner, a Deployment, through its injector first.
	Reinject bool
	// Wants names the requirements of which any would be worth gaining, and
	// Needs those that must all be met.
	Wants, Needs []string
	// After, when it changes, discards evidence that was begun before it.
	After time.Time
}

// ProbeKey identifies a question within its workload.
type ProbeKey struct {
	Purpose  Purpose
	Owner    types.UID
	Template string
	Reinject bool
}

// Key returns the question's key.
func (q ProbeRequest) Key() ProbeKey {
	return ProbeKey{q.Purpose, q.Owner.UID, q.Owner.TemplateHash, q.Reinject}
}

// Requirements names all that the request is about.
func (q ProbeRequest) Requirements() []string {
	names := slices.Concat(q.Wants, q.Needs)
	slices.Sort(names)
	return slices.Compact(names)
}

// Outcome is how a probe ended.
type Outcome int

// The answers.
const (
	// Pending means that there is none yet.
	Pending Outcome = iota
	// Admitted means that the pod would be created, with or without its sidecars.
	Admitted
	// Refused means that something other than our policies would refuse the pod.
	Refused
	// Outage means that an injector is known not to be injecting, or could not be called.
	Outage
	// Forbidden means that the controller may not probe.
	Forbidden
	// Failed means that the API server gave no verdict.
	Failed
)

// ProbeResult is the result of a probe.
type ProbeResult struct {
	Outcome Outcome
	// Detail is the API server's error, if there was one.
	Detail string
	// Began and Ended frame the probe. While Pending, Began is when it was first wanted.
	Began, Ended time.Time
	// Spent tells that the evidence has already justified a disruption.
	Spent bool

	// Present has the requirements that the pod would meet, and Lacking those
	// that it would violate, with the missing names.
	Present CurrentImages
	Lacking map[string][]string
	// Containers has all of the pod's containers and init containers.
	Containers Images
	// Down is all that a Forbidden probe can tell: the requirements whose injector.service has nothing to serve it.
	Down []string
}

// ProbeLifetime is how long evidence can justify a disruption.
const ProbeLifetime = 2 * time.Second

// Fresh tells whether the evidence can justify a disruption now.
func (e ProbeResult) Fresh(now time.Time) bool { return !e.Spent && now.Sub(e.Ended) <= ProbeLifetime }

// Lacks tells whether the pod would go without a requirement's sidecar.
func (e ProbeResult) Lacks(requirement string) bool {
	_, lacking := e.Lacking[requirement]
	return lacking
}

// Has tells whether the pod would meet a requirement.
func (e ProbeResult) Has(requirement string) bool {
	_, present := e.Present[requirement]
	return present
}
