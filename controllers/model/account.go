package model

import (
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/cel"
)

// Account is what is kept of a ServiceAccount. It is immutable.
type Account struct {
	// keys holds its annotations in a Namespace, since that type remembers when each changed.
	keys    *Namespace
	created Instant
}

// NewAccount reduces a ServiceAccount.
func NewAccount(account *corev1.ServiceAccount) *Account {
	annotations := maps.Clone(account.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	meta := metav1.ObjectMeta{UID: account.UID, Annotations: annotations, ManagedFields: account.ManagedFields}
	return &Account{keys: NewNamespace(&corev1.Namespace{ObjectMeta: meta}), created: Instant(account.CreationTimestamp.Unix())}
}

// Annotated tells whether there is an account, and it has any annotation.
func (a *Account) Annotated() bool { return a != nil && !a.keys.Annotations.Equal(cel.Pairs{}) }

// WithChangesSince returns the account with a record of which annotations changed since its earlier version,
// and when. It returns earlier if none did.
func (a *Account) WithChangesSince(earlier *Account, now time.Time, pods iter.Seq[*Pod]) *Account {
	if a == nil || earlier == nil {
		return a
	}
	keys := a.keys.WithChangesSince(earlier.keys, now, pods)
	if keys == earlier.keys {
		return earlier
	}
	return &Account{keys: keys, created: a.created}
}

// WithAccounts returns the namespace, which may be nil, with all of its ServiceAccounts known.
func (n *Namespace) WithAccounts(all map[string]*Account) *Namespace {
	if n == nil {
		return nil
	}
	next := *n
	next.Accounts, next.accounts = map[string]cel.Pairs{}, map[string]*Account{}
	for name, account := range all {
		if account.Annotated() {
			next.Accounts[name], next.accounts[name] = account.keys.Annotations, account
		}
	}
	return &next
}

// WithoutAccounts returns the namespace, which may be nil, with none of them known.
func (n *Namespace) WithoutAccounts() *Namespace {
	if n == nil {
		return nil
	}
	next := *n
	next.Accounts, next.accounts = nil, nil
	return &next
}

// AccountBefore returns an account's annotations as they were when a pod was
// created, and whether they are known to have changed since. The arguments are those of Before.
func (n *Namespace) AccountBefore(name string, created Instant, uid types.UID, doubtAfter Instant) (annotations cel.Pairs, changed bool) {
	account := n.accounts[name]
	if account == nil {
		return annotations, false
	}
	if account.created > created { // the pod was admitted with an earlier account of that name
		return annotations, true
	}
	if earlier := account.keys.Before(created, uid, doubtAfter); earlier != nil {
		return earlier.Annotations, true
	}
	return account.keys.Annotations, false
}

// AccountWatch is the state of the watch on ServiceAccounts.
type AccountWatch struct {
	// Listed tells that the namespaces hold their accounts.
	Listed bool
	// Forbidden tells that the latest list was refused.
	Forbidden bool
}

// ReadAccounts tells whether any requirement has serviceAccountAnnotation.
func (rs *Requirements) ReadAccounts() bool {
	return slices.ContainsFunc(rs.Active, func(r *Requirement) bool { return r.Rule().ReadsAccount() })
}

// WithAccountWatch returns the requirements as they are with the watch in that state: rs itself, if it is already.
func (rs *Requirements) WithAccountWatch(state AccountWatch) *Requirements {
	if rs.AccountWatch == state {
		return rs
	}
	next := *rs
	next.AccountWatch = state
	next.rebase()
	return &next
}
