package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// UsualNamespace is where the install manifests put the controller.
const UsualNamespace = "sidecarguard-system"

// ErrNoController means that the controller's namespace cannot be told.
var ErrNoController = errors.New("the controller's namespace is not known")

// Installed is what a cluster has of sidecarguard. A command reads it once. The zero value has nothing installed.
type Installed struct {
	Requirements []*v1alpha1.SidecarRequirement
	// NoCRDs tells that the cluster does not know the kind.
	NoCRDs bool
	// Forbidden is the API server's refusal to list the requirements, if it refused.
	Forbidden error
}

// ReadInstalled lists a cluster's requirements. Neither a missing CRD nor a missing right is an error.
func ReadInstalled(ctx context.Context, c client.Reader) (Installed, error) {
	var in Installed
	err := apiclient.Each(ctx, c, &v1alpha1.SidecarRequirementList{}, func(r *v1alpha1.SidecarRequirement) { in.Requirements = append(in.Requirements, r) })
	if err == nil {
		return in, nil
	}
	err = fmt.Errorf("listing SidecarRequirements: %w", err)
	switch {
	case kube.IsNotInstalled(err):
		return Installed{NoCRDs: true}, nil
	case apierrors.IsForbidden(err):
		return Installed{Forbidden: err}, nil
	}
	return Installed{}, err
}

// RequireInstalled is ReadInstalled for a command that has nothing to do without the CRDs.
func RequireInstalled(ctx context.Context, c client.Reader) (Installed, error) {
	in, err := ReadInstalled(ctx, c)
	if in.NoCRDs {
		err = errors.New("sidecarguard is not installed in this cluster; the command scan needs nothing installed")
	}
	return in, err
}

// Controller tells where the controller is. It never guesses, since a pause elsewhere would hold nothing.
// Where no requirement's status says, it looks for the install's own objects, and may fail with ErrNoController.
func (in Installed) Controller(ctx context.Context, c client.Reader) (v1alpha1.ControllerStatus, error) {
	if stated, ok := in.statedController(); ok {
		return stated, nil
	}
	namespace, err := findController(ctx, c)
	return v1alpha1.ControllerStatus{Namespace: namespace, LeaderElection: true}, err
}

// ControllerNamespace is empty where no requirement's status says.
func (in Installed) ControllerNamespace() string {
	stated, _ := in.statedController()
	return stated.Namespace
}

func (in Installed) statedController() (v1alpha1.ControllerStatus, bool) {
	for _, r := range in.Requirements {
		if r.Status.Controller.Namespace != "" {
			return r.Status.Controller, true
		}
	}
	return v1alpha1.ControllerStatus{}, false
}

func findController(ctx context.Context, c client.Reader) (string, error) {
	ours := client.MatchingLabels{"app.kubernetes.io/name": "sidecarguard"}
	found := map[string]bool{}
	note := func(object *metav1.PartialObjectMetadata) { found[object.Namespace] = true }
	for kind, match := range map[schema.GroupVersionKind]client.ListOption{
		appsv1.SchemeGroupVersion.WithKind("Deployment"):     ours,
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"): ours,
		coordinationv1.SchemeGroupVersion.WithKind("Lease"):  client.MatchingFields{metav1.ObjectNameField: v1alpha1.LeaseName},
	} {
		err := apiclient.EachMetadata(ctx, c, kind, note, match)
		if apierrors.IsForbidden(err) {
			err = apiclient.EachMetadata(ctx, c, kind, note, match, client.InNamespace(UsualNamespace))
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return "", fmt.Errorf("looking for the controller: %w", err)
		}
	}
	switch names := slices.Sorted(maps.Keys(found)); len(names) {
	case 0:
		return "", fmt.Errorf("%w: it is not installed, or you may not see it", ErrNoController)
	case 1:
		return names[0], nil
	default:
		return "", fmt.Errorf("%w: parts of it are in %s", ErrNoController, strings.Join(names, " and "))
	}
}

// Pause is the hold on the whole cluster. There is none unless a requirement names the controller's namespace, and the user may read that.
func (in Installed) Pause(ctx context.Context, c client.Reader) model.Hold {
	var namespace corev1.Namespace
	controller, ok := in.statedController()
	if !ok || c.Get(ctx, client.ObjectKey{Name: controller.Namespace}, &namespace) != nil {
		return 0
	}
	return model.HoldOn(&namespace)
}

// Scope works out the controller's own namespace and flag from the status that it wrote. Without one, excluded stands in.
func (in Installed) Scope(excluded []string) cel.Scope {
	var scope cel.Scope
	for _, r := range in.Requirements {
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
	for _, r := range in.Requirements {
		if r.DeletionTimestamp == nil && !slices.ContainsFunc(rules, func(rule *cel.Rule) bool { return rule.Name() == r.Name }) {
			return fmt.Errorf("requirement %s cannot be evaluated", r.Name)
		}
	}
	return nil
}

// Notes has a sentence on each requirement that is not ready.
func (in Installed) Notes() (notes []string) {
	for _, r := range in.Requirements {
		if why := NotReady(r); why != "" {
			notes = append(notes, fmt.Sprintf("Requirement %s is not ready, so its policy may be absent or an earlier one. %s", r.Name, why))
		}
	}
	return notes
}

// OthersThan names the requirements that may judge otherwise than any of these do.
func (in Installed) OthersThan(used []*v1alpha1.SidecarRequirement) (names []string) {
	verdict := func(spec v1alpha1.SidecarRequirementSpec) v1alpha1.SidecarRequirementSpec {
		spec.Admission, spec.Remediation, spec.Injector, spec.Contact = v1alpha1.Admission{}, v1alpha1.Remediation{}, v1alpha1.Injector{}, ""
		return spec
	}
	for _, r := range in.Requirements {
		if !slices.ContainsFunc(used, func(u *v1alpha1.SidecarRequirement) bool {
			return equality.Semantic.DeepEqual(verdict(u.Spec), verdict(r.Spec))
		}) {
			names = append(names, r.Name)
		}
	}
	return names
}

// AsIfApplied returns a requirement as the cluster would hold it: an edit keeps what its status remembers.
func (in Installed) AsIfApplied(r *v1alpha1.SidecarRequirement) *v1alpha1.SidecarRequirement {
	r = r.DeepCopy()
	if i := slices.IndexFunc(in.Requirements, func(stored *v1alpha1.SidecarRequirement) bool { return stored.Name == r.Name }); i >= 0 {
		r.Status = *in.Requirements[i].Status.DeepCopy()
		r.Status.Conditions = nil
	}
	return r
}

// SpecNotSeen says that SpecSeen is false.
const SpecNotSeen = "The controller has not seen this spec yet."

// SpecSeen tells whether a requirement's status is about its current spec.
func SpecSeen(r *v1alpha1.SidecarRequirement) bool {
	return r.Status.ObservedGeneration == r.Generation
}

// NotReady says why a requirement is not ready, or is empty.
func NotReady(r *v1alpha1.SidecarRequirement) string {
	switch ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || !SpecSeen(r):
		return SpecNotSeen
	case ready.Status != metav1.ConditionTrue:
		return ready.Reason + ": " + ready.Message
	}
	return ""
}
