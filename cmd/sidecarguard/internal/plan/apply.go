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
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// applyManifests fills the snapshot as if the manifests had been applied. The cluster stays as it is.
func (p *planner) applyManifests(ctx context.Context) error {
	for i, packed := range p.manifests.workloads {
		object := packed.Unpack()
		p.manifests.workloads[i] = cluster.Packed{} // the snapshot keeps it from now on
		if _, known := p.manifests.storedNamespaces[object.GetNamespace()]; !known {
			if err := p.applyNamespace(ctx, object.GetNamespace()); err != nil {
				return err
			}
		}
		// A pod must name its owner's UID, and nothing here may count as finished or deleted.
		object.SetUID(uuid.NewUUID())
		object.SetCreationTimestamp(metav1.NewTime(p.now))
		object.SetDeletionTimestamp(nil)
		object.SetResourceVersion("")
		pod, isPod := object.(*corev1.Pod)
		if !isPod {
			p.AddOwner(object)
			continue
		}
		pod.Status = corev1.PodStatus{}
		p.Cache.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
		p.Owners[model.Ref{GroupKind: model.KindPod, Namespace: pod.Namespace, Name: pod.Name}] = cluster.Pack(pod)
	}
	return nil
}

// applyNamespace lays the manifests' labels and annotations over the cluster's.
func (p *planner) applyNamespace(ctx context.Context, name string) error {
	var stored corev1.Namespace
	p.manifests.storedNamespaces[name] = nil
	if p.Client != nil {
		switch err := p.Client.Get(ctx, client.ObjectKey{Name: name}, &stored); {
		case err == nil:
			p.manifests.storedNamespaces[name] = cel.NewNamespace(&stored.ObjectMeta)
		case !apierrors.IsNotFound(err):
			return fmt.Errorf("reading namespace %s: %w; to plan without a cluster, pass --offline", name, err)
		}
	}
	applied := metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
	given := p.manifests.namespaces[name]
	for _, ns := range []*corev1.Namespace{&stored, given} {
		if ns != nil {
			maps.Copy(applied.Labels, ns.Labels)
			maps.Copy(applied.Annotations, ns.Annotations)
		}
	}
	applied.Labels[corev1.LabelMetadataName] = name
	if given == nil && p.manifests.storedNamespaces[name] == nil {
		p.Notef("Namespace %s is not known, so it is taken to have no label or annotation that asks.", name)
		if p.Client != nil {
			p.Gap = fmt.Errorf("namespace %s is neither in the cluster nor in the manifests", name)
		}
	}
	p.Cache.SetNamespace(name, model.NewNamespace(&corev1.Namespace{ObjectMeta: applied}))
	return nil
}

// applyAccounts lays the manifests' annotations over those of the cluster's ServiceAccounts.
func (m *Manifests) applyAccounts(accounts map[client.ObjectKey]*corev1.ServiceAccount) {
	for key, given := range m.accounts {
		before := map[string]string{}
		if stored := accounts[key]; stored != nil {
			maps.Copy(before, stored.Annotations)
		}
		applied := &corev1.ServiceAccount{}
		applied.Annotations = maps.Clone(before)
		maps.Copy(applied.Annotations, given.Annotations)
		accounts[key], m.changedAccounts[key] = applied, !maps.Equal(before, applied.Annotations)
	}
}
