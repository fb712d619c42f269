package coldstart

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/config"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// workload is one whose pods would be created again.
type workload struct {
	model.Reference
	index int
	// stored is nil for the stand-in of a controller that is not installed.
	stored *model.Workload
	// pod is the first that it would create, and live is a running one, if it has any.
	pod  *corev1.Pod
	live livePod
	// keys are those of the labels that its pods keep through an upgrade.
	keys []string

	calls []call
	asks  []*ask
}

func (s *scene) addWorkload(p *part, stored *model.Workload) {
	if stored.Current == nil {
		s.unmanaged = append(s.unmanaged, stored)
		return
	}
	w := &workload{Reference: stored.Reference(), stored: stored}
	// A DaemonSet wants no pod while the nodes are gone.
	wants := stored.Traits().PerNode && !slices.ContainsFunc(s.parts, func(p *part) bool { return p.hasNodes }) || stored.GroupKind == model.KindDeployment && stored.Root.Replicas > 0
	next := stored.NextOwner()
	for _, set := range stored.Sets {
		wants = wants || set.Owner.Replicas > 0
		if w.live.Empty() && set.Owner.Operator == next.Operator && (set.Owner.SameTemplate(next) || stored.GroupKind == model.KindCronJob) {
			w.live = p.newest[set.Owner.UID]
		}
	}
	switch source := p.Owners[next.Ref].Unpack(); {
	case !wants:
	case source != nil:
		w.setOwner(cache.Describe(next.GroupKind, source))
		s.add(w)
	case !w.live.Empty():
		live := w.live.pod()
		w.pod = dryrun.Uninjected(s.guard.Presets, stored.Namespace, dryrun.Uninjected(s.guard.Requirements, stored.Namespace, live))
		w.pod.Name = live.Name
		s.add(w)
	}
}

func (w *workload) setOwner(owner cache.Live) {
	w.pod = dryrun.FirstPod(owner, cmp.Or(w.stored, &model.Workload{}))
	w.pod.Spec.ServiceAccountName = model.ServiceAccountOf(&w.pod.Spec)
	if _, selector := model.KindOf(owner.Owner.GroupKind).Pods(owner.Object); selector != nil {
		w.addKeys(selector.MatchLabels)
	}
}

// addKeys leaves out those that name a revision. Names come first, since a future workload is least likely to share one.
func (w *workload) addKeys(selector map[string]string) {
	for _, key := range slices.Concat([]string{"app.kubernetes.io/name", "app", "k8s-app"}, slices.Sorted(maps.Keys(selector))) {
		if _, has := selector[key]; has && !strings.HasSuffix(key, "-hash") && !strings.HasSuffix(key, "-uid") && !slices.Contains(w.keys, key) {
			w.keys = append(w.keys, key)
		}
	}
}

func (s *scene) add(w *workload) {
	w.index, s.workloads = len(s.workloads), append(s.workloads, w)
	s.addCalls(w, w.live.pod())
}

// asAdmitted is a running pod as a request of that stage had it.
func asAdmitted(live *corev1.Pod, at *stage) *corev1.Pod {
	pod := *live
	if at == creation {
		pod.Spec.NodeName, pod.Status = "", corev1.PodStatus{}
	}
	return &pod
}

// podsOf leaves out those that are terminating.
func podsOf(w *model.Workload, selector labels.Selector) (pods []*model.Pod) {
	for _, set := range w.Sets {
		for _, pod := range set.Pods {
			if !pod.Terminating && selector.Matches(&pod.View.Labels) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// shipped is the controller's Namespace and Deployment as the install manifests have them.
var shipped = sync.OnceValue(func() map[string]*appsv1.Deployment {
	manifests, err := config.ControllerManifests()
	utilruntime.Must(err) // they are built in, and a test reads them
	byKind := map[string]*appsv1.Deployment{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewBufferString(manifests)); ; {
		object := &appsv1.Deployment{}
		if decoder.Decode(object) != nil {
			return byKind
		}
		byKind[object.Kind] = object
	}
})

// findController makes up its pod where the cluster has none, so that it is known beforehand what would hold it up.
func (s *scene) findController() {
	deployment := shipped()[model.KindDeployment.Kind].DeepCopy()
	ours := labels.SelectorFromValidatedSet(deployment.Spec.Selector.MatchLabels)
	if i := slices.IndexFunc(s.workloads, func(w *workload) bool { return ours.Matches(labels.Set(w.pod.Labels)) }); i >= 0 {
		s.controller = s.workloads[i]
		return
	}
	deployment.Namespace = cmp.Or(s.guard.Installed.ControllerNamespace(), cluster.UsualNamespace)
	if !slices.ContainsFunc(s.parts, func(p *part) bool { return p.HasNamespace(deployment.Namespace) }) {
		maps.Copy(s.namespaceLabels(deployment.Namespace), shipped()["Namespace"].Labels)
	}
	s.controller = &workload{Reference: model.Reference{Namespace: deployment.Namespace, APIVersion: deployment.APIVersion, Kind: deployment.Kind, Name: deployment.Name}}
	s.controller.setOwner(cache.Describe(model.KindDeployment, deployment))
	s.add(s.controller)
}
