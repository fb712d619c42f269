// Package report turns a workload's verdicts and decision into its SidecarReport and Events, and publishes that as OpenReports.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// The bounds of a report.
const (
	maxPods         = 10
	maxRequirements = 256
	longestName     = 253
	longestMessage  = 2048
)

// worstFirst ranks the reasons of the Compliant condition.
var worstFirst = []string{
	v1alpha1.ReasonCreationBlocked, v1alpha1.ReasonSidecarMissing, v1alpha1.ReasonReplacementUnhealthy, v1alpha1.ReasonSidecarOutdated,
	v1alpha1.ReasonSidecarNotRequested, v1alpha1.ReasonEvaluationFailed, v1alpha1.ReasonNotCompared, v1alpha1.ReasonSidecarPresent,
}

// Findings is all that a report is made from.
type Findings struct {
	*compliance.Workload
	Blocked []model.BlockedOwner
	// GiveWay is by requirement.
	GiveWay    map[string]model.GiveWay
	WantedPods int32
	// Healing has no reason where there is nothing to say yet.
	Healing   metav1.Condition
	Request   model.HealRequest
	Record    v1alpha1.HealingRecord
	Unhealthy model.Unhealthy
	// Probes and Injectors say why a sidecar is missing.
	Probes    model.ProbeResults
	Injectors map[string]model.Injector
	// Skips says, by requirement, why its injector skips the workload.
	Skips map[string]model.Diagnosis
}

// Status returns the workload's report, or nil if it should have none. earlier may be nil.
func Status(f Findings, earlier *v1alpha1.SidecarReportStatus, now time.Time) *v1alpha1.SidecarReportStatus {
	status := &v1alpha1.SidecarReportStatus{
		Workload: v1alpha1.WorkloadReference{APIVersion: f.APIVersion, Kind: f.Kind, Name: f.Name, Operator: f.IsOperator()},
		Healing:  f.Record, WantedPods: f.WantedPods,
	}
	reason, violators := v1alpha1.ReasonSidecarPresent, map[string]struct{}{}
	messages := map[string][]string{}
	for _, r := range f.Results {
		entry, message := f.describe(r)
		if entry.ReplacementUnhealthy { // one pod's trouble is said once
			f.Unhealthy.Message = ""
		}
		messages[entry.Reason] = append(messages[entry.Reason], message+contactOf(r.Requirement))
		if slices.Index(worstFirst, entry.Reason) < slices.Index(worstFirst, reason) {
			reason = entry.Reason
		}
		for _, pod := range r.Pods {
			violators[pod] = struct{}{}
		}
		if len(status.Requirements) < maxRequirements {
			status.Requirements = append(status.Requirements, entry)
		}
	}
	transient := f.Transient()
	if len(f.Results) == 0 || transient && reason == v1alpha1.ReasonSidecarPresent {
		return nil
	}
	status.ViolatingPods = int32(len(violators))

	compliant := metav1.ConditionFalse
	var message []string
	switch reason {
	case v1alpha1.ReasonSidecarPresent:
		compliant, message = metav1.ConditionTrue, []string{"No pod lacks a sidecar that it asks for."}
		if f.Record.Failures > 0 {
			message = append(message, model.LastFailure(&f.Record))
		}
	case v1alpha1.ReasonEvaluationFailed, v1alpha1.ReasonNotCompared:
		compliant = metav1.ConditionUnknown
		fallthrough
	default:
		for _, each := range worstFirst[:len(worstFirst)-1] {
			message = append(message, messages[each]...)
		}
	}
	message = append(message, f.restless()...)
	add := func(kind string, state metav1.ConditionStatus, reason, message string) {
		c := metav1.Condition{Type: kind, Status: state, Reason: reason, Message: text.Clip(message, longestMessage), LastTransitionTime: metav1.NewTime(now.Truncate(time.Second))}
		if old := model.Condition(earlier, kind); old != nil && old.Status == state {
			c.LastTransitionTime = old.LastTransitionTime
		}
		status.Conditions = append(status.Conditions, c)
	}
	add(v1alpha1.ConditionCompliant, compliant, reason, strings.Join(message, " "))
	if compliant == metav1.ConditionFalse && f.Healing.Reason != "" {
		add(v1alpha1.ConditionHealing, f.Healing.Status, f.Healing.Reason, f.Healing.Message)
		if f.Request != 0 {
			status.HealRequestedAt = model.Timestamp(model.Instant(f.Request).Time())
		}
	}
	if reason, message := f.nextPod(status.Requirements, earlier); reason != "" {
		add(v1alpha1.ConditionNextPod, metav1.ConditionFalse, reason, message)
	}
	return status
}

func (f Findings) describe(r *compliance.Result) (entry v1alpha1.RequirementResult, message string) {
	name := r.Requirement.Name
	entry = v1alpha1.RequirementResult{
		Name: name, Reason: v1alpha1.ReasonSidecarPresent, OutdatedContainers: r.OutdatedContainers, OutdatedValues: outdatedValues(r),
		ViolatingPods: int32(len(r.Pods)),
		Pods:          slices.Clone(r.Pods[:min(maxPods, len(r.Pods))]),
	}
	if r.OptInChangedAfter != 0 {
		entry.OptInChangedAfter = new(metav1.NewTime(r.OptInChangedAfter.Time()))
	}
	for _, container := range r.Missing {
		entry.MissingContainers = append(entry.MissingContainers, text.Clip(container, longestName))
	}
	split := len(r.Pods) - r.OutdatedPods
	where, stale := f.where(r, r.Pods[:split]), ""
	if r.Outdated {
		stale = outdated(r, f.where(r, r.Pods[split:]))
	}
	next := text.Sentences(stale, "The Healing condition says what happens next.")
	switch {
	case len(r.Placeholders) > 0 && len(r.Placeholders) == len(r.Missing):
		entry.Reason = v1alpha1.ReasonSidecarMissing
		message = fmt.Sprintf("Container %s, which SidecarRequirement %s requires, still has the placeholder image %s in %s. %s",
			text.List(r.Placeholders), name, text.Quote(r.Requirement.Spec().RequiredContainer.PlaceholderImage), where, next)
	case len(r.Missing) > 0:
		entry.Reason = v1alpha1.ReasonSidecarMissing
		message = fmt.Sprintf("%s, which SidecarRequirement %s requires, is missing from %s. %s", missing(r), name, where, next)
	case r.Outdated:
		entry.Reason, message = v1alpha1.ReasonSidecarOutdated, next
	case r.Leftover:
		entry.Reason = v1alpha1.ReasonSidecarNotRequested
		message = fmt.Sprintf("%s no longer asks for the sidecar of SidecarRequirement %s, so its new pods do not get it. It is still in %s, and the other pods run without it. %s", text.Clean(f.String()), name, where, next)
	case r.Failure != nil:
		entry.Reason = v1alpha1.ReasonEvaluationFailed
		message = fmt.Sprintf("An expression of SidecarRequirement %s fails on this workload, so it is neither refused nor healed: %s. Correct the expression. To read a field that may be absent, use .? and orValue().", name, text.Quote(r.Failure.Error()))
	case r.Refused || len(r.OutdatedValues) > 0:
		entry.Reason, message = v1alpha1.ReasonNotCompared, notCompared(r)
	}
	if entry.ReplacementUnhealthy = slices.Contains(f.Unhealthy.Requirements, name); entry.ReplacementUnhealthy {
		if message = text.Sentences(f.Unhealthy.Message, message); entry.Reason != v1alpha1.ReasonSidecarMissing {
			entry.Reason = v1alpha1.ReasonReplacementUnhealthy
		}
	}
	giveWay := f.GiveWay[name]
	remedy := fmt.Sprintf("Fix the injector or, in an emergency, label the namespace %s=%s.", v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	skip, skipped := f.Skips[name]
	if skipped {
		entry.NextPod, entry.NextPodCause = f.nextPodUnder(name), skip.Cause
		remedy = "The injector serves other workloads. The NextPod condition says what to do."
	}
	if i := slices.IndexFunc(f.Blocked, func(o model.BlockedOwner) bool { return slices.Contains(o.By, name) }); i >= 0 {
		entry.Reason = v1alpha1.ReasonCreationBlocked
		message = text.Sentences(fmt.Sprintf("%s: SidecarRequirement %s refuses new pods while they do not get the sidecar.", lacksPods(f.Blocked[i]), name), giveWay.Outlook, remedy, message)
	} else if giveWay.LetThrough != nil {
		message = text.Sentences(message, fmt.Sprintf("The workload was let through at %s, since its pods had been refused for too long.", giveWay.LetThrough.At.UTC().Format(time.RFC3339)))
	}
	if entry.Reason != v1alpha1.ReasonSidecarPresent {
		entry.LetThrough, entry.GiveWayAt = giveWay.LetThrough, model.Timestamp(giveWay.At)
	}
	// A Healing condition with this reason has the cause already.
	lacks := entry.Reason == v1alpha1.ReasonSidecarMissing || entry.Reason == v1alpha1.ReasonCreationBlocked
	if d := f.diagnosis(r.Requirement); lacks && d.Cause != "" && f.Healing.Reason != v1alpha1.ReasonInjectorUnavailable {
		message += fmt.Sprintf(" Injection fails now (%s). %s", d.Cause, d.Message)
	}
	return entry, message
}

func (f Findings) where(r *compliance.Result, pods []string) string {
	if r.Requirement.Spec().Target == v1alpha1.TargetDeployment {
		return "the template of " + f.String()
	}
	return text.Count(len(pods), "pod") + " (" + text.List(pods) + ")"
}

// contactOf follows a sentence.
func contactOf(r *model.Requirement) string {
	if contact := strings.TrimSpace(r.Spec().Contact); contact != "" {
		return " Contact: " + text.Quote(contact) + "."
	}
	return ""
}

// missing begins a sentence.
func missing(r *compliance.Result) string {
	choices := r.Missing[0]
	if r.Requirement.Rule().AnyOf() {
		return strings.ToUpper(choices[:1]) + choices[1:]
	}
	return "Container " + text.List(r.Missing)
}

// diagnosis prefers the injector's to that of the workload's latest probe, which a healthy injector may have skipped.
func (f Findings) diagnosis(r *model.Requirement) (d model.Diagnosis) {
	d = diagnose.OfInjector(r.Spec().Injector, f.Injectors[r.Name])
	if d.Cause != "" {
		return d
	}
	latest := f.Injectors[r.Name].Recovered
	for _, probe := range f.Probes {
		if probe.Outcome == model.Admitted && probe.Began.After(latest) {
			d, latest = probe.Causes[r.Name], probe.Began
		}
	}
	return d
}

func lacksPods(short model.BlockedOwner) string {
	if short.Owner.Operator {
		return fmt.Sprintf("%s has lost a pod and has %s left. Unless its operator has scaled down, it is blocked", text.Clean(short.Owner.String()), text.Count(short.Has, "pod"))
	}
	return fmt.Sprintf("%s has %d of the %s that it wants", short.Owner, short.Has, text.Count(short.Owner.Replicas, "pod"))
}
