// Package probe finds out what a workload's next pod would look like, at a
// cost that does not grow with the damage.
package probe

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/internal/assess"
	"github.com/sidecarguard/sidecarguard/controllers/internal/inventory"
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

// Question asks what an owner's next pod would look like.
type Question struct {
	Purpose  Purpose
	Workload inventory.Ref
	Owner    *inventory.Owner
	Space    *inventory.Namespace
	// Reinject sends the owner, a Deployment, through its injector first.
	Reinject bool
	// Wants names the requirements of which any would be worth gaining, and
	// Needs those that must all be met.
	Wants, Needs []string
	// After, when it changes, discards evidence that was begun before it.
	After time.Time
}

// Key identifies a question within its workload.
type Key struct {
	Purpose  Purpose
	Owner    types.UID
	Template string
	Reinject bool
}

// Key returns the question's key.
func (q Question) Key() Key {
	return Key{q.Purpose, q.Owner.UID, q.Owner.TemplateHash, q.Reinject}
}

func (q Question) requirements() []string {
	names := slices.Concat(q.Wants, q.Needs)
	slices.Sort(names)
	return slices.Compact(names)
}

// Answer is how a probe ended.
type Answer int

// The answers.
const (
	// Pending means that there is none yet.
	Pending Answer = iota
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

// Evidence is the result of a probe.
type Evidence struct {
	Answer Answer
	// Detail is the API server's error, if there was one.
	Detail string
	// Began and Ended frame the probe. While Pending, Began is when it was first wanted.
	Began, Ended time.Time
	// Spent tells that the evidence has already justified a disruption.
	Spent bool

	// Present has the requirements that the pod would meet, and Lacking those
	// that it would violate, with the missing names.
	Present assess.CurrentImages
	Lacking map[string][]string
	// Containers has all of the pod's containers and init containers.
	Containers assess.Images
	// Down is all that a Forbidden probe can tell: the requirements whose injector.service has nothing to serve it.
	Down []string
}

// Lifetime is how long evidence can justify a disruption.
const Lifetime = 2 * time.Second

// Fresh tells whether the evidence can justify a disruption now.
func (e Evidence) Fresh(now time.Time) bool { return !e.Spent && now.Sub(e.Ended) <= Lifetime }

// Lacks tells whether the pod would go without a requirement's sidecar.
func (e Evidence) Lacks(requirement string) bool {
	_, lacking := e.Lacking[requirement]
	return lacking
}

// Has tells whether the pod would meet a requirement.
func (e Evidence) Has(requirement string) bool {
	_, present := e.Present[requirement]
	return present
}
