package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// Replicas is the number of pods in each Deployment, unless the fleet is Varied.
const Replicas = 10

const (
	appsPerNamespace = 20
	// 150,000 pods then run on 5,000 nodes, which are both of Kubernetes' limits.
	appsPerNode        = 3
	oldReplicaSets     = 2
	revisionAnnotation = "deployment.kubernetes.io/revision"
)

// Fleet is a number of settled Deployments, counted from 0, with their
// ReplicaSets, pods, namespaces and nodes.
type Fleet struct {
	// Asks chooses the Deployments that ask for the sidecar, and Bare those of them whose pods lack it.
	Asks, Bare func(app int) bool
	// CNI gives each pod annotations of its own.
	CNI bool
	// Varied gives the workloads between one and six pods, and makes some of them StatefulSets and CronJobs.
	Varied bool
	// Key, if set, is the annotation by which a Deployment asks.
	Key func(app int) string

	// Apps, Asking and Violating count the workloads that are loaded, and Pods their pods.
	Apps, Asking, Violating, Pods int

	podBytes   int
	prototypes map[flavor]*prototype
}

// Name is a Deployment's namespace and name.
func Name(app int) (namespace, name string) {
	return fmt.Sprintf("team-%04d", app/appsPerNamespace), fmt.Sprintf("service-%05d", app)
}

// KeyOf is the annotation by which a workload asks, or empty.
func (f *Fleet) KeyOf(app int) string {
	switch {
	case !f.Asks(app):
		return ""
	case f.Key != nil:
		return f.Key(app)
	}
	return Annotation
}

// PodBytes is the mean size of a pod as etcd stores it.
func (f *Fleet) PodBytes() int { return f.podBytes / f.Pods }

// Grow loads Deployments until there are this many. It writes them straight
// into etcd while the API server is stopped, so nothing else should be running.
func (f *Fleet) Grow(ctx context.Context, c *cluster.Cluster, apps int) (err error) {
	if f.prototypes == nil {
		if f.prototypes, err = newPrototypes(ctx, c, f.CNI); err != nil {
			return fmt.Errorf("making the fleet's prototypes: %w", err)
		}
	}
	c.APIServer.Stop()
	store := newStore(ctx, c.EtcdURL())
	for ; f.Apps < apps && store.working(); f.Apps++ {
		f.put(store, f.Apps)
	}
	if err := store.close(); err != nil {
		return fmt.Errorf("loading etcd: %w", err)
	}
	// The API server decodes every object before it is ready, which can outlast one wait.
	err = c.APIServer.Start(ctx)
	for tries := 0; err != nil && tries < 3; tries++ {
		err = c.APIServer.Process().Await(ctx, func(ctx context.Context) error {
			return c.Clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		})
	}
	return err
}

func (f *Fleet) put(store *store, app int) {
	namespace, name := Name(app)
	if app%appsPerNamespace == 0 {
		store.put("namespaces", fresh(&corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: namespace},
			Spec:       corev1.NamespaceSpec{Finalizers: []corev1.FinalizerName{corev1.FinalizerKubernetes}},
		}))
		store.put("serviceaccounts", fresh(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}))
	}
	nodeName := func(n int) string { return fmt.Sprintf("worker-%04d.example.com", n) }
	if app%appsPerNode == 0 {
		store.put("minions", fresh(node(nodeName(app/appsPerNode))))
	}
	kind := plain
	if f.Asks(app) {
		kind = injected
		f.Asking++
	}
	replicas, ownerKind := f.shape(app)
	if kind == injected && replicas > 0 && f.Bare(app) {
		kind = bare
		f.Violating++
	}
	like := f.prototypes[kind]
	deployment := fresh(like.deployment.DeepCopy())
	deployment.Namespace, deployment.Name, deployment.Labels[AppLabel] = namespace, name, name
	deployment.Spec.Selector, deployment.Spec.Template, deployment.Spec.Replicas = Selector(name), Template(name, f.KeyOf(app)), &replicas
	counts := &deployment.Status
	counts.Replicas, counts.UpdatedReplicas, counts.ReadyReplicas, counts.AvailableReplicas = replicas, replicas, replicas, replicas
	owner, template := putOwners(store, ownerKind, deployment, like.set)

	for i := range int(replicas) {
		pod := fresh(like.pod.DeepCopy())
		pod.Namespace, pod.GenerateName = namespace, owner.Name+"-"
		pod.Name = pod.GenerateName + digest(name)[i:i+4] + strconv.Itoa(i)
		if ownerKind == statefulSet {
			pod.Name = pod.GenerateName + strconv.Itoa(i)
		}
		pod.OwnerReferences = []metav1.OwnerReference{owner}
		pod.Labels, pod.Annotations = template.Labels, maps.Clone(template.Annotations)
		if f.CNI {
			maps.Copy(pod.Annotations, cniAnnotations(f.Pods))
		}
		pod.Spec.NodeName = nodeName(max(0, app/appsPerNode-i))
		pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Env = template.Spec.Containers[0].Image, template.Spec.Containers[0].Env
		pod.Status = running(pod)
		f.podBytes += store.put("pods", pod)
		f.Pods++
	}
}

const statefulSet, cronJob = "StatefulSet", "CronJob"

// shape is the same in every run.
func (f *Fleet) shape(app int) (replicas int32, kind string) {
	if !f.Varied {
		return Replicas, ""
	}
	random := rand.New(rand.NewPCG(uint64(app), 0))
	kind = []string{statefulSet, statefulSet, cronJob, ""}[min(random.IntN(16), 3)]
	if kind == cronJob {
		return 0, kind
	}
	return []int32{1, 1, 1, 2, 2, 2, 3, 6}[random.IntN(8)], kind
}

// putOwners stores a Deployment with its ReplicaSets, or else its likeness of another kind. It returns what makes the pods.
func putOwners(store *store, kind string, d *appsv1.Deployment, like *appsv1.ReplicaSet) (metav1.OwnerReference, *corev1.PodTemplateSpec) {
	switch kind {
	case statefulSet:
		set := &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
		set.Status = appsv1.StatefulSetStatus{ObservedGeneration: set.Generation, Replicas: d.Status.Replicas, ReadyReplicas: d.Status.Replicas}
		store.put("statefulsets", set)
		return controlledBy(set, kind)[0], &set.Spec.Template
	case cronJob:
		job := &batchv1.CronJob{ObjectMeta: d.ObjectMeta, Spec: batchv1.CronJobSpec{Schedule: "0 3 * * *"}}
		job.Spec.JobTemplate.Spec.Template = d.Spec.Template
		job.Spec.JobTemplate.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		store.put("cronjobs", job)
		return metav1.OwnerReference{}, nil
	}
	d.Annotations[revisionAnnotation] = strconv.Itoa(oldReplicaSets + 1)
	store.put("deployments", d)
	var set *appsv1.ReplicaSet
	for revision := 1; revision <= oldReplicaSets+1; revision++ {
		set = replicaSet(like, d, revision)
		store.put("replicasets", set)
	}
	return controlledBy(set, "ReplicaSet")[0], &set.Spec.Template
}

// replicaSet is one revision of a Deployment. All but the last are scaled to zero.
func replicaSet(like *appsv1.ReplicaSet, deployment *appsv1.Deployment, revision int) *appsv1.ReplicaSet {
	set, hash := fresh(like.DeepCopy()), digest(deployment.Name + strconv.Itoa(revision))[:10]
	set.Namespace, set.Name, set.OwnerReferences = deployment.Namespace, deployment.Name+"-"+hash, controlledBy(deployment, "Deployment")
	set.Annotations[revisionAnnotation] = strconv.Itoa(revision)
	set.Spec.Template, set.Spec.Selector = *deployment.Spec.Template.DeepCopy(), Selector(deployment.Name)
	set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	set.Spec.Selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	set.Labels, set.Spec.Replicas = set.Spec.Template.Labels, deployment.Spec.Replicas
	counts, n := &set.Status, *set.Spec.Replicas
	counts.Replicas, counts.FullyLabeledReplicas, counts.ReadyReplicas, counts.AvailableReplicas = n, n, n, n
	if revision <= oldReplicaSets {
		set.Spec.Template.Annotations["checksum/config"] = digest(hash)
		set.Spec.Replicas, set.Status = new(int32(0)), appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation}
	}
	return set
}

func controlledBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}

// fresh fills in what the API server would on a create.
func fresh[T metav1.Object](object T) T {
	object.SetUID(uuid.NewUUID())
	object.SetResourceVersion("")
	object.SetCreationTimestamp(cmp.Or(object.GetCreationTimestamp(), metav1.Now()))
	return object
}
