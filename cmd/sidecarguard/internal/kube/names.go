package kube

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
)

// completionWait is how long a shell may hang on the tab key.
const completionWait = 2 * time.Second

// ContextNames lists the kubeconfig's contexts. Like the other lists for a shell's completion, it is empty after an error.
func ContextNames(cmd *cobra.Command) []string {
	raw, _ := flagsOf(cmd).loader().RawConfig()
	return slices.Sorted(maps.Keys(raw.Contexts))
}

// NamespaceNames lists the cluster's namespaces. For a user who may not, it has the context's.
func NamespaceNames(cmd *cobra.Command) []string {
	return quickly(cmd, func(ctx context.Context, f *Flags) []string {
		if names := f.names(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), ""); len(names) > 0 {
			return names
		}
		raw, _ := f.loader().RawConfig()
		if current := raw.Contexts[cmp.Or(f.Context(), raw.CurrentContext)]; current != nil && current.Namespace != "" {
			return []string{current.Namespace}
		}
		return nil
	})
}

// RequirementNames lists the cluster's SidecarRequirements.
func RequirementNames(cmd *cobra.Command) []string {
	return quickly(cmd, func(ctx context.Context, f *Flags) []string {
		return f.names(ctx, v1alpha1.GroupVersion.WithKind("SidecarRequirement"), "")
	})
}

// NamesOfKind lists the objects of a kind, in any of kubectl's spellings, in the namespace of -n or else of the context.
func NamesOfKind(cmd *cobra.Command, spelling string) []string {
	return quickly(cmd, func(ctx context.Context, f *Flags) []string {
		namespace, err := f.Namespace()
		if err != nil {
			return nil
		}
		kind, err := f.kind(spelling)
		if err != nil {
			return nil
		}
		return f.names(ctx, kind, namespace)
	})
}

// quickly gives up on a cluster, or a credential plugin, that does not answer.
func quickly(cmd *cobra.Command, list func(context.Context, *Flags) []string) []string {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionWait)
	defer cancel()
	f := flagsOf(cmd)
	f.unattended, f.stderr = "a shell is completing", func() io.Writer { return io.Discard }
	answer := make(chan []string, 1)
	go func() { answer <- list(ctx, f) }()
	select {
	case names := <-answer:
		return names
	case <-ctx.Done():
		return nil
	}
}

func (f *Flags) names(ctx context.Context, kind schema.GroupVersionKind, namespace string) (names []string) {
	if f.connect() == nil {
		_ = apiclient.EachMetadata(ctx, f.client, kind, func(object *metav1.PartialObjectMetadata) { names = append(names, object.Name) }, client.InNamespace(namespace))
	}
	return names
}
