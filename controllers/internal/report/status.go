// Package report turns a workload's assessment and decision into its SidecarReport and Events.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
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
	v1alpha1.ReasonCreationBlocked, v1alpha1.ReasonSidecarMissing, v1alpha1.ReasonSidecarOutdated,
	v1alpha1.ReasonEvaluationFailed, v1alpha1.ReasonSidecarPresent,
}

// Findings is all that a report is made from.
type Findings struct {
	*compliance.Workload
	Blocked []heal.Shortage
	// HealingReason is empty where there is nothing to say yet.
	HealingReason, HealingMessage string
	Record                        v1alpha1.HealingRecord
}

// Status returns the workload's report, or nil if it should have none. earlier may be nil.
func Status(f Findings, earlier *v1alpha1.SidecarReportStatus, now time.Time) *v1alpha1.SidecarReportStatus {
	status := &v1alpha1.SidecarReportStatus{
		Workload: v1alpha1.WorkloadReference{APIVersion: f.APIVersion, Kind: f.Kind, Name: f.Name},
		Healing:  f.Record,
	}
	reason, violators := v1alpha1.ReasonSidecarPresent, map[string]struct{}{}
	messages := map[string][]string{}
	for _, r := range f.Results {
		entry, message := f.describe(r)
		messages[entry.Reason] = append(messages[entry.Reason], message)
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
	case v1alpha1.ReasonEvaluationFailed:
		compliant = metav1.ConditionUnknown
		fallthrough
	default:
		for _, each := range worstFirst[:len(worstFirst)-1] {
			message = append(message, messages[each]...)
		}
	}
	add := func(kind string, state metav1.ConditionStatus, reason, message string) {
		c := metav1.Condition{Type: kind, Status: state, Reason: reason, Message: text.Clip(message, longestMessage), LastTransitionTime: metav1.NewTime(now.Truncate(time.Second))}
		if old := Condition(earlier, kind); old != nil && old.Status == state {
			c.LastTransitionTime = old.LastTransitionTime
		}
		status.Conditions = append(status.Conditions, c)
	}
	add(v1alpha1.ConditionCompliant, compliant, reason, strings.Join(message, " "))
	if compliant == metav1.ConditionFalse && f.HealingReason != "" {
		healing := metav1.ConditionFalse
		if heal.Active(f.HealingReason) {
			healing = metav1.ConditionTrue
		}
		add(v1alpha1.ConditionHealing, healing, f.HealingReason, f.HealingMessage)
	}
	return status
}

func (f Findings) describe(r *compliance.Result) (entry v1alpha1.RequirementResult, message string) {
	name := r.Requirement.Name
	entry = v1alpha1.RequirementResult{
		Name: name, Reason: v1alpha1.ReasonSidecarPresent, OutdatedContainers: r.Outdated,
		ViolatingPods: int32(len(r.Pods)),
		Pods:          slices.Clone(r.Pods[:min(maxPods, len(r.Pods))]),
	}
	for _, container := range r.Missing {
		entry.MissingContainers = append(entry.MissingContainers, text.Clip(container, longestName))
	}
	where := text.Count(len(r.Pods), "pod") + " (" + text.List(r.Pods) + ")"
	if r.Requirement.Spec().Target == v1alpha1.TargetDeployment {
		where = "the template of " + f.String()
	}
	const next = "The Healing condition says what happens next."
	switch {
	case len(r.Missing) > 0:
		entry.Reason = v1alpha1.ReasonSidecarMissing
		message = fmt.Sprintf("Container %s, which SidecarRequirement %s requires, is missing from %s. %s", text.List(r.Missing), name, where, next)
	case len(r.Outdated) > 0:
		c := r.Outdated[0]
		entry.Reason = v1alpha1.ReasonSidecarOutdated
		message = fmt.Sprintf("Container %s of SidecarRequirement %s is outdated in %s: it runs %s, and a new pod would get %s. %s", c.Name, name, where, c.RunningImage, c.CurrentImage, next)
	case r.Failure != nil:
		entry.Reason = v1alpha1.ReasonEvaluationFailed
		message = fmt.Sprintf("SidecarRequirement %s fails on this workload, which is therefore neither refused nor healed: %s. Correct the expression; absent fields need .? and orValue().", name, text.Quote(r.Failure.Error()))
	}
	for _, short := range f.Blocked {
		if slices.Contains(short.BlockedBy, name) {
			entry.Reason = v1alpha1.ReasonCreationBlocked
			message = strings.TrimSpace(fmt.Sprintf("%s has %d of the %s that it wants: SidecarRequirement %s refuses new ones while they do not get the sidecar. Mend the injector or, in an emergency, label the namespace %s=%s. %s",
				short.Owner, short.Has, text.Count(short.Owner.Replicas, "pod"), name, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled, message))
			break
		}
	}
	return entry, message
}

// Condition returns a condition of a status that may be nil.
func Condition(status *v1alpha1.SidecarReportStatus, kind string) *metav1.Condition {
	if status == nil {
		return nil
	}
	return meta.FindStatusCondition(status.Conditions, kind)
}

// WorkloadOf names the workload that a report is about.
func WorkloadOf(report *v1alpha1.SidecarReport) model.Ref {
	w := report.Status.Workload
	return model.Ref{GroupKind: schema.FromAPIVersionAndKind(w.APIVersion, w.Kind).GroupKind(), Namespace: report.Namespace, Name: w.Name}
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

// CurrentImages returns the images that a status says new pods would get, which is all that a new leader knows of them.
func CurrentImages(status *v1alpha1.SidecarReportStatus) model.CurrentImages {
	if status == nil {
		return nil
	}
	var images model.CurrentImages
	for _, r := range status.Requirements {
		for _, c := range r.OutdatedContainers {
			if images == nil {
				images = model.CurrentImages{}
			}
			if images[r.Name] == nil {
				images[r.Name] = model.Images{}
			}
			images[r.Name][c.Name] = c.CurrentImage
		}
	}
	return images
}
