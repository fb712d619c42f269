package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Purpose is why a probe is wanted.
type Purpose int

// The purposes.
const (
	// ToHeal needs the workload's own result.
	ToHeal Purpose = iota
	// ToWake asks whether an owner that lacks pods could create them now.
	ToWake
	// ToWatch is content with any workload's news of the injector.
	ToWatch
	// ToCompare asks which images the sidecars would have, and which compared values the pod.
	ToCompare
	// ToVerify asks whether Deny would let the workload's next pod through.
	ToVerify
	// ToCheck asks whether the injector works, before any pod depends on that.
	ToCheck
	// AsReference follows up on other probes, to tell an outage from chance, and from a workload that the injector skips.
	AsReference
)

// ProbeRequest asks what an owner's next pod would look like.
type ProbeRequest struct {
	Purpose   Purpose
	Workload  Ref
	Owner     *Owner
	Namespace *Namespace
	// Pod is the operator's pod that is to be copied. Without it, the newest is.
	Pod v1alpha1.PodReference
	// Generations changes with each requirement that bears on the workload.
	Generations uint64
	// Reinject sends the owner, a Deployment, through its injector first.
	Reinject bool
	// DryRunOnly allows no canary.
	DryRunOnly bool
	// Inquiry tells the injector's health which of its questions the result answers.
	Inquiry uint64
	// Wants names the requirements of which any would be worth gaining, and
	// Needs those that must all be met.
	Wants, Needs []string

	// NotBefore asks for another probe if the latest began before it.
	NotBefore time.Time
	// Violators counts what a request to watch is about, since pods of one second have the same NotBefore.
	Violators int
	// Every repeats the probe. Zero is once.
	Every time.Duration
	// Retry tells that the result was of no use, so that the probe is repeated ever more slowly.
	Retry bool
	// InARow is how many probes in a row must agree. One is enough if it shows the Expected images.
	InARow   int
	Expected CurrentImages
	// NewestPod is when the newest of the pods that are compared was created.
	NewestPod time.Time
}

// ProbeKey identifies a request within its workload. It holds all that makes a result void.
type ProbeKey struct {
	Purpose      Purpose
	Owner, Pod   types.UID
	Template     string
	Namespace    *Namespace
	Generations  uint64
	Reinject     bool
	Wants, Needs string
}

// Key returns the request's key.
func (r ProbeRequest) Key() ProbeKey {
	key := ProbeKey{r.Purpose, r.Owner.UID, r.Pod.UID, r.Owner.TemplateHash, r.Namespace, r.Generations, r.Reinject, strings.Join(r.Wants, " "), strings.Join(r.Needs, " ")}
	if r.Purpose == ToVerify || r.Purpose == ToCompare {
		key.Namespace = nil // one that keeps changing would never be done with, so a change only brings another probe
	}
	return key
}

// OfInjector tells that the probe is made to learn about the injector, and that its workload did not ask for it.
func (r ProbeRequest) OfInjector() bool { return r.Purpose == ToCheck || r.Purpose == AsReference }

// Concerns tells whether the request is about a requirement.
func (r ProbeRequest) Concerns(requirement string) bool {
	return slices.Contains(r.Wants, requirement) || slices.Contains(r.Needs, requirement)
}

// Requirements names all that the request is about.
func (r ProbeRequest) Requirements() []string {
	names := slices.Concat(r.Wants, r.Needs)
	slices.Sort(names)
	return slices.Compact(names)
}

// Outcome is how a probe ended.
type Outcome int

// The outcomes.
const (
	// Pending means that there is none yet.
	Pending Outcome = iota
	// Admitted means that the pod would be created, with or without its sidecars.
	Admitted
	// Refused means that something other than our policies refused the probe.
	Refused
	// Outage means that an injector is known not to be injecting, or could not be called.
	Outage
	// Forbidden means that the controller may not probe.
	Forbidden
	// Failed means that the API server gave no verdict.
	Failed
)

// ProbeResult is what a probe showed.
type ProbeResult struct {
	Outcome Outcome
	// Detail is the API server's error, if there was one.
	Detail string
	// ByRule tells that someone's policy or webhook refused the dry run, which
	// says nothing of real pods. Present and Lacking then rest on canaries.
	ByRule bool
	// Began and Ended frame the probe. While Pending, Began is when it was first wanted.
	Began, Ended time.Time
	// InARow counts the probes in a row that showed the same, and Confirmed tells that they are as many as were asked for.
	InARow    int
	Confirmed bool

	// Present has the requirements that the pod would meet, and Lacking those
	// that it would violate, with the missing names.
	Present CurrentImages
	Lacking map[string][]string
	// Values has, for those of Present that were wanted and have remediation.compare, what the pod would get.
	Values map[string]*Values
	// Tolerated names those of Lacking that would not refuse the pod, since an edit has yet to be verified.
	Tolerated []string
	// Causes says why, for those of Lacking that were asked about.
	Causes map[string]Diagnosis
	// Canary tells that canaries followed the dry run, and CanaryOmitted that they should have, but had no turn.
	Canary, CanaryOmitted bool
	// CanaryBorrowed tells that one was made for another probe. It shows that the injector works, and not that it serves this pod.
	CanaryBorrowed bool
	// Unsure names those that a copy of an operator's pod did not get, where no such copy has ever been served.
	Unsure []string
	// OthersServed names those of Lacking that a copy of another of the operator's pods did get.
	OthersServed []string
	// Carried names those of Present that the template meets with no injector.
	Carried []string
	// Containers has all of the pod's containers and init containers.
	Containers Images
	// Placement is where the pod may run, with what admission has added.
	Placement *Placement
	// Resources is set only where the probe is for healing.
	Resources *Resources
	// NextQueued tells that a newer probe waits for its turn, and not for the injector.
	NextQueued bool
}

// ProbeLifetime is how long a result can justify a decision to disrupt.
const ProbeLifetime = 2 * time.Second

// After returns the result with what follows from the one before it, of the same request.
func (r ProbeResult) After(earlier ProbeResult, request ProbeRequest) ProbeResult {
	r.InARow = 1
	if r.Outcome == earlier.Outcome && r.Present.Same(earlier.Present, request.Requirements()...) {
		r.InARow += earlier.InARow
	}
	r.Confirmed = r.Confirms(request)
	if request.Purpose == ToCompare && len(earlier.Values) > 0 {
		latest := r.Values
		r.Values = maps.Clone(earlier.Values) // a probe that failed changes no value
		for name, values := range latest {
			r.Values[name] = values.After(earlier.Values[name])
		}
	}
	return r
}

// Confirms tells whether as many probes in a row have shown the images as a request asks for.
func (r ProbeResult) Confirms(request ProbeRequest) bool {
	return r.InARow >= request.InARow || request.Expected != nil && r.Present.Same(request.Expected, request.Wants...)
}

// Lacks tells whether the pod would go without a requirement's sidecar.
func (r ProbeResult) Lacks(requirement string) bool {
	_, lacking := r.Lacking[requirement]
	return lacking
}

// TimedOut tells whether the dry run took the whole timeout of a requirement's webhook.
func (r ProbeResult) TimedOut(requirement string) bool {
	return r.Causes[requirement].Cause == v1alpha1.CauseTimedOut
}

// RefusedUnder tells whether a requirement would refuse the pod, given that it denies.
func (r ProbeResult) RefusedUnder(requirement string) bool {
	return r.Lacks(requirement) && !slices.Contains(r.Tolerated, requirement)
}

// Has tells whether the pod would meet a requirement.
func (r ProbeResult) Has(requirement string) bool {
	_, present := r.Present[requirement]
	return present
}

// Injected tells whether an injector made the pod meet a requirement.
func (r ProbeResult) Injected(requirement string) bool {
	return r.Has(requirement) && !slices.Contains(r.Carried, requirement)
}

// ProbeResults holds a workload's results.
type ProbeResults map[ProbeKey]ProbeResult

// Comparison returns the result of the probe by which an owner's pods are compared under a requirement. It is Pending if there is none.
func (results ProbeResults) Comparison(owner *Owner, requirement string) (latest ProbeResult) {
	for key, result := range results {
		if key.Purpose == ToCompare && key.Owner == owner.UID && key.Template == owner.TemplateHash && slices.Contains(strings.Fields(key.Wants), requirement) {
			return result
		}
	}
	return latest
}

// Verification is how one workload stands with a requirement that has yet to be verified.
type Verification struct {
	Requirement string
	Outcome     VerificationOutcome
	// Probed is when the probe began that got the sidecar. It is zero where a pod decided.
	Probed time.Time
}

// VerificationOutcome tells whether Deny would let a workload's next pod through.
type VerificationOutcome int

// The outcomes.
const (
	// NotCounted is for a workload that Deny could not refuse, or of which nothing can be learned.
	NotCounted VerificationOutcome = iota
	// AwaitsProbe means that no probe has answered yet.
	AwaitsProbe
	// GetsSidecar means that it would be admitted.
	GetsSidecar
	// WouldBeBlocked means that it would be refused.
	WouldBeBlocked
)
