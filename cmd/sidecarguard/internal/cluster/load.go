// Package cluster has what commands share of reading a cluster, and of annotating its objects.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Snapshot is a cluster's workloads as one command read them, in the controller's own cache.
type Snapshot struct {
	// Client is nil for a command that reaches no cluster.
	Client client.Client
	// Namespace is empty for all.
	Namespace string
	// Whole tells that the command has no use for one namespace.
	Whole    bool
	Progress *terminal.Progress
	// Compared names the values that are hashed as pods and Deployments are read.
	Compared model.Compared

	Cache *cache.Cache
	// Owners has, whole, those that may create another pod.
	Owners map[model.Ref]Packed
	// Notes tell the user what was not read, and what follows from that.
	Notes []string
	// Gap is set where some workloads could not be looked at.
	Gap error
}

// NewSnapshot returns one that has read nothing.
func NewSnapshot(c client.Client, namespace string, progress *terminal.Progress) *Snapshot {
	return &Snapshot{Client: c, Namespace: namespace, Progress: progress, Cache: cache.New(), Owners: map[model.Ref]Packed{}}
}

// Load reads the namespaces, the pods and their owners. It fails without the right to the first two; a kind of
// owner that may not be listed becomes a note. eachPod sees each pod whole, which the cache does not keep.
func (s *Snapshot) Load(ctx context.Context, eachPod func(*corev1.Pod)) error {
	if err := s.readNamespaces(ctx); err != nil {
		return err
	}
	in := client.InNamespace(s.Namespace)
	s.Progress.Showf("Reading pods")
	err := apiclient.Each(ctx, s.Client, &corev1.PodList{}, func(pod *corev1.Pod) {
		s.Cache.SetPod(client.ObjectKeyFromObject(pod), s.Compared.NewPod(pod))
		eachPod(pod)
	}, in)
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	// Owners come after pods, so that none is too new to be known.
	for _, kind := range model.Kinds {
		s.Progress.Showf("Reading %ss", kind.Kind)
		err := apiclient.Each(ctx, s.Client, kind.NewList(), s.AddOwner, in)
		if apierrors.IsForbidden(err) {
			s.Gap = fmt.Errorf("not every workload was looked at, since you may not list %ss", kind.Kind)
		}
		if err := s.NoteForbidden(err, kind.Kind+"s", "they and their pods are left out"); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) readNamespaces(ctx context.Context) error {
	add := func(ns *corev1.Namespace) { s.Cache.SetNamespace(ns.Name, model.NewNamespace(ns)) }
	if s.Namespace != "" {
		var ns corev1.Namespace
		if err := s.Client.Get(ctx, client.ObjectKey{Name: s.Namespace}, &ns); err != nil {
			return fmt.Errorf("reading the namespace: %w", err)
		}
		add(&ns)
		return nil
	}
	switch err := apiclient.Each(ctx, s.Client, &corev1.NamespaceList{}, add); {
	case apierrors.IsForbidden(err) && !s.Whole:
		return fmt.Errorf("listing namespaces: %w; for one namespace, pass -n", err)
	case err != nil:
		return fmt.Errorf("listing namespaces: %w", err)
	}
	return nil
}

// HasNamespace tells whether the namespace was read.
func (s *Snapshot) HasNamespace(name string) bool { return s.Cache.Namespace(name) != nil }

// AddOwner adds a Custom, or an object of one of model.Kinds.
func (s *Snapshot) AddOwner(object client.Object) {
	ref := referenceTo(object).Ref()
	live := cache.Describe(ref.GroupKind, builtIn(object))
	s.Cache.SetOwner(ref, live.Owner.Hashing(s.Compared, live.Template))
	if ref.GroupKind == model.KindJob {
		live = describe(object)
	}
	if live.Owner != nil && live.Owner.Template != nil {
		s.Owners[ref] = Pack(object)
	}
}

// Workloads lists the workloads by namespace, kind and name, but for those of the namespaces that are excluded.
func (s *Snapshot) Workloads(excluded func(namespace string) bool) iter.Seq[*model.Workload] {
	refs := s.Cache.Workloads()
	slices.SortFunc(refs, func(a, b model.Ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
	})
	return func(yield func(*model.Workload) bool) {
		for _, ref := range refs {
			w := s.Cache.Workload(ref)
			if w != nil && !excluded(ref.Namespace) && !yield(w) {
				return
			}
		}
	}
}

// ListAccounts lists the ServiceAccounts of some namespaces. An empty name stands for all.
func (s *Snapshot) ListAccounts(ctx context.Context, into map[client.ObjectKey]*corev1.ServiceAccount, namespaces ...string) error {
	for _, namespace := range namespaces {
		err := apiclient.Each(ctx, s.Client, &corev1.ServiceAccountList{}, func(account *corev1.ServiceAccount) {
			into[client.ObjectKeyFromObject(account)] = account
		}, client.InNamespace(namespace))
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadService tells whether a Service has a ready endpoint. It finds no fault in one that the user may not read.
func (s *Snapshot) ReadService(ctx context.Context, ref v1alpha1.ServiceReference) (model.Service, error) {
	var service corev1.Service
	var endpointSlices []*discoveryv1.EndpointSlice
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &service)
	if err == nil {
		err = apiclient.Each(ctx, s.Client, &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) { endpointSlices = append(endpointSlices, slice) },
			client.InNamespace(ref.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: ref.Name})
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return model.Service{Missing: apierrors.IsNotFound(err)}, nil
	case err != nil:
		return model.Service{}, fmt.Errorf("reading Service %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	state, _ := cache.DescribeService([]*corev1.Service{&service}, endpointSlices)
	return state, nil
}

// NoteForbidden turns the error of a list that the user has no right to into a note. It returns any other error.
func (s *Snapshot) NoteForbidden(err error, what, consequence string) error {
	if apierrors.IsForbidden(err) {
		s.Notef("You may not list %s, so %s.", what, consequence)
	} else if err != nil {
		return fmt.Errorf("listing %s: %w", what, err)
	}
	return nil
}

// Notef adds a note.
func (s *Snapshot) Notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}
