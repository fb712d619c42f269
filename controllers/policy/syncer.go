// Package policy keeps each requirement's admission policies as they should
// be, and says whether they are in force.
package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// The API server looks for new policies once a second, and nothing that it
	// publishes says when it has: a policy's status comes earlier.
	loadTime = 2 * time.Second
	// retryInterval is for refusals that a change of rights or of version can lift.
	retryInterval = 15 * time.Second

	crdName = "sidecarrequirements.sidecarguard.io"
)

// Syncer writes policies and bindings. Calls for one requirement must not overlap.
type Syncer struct {
	client    client.Client
	access    *apiclient.AccessReviewer
	policies  child[*admissionv1.ValidatingAdmissionPolicy, admissionv1.ValidatingAdmissionPolicySpec]
	bindings  child[*admissionv1.ValidatingAdmissionPolicyBinding, admissionv1.ValidatingAdmissionPolicyBindingSpec]
	injection *Injection
	backlog   backlog

	mu     sync.Mutex
	states map[string]*state
}

// state is what is remembered of one requirement. Losing it costs at most a wait and a write.
type state struct {
	name    string
	uid     types.UID
	crd     types.UID
	written map[string]written
	right   certainty
	// rule was last enforced, and sameRule tells that it is being enforced again.
	rule     *cel.Rule
	sameRule bool
	// loadedAt is when the API server will have loaded our latest write.
	loadedAt time.Time
	// stepAt is when the next step of a change to inject is due.
	stepAt time.Time

	// repairs has a budget for each kind of difference. contested is the worst
	// difference that is left unrepaired, until contestedUntil, for want of budget.
	repairs        [material + 1]repairBudget
	contested      difference
	contestedUntil time.Time

	// rejected is the rule whose policy the API server refused, and rejection its refusal.
	rejected       *cel.Rule
	rejection      error
	retryRejection time.Time
}

// Outcome is a requirement's Ready condition.
type Outcome struct {
	Reason, Message string
	// Applied tells that this generation has become a policy.
	Applied bool
	// Enforced is the rule whose policy is written, and Loading tells that the API server may not have it yet.
	Enforced *cel.Rule
	Loading  bool
	// Unenforced tells that there is no policy at all.
	Unenforced bool
	// Frozen tells that there is one, which the account may not write.
	Frozen    bool
	RequeueAt time.Time
}

// Stores holds the validating policies and bindings, which every replica watches.
type Stores struct {
	Policies *cache.Store[*admissionv1.ValidatingAdmissionPolicy]
	Bindings *cache.Store[*admissionv1.ValidatingAdmissionPolicyBinding]
}

// NewStores returns empty stores.
func NewStores(c client.WithWatch) Stores {
	return Stores{
		cache.NewStore[*admissionv1.ValidatingAdmissionPolicy](c, &admissionv1.ValidatingAdmissionPolicyList{}),
		cache.NewStore[*admissionv1.ValidatingAdmissionPolicyBinding](c, &admissionv1.ValidatingAdmissionPolicyBindingList{}),
	}
}

// Subscribe calls changed with the requirement that each policy or binding
// would belong to: for those that exist, and then for each that changes.
func (s *Syncer) Subscribe(ctx context.Context, changed func(requirement string)) {
	s.policies.subscribe(ctx, changed)
	s.bindings.subscribe(ctx, changed)
	s.injection.policies.subscribe(ctx, changed)
	s.injection.bindings.subscribe(ctx, changed)
}

// NewSyncer returns a syncer for one term of leadership.
func NewSyncer(c client.Client, access *apiclient.AccessReviewer, stores Stores, injection *Injection) *Syncer {
	s := &Syncer{client: c, access: access, injection: injection, states: map[string]*state{}}
	s.policies.kind, s.policies.store = "ValidatingAdmissionPolicy", stores.Policies
	s.policies.spec = func(p *admissionv1.ValidatingAdmissionPolicy) *admissionv1.ValidatingAdmissionPolicySpec {
		return &p.Spec
	}
	s.policies.selectors = func(spec *admissionv1.ValidatingAdmissionPolicySpec) *admissionv1.MatchResources {
		return spec.MatchConstraints
	}
	s.bindings.kind, s.bindings.store = "ValidatingAdmissionPolicyBinding", stores.Bindings
	s.bindings.spec = func(b *admissionv1.ValidatingAdmissionPolicyBinding) *admissionv1.ValidatingAdmissionPolicyBindingSpec {
		return &b.Spec
	}
	return s
}

func (s *Syncer) state(r *model.Requirement, wasReady bool) *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.states[r.Name]
	if st == nil || st.uid != r.UID {
		st = &state{name: r.Name, uid: r.UID, written: map[string]written{}}
		if !wasReady { // an earlier leader may have written just now
			st.loadedAt = time.Now().Add(loadTime)
		}
		s.states[r.Name] = st
	}
	return st
}

// Admitted are the violators that a requirement's policy is not to refuse.
type Admitted struct {
	Exempt cel.Exemptions
	// LetThrough has the UIDs of owners.
	LetThrough []string
}

// Sync brings a requirement's policies into line. wasReady is what its status says of this generation.
func (s *Syncer) Sync(ctx context.Context, r *model.Requirement, admitted Admitted, wasReady bool) (Outcome, error) {
	st := s.state(r, wasReady)
	if r.Latest != nil && (st.rejected != r.Latest || time.Now().After(st.retryRejection)) {
		outcome, err := s.enforce(ctx, st, r.Latest, admitted)
		if !apiclient.Refused(err) {
			return outcome, err
		}
		st.rejected, st.rejection, st.retryRejection = r.Latest, err, time.Now().Add(retryInterval)
	}
	var outcome Outcome
	if r.Latest == nil {
		outcome = Outcome{Reason: v1alpha1.ReasonInvalidExpression, Message: text.Clip(r.Invalid.Error(), 2048) + "."}
	} else {
		outcome = Outcome{Reason: v1alpha1.ReasonPolicyRejected, Message: rejectionMessage(r.Name, st.rejection), RequeueAt: st.retryRejection}
	}
	if r.LastGood == nil {
		outcome.Message += " Nothing is enforced or healed until that is corrected."
		outcome.Unenforced = true
		return outcome, unlessRejected(s.removeAll(ctx, st))
	}
	var fallback Outcome
	err := st.rejection
	if r.LastGood != r.Latest {
		fallback, err = s.enforce(ctx, st, r.LastGood, admitted)
		outcome.Message += " The last good spec stays in force, and nothing is healed, until that is corrected."
	}
	if outcome.Frozen = errors.Is(err, errNoRight) && s.bindings.ours(cel.PolicyPrefix+r.Name); outcome.Frozen {
		s.doubtRight(st)
		outcome.Message += " The stored policy stays as it is, and cannot give way. Deleting the requirement ends it."
	}
	if err != nil && r.LastGood.Action() != v1alpha1.ActionDeny {
		// No policy can be written, but the old one's binding can still stop refusing.
		if err = s.lowerAction(ctx, st, r.LastGood); err == nil {
			fallback.Enforced, fallback.Loading = r.LastGood, time.Now().Before(st.loadedAt)
		}
		if fallback.Loading {
			fallback.RequeueAt = model.Sooner(fallback.RequeueAt, st.loadedAt)
		}
	}
	outcome.Enforced, outcome.Loading = fallback.Enforced, fallback.Loading
	outcome.RequeueAt = model.Sooner(outcome.RequeueAt, fallback.RequeueAt)
	return outcome, unlessRejected(err)
}

// unlessRejected keeps a second refusal from hiding the first, which the status is about to show.
func unlessRejected(err error) error {
	if apiclient.Refused(err) {
		return nil
	}
	return err
}

func (s *Syncer) enforce(ctx context.Context, st *state, rule *cel.Rule, admitted Admitted) (Outcome, error) {
	st.sameRule, st.contested = st.rule == rule, none
	if err := s.confirmRight(ctx, st); err != nil {
		return Outcome{}, err
	}
	if err := s.findCRD(ctx, st); err != nil {
		return Outcome{}, err
	}
	policy, binding := rule.Policy(admitted.Exempt, admitted.LetThrough...), rule.Binding()
	policy.OwnerReferences = st.ownedByRequirement()
	if outcome, proceed, err := s.inject(ctx, st, rule, policy); !proceed || err != nil {
		return outcome, err
	}
	if binding == nil {
		if err := s.removeValidation(ctx, st); err != nil {
			return Outcome{}, err
		}
	} else {
		binding.OwnerReferences = st.ownedByCRD()
		began, loadedAt := time.Now(), st.loadedAt
		// A change from Deny to a milder action is written first, so that the new policy never runs under Deny.
		if s.bindings.ours(policy.Name) {
			if err := s.lowerAction(ctx, st, rule); err != nil {
				return Outcome{}, err
			}
		}
		if err := st.awaitLoad(s.policies.ensure(ctx, s.client, st, policy)); err != nil {
			return Outcome{}, err
		}
		if err := st.awaitLoad(s.bindings.ensure(ctx, s.client, st, binding)); err != nil {
			return Outcome{}, err
		}
		behind := s.backlog.add(time.Now(), time.Since(began))
		if st.loadedAt.After(loadedAt) {
			st.loadedAt = st.loadedAt.Add(behind)
		}
	}
	st.rule = rule
	return s.readiness(st, rule, admitted.Exempt.Widened()), nil
}

// lowerAction applies an action that refuses nothing to the stored policy, by changing only its binding.
func (s *Syncer) lowerAction(ctx context.Context, st *state, rule *cel.Rule) error {
	binding := rule.Binding()
	switch {
	case binding == nil:
		return s.removeValidation(ctx, st)
	case slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny):
		return nil
	}
	if err := s.findCRD(ctx, st); err != nil {
		return err
	}
	binding.OwnerReferences = st.ownedByCRD()
	return st.awaitLoad(s.bindings.ensure(ctx, s.client, st, binding))
}

// awaitLoad takes the result of a write, and delays Ready until the API server will have loaded it.
func (st *state) awaitLoad(reload bool, err error) error {
	if reload {
		st.loadedAt = time.Now().Add(loadTime)
	}
	return err
}

func (s *Syncer) readiness(st *state, rule *cel.Rule, widened []string) Outcome {
	name, action := cel.PolicyPrefix+st.name, rule.Action()
	o := Outcome{Applied: true, Reason: v1alpha1.ReasonEnforcing, Message: fmt.Sprintf("ValidatingAdmissionPolicy %s is in force, with the action %s.", name, action)}
	o.Enforced, o.Loading = rule, time.Now().Before(st.loadedAt)
	if st.contested != none {
		o.RequeueAt = st.contestedUntil
	}
	warning := s.warning(name)
	switch {
	case st.contested == material:
		o.Reason, o.Message = v1alpha1.ReasonPending, "Something keeps rewriting or deleting "+name+", so it is repaired ever more slowly. Its managedFields, or the audit log, name the writer."
	case warning != "":
		o.Reason, o.Message = v1alpha1.ReasonPolicyRejected, "The API server's type checker warns of "+name+": "+text.Quote(warning)+"."
	case o.Loading:
		o.Reason, o.Message, o.RequeueAt = v1alpha1.ReasonPending, "Waiting for the API server to load the change.", st.loadedAt
	case action == v1alpha1.ActionDisabled:
		o.Reason, o.Message = v1alpha1.ReasonAdmissionDisabled, "Nothing is refused, since admission.action is Disabled. Reports and healing go on."
	case st.contested == cosmetic:
		o.Message += " Something keeps rewriting its selectors or metadata. That cannot make it refuse more pods, but can let some through."
	}
	if o.Reason == v1alpha1.ReasonEnforcing && rule.Spec().Inject != nil {
		o.Message += " The MutatingAdmissionPolicy of that name adds the sidecar."
	}
	if o.Reason == v1alpha1.ReasonEnforcing && len(widened) > 0 {
		o.Message += " It refuses nothing in namespace " + text.List(widened) + ", since the selectors of the exempt pods there do not fit in a policy."
	}
	if o.Reason == v1alpha1.ReasonEnforcing && rule.Verifying() {
		o.Reason = v1alpha1.ReasonVerifying
		if action == v1alpha1.ActionDeny {
			o.Message += " Until every workload is seen to get the sidecar, it refuses only the pods that the spec before the edit would refuse too."
		} else {
			o.Message += " It becomes Deny once every workload is seen to get the sidecar."
		}
	}
	return o
}

func (s *Syncer) warning(name string) string {
	policy, exists := s.policies.get(name)
	if !exists || policy.Status.ObservedGeneration != policy.Generation || policy.Status.TypeChecking == nil || len(policy.Status.TypeChecking.ExpressionWarnings) == 0 {
		return ""
	}
	return policy.Status.TypeChecking.ExpressionWarnings[0].Warning
}

// The requirement owns the policy and the CRD the binding, so that deleting
// either ends enforcement with the controller dead: the garbage collector does not
// know the requirement's kind just after the CRD is created, or once it is deleted.
func (st *state) ownedByRequirement() []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SidecarRequirement", Name: st.name, UID: st.uid, Controller: new(true)}}
}

func (st *state) ownedByCRD() []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: crdType.APIVersion, Kind: crdType.Kind, Name: crdName, UID: st.crd}}
}

var crdType = metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}

// findCRD asks once for each requirement, which cannot outlive its CRD.
func (s *Syncer) findCRD(ctx context.Context, st *state) error {
	if st.crd != "" {
		return nil
	}
	crd := &metav1.PartialObjectMetadata{TypeMeta: crdType}
	if err := s.client.Get(ctx, client.ObjectKey{Name: crdName}, crd); err != nil {
		return fmt.Errorf("reading the CRD, which owns the binding: %w", err)
	}
	st.crd = crd.UID
	return nil
}

// Remove deletes the policies and bindings of a requirement that is gone.
func (s *Syncer) Remove(ctx context.Context, name string) error {
	s.mu.Lock()
	delete(s.states, name)
	s.mu.Unlock()
	child := cel.PolicyPrefix + name
	if !s.policies.ours(child) && !s.bindings.ours(child) && !s.injection.has(child) {
		return nil
	}
	// Our watch of requirements may be behind that of policies.
	var live v1alpha1.SidecarRequirement
	if err := s.client.Get(ctx, client.ObjectKey{Name: name}, &live); !apierrors.IsNotFound(err) && live.DeletionTimestamp == nil {
		return err
	}
	err := s.removeAll(ctx, &state{name: name})
	if errors.Is(err, errNoRight) {
		// The garbage collector deletes the policy, without which a binding does nothing. The next leader tries again.
		log.FromContext(ctx).Error(err, "Could not sweep up after a requirement. Delete its binding with kubectl", "binding", child)
		return nil
	}
	return err
}

func (s *Syncer) removeAll(ctx context.Context, st *state) error {
	if err := s.removeValidation(ctx, st); err != nil {
		return err
	}
	return s.injection.remove(ctx, st)
}

func (s *Syncer) removeValidation(ctx context.Context, st *state) error {
	name := cel.PolicyPrefix + st.name
	return errors.Join(st.awaitLoad(s.bindings.remove(ctx, s.client, st, name)), st.awaitLoad(s.policies.remove(ctx, s.client, st, name)))
}

const (
	// backlogMargin allows for a load that meets a busier moment than the write did.
	backlogMargin  = 2
	longestBacklog = 30 * time.Second
)

// backlog estimates how far the API server is behind with loading our policies.
// It compiles each once to validate the write, and again, one after another, to
// load them. So slow writes, or many, predict a late load.
type backlog struct {
	mu    sync.Mutex
	until time.Time
}

// add notes how long a write took, and returns the whole backlog.
func (b *backlog) add(now time.Time, write time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := min(longestBacklog, max(0, b.until.Sub(now))+backlogMargin*write)
	b.until = now.Add(left)
	return left
}
