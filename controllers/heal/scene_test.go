package heal_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestHeal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "heal")
}

const guard = "guard"

var start = time.Unix(1_800_000_000, 0)

// scene is one workload as the API server holds it, and all else that Decide is given.
type scene struct {
	heal.Input
	specs     map[string]*v1alpha1.SidecarRequirementSpec
	namespace corev1.Namespace
	// owners has the workload first and the direct owner last.
	owners     []model.Object
	pods       []*corev1.Pod
	budgets    []*policyv1.PodDisruptionBudget
	quotas     []*corev1.ResourceQuota
	nodes      []*corev1.Node
	record     v1alpha1.HealingRecord
	conditions []metav1.Condition
	results    []v1alpha1.RequirementResult
	ended      []types.UID
	refusals   map[types.UID]model.LatestRefusal
	// stored is the report of the last decision, which stays the same object until it changes.
	stored *v1alpha1.SidecarReportStatus
	status v1alpha1.SidecarRequirementStatus
	// probe changes the result of a good probe.
	probe func(*model.ProbeResult)
	// skipped is an operator's pod whose copy does not get the sidecar.
	skipped string
	// called has the pods that the API server calls.
	called []cel.Exemption
}

// An edit changes a scene.
type edit func(*scene)

// newScene makes a workload "web" under the requirement "guard" in the mode Auto. Each letter is a pod:
//
//	v  ready, without the sidecar     s  ready with it for an hour    t  terminating, without it
//	u  not ready, without it          n  ready with it for 5 s        d  not ready, with it
func newScene(kind schema.GroupKind, pods string) *scene {
	s := &scene{
		Input: heal.Input{
			Now: start, Found: heal.Found{Access: &model.Access{Evict: true, Restart: true, Wake: true}}, State: heal.AfterWaiting(start),
			Limits: map[string]model.Limit{}, Injectors: map[string]model.Injector{},
		},
		specs:     map[string]*v1alpha1.SidecarRequirementSpec{},
		namespace: corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
		probe:     func(*model.ProbeResult) {},
	}
	require(guard, v1alpha1.ModeAuto)(s)
	s.own(kind, int32(len(strings.ReplaceAll(pods, "t", ""))))
	for i, letter := range pods {
		s.addPod(i, letter)
	}
	return s
}

func deployment(pods string) *scene  { return newScene(model.KindDeployment, pods) }
func statefulSet(pods string) *scene { return newScene(model.KindStatefulSet, pods) }

func podTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}, Annotations: map[string]string{"inject": "true"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func ownedBy(kind schema.GroupKind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind, Name: name, UID: types.UID(name), Controller: new(true)}}
}

func replicaSet(name string, replicas int32, parent []metav1.OwnerReference) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), OwnerReferences: parent},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Template: podTemplate()},
	}
}

var rollout = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}

func (s *scene) own(kind schema.GroupKind, replicas int32) {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"}
	none, one := new(intstr.FromInt32(0)), new(intstr.FromInt32(1))
	switch kind {
	case model.KindDeployment:
		s.owners = []model.Object{&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Template: podTemplate(), ProgressDeadlineSeconds: new(int32(600)),
			Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: none, MaxSurge: one}},
		}}, replicaSet("web-a", replicas, ownedBy(kind, "web"))}
	case rollout:
		s.owners = []model.Object{replicaSet("web-a", replicas, ownedBy(kind, "web"))}
	case model.KindReplicaSet:
		s.owners = []model.Object{replicaSet("web", replicas, nil)}
	case model.KindStatefulSet:
		s.owners = []model.Object{&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: &replicas, Template: podTemplate()}}}
	case model.KindDaemonSet:
		s.owners = []model.Object{&appsv1.DaemonSet{
			ObjectMeta: meta, Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: replicas},
			Spec: appsv1.DaemonSetSpec{Template: podTemplate(), UpdateStrategy: appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: one}}},
		}}
	case model.KindJob:
		s.owners = []model.Object{&batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: podTemplate()}}}
	}
}

func kindOf(object model.Object) *model.Kind {
	return &model.Kinds[slices.IndexFunc(model.Kinds, func(k model.Kind) bool { return reflect.TypeOf(k.New()) == reflect.TypeOf(object) })]
}

func (s *scene) addPod(i int, letter rune) {
	template, since := podTemplate(), metav1.NewTime(start.Add(-time.Hour))
	if letter == 'n' || letter == 'd' {
		since = metav1.NewTime(start.Add(-5 * time.Second))
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &since}}
	pod.Namespace, pod.Name, pod.UID, pod.CreationTimestamp = "shop", fmt.Sprint("web-", i), types.UID(fmt.Sprint("pod-", i)), since
	pod.Spec.NodeName = fmt.Sprint("node-", i)
	if len(s.owners) > 0 {
		direct := s.owners[len(s.owners)-1]
		pod.OwnerReferences = ownedBy(kindOf(direct).GroupKind, direct.GetName())
	}
	if strings.ContainsRune("snd", letter) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar", Image: "sidecar:1"})
	}
	if strings.ContainsRune("vsn", letter) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: since}}
	}
	if letter == 't' {
		pod.DeletionTimestamp = &since
	}
	s.pods = append(s.pods, pod)
	s.nodes = append(s.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName, Labels: map[string]string{corev1.LabelHostname: pod.Spec.NodeName}}})
}

func (s *scene) workload(requirements *model.Requirements) *model.Workload {
	// As in the controller, so that a check that reads an annotation which is dropped fails its test.
	c, kept := cache.New(), requirements.Reads
	c.SetNamespace("shop", model.NewNamespace(&s.namespace))
	for _, object := range s.owners {
		owner := kindOf(object).Reduce(object).Keeping(kept.Annotations)
		c.SetOwner(owner.Ref, owner)
	}
	for _, pod := range s.pods {
		c.SetPod(client.ObjectKeyFromObject(pod), kept.Compared.NewPod(pod).Keeping(kept.Annotations))
	}
	for _, budget := range s.budgets {
		c.SetBudget(client.ObjectKeyFromObject(budget), model.NewBudget(budget))
	}
	for _, quota := range s.quotas {
		c.SetQuota(client.ObjectKeyFromObject(quota), model.NewQuota(quota))
	}
	for _, node := range s.nodes {
		c.SetNode(node.Name, model.NewNode(node))
	}
	w := c.Workload(c.Workloads()[0])
	w.LatestRefusals, w.Ended = s.refusals, s.ended
	return w
}

// probed returns the input with answers to the probes that Decide asks for.
func (s *scene) probed(edits ...edit) heal.Input {
	for _, apply := range edits {
		apply(s)
	}
	var objects []*v1alpha1.SidecarRequirement
	for name, spec := range s.specs {
		verified := s.status
		verified.LastDenySpec = model.EncodeSpec(spec)
		objects = append(objects, &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *spec, Status: verified})
	}
	requirements := model.CompileRequirements(objects, cel.Scope{ControllerNamespace: "guard"}, nil).WithCalled(s.called)
	w, in := s.workload(requirements), s.Input
	in.Report, in.Probes = &v1alpha1.SidecarReportStatus{Healing: s.record, Conditions: s.conditions, Requirements: s.results}, model.ProbeResults{}
	if w.Current != nil {
		in.Report.Healing.TemplateHash = w.Current.TemplateHash
	}
	if reflect.DeepEqual(in.Report, s.stored) {
		in.Report = s.stored
	}
	s.stored = in.Report
	// One answer may call for another probe, as when comparing images shows violations.
	for range 3 {
		in.Workload = compliance.Evaluate(requirements, w, in.Report, in.Probes)
		for _, request := range heal.Decide(in).Probes {
			in.Probes[request.Key()] = s.answer(request)
		}
	}
	return in
}

func (s *scene) decide(edits ...edit) heal.Result {
	in := s.probed(edits...)
	before := in.Report.DeepCopy()
	result := heal.Decide(in)
	if !reflect.DeepEqual(before, in.Report) {
		panic("Decide has changed its input")
	}
	return result
}

func (s *scene) answer(request model.ProbeRequest) model.ProbeResult {
	result := model.ProbeResult{
		Outcome: model.Admitted, Began: s.Now, Ended: s.Now, InARow: 100, Confirmed: true,
		Present: model.CurrentImages{}, Containers: model.Images{"app": "app", "sidecar": "sidecar:1"}, Placement: model.PlacementOf(&corev1.PodSpec{}),
	}
	for name := range s.specs {
		result.Present[name] = model.Images{"sidecar": "sidecar:1"}
	}
	if s.probe(&result); s.skipped != "" && request.Pod.Name == s.skipped {
		result.Present, result.Lacking = nil, map[string][]string{guard: {"sidecar"}}
	}
	return result
}

// require adds a requirement whose limits are far away, and whose sidecar needs no soak.
func require(name string, mode v1alpha1.RemediationMode) edit {
	return func(s *scene) {
		s.specs[name] = &v1alpha1.SidecarRequirementSpec{
			Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
			Admission:   v1alpha1.Admission{Action: v1alpha1.ActionDeny},
			Remediation: v1alpha1.Remediation{Mode: mode, MaxConcurrentWorkloads: 10, MaxPodsPerMinute: 2, SoakSeconds: new(int32(0))},
		}
		s.Limits[name] = model.Limit{Slot: true, Pods: 100}
	}
}

func mode(mode v1alpha1.RemediationMode) edit { return require(guard, mode) }

func soaking(s *scene) { s.specs[guard].Remediation.SoakSeconds = new(int32(30)) }

func after(d time.Duration) edit { return func(s *scene) { s.Now = start.Add(d) } }

func probe(change func(*model.ProbeResult)) edit { return func(s *scene) { s.probe = change } }

func uninjected(s *scene) {
	s.probe = func(r *model.ProbeResult) { r.Present, r.Lacking = nil, map[string][]string{guard: {"sidecar"}} }
}

func limit(change func(*model.Limit)) edit {
	return func(s *scene) {
		l := s.Limits[guard]
		change(&l)
		s.Limits[guard] = l
	}
}

// owner changes the first owner of type T.
func owner[T model.Object](change func(T)) edit {
	return func(s *scene) {
		for _, object := range s.owners {
			if typed, ok := object.(T); ok {
				change(typed)
				return
			}
		}
		panic("the scene has no such owner")
	}
}

func onPod(i int, change func(*corev1.Pod)) edit   { return func(s *scene) { change(s.pods[i]) } }
func onNode(i int, change func(*corev1.Node)) edit { return func(s *scene) { change(s.nodes[i]) } }

func annotated(i int, key, value string) edit {
	return onPod(i, func(pod *corev1.Pod) { pod.Annotations[key] = value })
}

func maxUnavailable(n int32) edit {
	return owner(func(d *appsv1.Deployment) { d.Spec.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(n)) })
}

func recreate(s *scene) {
	owner(func(d *appsv1.Deployment) {
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	})(s)
}

func budget(name string, minAvailable int32) edit {
	return func(s *scene) {
		var healthy int32
		for _, pod := range s.pods {
			healthy += int32(len(pod.Status.Conditions))
		}
		s.budgets = append(s.budgets, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: healthy, DesiredHealthy: minAvailable, DisruptionsAllowed: max(0, healthy-minAvailable)},
		})
	}
}

// evicted records the eviction, 10 s before the start, of a pod that is gone.
func evicted(remaining, expectedAvailable int32) edit {
	return func(s *scene) {
		s.record.Attempts = append(s.record.Attempts, v1alpha1.HealingAttempt{
			Action: v1alpha1.HealingEvict, StartedAt: metav1.NewTime(start.Add(-10 * time.Second)), Outcome: v1alpha1.OutcomePending, Requirements: []string{guard},
			Pods: []v1alpha1.PodReference{{Name: "gone", UID: "gone"}}, DisruptedPods: 1, RemainingViolators: remaining, ExpectedAvailable: expectedAvailable,
		})
	}
}

func attempt(change func(*v1alpha1.HealingAttempt)) edit {
	return func(s *scene) { change(&s.record.Attempts[len(s.record.Attempts)-1]) }
}
