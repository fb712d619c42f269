package plan

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// readCluster also reads what healing depends on.
func (p *previewer) readCluster(ctx context.Context) error {
	if err := p.ReadWorkloads(ctx, func(*corev1.Pod) {}); err != nil {
		return err
	}
	in := client.InNamespace(p.Namespace)
	_, budgets := cache.Pages(ctx, p.Client, &policyv1.PodDisruptionBudgetList{}, func(pdb *policyv1.PodDisruptionBudget) {
		p.Cache.SetBudget(client.ObjectKeyFromObject(pdb), model.NewBudget(pdb))
	}, in)
	_, nodes := cache.Pages(ctx, p.Client, &corev1.NodeList{}, func(node *corev1.Node) { p.Cache.SetNode(node.Name, model.NewNode(node)) })
	_, reports := cache.Pages(ctx, p.Client, &v1alpha1.SidecarReportList{}, func(report *v1alpha1.SidecarReport) {
		p.reports[model.ReportedWorkload(report)] = report
	}, in)
	return errors.Join(
		p.Without(budgets, "PodDisruptionBudgets", "healing is planned as if there were none"),
		p.Without(nodes, "nodes", "healing is planned as if every pod could be replaced"),
		p.Without(client.IgnoreNotFound(reports), "SidecarReports", "healing is planned as if none had been tried"),
	)
}

// readCalled adds the pods that the controller would never refuse, since the API server calls them.
func (p *previewer) readCalled(ctx context.Context) *model.Requirements {
	pods, err := cache.ReadCalled(ctx, p.Client, func(namespace string) bool { return p.Cache.Namespace(namespace) != nil })
	if err := p.Without(err, "webhook configurations, CRDs, APIServices and their Services", "the pods that the API server calls may be shown as Blocked, though they never are"); err != nil {
		p.Gap = err
	}
	return p.requirements.WithCalled(pods)
}

// readServices lets a forecast name the cause that the controller would.
func (p *previewer) readServices(ctx context.Context) (err error) {
	p.services = map[string]model.Service{}
	for _, r := range p.requirements.Active {
		if ref := r.Spec().Injector.Service; ref != nil && p.Client != nil {
			if p.services[r.Name], err = p.ReadService(ctx, *ref); err != nil {
				return err
			}
		}
	}
	return nil
}
