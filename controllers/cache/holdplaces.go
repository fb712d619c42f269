package cache

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// In a cluster of fewer pods and owners, a command reads them all.
	largeCluster = 1000
	// maxHoldPlaces is the bound of a status.
	maxHoldPlaces = 64
)

// holdPlaces has where a hold has been seen, or could be unseen. A place stays as long as its namespace,
// so that pods which come and go cause no write. It needs the cache's lock.
type holdPlaces struct {
	places map[v1alpha1.HoldPlace]struct{}
	// news tells that one was added or removed, and large that the cluster has been so.
	news, large bool
}

func (h *holdPlaces) add(place v1alpha1.HoldPlace) {
	// Past the bound nothing is published any more, so nothing more need be kept.
	if _, known := h.places[place]; known || len(h.places) > maxHoldPlaces {
		return
	}
	if h.places == nil {
		h.places = map[v1alpha1.HoldPlace]struct{}{}
	}
	h.places[place], h.news = struct{}{}, true
}

// note takes an object of one of the watched kinds. Its controller, which may be nil, can be of a kind that is not.
func (h *holdPlaces) note(object model.Ref, hold model.Hold, controller *model.Controller) {
	if hold != 0 {
		h.add(v1alpha1.HoldPlace{APIVersion: object.WithVersion("v1").GroupVersion().String(), Kind: object.Kind, Namespace: object.Namespace})
	}
	if (object.GroupKind == model.KindPod || object.GroupKind == model.KindReplicaSet) && controller != nil && controller.Group != "" && !model.IsOwnerKind(controller.GroupKind) {
		h.add(v1alpha1.HoldPlace{APIVersion: controller.APIVersion, Kind: controller.Kind})
	}
}

func (h *holdPlaces) forget(namespace string) {
	if before := len(h.places); before <= maxHoldPlaces {
		maps.DeleteFunc(h.places, func(place v1alpha1.HoldPlace, _ struct{}) bool { return place.Namespace == namespace })
		h.news = h.news || len(h.places) < before
	}
}

// HoldPlaces lists where the holds of a large cluster may be. It is nil where a command must look everywhere.
func (c *Cache) HoldPlaces() []v1alpha1.HoldPlace {
	c.mu.Lock()
	defer c.mu.Unlock()
	h, objects := &c.holdPlaces, 0
	for _, n := range c.namespaces {
		if h.large {
			break
		}
		objects += len(n.pods) + len(n.owners)
		h.large = objects >= largeCluster
	}
	places := append(slices.Collect(maps.Keys(h.places)), v1alpha1.HoldPlace{APIVersion: "v1", Kind: "Namespace"})
	// Whoever creates a pod can give its owner any kind.
	tooLong := func(place v1alpha1.HoldPlace) bool {
		return max(len(place.APIVersion), len(place.Kind)) > v1alpha1.LongestHoldPlace
	}
	if !h.large || len(places) > maxHoldPlaces || slices.ContainsFunc(places, tooLong) {
		return nil
	}
	slices.SortFunc(places, func(a, b v1alpha1.HoldPlace) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.APIVersion, b.APIVersion))
	})
	return places
}
