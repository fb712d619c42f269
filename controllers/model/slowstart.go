package model

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

const (
	// HeadStart is how many pods more may be at risk under a requirement than it has survivors.
	HeadStart = 2
	// survivorMemory is how long survivors count once their workload has had no other.
	survivorMemory = time.Hour
)

// Soak is how long a replacement must stay ready to count as a survivor. Zero turns slow start off.
func (r *Requirement) Soak() time.Duration {
	const schemaDefault = 30 // for a CRD that is older than the controller
	return time.Duration(ptr.Deref(r.Spec().Remediation.SoakSeconds, schemaDefault)) * time.Second
}

// Gains names the requirements whose sidecar an attempt's replacements gain.
func Gains(attempt *v1alpha1.HealingAttempt) []string {
	return slices.Concat(attempt.Requirements, attempt.AlsoGains)
}

// FailedAt is when an attempt that took ready pods for a requirement's sidecar last failed, or zero.
func FailedAt(record *v1alpha1.HealingRecord, requirement string) (last time.Time) {
	for i := range record.Attempts {
		if attempt := &record.Attempts[i]; !LostUntil(attempt).IsZero() && slices.Contains(Gains(attempt), requirement) {
			last = Later(last, attempt.FinishedAt.Time)
		}
	}
	return last
}

// LostUntil is until when the pods of a failed attempt keep their place among those at risk.
// Otherwise each failure would let the next pod go at once.
func LostUntil(attempt *v1alpha1.HealingAttempt) time.Time {
	if attempt.Outcome != v1alpha1.OutcomeFailed || attempt.Unready || attempt.FinishedAt == nil {
		return time.Time{}
	}
	return attempt.FinishedAt.Add(HealingBackoff.First)
}

// AtRisk counts the ready pods that a workload has lost for a requirement's sidecar, and whose replacements have yet to survive.
func AtRisk(record *v1alpha1.HealingRecord, requirement string, now time.Time) (pods int32) {
	for i := range record.Attempts {
		switch attempt := &record.Attempts[i]; {
		case attempt.Unready, !slices.Contains(attempt.Requirements, requirement) && !slices.Contains(attempt.AlsoGains, requirement):
		case attempt.Outcome == v1alpha1.OutcomePending:
			pods += attempt.DisruptedPods - attempt.ReplacedPods
		case now.Before(LostUntil(attempt)):
			pods += attempt.DisruptedPods
		}
	}
	for i := range record.Replacements {
		if r := &record.Replacements[i]; r.State == v1alpha1.ReplacementSoaking && slices.Contains(r.Requirements, requirement) {
			pods++
		}
	}
	return pods
}

// CountOf returns a record's survivors under a requirement, or nil.
func CountOf(record *v1alpha1.HealingRecord, requirement string) *v1alpha1.SurvivorCount {
	if i := slices.IndexFunc(record.SlowStart, func(c v1alpha1.SurvivorCount) bool { return c.Requirement == requirement }); i >= 0 {
		return &record.SlowStart[i]
	}
	return nil
}

// Survivors are one workload's under one requirement.
type Survivors struct {
	Workload    Ref
	Sidecar     string
	Count       int32
	Since, Last Instant
}

// SurvivorsOf reduces a count, which may be nil.
func SurvivorsOf(workload Ref, count *v1alpha1.SurvivorCount) Survivors {
	if count == nil {
		return Survivors{Workload: workload}
	}
	return Survivors{workload, count.SidecarHash, count.Survivors, Instant(count.Since.Unix()), Instant(ptr.Deref(count.SurvivedAt, count.Since).Unix())}
}

// Expired tells that the survivors are too old to count, whatever else has happened.
func (s *Survivors) Expired(r *Requirement, now time.Time) bool {
	return now.Sub(s.Last.Time()) >= survivorMemory+r.Soak()
}

// SlowStart is how a requirement stands, as one of its workloads sees it.
type SlowStart struct {
	// AtRisk counts the pods of the other workloads.
	AtRisk int32
	// Survivors is shared, and must not be changed. It may have an older entry of the workload itself.
	Survivors []Survivors
	// FailedAt is when an attempt that took ready pods last failed, in any workload. The requirement's status trails it.
	FailedAt time.Time
}

// Stake is a workload's wish to put ready pods at risk for one requirement's sidecar.
type Stake struct {
	Requirement *Requirement
	// Sidecar identifies the images that the replacements would get.
	Sidecar string
	// MissedAt is when the newest of its pods was created without the sidecar. That shows an outage, even one that nobody saw.
	MissedAt Instant
	// Own and AtRisk are what the workload's own record says.
	Own    Survivors
	AtRisk int32
}

// Counts tells whether survivors are of this healing: of the same sidecar, and since the latest outage and failure.
func (s SlowStart) Counts(survivors *Survivors, stake *Stake, now time.Time) bool {
	since := survivors.Since.Time()
	return survivors.Sidecar == stake.Sidecar && survivors.Since >= stake.MissedAt &&
		since.After(s.FailedAt) && since.After(stake.Requirement.SetBackAt) && !survivors.Expired(stake.Requirement, now)
}

// OwnSurvivors counts those of the workload itself.
func (s SlowStart) OwnSurvivors(stake *Stake, now time.Time) int32 {
	if !s.Counts(&stake.Own, stake, now) {
		return 0
	}
	return stake.Own.Count
}

// Count counts the requirement's survivors, and stops once it has enough.
func (s SlowStart) Count(stake *Stake, enough int32, now time.Time) int32 {
	count := s.OwnSurvivors(stake, now)
	for i := 0; i < len(s.Survivors) && count < enough; i++ {
		if other := &s.Survivors[i]; other.Workload != stake.Own.Workload && s.Counts(other, stake, now) {
			count += other.Count
		}
	}
	return count
}

// Allows is the rule of slow start: of so many pods, it returns how many may be put at risk.
func (s SlowStart) Allows(stake *Stake, pods int32, now time.Time) int32 {
	free := HeadStart - s.AtRisk - stake.AtRisk
	return max(0, min(pods, free+s.Count(stake, pods-free, now)))
}

// Admits tells whether all the pods of a disruption may be put at risk. A restart may also begin where nothing else is.
func (s SlowStart) Admits(stake *Stake, pods int32, restart bool, now time.Time) bool {
	return restart && s.AtRisk+stake.AtRisk == 0 || s.Allows(stake, pods, now) == pods
}
