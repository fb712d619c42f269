package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
)

const policiesResource, bindingsResource = "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"

// Injection maintains mutating policies. A cluster may lack them, and the
// controller the rights to them, so they are watched only once both are there.
type Injection struct {
	client    client.WithWatch
	discovery discovery.ServerResourcesInterface
	access    *apiclient.AccessReviewer
	namespace string
	policies  child[*admissionv1.MutatingAdmissionPolicy, admissionv1.MutatingAdmissionPolicySpec]
	bindings  child[*admissionv1.MutatingAdmissionPolicyBinding, admissionv1.MutatingAdmissionPolicyBindingSpec]

	wanted chan struct{}
	want   sync.Once
}

// NewInjection returns an Injection that dry-runs containers in the given namespace.
func NewInjection(c client.WithWatch, d discovery.ServerResourcesInterface, access *apiclient.AccessReviewer, namespace string) *Injection {
	in := &Injection{client: c, discovery: d, access: access, namespace: namespace, wanted: make(chan struct{})}
	in.policies.kind = "MutatingAdmissionPolicy"
	in.policies.store = cache.NewStore[*admissionv1.MutatingAdmissionPolicy](c, &admissionv1.MutatingAdmissionPolicyList{})
	in.policies.spec = func(p *admissionv1.MutatingAdmissionPolicy) *admissionv1.MutatingAdmissionPolicySpec { return &p.Spec }
	in.policies.selectors = func(s *admissionv1.MutatingAdmissionPolicySpec) *admissionv1.MatchResources {
		return s.MatchConstraints
	}
	in.bindings.kind = "MutatingAdmissionPolicyBinding"
	in.bindings.store = cache.NewStore[*admissionv1.MutatingAdmissionPolicyBinding](c, &admissionv1.MutatingAdmissionPolicyBindingList{})
	in.bindings.spec = func(b *admissionv1.MutatingAdmissionPolicyBinding) *admissionv1.MutatingAdmissionPolicyBindingSpec {
		return &b.Spec
	}
	return in
}

// Start watches until the context ends: at once if it can, to delete leftovers, else once a requirement can use it.
func (in *Injection) Start(ctx context.Context) error {
	if err := in.client.List(ctx, &admissionv1.MutatingAdmissionPolicyBindingList{}, client.Limit(1)); err != nil {
		select {
		case <-in.wanted:
		case <-ctx.Done():
			return nil
		}
	}
	var watches sync.WaitGroup
	watches.Go(func() { in.policies.store.Run(ctx) })
	watches.Go(func() { in.bindings.store.Run(ctx) })
	watches.Wait()
	return nil
}

// unsupported says why inject cannot be used, or waits until it can.
func (in *Injection) unsupported(ctx context.Context, requirement string) (why string, err error) {
	synced := func(context.Context) (bool, error) {
		return in.policies.store.Synced() && in.bindings.store.Synced(), nil
	}
	if ok, _ := synced(ctx); !ok {
		served, err := in.discovery.ServerResourcesForGroupVersion(admissionv1.SchemeGroupVersion.String())
		if err != nil {
			return "", fmt.Errorf("asking whether the API server has mutating policies: %w", err)
		}
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == policiesResource }) {
			return "spec.inject needs MutatingAdmissionPolicy, which came with Kubernetes 1.36. Upgrade the cluster, or remove spec.inject and use an injector.", nil
		}
	}
	for _, resource := range []string{policiesResource, bindingsResource} {
		for _, verb := range []string{"create", "patch", "update", "delete", "list", "watch"} {
			granted, err := in.access.Has(ctx, rightTo(verb, resource, cel.PolicyPrefix+requirement), "")
			if err != nil || !granted {
				return "The controller's account may not " + verb + " " + resource + ", which spec.inject needs. " + grantInject(requirement), err
			}
		}
	}
	in.want.Do(func() { close(in.wanted) })
	return "", wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, synced)
}

func grantInject(requirement string) string {
	return "Grant the rights, with the chart's rbac.inject or config/samples/inject-rights.yaml. If rbac.requirements is set, it must list " + requirement + "."
}

func (in *Injection) has(name string) bool { return in.policies.ours(name) || in.bindings.ours(name) }

// mayRemove asks afresh, since a grant that we remember may have been revoked.
func (in *Injection) mayRemove(ctx context.Context, name string) (bool, error) {
	for _, resource := range []string{policiesResource, bindingsResource} {
		right := rightTo("delete", resource, name)
		in.access.Forget(right, "")
		if granted, err := in.access.Has(ctx, right, ""); !granted {
			return false, err
		}
	}
	return true, nil
}

func (in *Injection) remove(ctx context.Context, st *state) error {
	name := cel.PolicyPrefix + st.name
	if err := st.awaitLoad(in.bindings.remove(ctx, in.client, st, name)); err != nil {
		return err
	}
	return st.awaitLoad(in.policies.remove(ctx, in.client, st, name))
}

// dryRun has the API server validate the container in a dry run, since it checks
// nothing of a patch until a tenant's pod meets it. It is done in our own
// namespace, which no policy of ours touches.
func (in *Injection) dryRun(ctx context.Context, inject *v1alpha1.Injection) error {
	app := corev1.Container{Name: "app", Image: "sidecarguard.invalid/never-runs:1"}
	if inject.Container.Name == app.Name {
		app.Name += "2"
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: in.namespace, Name: "sidecarguard-inject"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{app, inject.Container}, Volumes: inject.Volumes},
	}
	path := "spec.containers[1]"
	if p := inject.Container.RestartPolicy; p != nil && *p == corev1.ContainerRestartPolicyAlways {
		pod.Spec.Containers, pod.Spec.InitContainers, path = pod.Spec.Containers[:1], pod.Spec.Containers[1:], "spec.initContainers[0]"
	}
	err := in.client.Create(ctx, pod.DeepCopy(), client.DryRunAll)
	switch {
	case apiclient.InvalidFields(err) != "":
		return apierrors.NewBadRequest(strings.NewReplacer(path, "spec.inject.container", "spec.volumes", "spec.inject.volumes").Replace(apiclient.InvalidFields(err)))
	case apiclient.Denied(err):
		return fmt.Errorf("trying out spec.inject: %w", err)
	case apiclient.Refused(err):
		return nil // admission in our namespace, such as a quota, says nothing of the container
	}
	return err
}

// inject puts a rule's mutating policy in force, and tells whether its validating policy may be written next.
// A pod is never refused under a rule other than the one that injects it.
func (s *Syncer) inject(ctx context.Context, st *state, rule *cel.Rule, validating *admissionv1.ValidatingAdmissionPolicy) (o Outcome, proceed bool, err error) {
	in := s.injection
	policy, binding := rule.Injection()
	if policy == nil {
		return s.withdraw(ctx, st, rule, validating)
	}
	why, err := in.unsupported(ctx, st.name)
	if err != nil {
		return o, false, err
	}
	if why != "" {
		o = Outcome{Reason: v1alpha1.ReasonInjectionUnsupported, Message: why + " Until then nothing is refused or healed.", RequeueAt: time.Now().Add(retryInterval)}
		return o, false, s.removeValidation(ctx, st)
	}
	policy.OwnerReferences, binding.OwnerReferences = st.ownedByRequirement(), st.ownedByCRD()
	refusalChanges := !st.sameRule && rule.Binding() != nil && s.policies.differs(st, validating) == material
	if !st.sameRule && in.policies.differs(st, policy) == material && !time.Now().Before(st.stepAt) {
		if err := in.dryRun(ctx, rule.Spec().Inject); err != nil {
			return o, false, err
		}
		if refusalChanges {
			// Refusal is suspended only for a policy that the API server will take.
			if err := in.policies.apply(ctx, in.client, policy.DeepCopy(), client.DryRunAll); err != nil {
				return o, false, writeError("trying out", in.policies.kind, policy.Name, err)
			}
			if err := st.delayNextStep(s.bindings.remove(ctx, s.client, st, policy.Name)); err != nil {
				return o, false, err
			}
		}
	}
	if !time.Now().Before(st.stepAt) {
		if err := st.delayNextStep(in.policies.ensure(ctx, s.client, st, policy)); err != nil {
			return o, false, err
		}
		if err := st.delayNextStep(in.bindings.ensure(ctx, s.client, st, binding)); err != nil {
			return o, false, err
		}
	}
	due := st.stepAt
	if refusalChanges && st.rule == nil && st.loadedAt.After(due) {
		due = st.loadedAt // an earlier leader may have written the injection just now
	}
	if time.Now().Before(due) {
		return Outcome{Reason: v1alpha1.ReasonPending, Message: "Waiting for the API server to load the injection.", RequeueAt: due}, false, nil
	}
	return o, true, nil
}

// withdraw removes the mutating policy, since the rule has no spec.inject. Where the validating
// policy changes too, the old one is unbound first, or it would refuse the pods that were injected.
func (s *Syncer) withdraw(ctx context.Context, st *state, rule *cel.Rule, validating *admissionv1.ValidatingAdmissionPolicy) (o Outcome, proceed bool, err error) {
	if !s.injection.has(validating.Name) {
		return o, true, s.injection.remove(ctx, st)
	}
	// Refusal is suspended only for an injection that can be ended.
	granted, err := s.injection.mayRemove(ctx, validating.Name)
	if err != nil {
		return o, false, err
	}
	if !granted {
		message := "The injection cannot be ended, since the controller's account may not delete mutating policies. The last good spec stays in force, and nothing is healed. " + grantInject(st.name)
		return Outcome{Reason: v1alpha1.ReasonPolicyRejected, Message: message, RequeueAt: time.Now().Add(retryInterval)}, false, s.lowerAction(ctx, st, rule)
	}
	if rule.Spec().Admission.Action != v1alpha1.ActionDeny || s.policies.differs(st, validating) == material {
		if err := st.delayNextStep(s.bindings.remove(ctx, s.client, st, validating.Name)); err != nil {
			return o, false, err
		}
		if time.Now().Before(st.stepAt) {
			return Outcome{Reason: v1alpha1.ReasonPending, Message: "Waiting for the API server to stop refusing pods, before the injection is removed.", RequeueAt: st.stepAt}, false, nil
		}
	}
	return o, true, s.injection.remove(ctx, st)
}

// delayNextStep takes the result of a write, and delays the next until the API server will have loaded it.
func (st *state) delayNextStep(reload bool, err error) error {
	if reload {
		st.stepAt = time.Now().Add(loadTime)
	}
	return err
}
