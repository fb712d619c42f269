package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// maxWorkloads bounds memory, since each is held whole.
const maxWorkloads = 50000

// Manifests are objects that have yet to be applied.
type Manifests struct {
	// workloads are pods, objects of model.Kinds and cluster.Customs. Each has a namespace and a template.
	workloads  []cluster.Packed
	notChecked []NotChecked
	namespaces map[string]*corev1.Namespace
	accounts   map[client.ObjectKey]*corev1.ServiceAccount
	// subfolders were not read.
	subfolders []string

	// storedNamespaces has each workload's namespace as the cluster has it. One that the cluster lacks is nil.
	storedNamespaces map[string]*cel.Namespace
	// changedAccounts tells the ServiceAccounts whose annotations differ from the cluster's.
	changedAccounts map[client.ObjectKey]bool
}

// ReadManifests reads the workloads in files, and the Namespaces and ServiceAccounts that come with them.
// namespace is that of the objects that name none. Empty stands for default.
func ReadManifests(ctx context.Context, from *files.Set, namespace string) (*Manifests, error) {
	m := &Manifests{
		namespaces: map[string]*corev1.Namespace{}, accounts: map[client.ObjectKey]*corev1.ServiceAccount{},
		storedNamespaces: map[string]*cel.Namespace{}, changedAccounts: map[client.ObjectKey]bool{},
	}
	for _, skip := range from.Skipped() {
		if skip.Reason == files.Subfolder {
			m.subfolders = append(m.subfolders, skip.Path)
		}
	}
	r := &manifestReader{Manifests: m, namespace: cmp.Or(namespace, metav1.NamespaceDefault), first: map[model.Ref]firstSeen{}}
	if err := from.Each(ctx, files.AnyKind, r.read); err != nil {
		return nil, err
	}
	r.resolveBorrowers()
	if len(m.workloads)+len(m.notChecked) == 0 {
		return nil, fmt.Errorf("%s: no workload found, so nothing was checked", from)
	}
	return m, nil
}

type manifestReader struct {
	*Manifests
	// namespace is that of the objects that name none.
	namespace string
	first     map[model.Ref]firstSeen
	borrowers []borrower
}

type firstSeen struct {
	// objects has one for each of the workload's pod templates.
	objects []cluster.Packed
	at      files.Position
}

func (r *manifestReader) read(o *files.Object) error {
	if o.Other {
		return r.readOther(o)
	}
	switch o.Kind {
	case "Namespace":
		ns := &corev1.Namespace{}
		if err := r.decode(o, ns); err != nil {
			return err
		}
		if err := kube.CheckNamespace("metadata.name", ns.Name); err != nil {
			return o.Wrap(err)
		}
		if first := r.namespaces[ns.Name]; first != nil && !equality.Semantic.DeepEqual(first.ObjectMeta, ns.ObjectMeta) {
			return o.Wrap(errors.New("metadata.name: already taken by a Namespace that differs; plan one cluster's manifests at a time"))
		}
		r.namespaces[ns.Name] = ns
	case "ServiceAccount":
		account := &corev1.ServiceAccount{}
		if err := r.decode(o, account); err != nil {
			return err
		}
		r.accounts[client.ObjectKeyFromObject(account)] = account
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
	return r.place(o, into)
}

// place settles an object's name and namespace.
func (r *manifestReader) place(o *files.Object, into client.Object) error {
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
	switch {
	case template == nil && len(object.GetOwnerReferences()) > 0: // its owner stands for it
		return nil
	case template == nil || len(template.Spec.Containers) == 0:
		return o.Wrap(errors.New("containers: missing; the file may be truncated"))
	}
	_, err := r.add(o, named.Ref(), cluster.Pack(object))
	return err
}

// add takes a workload once, however often the files repeat it.
func (r *manifestReader) add(o *files.Object, workload model.Ref, objects ...cluster.Packed) (isNew bool, err error) {
	first, repeated := r.first[workload]
	switch {
	case repeated && !slices.EqualFunc(first.objects, objects, func(a, b cluster.Packed) bool { return equality.Semantic.DeepEqual(a.Unpack(), b.Unpack()) }):
		return false, o.Wrap(fmt.Errorf("metadata.name: already taken, with another spec, by %s", first.at))
	case repeated:
		return false, nil
	case max(len(r.first), len(r.workloads)) >= maxWorkloads:
		return false, o.Wrap(fmt.Errorf("more than the limit of %d workloads", maxWorkloads))
	}
	r.first[workload], r.workloads = firstSeen{objects, o.At}, append(r.workloads, objects...)
	return true, nil
}
