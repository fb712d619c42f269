package cluster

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

// Trial is one probe. It is also the client of the probe's Runner: it supplies
// the owner, which the cluster need not have, and keeps what was sent and admitted.
type Trial struct {
	client.Client
	// manifests is nil where the owner is the cluster's.
	manifests map[client.ObjectKey]*corev1.ServiceAccount
	owner     client.Object
	// pod is set where the owner only stands in for it.
	pod *corev1.Pod

	Result         model.ProbeResult
	Sent, Admitted *corev1.Pod
	// Applied is a Deployment of the manifests as its injector left it, and replaced the one that the cluster has.
	Applied, Replaced *appsv1.Deployment
	// Account names a ServiceAccount that only the manifests have, for which the default one stood in.
	Account string
	// BlockedBy names a requirement whose policy comes before the refusal that the probe met.
	BlockedBy string
	// MaybeCaller tells that the rule that refused the probe may be about who creates the pod.
	MaybeCaller bool
}

// OwnerOf describes an owner as it is when it next creates a pod. A pod gets a ReplicaSet to stand in.
func OwnerOf(object client.Object) cache.Live {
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
	return cache.Describe(named.Ref().GroupKind, object)
}

// Try probes as the controller does, but makes no canary.
func (s *Snapshot) Try(ctx context.Context, requirements *model.Requirements, manifests map[client.ObjectKey]*corev1.ServiceAccount, object client.Object, request model.ProbeRequest) *Trial {
	owner := OwnerOf(object)
	t := &Trial{Client: s.Client, manifests: manifests, owner: owner.Object}
	t.pod, _ = object.(*corev1.Pod)
	request.Owner = owner.Owner
	runner := &probe.Runner{Client: t, Cache: s.Cache, Requirements: func() *model.Requirements { return requirements }}
	if t.Result = runner.Run(ctx, request); t.Result.Outcome == model.Refused && t.Sent != nil {
		t.lookIntoRefusal(ctx)
	}
	return t
}

// Get gives the Runner its owner.
func (t *Trial) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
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
func (t *Trial) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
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
		t.Replaced, deployment.UID = &stored, stored.UID
		err = t.Update(ctx, deployment, client.DryRunAll)
	}
	if err == nil {
		t.Applied = deployment
	}
	return err
}

// Create makes the Runner's dry run of a pod.
func (t *Trial) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return t.Client.Create(ctx, object, options...)
	}
	if t.pod != nil {
		if pod.OwnerReferences = t.pod.OwnerReferences; t.Sent == nil { // a second try is for a name that was taken
			pod.Name = t.pod.Name
		}
	}
	t.Sent = pod.DeepCopy()
	err := t.Client.Create(ctx, pod, options...)
	account := client.ObjectKey{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}
	if apiclient.NoServiceAccount(err) && t.manifests[account] != nil {
		t.Account, pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = account.Name, "", ""
		t.Sent = pod.DeepCopy()
		err = t.Client.Create(ctx, pod, options...)
		pod.Spec.ServiceAccountName = account.Name
	}
	if err == nil {
		t.Admitted = pod
	}
	return err
}

// lookIntoRefusal finds out, by one more dry run, whether a real pod would meet the same refusal.
func (t *Trial) lookIntoRefusal(ctx context.Context) {
	pod := t.Sent.DeepCopy()
	if t.Result.ByRule {
		// A rule that admits the pod once it asks for nothing is not about the caller.
		pod.Labels, pod.Annotations = nil, map[string]string{v1alpha1.AnnotationProbe: "true"}
		t.MaybeCaller = apiclient.RefusedByRule(t.Client.Create(ctx, pod, client.DryRunAll))
		return
	}
	// Our policies let a probe through, but come before a quota.
	delete(pod.Annotations, v1alpha1.AnnotationProbe)
	if err := t.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		t.BlockedBy = model.Refusal(err.Error()).Requirement()
	}
}
