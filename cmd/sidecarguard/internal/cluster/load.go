// Package cluster has all the reading of a cluster that commands share.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Snapshot is a cluster's workloads as one command read them.
type Snapshot struct {
	// Client is nil without a cluster.
	Client client.Client
	// Namespace is empty for all.
	Namespace string
	// Progress is told what is going on, by one goroutine at a time.
	Progress func(format string, args ...any)
	Cache    *cache.Cache
	// Owners has those with a template, whole.
	Owners map[model.Ref]client.Object
	Notes  []string
	// Gap is set where some workloads could not be looked at.
	Gap error
}

// NewSnapshot returns an empty one. With a nil config it reaches no cluster.
func NewSnapshot(config *rest.Config, namespace string, progress func(format string, args ...any)) (s *Snapshot, err error) {
	s = &Snapshot{Namespace: namespace, Progress: progress, Cache: cache.New(), Owners: map[model.Ref]client.Object{}}
	if config != nil {
		config = rest.CopyConfig(config)
		config.QPS = -1 // probesAtOnce sets the pace
		s.Client, err = apiclient.New(config)
	}
	return s, err
}

// ReadWorkloads fills the cache from lists. It must get the namespaces and the
// pods; any other refusal costs only what depends on it.
func (s *Snapshot) ReadWorkloads(ctx context.Context, eachPod func(*corev1.Pod)) error {
	if err := s.readNamespaces(ctx); err != nil {
		return err
	}
	in := client.InNamespace(s.Namespace)
	s.Progress("Reading pods")
	_, err := cache.Pages(ctx, s.Client, &corev1.PodList{}, func(pod *corev1.Pod) {
		s.Cache.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
		eachPod(pod)
	}, in)
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	// Owners come after pods, so that none is too new to be known.
	for _, kind := range model.Kinds {
		s.Progress("Reading %ss", kind.Kind)
		_, err := cache.Pages(ctx, s.Client, kind.NewList(), s.AddOwner, in)
		if apierrors.IsForbidden(err) {
			s.Gap = fmt.Errorf("not every workload was looked at, since you may not list %ss", kind.Kind)
		}
		if err := s.Without(err, kind.Kind+"s", "they and their pods are left out"); err != nil {
			return err
		}
	}
	return nil
}

// Without turns the refusal of a list into a note.
func (s *Snapshot) Without(err error, what, consequence string) error {
	if apierrors.IsForbidden(err) {
		s.Notef("You may not list %s, so %s.", what, consequence)
	} else if err != nil {
		return fmt.Errorf("listing %s: %w", what, err)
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
	switch _, err := cache.Pages(ctx, s.Client, &corev1.NamespaceList{}, add); {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("listing namespaces: %w; for one namespace, pass -n", err)
	case err != nil:
		return fmt.Errorf("listing namespaces: %w", err)
	}
	return nil
}

// AddOwner keeps the whole object only where it may create another pod.
func (s *Snapshot) AddOwner(object client.Object) {
	named, _ := TemplateOf(object)
	s.Cache.SetOwner(named.Ref(), cache.Describe(named.Ref().GroupKind, object).Owner)
	if owner := OwnerOf(object).Owner; owner != nil && owner.Template != nil {
		object.SetManagedFields(nil)
		s.Owners[named.Ref()] = object
	}
}

// ReadService finds no fault in a Service that the user may not read.
func (s *Snapshot) ReadService(ctx context.Context, ref v1alpha1.ServiceReference) (model.Service, error) {
	var service corev1.Service
	var endpointSlices []*discoveryv1.EndpointSlice
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &service)
	if err == nil {
		_, err = cache.Pages(ctx, s.Client, &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) { endpointSlices = append(endpointSlices, slice) },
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

func (s *Snapshot) SortedWorkloads() []model.Ref {
	refs := s.Cache.Workloads()
	slices.SortFunc(refs, func(a, b model.Ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
	})
	return refs
}

// probesAtOnce bounds the load on the API server and on the injectors.
const probesAtOnce = 8

func (s *Snapshot) InParallel(ctx context.Context, doing string, count int, do func(int)) {
	var mu sync.Mutex
	done := 0
	workqueue.ParallelizeUntil(ctx, probesAtOnce, count, func(i int) {
		do(i)
		mu.Lock()
		defer mu.Unlock()
		done++
		s.Progress("%s: %d of %d workloads", doing, done, count)
	})
}

func (s *Snapshot) Notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// ListAccounts lists the ServiceAccounts of some namespaces. An empty name stands for all.
func (s *Snapshot) ListAccounts(ctx context.Context, into map[client.ObjectKey]*corev1.ServiceAccount, namespaces ...string) error {
	for _, namespace := range namespaces {
		_, err := cache.Pages(ctx, s.Client, &corev1.ServiceAccountList{}, func(account *corev1.ServiceAccount) {
			into[client.ObjectKeyFromObject(account)] = account
		}, client.InNamespace(namespace))
		if err != nil {
			return err
		}
	}
	return nil
}
