package cel

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Keys is an immutable set of annotation keys, or of other names. The zero value is empty.
type Keys struct {
	// Both are sorted. The empty prefix stands for every key.
	exact, prefixes []string
}

// KeysOf returns the set of these keys.
func KeysOf(keys ...string) Keys { return Keys{}.With(Keys{exact: keys}) }

// KeysLike returns the set of these keys, where a last * makes a prefix.
func KeysLike(patterns []string) (keys Keys) {
	for _, pattern := range patterns {
		if prefix, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
			keys.prefixes = append(keys.prefixes, prefix)
		} else {
			keys.exact = append(keys.exact, pattern)
		}
	}
	return Keys{}.With(keys)
}

func everyKey() Keys { return Keys{prefixes: []string{""}} }

// With returns the union.
func (k Keys) With(others ...Keys) Keys {
	exact, prefixes := slices.Clone(k.exact), slices.Clone(k.prefixes)
	for _, other := range others {
		exact, prefixes = append(exact, other.exact...), append(prefixes, other.prefixes...)
	}
	slices.Sort(exact)
	slices.Sort(prefixes)
	return Keys{slices.Compact(exact), slices.Compact(prefixes)}
}

// Empty tells that the set has no key.
func (k Keys) Empty() bool { return len(k.exact)+len(k.prefixes) == 0 }

// Has tells whether a key is in the set.
func (k Keys) Has(key string) bool {
	_, found := slices.BinarySearch(k.exact, key)
	return found || k.hasAllWithPrefix(key)
}

func (k Keys) hasAllWithPrefix(start string) bool {
	return slices.ContainsFunc(k.prefixes, func(prefix string) bool { return strings.HasPrefix(start, prefix) })
}

// Covers tells whether each of the other's keys is in the set.
func (k Keys) Covers(other Keys) bool {
	return !slices.ContainsFunc(other.exact, func(key string) bool { return !k.Has(key) }) &&
		!slices.ContainsFunc(other.prefixes, func(prefix string) bool { return !k.hasAllWithPrefix(prefix) })
}

// String lists the keys, and then each prefix with a * after it.
func (k Keys) String() string {
	if k.hasAllWithPrefix("") {
		return "*"
	}
	return strings.Join(slices.Concat(k.exact, mapped(k.prefixes, func(prefix string) string { return prefix + "*" })), " ")
}

// Annotations has every annotation of an object that the rule may read.
func (r *Rule) Annotations() Keys {
	keys := KeysOf(corev1.MirrorPodAnnotationKey)
	for _, user := range []expression{r.clauses.when, r.clauses.names} {
		keys = keys.With(ptr.Deref(user.annotations, Keys{}))
	}
	if a := r.spec.Annotation; a != nil {
		keys = keys.With(KeysOf(a.Key))
	}
	if r.last != nil {
		keys = keys.With(r.last.Annotations())
	}
	return keys
}

// Keeping returns the object with only these annotations. A rule that reads no others judges both alike.
func (o Object) Keeping(keys Keys) Object {
	dropped := func(p pair) bool { return !keys.Has(p.key) }
	if !slices.ContainsFunc(o.Annotations.sorted, dropped) {
		return o
	}
	kept := []pair{} // not nil, since CEL tells an empty map from an absent one
	for _, p := range o.Annotations.sorted {
		if !dropped(p) {
			kept = append(kept, p)
		}
	}
	o.Annotations = Pairs{kept}
	return o
}
