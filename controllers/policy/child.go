package policy

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// object is a pointer to one of the four kinds that a requirement becomes.
type object interface {
	comparable
	client.Object
}

// child maintains the objects of one of those kinds, whose spec has type S.
type child[T object, S any] struct {
	kind  string
	store *cache.Store[T]
	spec  func(T) *S
	// selectors is nil for bindings, which have none.
	selectors func(*S) *admissionv1.MatchResources
}

// written is what we last wrote, or found right, of one child.
type written struct {
	wanted client.Object
	// stored is the API server's answer, which something may have changed on the way in.
	stored client.Object
}

// difference is how a stored child departs from the wanted one.
type difference int

const (
	none difference = iota
	// cosmetic is in metadata or selectors, which decide no verdict.
	cosmetic
	material
)

func (c child[T, S]) get(name string) (T, bool) {
	var absent T
	stored := c.store.Get(cache.Key{Name: name})
	return stored, stored != absent
}

func (c child[T, S]) subscribe(ctx context.Context, changed func(requirement string)) {
	announce := func(o T) {
		if name, ok := strings.CutPrefix(o.GetName(), cel.PolicyPrefix); ok {
			changed(name)
		}
	}
	c.store.Changed.Subscribe(ctx, announce)
	for _, o := range c.store.All() {
		announce(o)
	}
}

func (c child[T, S]) sameSpec(a client.Object, b T) bool {
	typed, ok := a.(T)
	return ok && equality.Semantic.DeepEqual(c.spec(typed), c.spec(b))
}

func (c child[T, S]) differs(st *state, wanted T) difference {
	stored, exists := c.get(wanted.GetName())
	if !exists {
		return material
	}
	last := st.written[c.kind]
	if c.sameSpec(c.withoutAKSExclusions(wanted), c.withoutAKSExclusions(stored)) || c.sameSpec(last.wanted, wanted) && c.sameSpec(last.stored, stored) {
		if stored.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy && slices.ContainsFunc(stored.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
			return o.UID == wanted.GetOwnerReferences()[0].UID
		}) {
			return none
		}
		return cosmetic
	}
	if c.selectors != nil {
		masked := clone(stored)
		if theirs, ours := c.selectors(c.spec(masked)), c.selectors(c.spec(wanted)); theirs != nil {
			theirs.NamespaceSelector, theirs.ObjectSelector = ours.NamespaceSelector, ours.ObjectSelector
		}
		if c.sameSpec(wanted, masked) {
			return cosmetic
		}
	}
	return material
}

// withoutAKSExclusions leaves out what AKS adds. That changes no refusal, and AKS would only add it again.
func (c child[T, S]) withoutAKSExclusions(o T) T {
	if c.selectors == nil {
		return o
	}
	o = clone(o)
	if match := c.selectors(c.spec(o)); match != nil && match.NamespaceSelector != nil {
		match.NamespaceSelector.MatchExpressions = slices.DeleteFunc(match.NamespaceSelector.MatchExpressions, cel.IsAKSExclusion)
	}
	return o
}

func clone[T object](o T) T {
	return o.DeepCopyObject().(T) //nolint:forcetypeassert // a copy has its original's type
}

// ensure makes a child as wanted, and tells whether the API server now has something to load.
// It replaces the whole spec, since an added match condition would disable a policy.
func (c child[T, S]) ensure(ctx context.Context, writer client.Client, st *state, wanted T) (reload bool, err error) {
	stored, exists := c.get(wanted.GetName())
	diff, last := c.differs(st, wanted), st.written[c.kind]
	if diff == none {
		st.written[c.kind] = written{wanted, stored}
		return false, nil
	}
	drift := c.sameSpec(last.wanted, wanted)
	if drift {
		if until, allowed := st.repairs[diff].allow(time.Now()); !allowed {
			st.contested, st.contestedUntil = max(st.contested, diff), until
			return false, nil
		}
	}
	// Where only the exemptions change, the rule stays in force, so Ready need not wait for a load.
	reload = diff == material && (drift || !st.sameRule || !exists || !c.sameSpec(last.stored, stored))
	next := clone(wanted)
	if exists {
		next = clone(stored)
		*c.spec(next) = *c.spec(clone(wanted))
		next.SetOwnerReferences(wanted.GetOwnerReferences())
		labels := next.GetLabels()
		if labels == nil {
			labels = map[string]string{}
		}
		labels[v1alpha1.LabelManagedBy] = v1alpha1.ManagedBy
		next.SetLabels(labels)
		if err = writer.Update(ctx, next); apierrors.IsNotFound(err) {
			c.store.Deleted(stored)
		}
	} else {
		err = c.apply(ctx, writer, next)
	}
	if err != nil {
		return false, writeError("writing", c.kind, wanted.GetName(), err)
	}
	// An apply merges with an object that our watch has yet to show. That one is compared anew.
	if exists || len(next.GetManagedFields()) == 1 {
		st.written[c.kind] = written{wanted, next}
	}
	c.store.Wrote(next)
	if drift {
		metrics.PolicyRepairs.WithLabelValues(st.name).Inc()
	}
	return reload, nil
}

// apply creates a child by server-side apply, which RBAC can limit to a name. It cannot so limit a plain create.
func (c child[T, S]) apply(ctx context.Context, writer client.Client, o T, options ...client.PatchOption) error {
	o.GetObjectKind().SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(c.kind))
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return writer.Patch(ctx, o, client.RawPatch(types.ApplyPatchType, body), append(options, client.FieldOwner(v1alpha1.ManagedBy), client.ForceOwnership)...)
}

// remove deletes a child if it is ours, and tells whether there was one.
func (c child[T, S]) remove(ctx context.Context, writer client.Client, st *state, name string) (removed bool, err error) {
	delete(st.written, c.kind)
	stored, exists := c.get(name)
	if !exists || !c.ours(name) {
		return false, nil
	}
	if err := writer.Delete(ctx, stored, client.Preconditions{UID: new(stored.GetUID())}); client.IgnoreNotFound(err) != nil {
		return false, writeError("deleting", c.kind, name, err)
	}
	c.store.Deleted(stored)
	return true, nil
}

func (c child[T, S]) ours(name string) bool {
	stored, exists := c.get(name)
	return exists && stored.GetLabels()[v1alpha1.LabelManagedBy] == v1alpha1.ManagedBy
}

// repairBudget bounds our writes against a party that keeps rewriting: the
// first few repairs are made at once, and then each waits twice as long.
type repairBudget struct {
	made       int
	last, next time.Time
	// overrun tells that a repair has had to wait since the last one.
	overrun bool
}

const (
	promptRepairs = 8
	// A child that nobody rewrites for this long gets a full budget again.
	resetRepairsAfter = time.Minute
)

var repairBackoff = model.Backoff{First: time.Second, Longest: 30 * time.Minute}

func (b *repairBudget) allow(now time.Time) (until time.Time, allowed bool) {
	if !b.overrun && now.Sub(b.last) > resetRepairsAfter {
		*b = repairBudget{}
	}
	if now.Before(b.next) {
		b.overrun = true
		return b.next, false
	}
	b.made, b.last, b.overrun = b.made+1, now, false
	if b.made >= promptRepairs {
		b.next = now.Add(repairBackoff.After(b.made - promptRepairs + 1))
	}
	return time.Time{}, true
}
