package plan

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Manifests are objects that have yet to be applied.
type Manifests struct {
	// Workloads are of model.EmptyOfKind's types. Each has a namespace and a template.
	Workloads       []client.Object
	Namespaces      map[string]*corev1.Namespace
	ServiceAccounts map[client.ObjectKey]*corev1.ServiceAccount
}

// readManifests fills the cache as if they had been applied.
func (p *previewer) readManifests(ctx context.Context) error {
	for _, object := range p.Manifests.Workloads {
		if _, known := p.stored[object.GetNamespace()]; !known {
			if err := p.readNamespace(ctx, object.GetNamespace()); err != nil {
				return err
			}
		}
		// A pod must name its owner's UID, and nothing here may count as finished or deleted.
		object.SetUID(uuid.NewUUID())
		object.SetCreationTimestamp(metav1.NewTime(p.Now))
		object.SetDeletionTimestamp(nil)
		object.SetResourceVersion("")
		pod, isPod := object.(*corev1.Pod)
		if !isPod {
			p.AddOwner(object)
			continue
		}
		pod.Status = corev1.PodStatus{}
		p.Cache.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
		p.Owners[model.Ref{GroupKind: model.KindPod, Namespace: pod.Namespace, Name: pod.Name}] = pod
	}
	return nil
}

// readNamespace lays the manifests' labels and annotations over the cluster's.
func (p *previewer) readNamespace(ctx context.Context, name string) error {
	var stored corev1.Namespace
	p.stored[name] = nil
	if p.Client != nil {
		switch err := p.Client.Get(ctx, client.ObjectKey{Name: name}, &stored); {
		case err == nil:
			p.stored[name] = cel.NewNamespace(&stored.ObjectMeta)
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("reading namespace %s: %w; to plan without a cluster, pass --offline", name, err)
		}
	}
	applied := metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
	given := p.Manifests.Namespaces[name]
	for _, ns := range []*corev1.Namespace{&stored, given} {
		if ns != nil {
			maps.Copy(applied.Labels, ns.Labels)
			maps.Copy(applied.Annotations, ns.Annotations)
		}
	}
	applied.Labels[corev1.LabelMetadataName] = name
	if given == nil && p.stored[name] == nil {
		p.Notef("Namespace %s is not known, so it is taken to have no label or annotation that asks.", name)
		if p.Client != nil {
			p.Gap = fmt.Errorf("namespace %s is neither in the cluster nor in the manifests", name)
		}
	}
	p.Cache.SetNamespace(name, model.NewNamespace(&corev1.Namespace{ObjectMeta: applied}))
	return nil
}

// relabels tells whether the manifests change a namespace that the cluster has.
func (p *previewer) relabels(applied *cel.Namespace) bool {
	stored := p.stored[applied.Name]
	return stored != nil && (!stored.Labels.Equal(applied.Labels) || !stored.Annotations.Equal(applied.Annotations))
}
