package controllers

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// readWorkloads fills the cache from lists. It must get the namespaces and the
// pods; any other refusal costs only what depends on it.
func (p *previewer) readWorkloads(ctx context.Context, eachPod func(*corev1.Pod)) error {
	if err := p.readNamespaces(ctx); err != nil {
		return err
	}
	in := client.InNamespace(p.Namespace)
	p.Progress("Reading pods")
	_, err := cache.Pages(ctx, p.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		p.cache.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
		eachPod(pod)
	}, in)
	if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	// Owners come after pods, so that none is too new to be known.
	for _, kind := range model.Kinds {
		p.Progress("Reading %ss", kind.Kind)
		_, err := cache.Pages(ctx, p.client, kind.NewList(), p.addOwner, in)
		if apierrors.IsForbidden(err) {
			p.Gap = fmt.Errorf("not every workload was looked at, since you may not list %ss", kind.Kind)
		}
		if err := p.without(err, kind.Kind+"s", "they and their pods are left out"); err != nil {
			return err
		}
	}
	return nil
}

// readCluster also reads what healing depends on.
func (p *previewer) readCluster(ctx context.Context) error {
	if err := p.readWorkloads(ctx, func(*corev1.Pod) {}); err != nil {
		return err
	}
	in := client.InNamespace(p.Namespace)
	_, budgets := cache.Pages(ctx, p.client, &policyv1.PodDisruptionBudgetList{}, func(pdb *policyv1.PodDisruptionBudget) {
		p.cache.SetBudget(client.ObjectKeyFromObject(pdb), model.NewBudget(pdb))
	}, in)
	_, nodes := cache.Pages(ctx, p.client, &corev1.NodeList{}, func(node *corev1.Node) { p.cache.SetNode(node.Name, model.NewNode(node)) })
	_, reports := cache.Pages(ctx, p.client, &v1alpha1.SidecarReportList{}, func(report *v1alpha1.SidecarReport) {
		p.reports[model.ReportedWorkload(report)] = report
	}, in)
	return errors.Join(
		p.without(budgets, "PodDisruptionBudgets", "healing is planned as if there were none"),
		p.without(nodes, "nodes", "healing is planned as if every pod could be replaced"),
		p.without(client.IgnoreNotFound(reports), "SidecarReports", "healing is planned as if none had been tried"),
	)
}

// without turns the refusal of a list into a note.
func (p *previewer) without(err error, what, consequence string) error {
	if apierrors.IsForbidden(err) {
		p.notef("You may not list %s, so %s.", what, consequence)
	} else if err != nil {
		return fmt.Errorf("listing %s: %w", what, err)
	}
	return nil
}

func (p *previewer) readNamespaces(ctx context.Context) error {
	add := func(ns *corev1.Namespace) { p.cache.SetNamespace(ns.Name, model.NewNamespace(ns)) }
	if p.Namespace != "" {
		var ns corev1.Namespace
		if err := p.client.Get(ctx, client.ObjectKey{Name: p.Namespace}, &ns); err != nil {
			return fmt.Errorf("reading the namespace: %w", err)
		}
		add(&ns)
		return nil
	}
	switch _, err := cache.Pages(ctx, p.client, &corev1.NamespaceList{}, add); {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("listing namespaces: %w; for one namespace, pass -n", err)
	case err != nil:
		return fmt.Errorf("listing namespaces: %w", err)
	}
	return nil
}

// addOwner keeps the whole object only where it may create another pod.
func (p *previewer) addOwner(object client.Object) {
	named, _ := TemplateOf(object)
	p.cache.SetOwner(named.ref(), cache.Describe(named.ref().GroupKind, object).Owner)
	if owner := ownerOf(object).Owner; owner != nil && owner.Template != nil {
		object.SetManagedFields(nil)
		p.owners[named.ref()] = object
	}
}

// readCalled adds the pods that the controller would never refuse, since the API server calls them.
func (p *previewer) readCalled(ctx context.Context) *model.Requirements {
	pods, err := cache.ReadCalled(ctx, p.client, func(namespace string) bool { return p.cache.Namespace(namespace) != nil })
	if err := p.without(err, "webhook configurations, CRDs, APIServices and their Services", "the pods that the API server calls may be shown as Blocked, though they never are"); err != nil {
		p.Gap = err
	}
	return p.requirements.WithCalled(pods)
}

// readServices lets a forecast name the cause that the controller would.
func (p *previewer) readServices(ctx context.Context) (err error) {
	p.services = map[string]model.Service{}
	for _, r := range p.requirements.Active {
		if ref := r.Spec().Injector.Service; ref != nil && p.client != nil {
			if p.services[r.Name], err = p.readService(ctx, *ref); err != nil {
				return err
			}
		}
	}
	return nil
}

// readService finds no fault in a Service that the user may not read.
func (p *previewer) readService(ctx context.Context, ref v1alpha1.ServiceReference) (model.Service, error) {
	var service corev1.Service
	var endpointSlices []*discoveryv1.EndpointSlice
	err := p.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &service)
	if err == nil {
		_, err = cache.Pages(ctx, p.client, &discoveryv1.EndpointSliceList{}, func(slice *discoveryv1.EndpointSlice) { endpointSlices = append(endpointSlices, slice) },
			client.InNamespace(ref.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: ref.Name})
	}
	switch {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return model.Service{Missing: apierrors.IsNotFound(err)}, nil
	case err != nil:
		return model.Service{}, fmt.Errorf("reading Service %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	state, _ := cache.DescribeService([]*corev1.Service{&service}, endpointSlices)
	return state, nil
}

func listWebhooks(ctx context.Context, reader client.Reader) ([]*admissionv1.MutatingWebhookConfiguration, error) {
	var webhooks []*admissionv1.MutatingWebhookConfiguration
	_, err := cache.Pages(ctx, reader, &admissionv1.MutatingWebhookConfigurationList{}, func(c *admissionv1.MutatingWebhookConfiguration) {
		webhooks = append(webhooks, c)
	})
	return webhooks, err
}
