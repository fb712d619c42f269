package scan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// accountOf gives the annotations of a ServiceAccount, or nil if that is not known.
type accountOf func(namespace, name string) *cel.Pairs

// accountRules names the requirements with serviceAccountAnnotation.
func (s *scanner) accountRules() (names []string) {
	for _, rule := range s.rules[v1alpha1.TargetPod] {
		if rule.ReadsAccount() {
			names = append(names, rule.Name())
		}
	}
	return names
}

// noteUnknownAccounts says what was passed over.
func (s *scanner) noteUnknownAccounts(cause string) {
	if len(s.unchecked) == 0 {
		return
	}
	s.notes = append(s.notes, fmt.Sprintf("Not checked, since %s: %s.", cause, text.Some(slices.Sorted(maps.Keys(s.unchecked)), 10)))
	s.passOver(errors.New("not every pod was checked, since "+cause), s.uncheckedInUse)
}

// passOver notes a requirement that was not checked. A preset whose injector left no trace is no gap,
// or every dump of pods alone would fail.
func (s *scanner) passOver(cause error, inUse bool) {
	s.passedOver = cause
	if inUse {
		s.gap = cause
	}
}

// listAccounts takes an account that is not listed for one that asks for nothing, as the controller does.
func (l *lister) listAccounts(ctx context.Context) (accountOf, error) {
	unknown := func(string, string) *cel.Pairs { return nil }
	if len(l.accountRules()) == 0 {
		return unknown, nil
	}
	l.progress.Showf("Reading ServiceAccounts")
	annotated, plain := map[client.ObjectKey]*cel.Pairs{}, &cel.Pairs{}
	err := apiclient.Each(ctx, l.client, &corev1.ServiceAccountList{}, func(account *corev1.ServiceAccount) {
		if len(account.Annotations) > 0 {
			annotated[client.ObjectKeyFromObject(account)] = new(accountAnnotations(account))
		}
	}, client.InNamespace(l.namespace))
	if apierrors.IsForbidden(err) {
		return unknown, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing ServiceAccounts: %w", err)
	}
	return func(namespace, name string) *cel.Pairs {
		if found := annotated[client.ObjectKey{Namespace: namespace, Name: name}]; found != nil {
			return found
		}
		return plain
	}, nil
}

func accountAnnotations(account *corev1.ServiceAccount) cel.Pairs {
	delete(account.Annotations, corev1.LastAppliedConfigAnnotation)
	return cel.NewPairs(account.Annotations)
}

func (d *dump) readAccount(o *files.Object) error {
	var account corev1.ServiceAccount
	if use, err := d.decode(o, &account); !use {
		return err
	}
	d.accounts.add(&cel.Namespace{Name: account.Namespace + "/" + account.Name, Annotations: accountAnnotations(&account)}, o.At)
	return nil
}

// savedAccount is the one that was saved nearest to a place. One that is absent may just not have been saved.
func (d *dump) savedAccount(namespace, name string, at files.Position) *cel.Pairs {
	if len(d.accounts) == 0 {
		return nil
	}
	if saved := d.accounts.nearest(namespace+"/"+name, at); saved != nil && saved.rival == nil {
		return &saved.namespace.Annotations
	}
	return nil
}
