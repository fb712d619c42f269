package holds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

const product, usualNamespace = "sidecarguard", "sidecarguard-system"

// ErrNoController means that the controller's namespace cannot be told.
var ErrNoController = errors.New("the controller's namespace is not known")

// ControllerNamespace finds where the controller is installed. It never guesses: a pause elsewhere would hold nothing.
func ControllerNamespace(ctx context.Context, c client.Reader) (string, error) {
	var stated string
	err := kube.Each(ctx, c, &v1alpha1.SidecarRequirementList{}, func(r *v1alpha1.SidecarRequirement) { stated = cmp.Or(stated, r.Status.Controller.Namespace) })
	if err == nil && stated != "" {
		return stated, nil
	}
	// With no requirement, or none that the user may read, the install's own objects tell.
	ours := client.MatchingLabels{"app.kubernetes.io/name": product}
	found := map[string]bool{}
	note := func(object *metav1.PartialObjectMetadata) { found[object.Namespace] = true }
	for kind, match := range map[schema.GroupVersionKind]client.ListOption{
		appsv1.SchemeGroupVersion.WithKind("Deployment"):     ours,
		corev1.SchemeGroupVersion.WithKind("ServiceAccount"): ours,
		coordinationv1.SchemeGroupVersion.WithKind("Lease"):  client.MatchingFields{"metadata.name": product},
	} {
		err := each(ctx, c, kind, note, match)
		if apierrors.IsForbidden(err) {
			err = each(ctx, c, kind, note, match, client.InNamespace(usualNamespace))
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

// each visits the metadata of a kind's objects.
func each(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, visit func(*metav1.PartialObjectMetadata), options ...client.ListOption) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return kube.Each(ctx, c, list, func(object *metav1.PartialObjectMetadata) {
		object.SetGroupVersionKind(kind)
		visit(object)
	}, options...)
}
