package controllers

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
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

// ReadReport is Explain for one who may not read the requirements. It needs the
// right to get the report, and uses what other rights there are in the namespace.
func ReadReport(ctx context.Context, config *rest.Config, request ExplainRequest) (*Explanation, error) {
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
	e := &Explanation{Workload: v1alpha1.WorkloadReference{Kind: ref.Kind, Name: ref.Name}, Namespace: &cel.Namespace{Name: ref.Namespace}}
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
func (e *Explanation) readReport(ctx context.Context, reader client.Reader, ref model.Ref, w *model.Workload) error {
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

// RefusalOf names the requirement whose policy last refused a pod that a ReplicaSet still lacks, if one did.
func RefusalOf(set *appsv1.ReplicaSet) (workload WorkloadRef, requirement, refusal string) {
	owner := model.NewReplicaSet(set)
	if owner == nil || set.Status.Replicas >= owner.Replicas {
		return workload, "", ""
	}
	workload = WorkloadRef{owner.APIVersion(), owner.Kind, set.Namespace, set.Name}
	if owner.Workload() != owner.Ref {
		workload = WorkloadRef{owner.Parent.APIVersion, owner.Parent.Kind, set.Namespace, owner.Parent.Name}
	}
	return workload, owner.Refusal.Requirement(), owner.Refusal.Cause()
}

// noteRefusal finds a block that shows with no report, as when the controller is dead.
func (e *Explanation) noteRefusal(w *compliance.Workload) {
	for _, short := range w.MissingReplicas {
		if short.Owner.Refusal.Requirement() != "" {
			e.Refusal = short.Owner.Refusal.Cause()
		}
	}
}
