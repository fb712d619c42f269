package model

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/cel"
)

// maxKeyChanges bounds what is remembered of a namespace whose keys come and go.
const maxKeyChanges = 64

// Namespace is what is kept of a namespace. It is immutable.
type Namespace struct {
	cel.Namespace
	uid types.UID
	// written holds when the field manager of each key last wrote any of its keys.
	written map[key]Instant
	// changes has the latest known change of each key, oldest first.
	changes []keyChange
	// accounts has the history of Accounts.
	accounts map[string]*Account
}

// key names a label or an annotation.
type key struct {
	name       string
	annotation bool
}

type keyChange struct {
	key
	at     Instant
	former string
	wasSet bool
	// seenAt is by the controller's own clock, and zero for a change that only managedFields suggest.
	seenAt time.Time
	// earlierPods were created in the same second, but before the change.
	earlierPods []types.UID
}

// NewNamespace reduces a namespace. One that is being deleted gives nil: nothing can be created in it.
func NewNamespace(ns *corev1.Namespace) *Namespace {
	if ns.DeletionTimestamp != nil {
		return nil
	}
	n := &Namespace{Namespace: *cel.NewNamespace(&ns.ObjectMeta), uid: ns.UID, written: map[key]Instant{}}
	for _, entry := range ns.ManagedFields {
		if entry.Time == nil {
			continue
		}
		at, keys := Instant(entry.Time.Unix()), ownedKeys(entry)
		for _, k := range keys {
			// Managers that share a key agree on its value, so the earliest counts.
			if known, shared := n.written[k]; !shared || at < known {
				n.written[k] = at
			}
		}
		// An entry has one time for all of its keys, so it dates a change only if it has a single key.
		if len(keys) == 1 {
			n.changes = append(n.changes, keyChange{key: keys[0], at: at})
		}
	}
	n.changes = slices.DeleteFunc(n.changes, func(c keyChange) bool { return c.at > n.written[c.key] })
	return n
}

func ownedKeys(entry metav1.ManagedFieldsEntry) (keys []key) {
	var owned struct {
		Metadata struct {
			Labels      map[string]struct{} `json:"f:labels"`
			Annotations map[string]struct{} `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
		return nil
	}
	add := func(fields map[string]struct{}, annotation bool) {
		for field := range fields {
			if name, ok := strings.CutPrefix(field, "f:"); ok && name != corev1.LabelMetadataName {
				keys = append(keys, key{name, annotation})
			}
		}
	}
	add(owned.Metadata.Labels, false)
	add(owned.Metadata.Annotations, true)
	return keys
}

func (n *Namespace) values() map[key]string {
	values := map[key]string{}
	for name, value := range n.Labels.All() {
		values[key{name: name}] = value
	}
	for name, value := range n.Annotations.All() {
		values[key{name, true}] = value
	}
	return values
}

// SameKeys tells whether both have the same labels and annotations.
func (n *Namespace) SameKeys(other *Namespace) bool {
	return n.Labels.Equal(other.Labels) && n.Annotations.Equal(other.Annotations)
}

// WithChangesSince returns the namespace with a record of which labels and annotations changed since its
// earlier version, in place of what managedFields suggest. It returns earlier if none did.
func (n *Namespace) WithChangesSince(earlier *Namespace, now time.Time, pods iter.Seq[*Pod]) *Namespace {
	switch {
	case n == nil || earlier == nil || n.uid != earlier.uid:
		return n
	case n.SameKeys(earlier):
		return earlier
	}
	next := *n
	next.changes = slices.Clone(earlier.changes)
	before, after := earlier.values(), n.values()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for k := range either {
		former, wasSet := before[k]
		if value, isSet := after[k]; value == former && isSet == wasSet {
			continue
		}
		// managedFields use the API server's clock, as pods do. They have no time for a removal, so that uses ours.
		change := keyChange{key: k, at: cmp.Or(n.written[k], Instant(now.Unix())), former: former, wasSet: wasSet, seenAt: now}
		for pod := range pods {
			if pod.Created == change.at {
				change.earlierPods = append(change.earlierPods, pod.UID)
			}
		}
		next.changes = append(slices.DeleteFunc(next.changes, func(c keyChange) bool { return c.key == k }), change)
	}
	next.changes = next.changes[max(0, len(next.changes)-maxKeyChanges):]
	return &next
}

// Changed returns when any key was last seen to change, and when a label or one of these annotations was.
func (n *Namespace) Changed(annotations ...string) (anyKey, chosen time.Time) {
	for _, c := range n.changes {
		anyKey = Later(anyKey, c.seenAt)
		if !c.annotation || slices.Contains(annotations, c.name) {
			chosen = Later(chosen, c.seenAt)
		}
	}
	return anyKey, chosen
}

// Before returns the namespace as it was when an object was created, or nil if
// no key is known to have changed since. Unless doubtAfter is zero, a later change
// is left out if only managedFields suggest it.
func (n *Namespace) Before(created Instant, uid types.UID, doubtAfter Instant) *cel.Namespace {
	var values map[key]string
	for _, c := range n.changes {
		later := c.at > created || slices.Contains(c.earlierPods, uid)
		if !later || c.seenAt.IsZero() && doubtAfter != 0 && c.at > doubtAfter {
			continue
		}
		if values == nil {
			values = n.values()
		}
		values[c.key] = c.former
		if !c.wasSet {
			delete(values, c.key)
		}
	}
	if values == nil {
		return nil
	}
	earlier := metav1.ObjectMeta{Name: n.Name}
	for k, value := range values {
		if k.annotation {
			metav1.SetMetaDataAnnotation(&earlier, k.name, value)
		} else {
			metav1.SetMetaDataLabel(&earlier, k.name, value)
		}
	}
	return cel.NewNamespace(&earlier)
}
