package apiclient

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// A grant is believed for longer, since using a revoked one tells us at once.
const grantLifetime = 10 * time.Minute

// Right is a verb on a resource, or with Name on one object of it.
type Right struct{ Verb, Group, Resource, Subresource, Name string }

// Evict is the right to evict pods.
var Evict = Right{Verb: "create", Resource: "pods", Subresource: "eviction"}

// Patch is the right to annotate owners of a kind.
func Patch(kind schema.GroupKind) Right {
	return Right{Verb: "patch", Group: kind.Group, Resource: strings.ToLower(kind.Kind) + "s"}
}

// AccessReviewer remembers the API server's answers for a while.
type AccessReviewer struct {
	client  client.Client
	answers *utilcache.Expiring
}

type question struct {
	Right
	namespace string
}

func (q question) widest() question {
	q.namespace, q.Name = "", ""
	return q
}

// NewAccessReviewer returns a checker for the client's own account.
func NewAccessReviewer(c client.Client) *AccessReviewer {
	return &AccessReviewer{client: c, answers: utilcache.NewExpiring()}
}

// Has tells whether the right is granted in the namespace, or with "" everywhere.
func (a *AccessReviewer) Has(ctx context.Context, right Right, namespace string) (bool, error) {
	// One answer nearly always serves for all namespaces and names.
	q := question{right, namespace}
	granted, err := a.ask(ctx, q.widest())
	if granted || err != nil || q == q.widest() {
		return granted, err
	}
	return a.ask(ctx, q)
}

// Forget drops a grant that has proved wrong.
func (a *AccessReviewer) Forget(right Right, namespace string) {
	q := question{right, namespace}
	a.answers.Delete(q.widest())
	a.answers.Delete(q)
}

func (a *AccessReviewer) ask(ctx context.Context, q question) (bool, error) {
	if answer, ok := a.answers.Get(q); ok {
		granted, _ := answer.(bool)
		return granted, nil
	}
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: q.namespace, Verb: q.Verb, Group: q.Group, Resource: q.Resource, Subresource: q.Subresource, Name: q.Name,
		},
	}}
	if err := a.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("asking for the right to %s %s: %w", q.Verb, q.Resource, err)
	}
	lifetime := model.AccessRecheck
	if review.Status.Allowed {
		lifetime = grantLifetime
	}
	a.answers.Set(q, review.Status.Allowed, lifetime)
	return review.Status.Allowed, nil
}

// To reviews the rights that healing and waking need on a workload.
func (a *AccessReviewer) To(ctx context.Context, w *model.Workload) (*model.Access, error) {
	var errs []error
	has := func(right Right) bool {
		granted, err := a.Has(ctx, right, w.Ref.Namespace)
		errs = append(errs, err)
		return granted
	}
	access := &model.Access{Evict: has(Evict), Restart: w.Root != nil && has(Patch(w.GroupKind))}
	if len(w.Sets) > 0 && w.Sets[0].Owner != nil {
		access.Wake = has(Patch(w.Sets[0].Owner.GroupKind))
	}
	return access, errors.Join(errs...)
}
