package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// readAccounts fills in the ServiceAccounts, if a requirement reads them. Those of the manifests are laid over the cluster's.
func (p *previewer) readAccounts(ctx context.Context) error {
	if !p.requirements.ReadAccounts() {
		return nil
	}
	accounts := map[client.ObjectKey]*corev1.ServiceAccount{}
	namespaces := []string{p.Namespace}
	switch {
	case p.Client == nil:
		namespaces = nil
	case p.Manifests != nil:
		namespaces = slices.Sorted(maps.Keys(p.stored))
	}
	if err := p.ListAccounts(ctx, accounts, namespaces...); err != nil {
		others := slices.ContainsFunc(p.requirements.Active, func(r *model.Requirement) bool { return !r.Rule().ReadsAccount() })
		if apierrors.IsForbidden(err) && !others {
			p.Gap = errors.New("nothing was checked, since you may not list ServiceAccounts")
		}
		return p.Without(err, "ServiceAccounts", "requirements with serviceAccountAnnotation are not checked")
	}
	if p.Manifests != nil {
		for key, given := range p.Manifests.ServiceAccounts {
			before := map[string]string{}
			if stored := accounts[key]; stored != nil {
				maps.Copy(before, stored.Annotations)
			}
			applied := &corev1.ServiceAccount{}
			applied.Annotations = maps.Clone(before)
			maps.Copy(applied.Annotations, given.Annotations)
			accounts[key], p.reannotated[key] = applied, !maps.Equal(before, applied.Annotations)
		}
	}
	for key, account := range accounts {
		p.Cache.SetAccount(key, model.NewAccount(account))
	}
	p.Cache.KnowAccounts(true)
	return nil
}
