package fleet

import (
	"context"
	"errors"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

type flavor string

const (
	plain    flavor = "plain"
	injected flavor = "injected"
	bare     flavor = "bare"
)

func (f flavor) key() string {
	if f == plain {
		return ""
	}
	return Annotation
}

// prototype holds objects that have been through the API server, and so have
// its defaults, a token volume and true managed fields.
type prototype struct {
	deployment *appsv1.Deployment
	set        *appsv1.ReplicaSet
	pod        *corev1.Pod
}

// Namespace creates a namespace that can take pods without a controller manager.
func Namespace(ctx context.Context, c *cluster.Cluster, name string) error {
	return errors.Join(
		c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}),
		client.IgnoreAlreadyExists(c.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}})))
}

func newPrototypes(ctx context.Context, c *cluster.Cluster, cni bool) (map[flavor]*prototype, error) {
	const namespace = "prototypes"
	err := Namespace(ctx, c, namespace)
	prototypes := map[flavor]*prototype{}
	for _, kind := range []flavor{plain, injected, bare} {
		if err == nil {
			prototypes[kind], err = newPrototype(ctx, client.WithFieldOwner(c.Client, "kube-controller-manager"), namespace, kind, cni)
		}
	}
	return prototypes, err
}

func newPrototype(ctx context.Context, c client.Client, namespace string, kind flavor, cni bool) (*prototype, error) {
	now := metav1.Now()
	deployment := Deployment(namespace, string(kind), kind.key(), Replicas)
	deployment.Annotations = map[string]string{revisionAnnotation: "1"}
	err := passThrough(ctx, c, deployment, func() {
		deployment.Status = appsv1.DeploymentStatus{
			ObservedGeneration: 1, Replicas: Replicas, UpdatedReplicas: Replicas, ReadyReplicas: Replicas, AvailableReplicas: Replicas,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable", LastUpdateTime: now, LastTransitionTime: now},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable", LastUpdateTime: now, LastTransitionTime: now},
			},
		}
	})
	if err != nil {
		return nil, err
	}

	set := replicaSet(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"deployment.kubernetes.io/desired-replicas": "10", "deployment.kubernetes.io/max-replicas": "13"}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: deployment.Spec.Replicas},
	}, deployment, oldReplicaSets+1)
	err = passThrough(ctx, c, set, func() {
		set.Status = appsv1.ReplicaSetStatus{ObservedGeneration: 1, Replicas: Replicas, FullyLabeledReplicas: Replicas, ReadyReplicas: Replicas, AvailableReplicas: Replicas}
	})
	if err != nil {
		return nil, err
	}

	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.GenerateName, pod.OwnerReferences = namespace, set.Name+"-", controlledBy(set, "ReplicaSet")
	if kind == injected {
		Inject(&pod.Spec)
	}
	if cni {
		maps.Copy(pod.Annotations, cniAnnotations(0))
	}
	return &prototype{deployment, set, pod}, passThrough(ctx, c, pod, func() { pod.Status = running(pod) })
}

// passThrough creates an object, writes its status and deletes it again.
func passThrough(ctx context.Context, c client.Client, object client.Object, setStatus func()) error {
	if err := c.Create(ctx, object); err != nil {
		return err
	}
	setStatus()
	return errors.Join(c.Status().Update(ctx, object), c.Delete(ctx, object))
}
