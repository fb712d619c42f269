package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// maxCopies bounds the operators whose last pod is remembered.
const maxCopies = 4096

// podCopy stands in for the template that an operator does not have.
type podCopy struct {
	pod *corev1.Pod
	// served names the requirements whose injector has served a copy of this operator's pods.
	served sets.Set[string]
}

func (r *Runner) copyOf(operator types.UID) podCopy {
	r.makeCopies.Do(func() { r.copies = lru.New(maxCopies) })
	stored, _ := r.copies.Get(operator)
	known, _ := stored.(podCopy)
	return known
}

// admitCopy probes with the pod that is to go. Any other probe takes the operator's newest pod or, past the last, the latest copy.
func (p *Probe) admitCopy(ctx context.Context) error {
	if p.request.Pod.Name != "" {
		live, err := ReadPod(ctx, p.runner.Client, p.request.Workload.Namespace, p.request.Pod)
		if err != nil || live == nil {
			return cmp.Or(err, errSuperseded)
		}
		p.Sent = Uninjected(p.requirements, p.request.Namespace, live)
		return p.admit(ctx, p.Sent)
	}
	known := p.runner.copyOf(p.request.Owner.UID)
	live, err := p.newestOperated(ctx, func(set model.Set, pod *model.Pod) bool { return pod.View == set.Owner.Template })
	switch {
	case err != nil:
		return err
	case live != nil:
		known.pod = Uninjected(p.requirements, p.request.Namespace, live)
		p.runner.copies.Add(p.request.Owner.UID, known)
	case known.pod == nil:
		p.Result.Unsure = p.request.Requirements()
		return nil
	}
	p.Sent = known.pod
	return p.admit(ctx, p.Sent)
}

// newestOperated reads the newest of the operator's pods that pass a test. It is nil if there is none.
func (p *Probe) newestOperated(ctx context.Context, test func(model.Set, *model.Pod) bool) (*corev1.Pod, error) {
	w := p.runner.Cache.Workload(p.request.Workload)
	if w == nil {
		return nil, nil
	}
	for _, set := range w.Sets {
		// Pods that differ in an annotation that is not kept share their view.
		slices.SortStableFunc(set.Pods, func(a, b *model.Pod) int { return cmp.Compare(b.Created, a.Created) })
		for _, pod := range set.Pods {
			if !set.Owner.Operator || !test(set, pod) {
				continue
			}
			if live, err := ReadPod(ctx, p.runner.Client, p.request.Workload.Namespace, pod.Reference()); err != nil || live != nil {
				return live, err
			}
		}
	}
	return nil, nil
}

// ReadPod gives nil for a pod that is gone. The account may list pods, but has no need to get one.
func ReadPod(ctx context.Context, c client.Reader, namespace string, pod v1alpha1.PodReference) (*corev1.Pod, error) {
	var found corev1.PodList
	if err := c.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{metav1.ObjectNameField: pod.Name}); err != nil {
		return nil, fmt.Errorf("reading pod %s: %w", pod.Name, err)
	}
	if len(found.Items) == 0 || found.Items[0].UID != pod.UID {
		return nil, nil
	}
	return &found.Items[0], nil
}

// tryAnotherCopy tells a pod that the injector skips from copies that it skips, and from an outage. It copies a pod that has the sidecar.
func (p *Probe) tryAnotherCopy(ctx context.Context) {
	if p.request.Pod.Name == "" || p.Result.Outcome != model.Admitted || len(p.Result.Lacking) == 0 {
		return
	}
	live, _ := p.newestOperated(ctx, func(_ model.Set, pod *model.Pod) bool {
		return slices.ContainsFunc(p.withOutcome(v1alpha1.TargetPod, pod.View.Object, cel.Compliant), p.Result.Lacks)
	})
	if live == nil {
		return
	}
	if admitted, err := Create(ctx, p.runner.Client, Uninjected(p.requirements, p.request.Namespace, live)); err == nil {
		served := p.withOutcome(v1alpha1.TargetPod, view(admitted), cel.Compliant)
		p.Result.OthersServed = slices.DeleteFunc(served, func(name string) bool { return !p.Result.Lacks(name) })
	}
}

// Uninjected returns a live pod as its operator may have sent it: less what
// is required, what says that it was injected, and what the cluster filled in.
func Uninjected(requirements *model.Requirements, namespace *model.Namespace, live *corev1.Pod) *corev1.Pod {
	pod := podOf(&corev1.PodTemplateSpec{ObjectMeta: live.ObjectMeta, Spec: live.Spec}, live.Namespace)
	pod.Finalizers, pod.Spec.NodeName, pod.Spec.EphemeralContainers = nil, "", nil
	owner := *metav1.GetControllerOf(live)
	owner.BlockOwnerDeletion = nil
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	// The live pod's name is taken.
	pod.GenerateName = live.GenerateName
	if pod.GenerateName == "" {
		pod.Name = strings.TrimRight(live.Name[:min(len(live.Name), maxGenerateName)], "-.") + "-copy"
	}
	unmergeLabelKeys(&pod.Spec)
	maps.DeleteFunc(pod.Annotations, saysInjected)
	maps.DeleteFunc(pod.Labels, saysInjected)
	for _, v := range compliance.Judge(requirements, v1alpha1.TargetPod, view(live), &namespace.Namespace) {
		requirements.Get(v.Requirement).Rule().Strip(&pod.Spec, v.Required)
	}
	return pod
}

// unmergeLabelKeys takes out of selectors what the API server added for matchLabelKeys. It would refuse to add that twice.
func unmergeLabelKeys(spec *corev1.PodSpec) {
	unmerge := func(selector *metav1.LabelSelector, keys []string) {
		if selector != nil {
			selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return slices.Contains(keys, e.Key) })
		}
	}
	unmergeTerms := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for _, term := range preferred {
			required = append(slices.Clip(required), term.PodAffinityTerm)
		}
		for _, term := range required {
			unmerge(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys))
		}
	}
	for _, spread := range spec.TopologySpreadConstraints {
		unmerge(spread.LabelSelector, spread.MatchLabelKeys)
	}
	if spec.Affinity == nil {
		return
	}
	if a := spec.Affinity.PodAffinity; a != nil {
		unmergeTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		unmergeTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

// saysInjected knows keys such as sidecar.istio.io/status, vault.hashicorp.com/agent-inject-status and dapr.io/sidecar-injected.
func saysInjected(key, _ string) bool {
	_, name, prefixed := strings.Cut(key, "/")
	return prefixed && (name == "status" || strings.HasSuffix(name, "inject-status") || strings.HasSuffix(name, "injected"))
}

// discountUnservedCopy lets a copy without the sidecar count only once a copy has been served.
func (p *Probe) discountUnservedCopy() {
	known, r := p.runner.copyOf(p.request.Owner.UID), &p.Result
	known.served = known.served.Clone().Insert(slices.Collect(maps.Keys(r.Present))...).Insert(r.OthersServed...)
	p.runner.copies.Add(p.request.Owner.UID, known)
	// What an injector left in the copy may clash with what it adds again.
	clashed := apiclient.InvalidFields(p.Err) != ""
	for _, name := range p.request.Requirements() {
		if !known.served.Has(name) && (clashed || r.Outcome == model.Admitted && r.Lacks(name)) {
			delete(r.Lacking, name)
			if !p.namespaceLeftOut(name) {
				delete(r.Causes, name)
			}
			r.Outcome, r.Unsure = model.Admitted, append(r.Unsure, name)
		}
	}
}

// namespaceLeftOut tells that the injector is called for no pod of the namespace, which holds whatever marks a copy has.
func (p *Probe) namespaceLeftOut(requirement string) bool {
	if !p.requirements.IsActive(requirement) || !p.runner.Webhooks.Known() {
		return false
	}
	router := diagnose.NewRouter(p.requirements.Get(requirement).Spec(), p.runner.Webhooks.All())
	return router != nil && router.LeavesOutAllOf(p.request.Namespace)
}
