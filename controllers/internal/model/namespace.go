package model

import (
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/cel"
)

// Namespace is what is kept of a namespace. It is immutable.
type Namespace struct {
	cel.Namespace
	// labelsSet and annotationsSet hold when each key was written, as far as managedFields tell.
	labelsSet, annotationsSet map[string]Instant
	lastSet                   Instant
}

// NewNamespace reduces a namespace. One that is being deleted gives nil: nothing can be created in it.
func NewNamespace(ns *corev1.Namespace) *Namespace {
	if ns.DeletionTimestamp != nil {
		return nil
	}
	n := &Namespace{Namespace: *cel.NewNamespace(&ns.ObjectMeta), labelsSet: map[string]Instant{}, annotationsSet: map[string]Instant{}}
	for _, entry := range ns.ManagedFields {
		var owned struct {
			Metadata struct {
				Labels      map[string]struct{} `json:"f:labels"`
				Annotations map[string]struct{} `json:"f:annotations"`
			} `json:"f:metadata"`
		}
		if entry.Time == nil || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			continue
		}
		at := Instant(entry.Time.Unix())
		noteKeys(n.labelsSet, owned.Metadata.Labels, at)
		noteKeys(n.annotationsSet, owned.Metadata.Annotations, at)
		n.lastSet = max(n.lastSet, at)
	}
	delete(n.labelsSet, corev1.LabelMetadataName)
	return n
}

// noteKeys keeps the earliest time, since managers that share a key agree on its value.
func noteKeys(times map[string]Instant, fields map[string]struct{}, at Instant) {
	for field := range fields {
		if key, ok := strings.CutPrefix(field, "f:"); ok {
			if known, seen := times[key]; !seen || at < known {
				times[key] = at
			}
		}
	}
}

// At returns the namespace without the keys written after a moment, or nil if there are none.
func (n *Namespace) At(moment Instant) *cel.Namespace {
	if n.lastSet <= moment {
		return nil
	}
	older := func(pairs cel.Pairs, times map[string]Instant) cel.Pairs {
		kept := maps.Collect(pairs.All())
		maps.DeleteFunc(kept, func(key, _ string) bool { return times[key] > moment })
		return cel.NewPairs(kept)
	}
	return &cel.Namespace{Name: n.Name, Labels: older(n.Labels, n.labelsSet), Annotations: older(n.Annotations, n.annotationsSet)}
}
