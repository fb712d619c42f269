package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// maxWorkloads bounds memory, since each is held whole.
const maxWorkloads = 50000

type manifestReader struct {
	Manifests
	// namespace is that of the objects that name none.
	namespace string
	first     map[model.Reference]firstSeen
}

type firstSeen struct {
	object client.Object
	at     files.Position
}

// ReadManifests reads the workloads in files, and the Namespaces and ServiceAccounts that come with them.
func ReadManifests(ctx context.Context, from *files.Set, namespace string) (*Manifests, error) {
	r := &manifestReader{
		Manifests: Manifests{Namespaces: map[string]*corev1.Namespace{}, ServiceAccounts: map[client.ObjectKey]*corev1.ServiceAccount{}},
		namespace: namespace, first: map[model.Reference]firstSeen{},
	}
	if err := from.Each(ctx, "", r.read); err != nil {
		return nil, err
	}
	if len(r.Workloads) == 0 {
		return nil, fmt.Errorf("%s: no workload found, so nothing was checked", from)
	}
	return &r.Manifests, nil
}

func (r *manifestReader) read(o *files.Object) error {
	switch o.Kind {
	case "Namespace":
		ns := &corev1.Namespace{}
		if err := r.decode(o, ns); err != nil {
			return err
		}
		if err := kube.CheckNamespace("metadata.name", ns.Name); err != nil {
			return o.Wrap(err)
		}
		if first := r.Namespaces[ns.Name]; first != nil && !equality.Semantic.DeepEqual(first.ObjectMeta, ns.ObjectMeta) {
			return o.Wrap(errors.New("metadata.name: already taken by a Namespace that differs; plan one cluster's manifests at a time"))
		}
		r.Namespaces[ns.Name] = ns
	case "ServiceAccount":
		account := &corev1.ServiceAccount{}
		if err := r.decode(o, account); err != nil {
			return err
		}
		r.ServiceAccounts[client.ObjectKeyFromObject(account)] = account
	default:
		if object := model.EmptyOfKind(o.Kind); object != nil {
			return r.readWorkload(o, object)
		}
	}
	return nil
}

func (r *manifestReader) decode(o *files.Object, into client.Object) error {
	if err := o.Decode(into); err != nil {
		return err
	}
	if into.GetName() == "" && into.GetGenerateName() == "" {
		return o.Wrap(errors.New("metadata.name: missing; the file may be truncated"))
	}
	into.SetName(cmp.Or(into.GetName(), strings.TrimRight(into.GetGenerateName(), "-.")))
	into.SetNamespace(cmp.Or(into.GetNamespace(), r.namespace))
	if err := kube.CheckNamespace("metadata.namespace", into.GetNamespace()); err != nil {
		return o.Wrap(err)
	}
	return nil
}

func (r *manifestReader) readWorkload(o *files.Object, object client.Object) error {
	if err := r.decode(o, object); err != nil {
		return err
	}
	named, template := cluster.TemplateOf(object)
	first, repeated := r.first[named]
	switch {
	case template == nil && len(object.GetOwnerReferences()) > 0: // its owner stands for it
		return nil
	case template == nil || len(template.Spec.Containers) == 0:
		return o.Wrap(errors.New("containers: missing; the file may be truncated"))
	case repeated && !equality.Semantic.DeepEqual(first.object, object):
		return o.Wrap(fmt.Errorf("metadata.name: already taken, with another spec, by %s", first.at))
	case repeated:
		return nil
	case len(r.Workloads) == maxWorkloads:
		return o.Wrap(fmt.Errorf("more than the limit of %d workloads", maxWorkloads))
	}
	r.first[named], r.Workloads = firstSeen{object, o.At}, append(r.Workloads, object)
	return nil
}
