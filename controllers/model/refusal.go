package model

import (
	"regexp"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// Refusal is the API server's answer to a pod that an owner could not create.
type Refusal string

var ourPolicy = regexp.MustCompile(`ValidatingAdmissionPolicy '` + cel.PolicyPrefix + `([^']+)'`)

// Requirement names the SidecarRequirement whose policy refused the pod, or is empty.
func (r Refusal) Requirement() string {
	if match := ourPolicy.FindStringSubmatch(string(r)); match != nil {
		return match[1]
	}
	return ""
}

// Cause leaves out the pod's random name, from `pods "x" is forbidden: why`.
func (r Refusal) Cause() string {
	if _, why, found := strings.Cut(string(r), `" is forbidden: `); found {
		return why
	}
	return string(r)
}

// QuotedIn tells whether another error has the same cause.
func (r Refusal) QuotedIn(message string) bool {
	return r != "" && strings.Contains(message, strings.TrimPrefix(r.Cause(), "Error creating: "))
}

// LatestRefusal is a refusal with its time, in whole seconds. That is zero where no Event gives it.
type LatestRefusal struct {
	Refusal
	At time.Time
}

// BlockedOwner is a direct owner that lacks pods, and may have been refused them by our policies.
type BlockedOwner struct {
	Owner *Owner
	Has   int32
	// By names the requirements that refuse its pods now. It is empty for one that is only to be woken.
	By []string
	// DespiteProbe names the one of them that refuses its pods although its probes get the sidecar.
	DespiteProbe string
	// Wake tells to end its back-off now, on account of the requirements in For.
	Wake bool
	For  []string
}

// GiveWay is how far a requirement is from giving way to a workload.
type GiveWay struct {
	// At is when it will, or zero while its clock stands.
	At time.Time
	// LetThrough is set once it has.
	LetThrough *v1alpha1.LetThrough
	// Outlook tells the owner of a blocked workload what to expect.
	Outlook string
}
