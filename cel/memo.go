package cel

import (
	"slices"
	"sync/atomic"
)

// reads is what one run of a program has looked at of its object.
type reads struct{ labels, annotations, spec keysRead }

// keysRead has the keys that were looked up in a map, found or not.
type keysRead struct {
	keys []string
	all  bool
}

// mostKeysNoted keeps a loop over the keys from being noted one by one.
const mostKeysNoted = 32

func (r *keysRead) note(key string) {
	if r == nil || r.all || slices.Contains(r.keys, key) {
		return
	}
	if r.keys = append(r.keys, key); len(r.keys) > mostKeysNoted {
		r.noteAll()
	}
}

func (r *keysRead) noteAll() {
	if r != nil {
		*r = keysRead{all: true}
	}
}

// alike tells that both would have given the same answers.
func (r *keysRead) alike(a, b Pairs) bool {
	if r.all || a.sorted == nil || b.sorted == nil { // whether the map is there at all is not noted
		return a.Equal(b)
	}
	return !slices.ContainsFunc(r.keys, func(key string) bool {
		inA, foundInA := a.Lookup(key)
		inB, foundInB := b.Lookup(key)
		return inA != inB || foundInA != foundInB
	})
}

// result is what a program gave.
type result struct {
	holds bool
	// names must not be changed.
	names []string
	err   error
	// missedNamespace tells that it read a namespace that is not known.
	missedNamespace bool
}

func (r result) isFalse() bool { return r.err == nil && !r.holds }

// run is a result with what it follows from. It is immutable.
type run struct {
	result
	reads
	object        Object
	namespaceName string
	namespace     *Namespace
}

// covers tells that the program would run the same way on an input, since that has the same for all that was read.
func (r *run) covers(in *Input) bool {
	a, b := r.object, in.subject
	return r.namespaceName == in.namespaceName && r.namespace.alike(in.namespace) &&
		r.labels.alike(a.Labels, b.Labels) && r.annotations.alike(a.Annotations, b.Annotations) &&
		(a.spec == b.spec || !slices.ContainsFunc(r.spec.keys, func(field string) bool { return !specFields[field].same(a.spec, b.spec) }))
}

func (n *Namespace) alike(other *Namespace) bool {
	return n == other || n != nil && other != nil && n.Name == other.Name && n.Labels.Equal(other.Labels) && n.Annotations.Equal(other.Annotations)
}

// memo has a program's latest runs. Most expressions look for a label or an annotation that no
// workload of a namespace has, and run only once for all of them.
type memo struct {
	runs [4]atomic.Pointer[run]
	next atomic.Uint32
}

func (m *memo) recall(in *Input) *run {
	for i := range m.runs {
		if r := m.runs[i].Load(); r != nil && r.covers(in) {
			return r
		}
	}
	return nil
}

func (m *memo) keep(r *run) { m.runs[int(m.next.Add(1))%len(m.runs)].Store(r) }
