package cache

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Refusals has each owner's latest FailedCreate Event. A ReplicaSet's condition
// keeps the first refusal, and other kinds have none.
type Refusals struct {
	// Changed gets the workload of each owner that has a new Event.
	Changed model.Topic[model.Ref]

	cache     *Cache
	reflector *Reflector[*corev1.Event, failedCreate]

	mu     sync.Mutex
	latest map[types.UID]failedCreate
	// owners has the owner of each Event that is in latest.
	owners map[Key]types.UID
}

type failedCreate struct {
	model.LatestRefusal
	event Key
	owner model.Ref
	uid   types.UID
}

// NewRefusals returns an empty record, which stays so without the right to list Events.
func NewRefusals(c client.WithWatch, workloads *Cache) *Refusals {
	r := &Refusals{cache: workloads, latest: map[types.UID]failedCreate{}, owners: map[Key]types.UID{}}
	r.reflector = &Reflector[*corev1.Event, failedCreate]{
		Client: c, List: &corev1.EventList{}, Options: []client.ListOption{client.MatchingFields{"reason": "FailedCreate"}},
		Reduce: reduceEvent, Handler: r, Optional: true,
	}
	return r
}

func reduceEvent(e *corev1.Event) failedCreate {
	const longest = 1024
	at := model.Later(e.LastTimestamp.Time, e.EventTime.Time)
	if e.Series != nil {
		at = model.Later(at, e.Series.LastObservedTime.Time)
	}
	about := e.InvolvedObject
	return failedCreate{
		LatestRefusal: model.LatestRefusal{Refusal: model.Refusal(strings.Clone(e.Message[:min(len(e.Message), longest)])), At: at},
		event:         client.ObjectKeyFromObject(e), uid: about.UID,
		owner: model.Ref{GroupKind: schema.FromAPIVersionAndKind(about.APIVersion, about.Kind).GroupKind(), Namespace: e.Namespace, Name: about.Name},
	}
}

// Start watches until the context ends.
func (r *Refusals) Start(ctx context.Context) error {
	r.reflector.Run(ctx)
	return nil
}

// Of returns the latest refusals of a workload's direct owners, by their UIDs.
func (r *Refusals) Of(w *model.Workload) map[types.UID]model.LatestRefusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[types.UID]model.LatestRefusal{}
	for _, set := range w.Sets {
		// Whoever may write Events in one namespace must not report a refusal in another.
		if set.Owner != nil && r.latest[set.Owner.UID].owner == set.Owner.Ref {
			found[set.Owner.UID] = r.latest[set.Owner.UID].LatestRefusal
		}
	}
	return found
}

// Put implements Handler.
func (r *Refusals) Put(key Key, event failedCreate) {
	r.mu.Lock()
	old := r.latest[event.uid]
	newest := !event.At.Before(old.At)
	if newest {
		delete(r.owners, old.event)
		r.latest[event.uid], r.owners[key] = event, event.uid
	}
	r.mu.Unlock()
	if owner := r.cache.owner(event.owner); newest && owner != nil {
		r.Changed.Publish(owner.Workload())
	}
}

// Remove implements Handler.
func (r *Refusals) Remove(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if uid, held := r.owners[key]; held {
		delete(r.latest, uid)
		delete(r.owners, key)
	}
}

// Keys implements Handler.
func (r *Refusals) Keys() []Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.owners))
}

func (c *Cache) owner(ref model.Ref) *model.Owner {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[ref.Namespace]; n != nil {
		return n.owners[keyOf(ref)]
	}
	return nil
}
