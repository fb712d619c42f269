package plan

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const proxy = "proxy"

const mesh = `
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata: {name: mesh}
spec:
  annotation: {key: example.com/inject}
  requiredContainer: {name: proxy}
  remediation: {mode: Evict}
`

// replicaSet returns one that asks for the sidecar, with its pods. Each has the given containers beside its own.
func replicaSet(name string, pods, ready int, beside ...string) []client.Object {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}, Annotations: map[string]string{"example.com/inject": "true"}},
		Spec:       corev1.PodSpec{Containers: containers("app")},
	}
	longAgo := metav1.NewTime(time.Now().Add(-time.Hour))
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), CreationTimestamp: longAgo},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(pods)), Template: template},
	}
	objects := []client.Object{set}
	for i := range pods {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: corev1.PodSpec{Containers: append(containers("app"), containers(beside...)...)}}
		pod.Namespace, pod.Name, pod.UID, pod.CreationTimestamp = "shop", fmt.Sprint(name, "-", i), types.UID(fmt.Sprint(name, i)), longAgo
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		pod.Status.Phase = corev1.PodRunning
		if i < ready {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: longAgo}}
		}
		objects = append(objects, pod)
	}
	return objects
}

func containers(names ...string) (all []corev1.Container) {
	for _, name := range names {
		all = append(all, corev1.Container{Name: name, Image: name + ":1"})
	}
	return all
}

// planFor plans for a cluster whose admission adds these containers to each new pod.
func planFor(t *testing.T, objects []client.Object, added ...string) *Plan {
	t.Helper()
	webhook := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "injector"}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "injector", NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}}
	c := fake.NewClientBuilder().WithScheme(apiclient.Scheme()).
		WithObjects(append(objects, webhook, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})...).
		WithInterceptorFuncs(interceptor.Funcs{Create: func(_ context.Context, _ client.WithWatch, object client.Object, _ ...client.CreateOption) error {
			_, spec := cluster.PodParts(object)
			spec.Containers = append(spec.Containers, containers(added...)...)
			return nil
		}}).Build()
	plan, err := Run(t.Context(), Options{
		Client: c, Progress: terminal.NewProgress(io.Discard),
		Requirements: &requirement.Source{Paths: []string{files.Stdin}, Stdin: strings.NewReader(mesh)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestAContainerThatRunsBesideTheSidecarIsNoWrongName(t *testing.T) {
	for _, c := range []struct {
		running   []string
		wrongName bool
	}{
		{[]string{"logger"}, true},
		{[]string{"logger", proxy}, false},
	} {
		got := planFor(t, replicaSet("web", 1, 1, c.running...), "logger").Workloads[0]
		if got.NextPod != Uninjected || strings.Contains(got.Message, "gains container logger") != c.wrongName {
			t.Errorf("with %v running: got %+v, want Uninjected with a wrong name: %t", c.running, got.Forecast, c.wrongName)
		}
	}
}

func TestAWorkloadWithNoReadyPodHasNoneToSpare(t *testing.T) {
	var got []string
	for _, h := range planFor(t, slices.Concat(replicaSet("down", 2, 0), replicaSet("up", 2, 2)), proxy).Healing {
		got = append(got, h.Name+" "+h.Reason)
	}
	if want := []string{"up Evicting", "down Evicting"}; !slices.Equal(got, want) {
		t.Errorf("healed as %v, want %v", got, want)
	}
}

// silentClient answers no request within an hour, but refuses the first pod at once if it has a refusal.
type silentClient struct {
	client.Client
	refusal error
}

func (*silentClient) Get(ctx context.Context, _ client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	<-ctx.Done()
	return ctx.Err()
}

func (c *silentClient) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	if refusal := c.refusal; refusal != nil {
		c.refusal = nil
		return refusal
	}
	return c.Get(ctx, client.ObjectKey{}, object)
}

func TestAllRequestsForOneManifestShareOneLimit(t *testing.T) {
	named := metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: containers("app")}}
	for name, c := range map[string]struct {
		manifest client.Object
		refusal  error
	}{
		"Deployment":  {manifest: &appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{Template: template}}},
		"StatefulSet": {manifest: &appsv1.StatefulSet{ObjectMeta: named, Spec: appsv1.StatefulSetSpec{Template: template}}},
		"refused pod": {&corev1.Pod{ObjectMeta: named, Spec: template.Spec}, apierrors.NewBadRequest("exceeded quota")},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPlanner(t.Context(), Options{Client: &silentClient{refusal: c.refusal}, Manifests: &Manifests{}})
			p.runner = p.Runner(model.CompileRequirements(nil, cel.Scope{}, nil))
			began := time.Now()
			p.try(t.Context(), model.ProbeRequest{Namespace: model.NewNamespace(&corev1.Namespace{}), Reinject: name == "Deployment"}, c.manifest)
			if took := time.Since(began); took != dryrun.Timeout {
				t.Errorf("%s: gave up after %s, want %s", name, took, dryrun.Timeout)
			}
		})
	}
}
