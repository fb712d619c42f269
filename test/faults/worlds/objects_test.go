package worlds

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

const (
	dedicated     = "example.com/dedicated"
	priorityClass = "important"
	// progressDeadline is short, so that a restart that cannot finish is taken back within the world.
	progressDeadline = 25
)

func cpu(milli int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(milli, resource.DecimalSI)}
}

func namespaceOf(n *world.Namespace) *corev1.Namespace {
	// With no other label, its managedFields would say that it began to ask after its pods were made.
	labels := map[string]string{"team": n.Name}
	for _, name := range n.Asks {
		labels[world.NeedsPrefix+name] = "true"
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels}}
}

func budgetOf(b world.Budget) *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: strings.Join(b.Workloads, "-")}}
	budget.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: fixture.AppLabel, Operator: metav1.LabelSelectorOpIn, Values: b.Workloads}}}
	if b.MinAvailable > 0 {
		budget.Spec.MinAvailable = new(intstr.FromInt32(b.MinAvailable))
	} else {
		budget.Spec.MaxUnavailable = new(intstr.FromInt32(b.MaxUnavailable))
	}
	return budget
}

// ownedBy names an operator's object. Its kind is not served, so that nothing is collected on its account.
func ownedBy(kind world.Kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: world.OperatorGroup + "/v1", Kind: string(kind), Name: name, UID: types.UID("uid-of-" + name), Controller: new(true)}}
}

// ask makes a template ask for a sidecar, in the way that its injector wants.
func ask(pod *corev1.PodTemplateSpec, i *world.Injector) {
	pod.Annotations[i.Key()] = "true"
	if i.OptIn == world.ByLabel {
		pod.Labels[i.Key()] = "true"
	}
}

func templateOf(w *world.World, l *world.Workload) fixture.PodChange {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{world.Stamp: world.FirstStamp}
		for _, name := range l.Asks {
			ask(pod, w.Injector(name))
		}
		pod.Spec.Containers[0].Resources.Requests = cpu(world.AppCPU)
		if l.Kind == world.DaemonSet || l.Has(world.Dedicated) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: dedicated, Operator: corev1.TolerationOpExists}}
		}
		for _, trait := range l.Traits {
			addTrait(pod, trait, fixture.Selector(l.Name))
		}
	}
}

func addTrait(pod *corev1.PodTemplateSpec, trait world.Trait, siblings *metav1.LabelSelector) {
	switch spec := &pod.Spec; trait {
	case world.Spread:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: siblings},
		}
	case world.Apart:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: siblings}},
		}}
	case world.HostPort:
		port := 1024 + int32(hash(pod.Labels[fixture.AppLabel])%60000)
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
	case world.Dedicated:
		spec.NodeSelector = map[string]string{dedicated: "true"}
	case world.EmptyDir:
		fixture.WithEmptyDir("/scratch")(pod)
	case world.TmpDir:
		fixture.WithEmptyDir("/tmp")(pod)
	case world.DoNotHeal:
		pod.Annotations[v1alpha1.AnnotationDoNotHeal] = "true"
	case world.Priority:
		spec.PriorityClassName = priorityClass
	case world.Giant:
		stage.Giant(pod)
		for i := range spec.Containers[1:] {
			spec.Containers[i+1].Resources.Requests = cpu(0)
		}
	default:
	}
}

// objectOf is nil for a PodSet, whose operator makes its pods.
func objectOf(w *world.World, l *world.Workload) client.Object {
	n, template := &fixture.Namespace{Name: l.Namespace}, templateOf(w, l)
	switch l.Kind {
	case world.Deployment:
		d := n.Deployment(l.Name, l.Replicas, template)
		d.Spec.ProgressDeadlineSeconds, d.Spec.MinReadySeconds = new(int32(progressDeadline)), minReadySeconds(l)
		if l.Has(world.Recreate) {
			d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		} else if l.Has(world.NoSurge) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
		}
		return d
	case world.StatefulSet:
		return statefulSetOf(l, n.StatefulSet(l.Name, l.Replicas, template))
	case world.DaemonSet:
		d := n.DaemonSet(l.Name, template)
		d.Spec.MinReadySeconds = minReadySeconds(l)
		if l.Has(world.OnDelete) {
			d.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
		}
		return d
	case world.ReplicaSet:
		return n.ReplicaSet(l.Name, l.Replicas, template)
	case world.Rollout:
		set := n.ReplicaSet(l.Name, l.Replicas, template)
		set.OwnerReferences = ownedBy(l.Kind, l.Name)
		return set
	case world.ReplicationController:
		return n.ReplicationController(l.Name, l.Replicas, template)
	case world.Job:
		job := n.Job(l.Name, template)
		job.Spec.BackoffLimit = nil
		return job
	case world.CronJob:
		cron := n.CronJob(l.Name, template)
		cron.Spec.Suspend, cron.Spec.ConcurrencyPolicy = nil, batchv1.ForbidConcurrent
		return cron
	case world.Pod:
		return n.Pod(l.Name, template)
	case world.Step:
		step := n.Pod(l.Name, template)
		step.OwnerReferences, step.Spec.RestartPolicy = ownedBy("Workflow", "nightly"), corev1.RestartPolicyNever
		return step
	default:
		return nil
	}
}

func minReadySeconds(l *world.Workload) int32 {
	if l.Has(world.MinReady) {
		return int32(world.MinReadyFor.Seconds())
	}
	return 0
}

func statefulSetOf(l *world.Workload, set *appsv1.StatefulSet) *appsv1.StatefulSet {
	set.Spec.MinReadySeconds = minReadySeconds(l)
	if !l.Has(world.LocalVolume, world.ZonalVolume) {
		app := &set.Spec.Template.Spec.Containers[0]
		set.Spec.VolumeClaimTemplates, app.VolumeMounts = nil, app.VolumeMounts[:len(app.VolumeMounts)-1]
	}
	if l.Has(world.Parallel) {
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	if l.Has(world.OnDelete) {
		set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	}
	if l.Parent != "" {
		set.OwnerReferences = ownedBy("Quorum", l.Parent)
	}
	return set
}

// volumesOf has one for each pod that a StatefulSet may come to have, on the nodes in turn.
func volumesOf(w *world.World, l *world.Workload) (volumes []client.Object) {
	if !l.Has(world.LocalVolume, world.ZonalVolume) {
		return nil
	}
	nodes := slices.DeleteFunc(slices.Clone(w.Nodes), func(n world.Node) bool { return n.Dedicated })
	for i := range uint32(l.Replicas + 1) {
		node, claim := nodes[(hash(l.Name)%8+i)%uint32(len(nodes))], fmt.Sprintf("data-%s-%d", l.Name, i)
		reach := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}
		if l.Has(world.ZonalVolume) {
			reach.Key, reach.Values = corev1.LabelTopologyZone, []string{node.Zone}
		}
		volumes = append(volumes, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim}, Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/" + claim}},
			ClaimRef:               &corev1.ObjectReference{Namespace: l.Namespace, Name: claim},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{reach}}},
			}},
		}})
	}
	return volumes
}
