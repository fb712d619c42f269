package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// stableLifetime is for what does not change: a bound claim's restrictions, a pod's volumes, how it left, and a kind's resource name.
	stableLifetime = 10 * time.Minute
	lookupLifetime = 10 * time.Second
	peerLifetime   = 2 * time.Second
	// nodeLifetime bounds how long a reading counts that trailed our own cache.
	nodeLifetime = time.Minute
)

// Lookups reads the few objects that healing needs and that are not worth a
// watch, and remembers them for a while. What is missing, or forbidden to the controller, restricts nothing.
type Lookups struct {
	reader    client.Reader
	discovery discovery.ServerResourcesInterface
	metadata  metadata.Interface
	known     *utilcache.Expiring
}

// NewLookups returns lookups that know nothing yet.
func NewLookups(reader client.Reader, d discovery.ServerResourcesInterface, m metadata.Interface) *Lookups {
	return &Lookups{reader: reader, discovery: d, metadata: m, known: utilcache.NewExpiring()}
}

// Around returns the lookups for one workload of a cache. If they are to be fresh, only what cannot change is remembered.
func (l *Lookups) Around(ctx context.Context, c *Cache, w *model.Workload, fresh bool) model.Surroundings {
	namespace := w.Ref.Namespace
	return model.Surroundings{
		OwnerOrders: func() (model.Orders, error) { return l.orders(ctx, w, fresh) },
		Peer:        func() model.Peer { return l.peer(c, w) },
		Neighbours:  func() []*model.Pod { return c.podsIn(namespace) },
		Claim:       func(name string) model.Claim { return l.claim(ctx, Key{Namespace: namespace, Name: name}, fresh) },
		Occupants: func(node string) ([]model.Occupant, error) {
			return l.occupants(ctx, node, c.movesOn(node), fresh)
		},
		Volumes: func(pod v1alpha1.PodReference) ([]model.LocalVolume, error) {
			return l.localVolumes(ctx, namespace, pod)
		},
		Ended: func(pod v1alpha1.PodReference) (bool, error) { return l.ended(ctx, w, pod) },
	}
}

func remembered[K comparable, V any](l *Lookups, key K, fresh bool, read func() (V, time.Duration, error)) (V, error) {
	stored, _ := l.known.Get(key)
	if value, found := stored.(V); found && !fresh {
		return value, nil
	}
	value, lifetime, err := read()
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return value, err
	}
	l.known.Set(key, value, lifetime)
	return value, nil
}

// peer remembers only that one is short, which holds healing up. All who wait for it would otherwise each look at all the others.
func (l *Lookups) peer(c *Cache, w *model.Workload) model.Peer {
	type shared struct{ namespace, shares string }
	key := shared{w.Ref.Namespace, strings.Join(w.Shares(), "\n")}
	stored, _ := l.known.Get(key)
	if peer, found := stored.(model.Peer); found && peer.Ref != w.Ref {
		return peer
	}
	peer := c.shortPeer(w, time.Now())
	if peer.Name != "" && peer.ReadyAt == 0 {
		l.known.Set(key, peer, peerLifetime)
	}
	return peer
}

// claim reads a PersistentVolumeClaim and its volume.
func (l *Lookups) claim(ctx context.Context, key Key, fresh bool) model.Claim {
	claim, err := remembered(l, key, fresh, func() (claim model.Claim, lifetime time.Duration, err error) {
		var pvc corev1.PersistentVolumeClaim
		if err := l.reader.Get(ctx, key, &pvc); err != nil {
			return claim, lookupLifetime, fmt.Errorf("reading claim %s: %w", key.Name, err)
		}
		if pvc.DeletionTimestamp != nil {
			return model.Claim{Problem: "is being deleted, and only its pod keeps it"}, lookupLifetime, nil
		}
		modes := pvc.Spec.AccessModes
		claim.OnePod = slices.Contains(modes, corev1.ReadWriteOncePod)
		claim.OneNode = !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
		if pvc.Spec.VolumeName == "" {
			return claim, lookupLifetime, nil
		}
		var volume corev1.PersistentVolume
		if err := l.reader.Get(ctx, Key{Name: pvc.Spec.VolumeName}, &volume); err != nil {
			return claim, lookupLifetime, fmt.Errorf("reading the volume of claim %s: %w", key.Name, err)
		}
		if affinity := volume.Spec.NodeAffinity; affinity != nil {
			claim.Nodes = affinity.Required
		}
		return claim, stableLifetime, nil
	})
	if err != nil {
		claim.Problem = "cannot be read: " + text.Quote(err.Error())
	}
	return claim
}

// occupants reads the pods on a node. They are read again once one has come or left, but not for each on a busy node.
func (l *Lookups) occupants(ctx context.Context, node string, moves uint64, fresh bool) ([]model.Occupant, error) {
	type nodeName string
	type reading struct {
		occupants []model.Occupant
		moves     uint64
		at        time.Time
	}
	stored, _ := l.known.Get(nodeName(node))
	old, _ := stored.(reading)
	outdated := (old.moves != moves || node == model.NoNode) && time.Since(old.at) >= lookupLifetime
	options := []client.ListOption{client.MatchingFields{"spec.nodeName": node}}
	if !fresh {
		// The API server's cache has an index of nodes. Before Kubernetes 1.31, any other read goes through all pods in etcd.
		options = append(options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	}
	r, err := remembered(l, nodeName(node), fresh || outdated, func() (r reading, lifetime time.Duration, err error) {
		r.moves, r.at = moves, time.Now()
		_, err = apiclient.EachConsistent(ctx, l.reader, &corev1.PodList{}, func(pod *corev1.Pod) {
			if model.Occupies(pod) {
				r.occupants = append(r.occupants, model.NewOccupant(pod))
			}
		}, options...)
		if err != nil {
			return reading{}, lookupLifetime, fmt.Errorf("listing the pods on node %q: %w", node, err)
		}
		return r, nodeLifetime, nil
	})
	return r.occupants, err
}

// localVolumes reads those of a pod whose template is not known.
func (l *Lookups) localVolumes(ctx context.Context, namespace string, pod v1alpha1.PodReference) ([]model.LocalVolume, error) {
	return remembered(l, pod, false, func() (volumes []model.LocalVolume, lifetime time.Duration, err error) {
		_, err = apiclient.EachConsistent(ctx, l.reader, &corev1.PodList{}, func(live *corev1.Pod) {
			volumes = model.LocalVolumes(&live.Spec)
		}, only(Key{Namespace: namespace, Name: pod.Name})...)
		if err != nil {
			return nil, lookupLifetime, fmt.Errorf("reading the volumes of pod %s: %w", pod.Name, err)
		}
		return volumes, stableLifetime, nil
	})
}

// ended reads a pod that has left the cache. A list leaves finished pods out, so one that ended between two watches only seems deleted.
func (l *Lookups) ended(ctx context.Context, w *model.Workload, pod v1alpha1.PodReference) (bool, error) {
	type left v1alpha1.PodReference
	// A kubelet gives this reason when its node shuts down. The node may be ready again by now.
	const shutDown = "Terminated"
	return remembered(l, left(pod), false, func() (ended bool, lifetime time.Duration, err error) {
		_, err = apiclient.EachConsistent(ctx, l.reader, &corev1.PodList{}, func(live *corev1.Pod) {
			ended = live.UID == pod.UID && model.HasFinished(live) && live.Status.Reason != shutDown && meantToStay(live, w.Nodes[live.Spec.NodeName])
		}, only(Key{Namespace: w.Ref.Namespace, Name: pod.Name})...)
		if err != nil {
			return false, lookupLifetime, fmt.Errorf("reading what became of pod %s: %w", pod.Name, err)
		}
		return ended, stableLifetime, nil
	})
}

// orders reads those on a workload of a foreign kind, such as an Argo Rollout.
func (l *Lookups) orders(ctx context.Context, w *model.Workload, fresh bool) (model.Orders, error) {
	kind := schema.FromAPIVersionAndKind(w.APIVersion, w.Kind)
	plural, err := remembered(l, kind, false, func() (string, time.Duration, error) {
		served, err := l.discovery.ServerResourcesForGroupVersion(w.APIVersion)
		if err != nil {
			return "", lookupLifetime, fmt.Errorf("looking up the kind %s: %w", w.Kind, err)
		}
		for _, resource := range served.APIResources {
			if resource.Kind == w.Kind && !strings.Contains(resource.Name, "/") {
				return resource.Name, stableLifetime, nil
			}
		}
		return "", lookupLifetime, nil
	})
	if plural == "" {
		return model.Orders{}, err
	}
	return remembered(l, w.UID, fresh, func() (model.Orders, time.Duration, error) {
		owner, err := l.metadata.Resource(kind.GroupVersion().WithResource(plural)).Namespace(w.Ref.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err != nil {
			return model.Orders{}, lookupLifetime, fmt.Errorf("reading %s: %w", w.Ref, err)
		}
		return model.OrdersOn(owner), lookupLifetime, nil
	})
}
