package explain

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/controllers"
)

// ListInstalled lists the cluster's requirements, of which there are none without the CRD.
func ListInstalled(ctx context.Context, c client.Reader) ([]*v1alpha1.SidecarRequirement, error) {
	var all []*v1alpha1.SidecarRequirement
	switch err := kube.Each(ctx, c, &v1alpha1.SidecarRequirementList{}, func(r *v1alpha1.SidecarRequirement) { all = append(all, r) }); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("listing SidecarRequirements: %w; name some with --preset or -f", err)
	case err != nil && !kube.IsNotInstalled(err):
		return nil, fmt.Errorf("listing SidecarRequirements: %w", err)
	}
	return all, nil
}

// Installed explains a workload by the cluster's own requirements.
func Installed(ctx context.Context, config *rest.Config, request controllers.ExplainRequest) (*Explanation, error) {
	if excluded, known := controllerExclusions(request.Requirements); known {
		request.Scope = cel.Scope{ExcludedNamespaces: excluded}
	}
	found, err := controllers.Explain(ctx, config, request)
	if err != nil {
		return nil, err
	}
	e := newExplanation(found, requirement.InjectorNamespaces(found.Rules))
	for _, r := range request.Requirements {
		if why := notReady(r); why != "" {
			e.Notes = append(e.Notes, fmt.Sprintf("Requirement %s is not ready, so its policy may be absent or an earlier one. %s", r.Name, why))
		}
		if !slices.ContainsFunc(found.Rules, func(rule *cel.Rule) bool { return rule.Name() == r.Name }) {
			e.unjudged = r.Name
		}
	}
	return e, nil
}

// Supposing explains a workload by requirements that the cluster need not have. The note says so.
func Supposing(ctx context.Context, config *rest.Config, request controllers.ExplainRequest, note string) (*Explanation, error) {
	found, err := controllers.Explain(ctx, config, request)
	if err != nil {
		return nil, err
	}
	e := newExplanation(found, requirement.InjectorNamespaces(found.Rules))
	// The report speaks of other requirements.
	if e.Report, e.Notes = nil, []string{note}; !e.has(cel.Violation) {
		e.Healing = nil
	}
	return e, nil
}

// controllerExclusions works out the controller's own namespace and flag from the status that it wrote.
func controllerExclusions(requirements []*v1alpha1.SidecarRequirement) (excluded []string, known bool) {
	for _, r := range requirements {
		if notReady(r) != "" {
			continue
		}
		known = true
		for _, name := range r.Status.ExcludedNamespaces {
			if !slices.Contains(r.Spec.ExcludeNamespaces, name) {
				excluded = append(excluded, name)
			}
		}
	}
	return excluded, known
}

func notReady(r *v1alpha1.SidecarRequirement) string {
	switch ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || r.Status.ObservedGeneration != r.Generation:
		return "The controller has not seen this spec yet."
	case ready.Status != metav1.ConditionTrue:
		return ready.Reason + ": " + ready.Message
	}
	return ""
}
