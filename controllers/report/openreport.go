package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// The results of OpenReports that we give. Its module does not name them.
const resultPass, resultWarn, resultFail, resultError openreports.Result = "pass", "warn", "fail", "error"

// The properties that outlast a message. Policy Reporter names the last.
const propertyReason, propertyNextPod, propertyHealing, propertySince, propertyID = "reason", "nextPod", "healing", "since", "resultID"

// openReportName has a prefix, since other tools' Reports share the namespace.
func openReportName(workload model.Ref) string {
	name := v1alpha1.ManagedBy + "-" + workload.ReportName()
	if len(name) <= longestName {
		return name
	}
	suffix := "-" + digest(name)
	return strings.TrimRight(name[:longestName-len(suffix)], ".-") + suffix
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "/")))
	return hex.EncodeToString(sum[:8])
}

// ours knows a Report by either of two signs, so that an edit of one is repaired.
func ours(report *openreports.Report) bool {
	return report.Source == v1alpha1.ManagedBy && report.Labels[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy ||
		slices.ContainsFunc(report.OwnerReferences, func(o metav1.OwnerReference) bool {
			return o.APIVersion == v1alpha1.GroupVersion.String() && o.Kind == reportKind
		})
}

// scopeOf names the workload that a Report is about.
func scopeOf(report *openreports.Report) model.Ref {
	return model.Ref{GroupKind: schema.FromAPIVersionAndKind(report.Scope.APIVersion, report.Scope.Kind).GroupKind(), Namespace: report.Namespace, Name: report.Scope.Name}
}

// openReport says in OpenReports' form what a SidecarReport says. It names no pod and
// counts none, so that it stands still while they come and go. old may be nil.
func openReport(source *v1alpha1.SidecarReport, requirements *model.Requirements, old *openreports.Report, now time.Time) *openreports.Report {
	w := source.Status.Workload
	report := &openreports.Report{
		ObjectMeta: metav1.ObjectMeta{Namespace: source.Namespace, Name: openReportName(model.ReportedWorkload(source))},
		Source:     v1alpha1.ManagedBy,
		Scope:      &corev1.ObjectReference{APIVersion: w.APIVersion, Kind: w.Kind, Namespace: source.Namespace, Name: w.Name},
	}
	if len(source.OwnerReferences) > 0 {
		report.Scope.UID = source.OwnerReferences[0].UID
	}
	var earlier []openreports.ReportResult
	began := now
	if old != nil {
		report.TypeMeta, report.ObjectMeta, earlier = old.TypeMeta, *old.ObjectMeta.DeepCopy(), old.Results
	} else if compliant := model.Condition(&source.Status, v1alpha1.ConditionCompliant); compliant != nil {
		began = compliant.LastTransitionTime.Time
	}
	metav1.SetMetaDataLabel(&report.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
	report.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: reportKind, Name: source.Name, UID: source.UID}}

	for _, entry := range source.Status.Requirements {
		result := openResult(source, entry, requirements)
		stamp(&result, earlier, began, now, source.Namespace, source.Name, string(report.Scope.UID))
		report.Results = append(report.Results, result)
		switch result.Result {
		case resultPass:
			report.Summary.Pass++
		case resultWarn:
			report.Summary.Warn++
		case resultFail:
			report.Summary.Fail++
		default:
			report.Summary.Error++
		}
	}
	return report
}

// stamp gives a result its times and its ID. Policy Reporter sends a notice for each ID that it has not seen
// for hours, unless the timestamp is from before its own start. So each change of reason renews the timestamp,
// while the ID has the start of the outage: reasons that take turns are told once each, and again in the next outage.
func stamp(result *openreports.ReportResult, earlier []openreports.ReportResult, began, now time.Time, workload ...string) {
	var last openreports.ReportResult
	if i := slices.IndexFunc(earlier, func(r openreports.ReportResult) bool { return r.Policy == result.Policy && r.Result == result.Result }); i >= 0 {
		last, began = earlier[i], time.Unix(earlier[i].Timestamp.Seconds, 0)
	}
	since := cmp.Or(last.Properties[propertySince], began.UTC().Format(time.RFC3339))
	if result.Result != resultPass {
		result.Properties[propertySince] = since
	}
	result.Timestamp.Seconds, result.Properties[propertyID] = now.Unix(), digest(slices.Concat(workload, []string{result.Policy, since}, reasonsOf(result))...)
	if slices.Equal(reasonsOf(&last), reasonsOf(result)) {
		// An earlier version made its IDs otherwise, and an upgrade is no news.
		result.Timestamp, result.Properties[propertyID] = last.Timestamp, cmp.Or(last.Properties[propertyID], result.Properties[propertyID])
	}
}

func reasonsOf(result *openreports.ReportResult) []string {
	return []string{result.Properties[propertyReason], result.Properties[propertyNextPod], result.Properties[propertyHealing]}
}

func openResult(source *v1alpha1.SidecarReport, entry v1alpha1.RequirementResult, requirements *model.Requirements) openreports.ReportResult {
	result := openreports.ReportResult{
		Source: v1alpha1.ManagedBy, Category: "Sidecars", Policy: entry.Name, Rule: "required-sidecar", Scored: true,
		Result: resultFail, Properties: map[string]string{propertyReason: entry.Reason},
	}
	switch entry.Reason {
	case v1alpha1.ReasonSidecarPresent:
		if entry.NextPod == "" {
			result.Result, result.Description = resultPass, "No pod lacks what SidecarRequirement "+entry.Name+" requires."
			return result
		}
		result.Result, result.Properties[propertyNextPod] = resultWarn, entry.NextPod
		result.Severity, result.Description = "medium", "This workload's next pod would not get the sidecar that SidecarRequirement "+entry.Name+" requires."
	case v1alpha1.ReasonCreationBlocked:
		result.Severity, result.Description = "critical", "SidecarRequirement "+entry.Name+" refuses this workload's new pods, because they do not get the sidecar."
	case v1alpha1.ReasonSidecarMissing:
		result.Severity, result.Description = "high", "This workload lacks the sidecar that SidecarRequirement "+entry.Name+" requires."
	case v1alpha1.ReasonReplacementUnhealthy:
		result.Severity, result.Description = "critical", "A pod of this workload was replaced to get the sidecar of SidecarRequirement "+entry.Name+", and its replacement is not healthy."
	case v1alpha1.ReasonSidecarOutdated:
		result.Severity, result.Description = "low", "This workload runs an outdated sidecar of SidecarRequirement "+entry.Name+"."
	case v1alpha1.ReasonSidecarNotRequested:
		result.Severity, result.Description = "low", "This workload no longer asks for the sidecar of SidecarRequirement "+entry.Name+", and only some of its pods have it."
	default:
		result.Result = resultError
		result.Severity, result.Description = "medium", "It is not known whether this workload meets SidecarRequirement "+entry.Name+"."
	}
	if requirements.IsActive(entry.Name) {
		result.Description += contactOf(requirements.Get(entry.Name))
	}
	result.Description += fmt.Sprintf(" For the cause and the next step: kubectl describe sidecarreport -n %s %s", source.Namespace, source.Name)
	if len(entry.MissingContainers) > 0 {
		result.Properties["missing"] = text.List(entry.MissingContainers)
	}
	if healing := model.Condition(&source.Status, v1alpha1.ConditionHealing); healing != nil && result.Result == resultFail {
		result.Properties[propertyHealing] = healing.Reason
	}
	return result
}
