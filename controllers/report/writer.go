package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const reportKind = "SidecarReport"

// Writer is the one place that writes reports, and their Events.
type Writer struct {
	Client   client.Client
	Reports  *cache.Store[*v1alpha1.SidecarReport]
	Recorder events.EventRecorder
	// Published tells that a Publisher runs.
	Published bool

	// deleted gets the reports that were dropped from Reports ahead of its watch.
	deleted model.Topic[*v1alpha1.SidecarReport]
}

// mayOwnReport tells that a report may own an OpenReports Report.
func mayOwnReport(report *v1alpha1.SidecarReport) bool {
	return metav1.HasAnnotation(report.ObjectMeta, v1alpha1.AnnotationOpenReports)
}

// settled tells that losing a record would end no back-off, and forget no disruption.
func settled(record *v1alpha1.HealingRecord) bool {
	return record.Failures == 0 && !slices.ContainsFunc(record.Attempts, func(a v1alpha1.HealingAttempt) bool {
		return a.Outcome == v1alpha1.OutcomePending || a.SoakingSince != nil
	})
}

// Get returns the report that has a workload's name, or nil.
func (w *Writer) Get(workload model.Ref) *v1alpha1.SidecarReport {
	return w.Reports.Get(cache.Key{Namespace: workload.Namespace, Name: workload.ReportName()})
}

// Write makes the report say status, if it does not yet, and returns it. It
// fails if old, which may be nil, is not the latest: so of two leaders only one can record an attempt.
func (w *Writer) Write(ctx context.Context, workload *model.Workload, old *v1alpha1.SidecarReport, status *v1alpha1.SidecarReportStatus) (*v1alpha1.SidecarReport, error) {
	earlier := model.StatusOf(old, workload)
	if old != nil && earlier == nil {
		// The garbage collector may be about to delete it, so it cannot be taken over.
		if err := w.Delete(ctx, old); err != nil {
			return nil, err
		}
		old = nil
	}
	if old != nil && mayOwnReport(old) && !w.Published && len(old.Finalizers) == 0 && settled(&status.Healing) {
		// Publishing was turned off, and the rights may have gone with it. A new report with
		// the same status has the garbage collector remove the Report that this one owns.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second) // a shutdown must not come between the two requests
		defer cancel()
		if err := w.Client.Delete(ctx, old, client.Preconditions{UID: &old.UID, ResourceVersion: &old.ResourceVersion}); err != nil {
			return nil, fmt.Errorf("replacing the report of %s: %w", workload.Ref, err)
		}
		w.forget(old)
		old = nil
	}
	// Not as controller, and not blocking: nothing may wait for a report.
	owners := []metav1.OwnerReference{{APIVersion: workload.APIVersion, Kind: workload.Kind, Name: workload.Name, UID: workload.UID}}
	report := &v1alpha1.SidecarReport{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Ref.Namespace, Name: workload.ReportName()}}
	if old != nil {
		if len(old.OwnerReferences) > 0 && (mayOwnReport(old) || !w.Published) && equality.Semantic.DeepEqual(earlier, status) {
			return old, nil
		}
		report.ObjectMeta = *old.ObjectMeta.DeepCopy()
		// This ends the tracking of fields, which costs each write and tells nothing where there is one writer.
		report.ManagedFields = []metav1.ManagedFieldsEntry{{}}
	}
	metav1.SetMetaDataLabel(&report.ObjectMeta, v1alpha1.LabelManagedBy, v1alpha1.ManagedBy)
	if w.Published {
		metav1.SetMetaDataAnnotation(&report.ObjectMeta, v1alpha1.AnnotationOpenReports, "true")
	}
	report.OwnerReferences, report.Status = owners, *status.DeepCopy()
	var err error
	if old == nil {
		err = w.Client.Create(ctx, report)
	} else if err = w.Client.Update(ctx, report); apierrors.IsNotFound(err) {
		w.forget(old)
	}
	if err != nil {
		return nil, fmt.Errorf("writing the report of %s: %w", workload.Ref, err)
	}
	w.Reports.Wrote(report)
	if len(report.Status.Healing.SlowStart) < len(status.Healing.SlowStart) {
		return nil, fmt.Errorf("the report of %s cannot keep slow start, so nothing is disrupted: apply the CRDs of this version", workload.Ref)
	}
	w.announce(ctx, workload, earlier, report)
	logViolation(ctx, earlier, status)
	measure(earlier, status)
	return report, nil
}

// Delete removes a report.
func (w *Writer) Delete(ctx context.Context, report *v1alpha1.SidecarReport) error {
	if err := w.Client.Delete(ctx, report, client.Preconditions{UID: &report.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting report %s: %w", report.Name, err)
	}
	w.forget(report)
	logViolation(ctx, &report.Status, nil)
	return nil
}

func (w *Writer) forget(report *v1alpha1.SidecarReport) {
	w.Reports.Deleted(report)
	w.deleted.Publish(report)
}

// announce records an Event on the workload for each change of reason, and each time that a requirement gives way.
func (w *Writer) announce(ctx context.Context, workload *model.Workload, earlier *v1alpha1.SidecarReportStatus, report *v1alpha1.SidecarReport) {
	const longestNote = 1024
	regarding := &corev1.ObjectReference{APIVersion: workload.APIVersion, Kind: workload.Kind, Namespace: workload.Ref.Namespace, Name: workload.Name, UID: workload.UID}
	// The recorder folds Events that differ only in their text into the first. The report's version keeps them apart.
	related := &corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: reportKind, Namespace: report.Namespace, Name: report.Name, UID: report.UID, ResourceVersion: report.ResourceVersion,
	}
	for _, c := range report.Status.Conditions {
		old := model.Condition(earlier, c.Type)
		if old != nil && old.Reason == c.Reason || old == nil && c.Reason == v1alpha1.ReasonSidecarPresent {
			continue
		}
		kind := corev1.EventTypeWarning
		if c.Status == metav1.ConditionTrue {
			kind = corev1.EventTypeNormal
		}
		w.Recorder.Eventf(regarding, related, kind, c.Reason, c.Type, "%s", text.Clip(c.Message, longestNote))
	}
	for _, r := range report.Status.Requirements {
		if old := model.LetThrough(earlier, r.Name); r.LetThrough == nil || old != nil && old.At.Equal(&r.LetThrough.At) {
			continue
		}
		// The recorder would fold two requirements' Events into one, were their actions alike.
		w.Recorder.Eventf(regarding, related, corev1.EventTypeWarning, v1alpha1.EventLetThrough, "GiveWay/"+r.Name,
			"SidecarRequirement %s has refused this workload's pods for too long, and gives way. They are now admitted without the sidecar. Fix the injector; the workload's SidecarReport says what happens then.", r.Name)
		log.FromContext(ctx).Info("Giving way", "requirement", r.Name)
		metrics.LetThrough.WithLabelValues(r.Name).Inc()
	}
}

// measure counts the attempts that have ended, and the time that healing took.
func measure(earlier, status *v1alpha1.SidecarReportStatus) {
	if earlier == nil {
		return
	}
	for _, was := range earlier.Healing.Attempts {
		for _, attempt := range status.Healing.Attempts {
			if attempt.Outcome != was.Outcome && attempt.StartedAt.Equal(&was.StartedAt) && slices.Equal(attempt.Pods, was.Pods) {
				for _, name := range attempt.Requirements {
					metrics.Attempts.WithLabelValues(name, string(attempt.Outcome)).Inc()
				}
			}
		}
	}
	was, is := model.Condition(earlier, v1alpha1.ConditionCompliant), model.Condition(status, v1alpha1.ConditionCompliant)
	if was == nil || was.Status != metav1.ConditionFalse || is.Status != metav1.ConditionTrue {
		return
	}
	for _, r := range status.Requirements {
		if slices.ContainsFunc(earlier.Requirements, func(old v1alpha1.RequirementResult) bool { return old.Name == r.Name && old.Reason != r.Reason }) {
			metrics.TimeToHeal.WithLabelValues(r.Name).Observe(time.Since(was.LastTransitionTime.Time).Seconds())
		}
	}
}
