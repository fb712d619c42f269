package explain

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// readReported is readWorkload for one who may not read the requirements. It needs the
// right to get the report, and uses what other rights there are in the namespace.
func readReported(ctx context.Context, config *rest.Config, request Request) (*workloadState, error) {
	reader, err := apiclient.New(config)
	if err != nil {
		return nil, err
	}
	var w *model.Workload
	ref, err := workloadOf(ctx, reader, model.Ref{GroupKind: request.Kind, Namespace: request.Namespace, Name: request.Name})
	if err == nil {
		w, err = cache.Load(ctx, reader, ref)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	e := &workloadState{Workload: v1alpha1.WorkloadReference{Kind: ref.Kind, Name: ref.Name}, Namespace: &cel.Namespace{Name: ref.Namespace}}
	if err := e.readReport(ctx, reader, ref, w); err != nil {
		return nil, err
	}
	if w != nil {
		e.Workload.APIVersion = w.APIVersion
		e.noteRefusal(compliance.Evaluate(model.CompileRequirements(nil, request.Scope, nil), w, nil, nil))
	}
	if e.Report != nil {
		e.Workload, e.Healing = e.Report.Status.Workload, model.Condition(&e.Report.Status, v1alpha1.ConditionHealing)
	}
	return e, nil
}

// readReport leaves out the report of a deleted namesake, if the workload is known.
func (e *workloadState) readReport(ctx context.Context, reader client.Reader, ref model.Ref, w *model.Workload) error {
	var stored v1alpha1.SidecarReport
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.ReportName()}, &stored); {
	case err == nil && (w == nil || model.StatusOf(&stored, w) != nil):
		e.Report = &stored
	case apierrors.IsForbidden(err):
		e.ReportHidden = true
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("reading the report: %w", err)
	}
	return nil
}

// noteRefusal finds a block that shows with no report, as when the controller is dead.
func (e *workloadState) noteRefusal(w *compliance.Workload) {
	for _, short := range w.MissingReplicas {
		if short.Owner.Refusal.Requirement() != "" {
			e.Refusal = short.Owner.Refusal.Cause()
		}
	}
}
