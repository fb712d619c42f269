package cache

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Accounts is a Runner that watches ServiceAccounts, but only while a requirement reads them.
type Accounts struct {
	Client       client.WithWatch
	Requirements *Requirements
	Cache        *Cache
}

// Synced does not wait for a list that is forbidden, or one missing right would stop all other work.
func (a *Accounts) Synced() bool {
	if !a.Requirements.Synced() {
		return false
	}
	current := a.Requirements.Current()
	return !current.ReadAccounts() || current.AccountWatch != model.AccountWatch{}
}

// Run implements Runner.
func (a *Accounts) Run(ctx context.Context) {
	var stop func()
	a.Requirements.Follow(ctx, func(current *model.Requirements) {
		switch needed := current.ReadAccounts(); {
		case needed && stop == nil:
			stop = a.watch(ctx)
		case !needed && stop != nil:
			stop()
			stop = nil
		}
	})
	if stop != nil {
		stop()
	}
}

func (a *Accounts) watch(ctx context.Context) (stop func()) {
	refused := func() { a.Requirements.setAccountWatch(model.AccountWatch{Forbidden: true}) }
	accounts := reflector(notingRefusal{a.Client, refused}, &corev1.ServiceAccountList{}, model.NewAccount, a.Cache.SetAccount, a.Cache.accountKeys)
	accounts.Listed = func() {
		a.Cache.KnowAccounts(true)
		a.Requirements.setAccountWatch(model.AccountWatch{Listed: true})
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		accounts.Run(ctx)
	}()
	return func() {
		cancel()
		<-stopped
		a.Requirements.setAccountWatch(model.AccountWatch{})
		a.Cache.KnowAccounts(false)
	}
}

// notingRefusal tells of each list that is forbidden, which a reflector only logs.
type notingRefusal struct {
	client.WithWatch
	refused func()
}

func (n notingRefusal) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := n.WithWatch.List(ctx, list, options...)
	if apierrors.IsForbidden(err) {
		n.refused()
	}
	return err
}

func (r *Requirements) setAccountWatch(state model.AccountWatch) {
	r.change(func(current *model.Requirements) *model.Requirements { return current.WithAccountWatch(state) })
}

// SetAccount stores a ServiceAccount. Verdicts read it from KnowAccounts on.
func (c *Cache) SetAccount(key Key, account *model.Account) {
	c.edit(key.Namespace, func(s *namespaced) []model.Ref {
		old := s.accounts[key.Name]
		account = account.WithChangesSince(old, time.Now(), maps.Values(s.pods))
		if account == old {
			return nil
		}
		if s.accounts == nil {
			s.accounts = map[string]*model.Account{}
		}
		s.accounts[key.Name] = account
		if account == nil {
			delete(s.accounts, key.Name)
		}
		if !c.accountsKnown || !old.Annotated() && !account.Annotated() {
			return nil
		}
		s.namespace = s.namespace.WithAccounts(s.accounts)
		return s.appendWorkloads(nil)
	})
}

// KnowAccounts says that all ServiceAccounts have been stored, or else drops them. It announces no workload.
func (c *Cache) KnowAccounts(known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known && c.accountsKnown {
		return
	}
	c.accountsKnown = known
	for _, s := range c.namespaces {
		if known {
			s.namespace = s.namespace.WithAccounts(s.accounts)
		} else {
			s.namespace, s.accounts = s.namespace.WithoutAccounts(), nil
		}
	}
}

func (c *Cache) accountKeys() []Key {
	return c.keys(func(s *namespaced, add func(string)) {
		for name := range s.accounts {
			add(name)
		}
	})
}

// LoadAccounts returns a namespace with its ServiceAccounts as the API server has them now.
func LoadAccounts(ctx context.Context, reader client.Reader, namespace *model.Namespace) (*model.Namespace, error) {
	all := map[string]*model.Account{}
	_, err := apiclient.EachConsistent(ctx, reader, &corev1.ServiceAccountList{}, func(account *corev1.ServiceAccount) {
		all[account.Name] = model.NewAccount(account)
	}, client.InNamespace(namespace.Name))
	if err != nil {
		return namespace, fmt.Errorf("listing ServiceAccounts: %w", err)
	}
	return namespace.WithAccounts(all), nil
}
