package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// read fills the snapshot with the cluster's workloads or the manifests', and with what the requirements need besides.
func (p *planner) read(ctx context.Context) error {
	readWorkloads := p.readCluster
	if p.manifests != nil {
		readWorkloads = p.applyManifests
	}
	if err := readWorkloads(ctx); err != nil {
		return err
	}
	return errors.Join(p.readAccounts(ctx, p.requirements), p.readServices(ctx))
}

// readCluster reads the workloads, and what healing depends on.
func (p *planner) readCluster(ctx context.Context) error {
	if err := p.Load(ctx, func(*corev1.Pod) {}); err != nil {
		return err
	}
	in := client.InNamespace(p.Namespace)
	budgets := apiclient.Each(ctx, p.Client, &policyv1.PodDisruptionBudgetList{}, func(pdb *policyv1.PodDisruptionBudget) {
		p.Cache.SetBudget(client.ObjectKeyFromObject(pdb), model.NewBudget(pdb))
	}, in)
	quotas := apiclient.Each(ctx, p.Client, &corev1.ResourceQuotaList{}, func(quota *corev1.ResourceQuota) {
		p.Cache.SetQuota(client.ObjectKeyFromObject(quota), model.NewQuota(quota))
	}, in)
	nodes := apiclient.Each(ctx, p.Client, &corev1.NodeList{}, func(node *corev1.Node) { p.Cache.SetNode(node.Name, model.NewNode(node)) })
	reports := apiclient.Each(ctx, p.Client, &v1alpha1.SidecarReportList{}, func(report *v1alpha1.SidecarReport) {
		p.reports[model.ReportedWorkload(report)] = report
	}, in)
	if kube.IsNotInstalled(reports) {
		reports = nil
	}
	return errors.Join(
		p.NoteForbidden(budgets, "PodDisruptionBudgets", "healing is planned as if there were none"),
		p.NoteForbidden(quotas, "ResourceQuotas", "healing is planned as if each had room for every replacement"),
		p.NoteForbidden(nodes, "nodes", "healing is planned as if every pod could be replaced"),
		p.NoteForbidden(reports, "SidecarReports", "healing is planned as if none had been tried"),
	)
}

// readAccounts reads the ServiceAccounts, if a requirement needs them.
func (p *planner) readAccounts(ctx context.Context, requirements *model.Requirements) error {
	if !requirements.ReadAccounts() {
		return nil
	}
	namespaces := []string{p.Namespace}
	switch {
	case p.Client == nil:
		namespaces = nil
	case p.manifests != nil:
		namespaces = slices.Sorted(maps.Keys(p.manifests.storedNamespaces))
	}
	accounts := map[client.ObjectKey]*corev1.ServiceAccount{}
	if err := p.ListAccounts(ctx, accounts, namespaces...); err != nil {
		if apierrors.IsForbidden(err) && !p.allPresets {
			p.Gap = errors.New("not every requirement was checked, since you may not list ServiceAccounts")
		}
		return p.NoteForbidden(err, "ServiceAccounts", "requirements with serviceAccountAnnotation are not checked")
	}
	if p.manifests != nil {
		p.manifests.applyAccounts(accounts)
	}
	for key, account := range accounts {
		p.Cache.SetAccount(key, model.NewAccount(account))
	}
	p.Cache.KnowAccounts(true)
	return nil
}

// readServices lets a forecast name the cause that the controller would.
func (p *planner) readServices(ctx context.Context) error {
	for _, r := range p.requirements.Active {
		ref := r.Spec().Injector.Service
		if ref == nil || p.Client == nil {
			continue
		}
		service, err := p.ReadService(ctx, *ref)
		if err != nil {
			return err
		}
		p.services[r.Name] = service
	}
	return nil
}

// readCalled adds the pods that the controller would never refuse, since the API server calls them.
func (p *planner) readCalled(ctx context.Context) *model.Requirements {
	pods, err := cache.ReadCalled(ctx, p.Client, p.HasNamespace)
	if err := p.NoteForbidden(err, "webhook configurations, CRDs, APIServices and their Services", "the pods that the API server calls may be shown as Blocked, though they never are"); err != nil {
		p.Gap = err
	}
	return p.requirements.WithCalled(pods)
}
