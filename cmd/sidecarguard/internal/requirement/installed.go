package requirement

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// Installed is a cluster's own requirements.
type Installed []*v1alpha1.SidecarRequirement

// ListInstalled lists the cluster's requirements, of which there are none without the CRD.
func ListInstalled(ctx context.Context, c client.Reader) (Installed, error) {
	var all Installed
	err := kube.Each(ctx, c, &v1alpha1.SidecarRequirementList{}, func(r *v1alpha1.SidecarRequirement) { all = append(all, r) })
	if err != nil && !kube.IsNotInstalled(err) {
		return nil, fmt.Errorf("listing SidecarRequirements: %w", err)
	}
	return all, nil
}

// Scope works out the controller's own namespace and flag from the status that it wrote. Without one, excluded stands in.
func (in Installed) Scope(excluded []string) cel.Scope {
	var scope cel.Scope
	for _, r := range in {
		if NotReady(r) != "" {
			continue
		}
		excluded = nil
		for _, name := range r.Status.ExcludedNamespaces {
			if !slices.Contains(r.Spec.ExcludeNamespaces, name) {
				scope.ExcludedNamespaces = append(scope.ExcludedNamespaces, name)
			}
		}
	}
	scope.ExcludedNamespaces = append(scope.ExcludedNamespaces, excluded...)
	return scope
}

// Unjudged fails for a requirement that has no rule among these, since it has never compiled.
func (in Installed) Unjudged(rules []*cel.Rule) error {
	for _, r := range in {
		if r.DeletionTimestamp == nil && !slices.ContainsFunc(rules, func(rule *cel.Rule) bool { return rule.Name() == r.Name }) {
			return fmt.Errorf("requirement %s cannot be evaluated", r.Name)
		}
	}
	return nil
}

// Notes has a sentence on each requirement that is not ready.
func (in Installed) Notes() (notes []string) {
	for _, r := range in {
		if why := NotReady(r); why != "" {
			notes = append(notes, fmt.Sprintf("Requirement %s is not ready, so its policy may be absent or an earlier one. %s", r.Name, why))
		}
	}
	return notes
}

// Besides names the requirements that may judge otherwise than any of these do.
func (in Installed) Besides(used []*v1alpha1.SidecarRequirement) (names []string) {
	verdict := func(spec v1alpha1.SidecarRequirementSpec) v1alpha1.SidecarRequirementSpec {
		spec.Admission, spec.Remediation, spec.Injector, spec.Contact = v1alpha1.Admission{}, v1alpha1.Remediation{}, v1alpha1.Injector{}, ""
		return spec
	}
	for _, r := range in {
		if !slices.ContainsFunc(used, func(u *v1alpha1.SidecarRequirement) bool {
			return equality.Semantic.DeepEqual(verdict(u.Spec), verdict(r.Spec))
		}) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Applying returns a requirement as the cluster would hold it: an edit keeps what its status remembers.
func (in Installed) Applying(r *v1alpha1.SidecarRequirement) *v1alpha1.SidecarRequirement {
	r = r.DeepCopy()
	if i := slices.IndexFunc(in, func(stored *v1alpha1.SidecarRequirement) bool { return stored.Name == r.Name }); i >= 0 {
		r.Status = *in[i].Status.DeepCopy()
		r.Status.Conditions = nil
	}
	return r
}

// NotReady says why a requirement is not ready, or is empty.
func NotReady(r *v1alpha1.SidecarRequirement) string {
	switch ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || r.Status.ObservedGeneration != r.Generation:
		return "The controller has not seen this spec yet."
	case ready.Status != metav1.ConditionTrue:
		return ready.Reason + ": " + ready.Message
	}
	return ""
}

// Change edits a requirement's spec, unless the schema would refuse the result.
func Change(ctx context.Context, r *v1alpha1.SidecarRequirement, change func(*v1alpha1.SidecarRequirementSpec)) error {
	changed := v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: r.Name}, Spec: *r.Spec.DeepCopy()}
	change(&changed.Spec)
	data, err := json.Marshal(changed)
	if err == nil {
		_, err = admit(ctx, data)
	}
	if err == nil {
		r.Spec = changed.Spec
	}
	return err
}
