package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Condition returns a condition of a status that may be nil.
func Condition(status *v1alpha1.SidecarReportStatus, kind string) *metav1.Condition {
	if status == nil {
		return nil
	}
	return meta.FindStatusCondition(status.Conditions, kind)
}

// ReportedWorkload names the workload that a report is about.
func ReportedWorkload(report *v1alpha1.SidecarReport) Ref {
	w := report.Status.Workload
	return Ref{GroupKind: schema.FromAPIVersionAndKind(w.APIVersion, w.Kind).GroupKind(), Namespace: report.Namespace, Name: w.Name}
}

// BlockedBy names the requirements that a status says are blocking.
func BlockedBy(status *v1alpha1.SidecarReportStatus) (names []string) {
	if status == nil {
		return nil
	}
	for _, r := range status.Requirements {
		if r.Reason == v1alpha1.ReasonCreationBlocked {
			names = append(names, r.Name)
		}
	}
	return names
}

// AnyUnhealthy tells whether a status, which may be nil, says that a replacement is unhealthy.
func AnyUnhealthy(status *v1alpha1.SidecarReportStatus) bool {
	return status != nil && slices.ContainsFunc(status.Requirements, func(r v1alpha1.RequirementResult) bool { return r.ReplacementUnhealthy })
}

// ReportedResult returns what a status, which may be nil, says of a requirement.
func ReportedResult(status *v1alpha1.SidecarReportStatus, requirement string) (none v1alpha1.RequirementResult) {
	if status == nil {
		return none
	}
	for _, r := range status.Requirements {
		if r.Name == requirement {
			return r
		}
	}
	return none
}

// LetThrough returns what a status, which may be nil, records of a requirement's giving way, or nil.
func LetThrough(status *v1alpha1.SidecarReportStatus, requirement string) *v1alpha1.LetThrough {
	return ReportedResult(status, requirement).LetThrough
}

// SkipCause is why a status, which may be nil, says that a requirement's injector skips the workload. It is empty if it does not.
func SkipCause(status *v1alpha1.SidecarReportStatus, requirement string) v1alpha1.Cause {
	return ReportedResult(status, requirement).NextPodCause
}

// IsLetThrough tells whether a status says that a requirement admits the workload's pods now.
func IsLetThrough(status *v1alpha1.SidecarReportStatus, requirement string) bool {
	record := LetThrough(status, requirement)
	return record != nil && len(record.Owners) > 0
}

// ReportedImages returns the images that a status, which may be nil, says new pods would get. That is all that a new leader knows of them.
func ReportedImages(status *v1alpha1.SidecarReportStatus, requirement string) (images Images) {
	for _, c := range ReportedResult(status, requirement).OutdatedContainers {
		if images == nil {
			images = Images{}
		}
		images[c.Name] = c.CurrentImage
	}
	return images
}

// StatusOf returns a report's status, or nil if there is no report or it is of a deleted namesake.
func StatusOf(report *v1alpha1.SidecarReport, workload *Workload) *v1alpha1.SidecarReportStatus {
	if report == nil || len(report.OwnerReferences) > 0 && !slices.ContainsFunc(report.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == workload.UID }) {
		return nil
	}
	return &report.Status
}

// Stamp is what a restart or reinjection writes into its annotation.
func Stamp(attempt *v1alpha1.HealingAttempt) string {
	return attempt.StartedAt.UTC().Format(time.RFC3339)
}

// Applied is what the API server made of an attempt.
type Applied struct {
	// Count is how many of its evictions took effect, or 1 for a restart. Complete tells that all did.
	Count    int
	Complete bool
	// Generation is the workload's after a restart.
	Generation int64
	// Undone tells that a restart was accepted, but taken out again before it was stored.
	Undone bool
	// Error is a refusal that may last. Uncertain tells that the write may have taken effect all the same.
	Error     error
	Uncertain bool
	// RetryAfter is the wait that the API server's flow control has asked for, or zero.
	RetryAfter time.Duration
}

// Unhealthy says which pod that healing took has no replacement that serves. The zero value is none.
type Unhealthy struct {
	Requirements []string
	Message      string
}

// LastFailure says why the latest failed attempt failed.
func LastFailure(record *v1alpha1.HealingRecord) string {
	for _, attempt := range slices.Backward(record.Attempts) {
		if attempt.Outcome == v1alpha1.OutcomeFailed {
			return "The last attempt failed: " + attempt.Message
		}
	}
	return "The last attempt failed."
}

// LastAttempt returns a record's latest attempt, or nil.
func LastAttempt(record *v1alpha1.HealingRecord) *v1alpha1.HealingAttempt {
	if len(record.Attempts) == 0 {
		return nil
	}
	return &record.Attempts[len(record.Attempts)-1]
}

// AddName keeps a list sorted and free of repeats.
func AddName(names []string, name string) []string {
	if i, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, i, name)
	}
	return names
}
