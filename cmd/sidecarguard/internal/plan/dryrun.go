package plan

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// dryRun is a probe as the controller makes it, with what plan finds out besides.
type dryRun struct {
	*dryrun.Probe
	// wants names the requirements whose values were hashed.
	wants []string
	// deployment is set where a Deployment of the manifests was sent through its injector first.
	deployment *deploymentWrite
	// missingAccount names a ServiceAccount that only the manifests have, for which default stood in.
	missingAccount string
	// blockedBy names a requirement whose policy would refuse a real pod before the refusal that the probe met.
	blockedBy string
	// maybeCaller tells that the rule that refused the probe may be about who creates the pod.
	maybeCaller bool
}

// deploymentWrite is a dry run of applying a Deployment.
type deploymentWrite struct {
	// before is the cluster's, if it has one, and after is the manifest as admission left it.
	before, after *appsv1.Deployment
	took          time.Duration
	err           error
}

// try makes a dry run of the next pod of an owner or a manifest. It makes no canary.
func (p *planner) try(ctx context.Context, request model.ProbeRequest, source client.Object) *dryRun {
	// The requests that come before and after the probe share its limit.
	ctx, cancel := context.WithTimeout(ctx, dryrun.Timeout)
	defer cancel()
	var run *dryRun
	if p.manifests == nil {
		run = &dryRun{Probe: cluster.Try(ctx, p.runner, request, source)}
	} else {
		run = p.tryManifest(ctx, request, source)
	}
	run.wants = request.Wants
	if run.Result.Outcome == model.Refused && run.Sent != nil {
		p.lookIntoRefusal(ctx, run)
	}
	return run
}

// dryRunAnswers tells whether the forecast's dry run is the one that a request of the controller's asks for.
func (c *candidate) dryRunAnswers(request model.ProbeRequest) bool {
	return c.dryRun != nil && !request.Reinject && request.Owner.SameTemplate(c.NextOwner()) &&
		!slices.ContainsFunc(request.Wants, func(name string) bool { return !slices.Contains(c.dryRun.wants, name) })
}

// tryManifest makes up for what the cluster does not have yet: the workload itself, and its ServiceAccount.
func (p *planner) tryManifest(ctx context.Context, request model.ProbeRequest, manifest client.Object) *dryRun {
	run := &dryRun{}
	switch typed := manifest.(type) {
	case *appsv1.StatefulSet:
		manifest = p.withStoredReplicas(ctx, typed)
	case *appsv1.Deployment:
		if request.Reinject {
			request.Owner, run.deployment = model.NewDeployment(typed), p.writeDeployment(ctx, typed)
			manifest = run.deployment.after
		}
	}
	try := func(source client.Object) *dryrun.Probe {
		if deployment, is := source.(*appsv1.Deployment); is && run.deployment != nil {
			return p.runner.TryInjected(ctx, request, deployment, run.deployment.err)
		}
		return cluster.Try(ctx, p.runner, request, source)
	}
	run.Probe = try(manifest)
	if run.Sent == nil || !apiclient.NoServiceAccount(run.Err) {
		return run
	}
	account := client.ObjectKey{Namespace: manifest.GetNamespace(), Name: run.Sent.Spec.ServiceAccountName}
	if p.manifests.accounts[account] == nil {
		return run
	}
	manifest = cluster.Copy(manifest)
	_, spec := cluster.PodParts(manifest)
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", ""
	run.Probe, run.missingAccount = try(manifest), account.Name
	if run.Admitted != nil { // the verdict is on the pod that the manifest describes
		run.Admitted.Spec.ServiceAccountName = account.Name
	}
	return run
}

// withStoredReplicas lets the pod find a name that is free where the cluster runs more replicas than the manifest asks for.
func (p *planner) withStoredReplicas(ctx context.Context, set *appsv1.StatefulSet) *appsv1.StatefulSet {
	var stored appsv1.StatefulSet
	if p.Client.Get(ctx, client.ObjectKeyFromObject(set), &stored) != nil {
		return set
	}
	set = set.DeepCopy()
	set.Spec.Replicas = new(max(ptr.Deref(set.Spec.Replicas, 1), ptr.Deref(stored.Spec.Replicas, 1), stored.Status.Replicas))
	return set
}

// writeDeployment creates or updates a manifest's Deployment in a dry run, which our policies let through.
func (p *planner) writeDeployment(ctx context.Context, manifest *appsv1.Deployment) *deploymentWrite {
	write, began := &deploymentWrite{after: manifest.DeepCopy()}, time.Now()
	metav1.SetMetaDataAnnotation(&write.after.ObjectMeta, v1alpha1.AnnotationProbe, "true")
	var stored appsv1.Deployment
	write.err = p.Client.Get(ctx, client.ObjectKeyFromObject(manifest), &stored)
	switch {
	case apierrors.IsNotFound(write.err):
		write.err = p.Client.Create(ctx, write.after, client.DryRunAll)
	case write.err == nil:
		write.before, write.after.UID = &stored, stored.UID
		write.err = p.Client.Update(ctx, write.after, client.DryRunAll)
	}
	write.took = time.Since(began)
	return write
}

// lookIntoRefusal finds out, by one more dry run, whether a real pod would meet the same refusal.
func (p *planner) lookIntoRefusal(ctx context.Context, run *dryRun) {
	pod := run.Sent.DeepCopy()
	if run.Result.ByRule {
		// A rule that admits the pod once it asks for nothing is not about the caller.
		pod.Labels, pod.Annotations = nil, nil
		_, err := dryrun.Create(ctx, p.Client, pod)
		run.maybeCaller = apiclient.RefusedByRule(err)
		return
	}
	// Without the probe's annotation the pod meets our policies, which come before a quota.
	delete(pod.Annotations, v1alpha1.AnnotationProbe)
	if err := p.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		run.blockedBy = model.Refusal(err.Error()).Requirement()
	}
}
