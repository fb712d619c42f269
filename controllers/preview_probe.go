package controllers

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/probe"
)

// trial is one probe. It is also the client of the probe's Runner: it supplies
// the owner, which the cluster need not have, and keeps what was sent and admitted.
type trial struct {
	client.Client
	// manifests is nil where the owner is the cluster's.
	manifests *Manifests
	owner     client.Object
	// pod is set where the owner only stands in for it.
	pod *corev1.Pod

	result         model.ProbeResult
	sent, admitted *corev1.Pod
	// applied is a Deployment of the manifests as its injector left it, and replaced the one that the cluster has.
	applied, replaced *appsv1.Deployment
	// account names a ServiceAccount that only the manifests have, for which the default one stood in.
	account string
	// blockedBy names a requirement whose policy comes before the refusal that the probe met.
	blockedBy string
	// maybeCaller tells that the rule that refused the probe may be about who creates the pod.
	maybeCaller bool
}

// ownerOf describes an owner as it is when it next creates a pod. A pod gets a ReplicaSet to stand in.
func ownerOf(object client.Object) cache.Live {
	switch typed := object.(type) {
	case *corev1.Pod:
		object = &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: typed.Namespace, Name: typed.Name, UID: typed.UID},
			Spec:       appsv1.ReplicaSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: typed.ObjectMeta, Spec: typed.Spec}},
		}
	case *batchv1.Job:
		resumed := *typed
		resumed.Spec.Suspend = nil
		object = &resumed
	}
	named, _ := TemplateOf(object)
	return cache.Describe(named.ref().GroupKind, object)
}

// try probes as the controller does, but makes no canary.
func (p *previewer) try(ctx context.Context, object client.Object, request model.ProbeRequest) *trial {
	owner := ownerOf(object)
	t := &trial{Client: p.client, manifests: p.Manifests, owner: owner.Object}
	t.pod, _ = object.(*corev1.Pod)
	request.Owner = owner.Owner
	runner := &probe.Runner{Client: t, Cache: p.cache, Requirements: func() *model.Requirements { return p.requirements }}
	if t.result = runner.Run(ctx, request); t.result.Outcome == model.Refused && t.sent != nil {
		t.lookIntoRefusal(ctx)
	}
	return t
}

// Get gives the Runner its owner.
func (t *trial) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if reflect.TypeOf(into) != reflect.TypeOf(t.owner) || key != client.ObjectKeyFromObject(t.owner) {
		return t.Client.Get(ctx, key, into, options...)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(t.owner.DeepCopyObject()).Elem())
	// The pod's name must be free, and the cluster may run more replicas than the manifest asks for.
	var stored appsv1.StatefulSet
	if set, numbered := into.(*appsv1.StatefulSet); numbered && t.manifests != nil && t.Client.Get(ctx, key, &stored) == nil {
		set.Spec.Replicas = new(max(ptr.Deref(set.Spec.Replicas, 1), ptr.Deref(stored.Spec.Replicas, 1), stored.Status.Replicas))
	}
	return nil
}

// Patch sends a Deployment through its injector. One of the manifests is sent whole, in a dry run.
func (t *trial) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	deployment, is := object.(*appsv1.Deployment)
	if !is || t.manifests == nil {
		return t.Client.Patch(ctx, object, patch, options...)
	}
	metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, v1alpha1.AnnotationProbe, "true")
	var stored appsv1.Deployment
	err := t.Client.Get(ctx, client.ObjectKeyFromObject(deployment), &stored)
	switch {
	case apierrors.IsNotFound(err):
		err = t.Client.Create(ctx, deployment, client.DryRunAll)
	case err == nil:
		t.replaced, deployment.UID = &stored, stored.UID
		err = t.Update(ctx, deployment, client.DryRunAll)
	}
	if err == nil {
		t.applied = deployment
	}
	return err
}

// Create makes the Runner's dry run of a pod.
func (t *trial) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return t.Client.Create(ctx, object, options...)
	}
	if t.pod != nil {
		if pod.OwnerReferences = t.pod.OwnerReferences; t.sent == nil { // a second try is for a name that was taken
			pod.Name = t.pod.Name
		}
	}
	t.sent = pod.DeepCopy()
	err := t.Client.Create(ctx, pod, options...)
	account := client.ObjectKey{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}
	if apiclient.NoServiceAccount(err) && t.manifests != nil && t.manifests.ServiceAccounts[account] != nil {
		t.account, pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = account.Name, "", ""
		t.sent = pod.DeepCopy()
		err = t.Client.Create(ctx, pod, options...)
		pod.Spec.ServiceAccountName = account.Name
	}
	if err == nil {
		t.admitted = pod
	}
	return err
}

// lookIntoRefusal finds out, by one more dry run, whether a real pod would meet the same refusal.
func (t *trial) lookIntoRefusal(ctx context.Context) {
	pod := t.sent.DeepCopy()
	if t.result.ByRule {
		// A rule that admits the pod once it asks for nothing is not about the caller.
		pod.Labels, pod.Annotations = nil, map[string]string{v1alpha1.AnnotationProbe: "true"}
		t.maybeCaller = apiclient.RefusedByRule(t.Client.Create(ctx, pod, client.DryRunAll))
		return
	}
	// Our policies let a probe through, but come before a quota.
	delete(pod.Annotations, v1alpha1.AnnotationProbe)
	if err := t.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		t.blockedBy = model.Refusal(err.Error()).Requirement()
	}
}
