package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// world is a model of one workload under Kubernetes' controllers, a kubelet and an injector.
type world struct {
	name string
	now  time.Time
	kind schema.GroupKind

	replicas, maxUnavailable int32
	// minAvailable is the disruption budget, or -1 for none.
	minAvailable int32
	deny         bool

	generation int64
	revision   revision
	sets       []*set
	pods       []*pod
	injectorUp bool
	// luck, if set, has the injector serve half of all calls.
	luck *rand.Rand
	// broken has each sidecar crash for good after crashAfter. cordoned keeps new pods from starting.
	broken, cordoned bool
	crashAfter       time.Duration
	// brokenSince spares the pods from before.
	brokenSince time.Time
	// nodeClock is how far the node's clock is ahead.
	nodeClock time.Duration
	// longestReady is how long each pod with the sidecar has been ready at a stretch.
	longestReady map[types.UID]time.Duration
	// owed counts the ready pods that were evicted, and have yet to be replaced.
	owed   int
	serial int
}

func (w *world) injects() bool { return w.injectorUp && (w.luck == nil || w.luck.IntN(2) == 0) }

type revision struct {
	template    int
	restartedAt string
}

// set is a direct owner. Only a Deployment has more than one.
type set struct {
	revision
	created time.Time
	wanted  int32
	// backingOff stands for Kubernetes' back-off, which here only a wake ends.
	backingOff bool
	// refusedAt is the time of the FailedCreate Event that began it.
	refusedAt time.Time
}

type pod struct {
	revision
	uid                          types.UID
	ordinal                      int32
	set                          *set
	created, readySince          time.Time
	sidecar, protected           bool
	ready, crashing, terminating bool
	// replaces tells that it was the next pod after a ready one was evicted.
	replaces bool
}

// node is one for each of a DaemonSet's pods.
func (p *pod) node() string { return fmt.Sprint("node-", p.ordinal) }

func (w *world) count(test func(*pod) bool) (n int32) {
	for _, p := range w.pods {
		if !p.terminating && test(p) {
			n++
		}
	}
	return n
}

func (w *world) ready() int32 { return w.count(func(p *pod) bool { return p.ready }) }
func (w *world) floor() int32 { return max(0, w.replicas-w.maxUnavailable) }

func (w *world) rolling() bool {
	return w.kind != model.KindReplicaSet && w.count(func(p *pod) bool { return p.revision != w.revision }) > 0
}

// pass lets time go by. What happens to a pod happens at its end.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	for _, p := range w.pods {
		if p.ready && p.sidecar {
			w.longestReady[p.uid] = max(w.longestReady[p.uid], w.now.Sub(p.readySince))
		}
	}
}

// disturb makes one of the things happen that users and nodes do.
func (w *world) disturb(random *rand.Rand) {
	switch n := random.IntN(13); {
	case n == 12:
		w.cordoned = !w.cordoned && w.kind != model.KindDaemonSet
	case n == 0:
		w.replicas, w.generation = random.Int32N(6), w.generation+1
	case n == 1 && w.kind != model.KindReplicaSet && w.kind != model.KindJob:
		w.revision.template, w.generation = w.revision.template+1, w.generation+1
	case n <= 4:
		w.injectorUp = !w.injectorUp
	case len(w.pods) == 0:
	case n <= 8:
		p := w.pods[random.IntN(len(w.pods))]
		p.crashing, p.ready = !p.crashing, false
	case n == 9:
		p := w.pods[random.IntN(len(w.pods))]
		p.protected = !p.protected
	default:
		w.pods[random.IntN(len(w.pods))].terminating = true
	}
}

// step lets each of Kubernetes' parts act once, unless it is slow this time, and tells whether anything changed.
func (w *world) step(prompt func() bool) bool {
	before := w.fingerprint()
	w.pods = slices.DeleteFunc(w.pods, func(p *pod) bool { return p.terminating && prompt() })
	for _, p := range w.pods {
		p.crashing = p.crashing || w.broken && !p.created.Before(w.brokenSince) && p.sidecar && p.ready && w.now.Sub(p.readySince) >= w.crashAfter
		placed := !w.cordoned || !p.readySince.IsZero()
		if !p.crashing && !p.ready && placed && prompt() {
			p.ready, p.readySince = true, w.now
		}
		p.ready = p.ready && !p.crashing
	}
	if prompt() {
		w.roll()
	}
	for _, s := range w.sets {
		if prompt() {
			w.sync(s)
		}
	}
	return w.fingerprint() != before
}

func (w *world) fingerprint() string {
	var state []byte
	for _, s := range w.sets {
		state = fmt.Append(state, s.wanted, s.backingOff, s.template)
	}
	for _, p := range w.pods {
		state = fmt.Append(state, p.uid, p.ready, p.terminating)
	}
	return string(state)
}

func (w *world) roll() {
	if w.kind != model.KindDeployment {
		return
	}
	i := slices.IndexFunc(w.sets, func(s *set) bool { return s.revision == w.revision })
	if i < 0 {
		w.sets, i = append(w.sets, &set{revision: w.revision, created: w.now}), len(w.sets)
	}
	current, old := w.sets[i], int32(0)
	for _, s := range w.sets {
		if s == current {
			continue
		}
		ready := w.count(func(p *pod) bool { return p.set == s && p.ready })
		if s.wanted > ready || s.wanted > 0 && s.wanted == ready && w.ready() > w.floor() {
			s.wanted--
		}
		old += s.wanted
	}
	current.wanted = min(w.replicas, max(current.wanted, w.replicas+1-old))
}

func (w *world) sync(s *set) {
	if w.kind != model.KindDeployment {
		s.wanted, s.revision = w.replicas, w.revision
	}
	numbered := w.kind == model.KindStatefulSet || w.kind == model.KindDaemonSet
	if !numbered {
		live := slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.set != s || p.terminating })
		switch n := int32(len(live)); {
		case n < s.wanted:
			w.create(s, 0)
		case n > s.wanted:
			live[max(0, slices.IndexFunc(live, func(p *pod) bool { return !p.ready }))].terminating = true
			fallthrough
		default:
			s.backingOff = false
		}
		return
	}
	for _, p := range w.pods {
		p.terminating = p.terminating || w.kind == model.KindDaemonSet && p.ordinal >= s.wanted
	}
	for ordinal := range s.wanted {
		i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.ordinal == ordinal })
		if i < 0 {
			w.create(s, ordinal)
			return
		}
		if w.kind == model.KindStatefulSet && (!w.pods[i].ready || w.pods[i].terminating) {
			return
		}
	}
	s.backingOff = false
	for _, p := range w.pods {
		p.terminating = p.terminating || p.ordinal >= s.wanted || p.revision != s.revision && (!p.ready || w.ready() == s.wanted)
	}
}

func (w *world) create(s *set, ordinal int32) {
	injected := w.injects()
	if !s.backingOff && w.deny && !injected {
		s.backingOff, s.refusedAt = true, w.now.Truncate(time.Second)
	}
	if s.backingOff {
		return
	}
	w.serial++
	w.pods = append(w.pods, &pod{
		revision: s.revision, uid: types.UID(fmt.Sprint("pod-", w.serial)), ordinal: ordinal, set: s, created: w.now, sidecar: injected, replaces: w.owed > 0,
	})
	w.owed = max(0, w.owed-1)
}

// evict is the Eviction API.
func (w *world) evict(p *pod) bool {
	healthy := w.ready()
	if w.minAvailable >= 0 && healthy <= w.minAvailable && (p.ready || w.minAvailable == 0 || healthy < w.minAvailable) {
		return false
	}
	if p.terminating = true; p.ready {
		w.owed++
	}
	return true
}

type podKind struct {
	revision
	sidecar, protected bool
}

// views is shared by all histories, so that CEL runs once for each kind of pod.
var views = map[podKind]*model.PodView{}

var namespace = model.NewNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}})

func viewOf(l podKind) *model.PodView {
	if views[l] == nil {
		meta := metav1.ObjectMeta{
			Labels:      map[string]string{appsv1.StatefulSetRevisionLabel: fmt.Sprint(l.revision), "pod-template-generation": fmt.Sprint(l.revision)},
			Annotations: map[string]string{"inject": "true", v1alpha1.AnnotationDoNotHeal: fmt.Sprint(l.protected), model.AnnotationRestartedAt: l.restartedAt},
		}
		spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}
		if l.sidecar {
			spec.Containers = append(spec.Containers, corev1.Container{Name: "sidecar", Image: "sidecar"})
		}
		views[l] = &model.PodView{Object: cel.NewObject(&meta, &spec)}
	}
	return views[l]
}

// snapshot is the workload as the cache would hold it now.
func (w *world) snapshot() *model.Workload {
	ref := model.Ref{GroupKind: w.kind, Namespace: "shop", Name: w.name}
	top := &model.Owner{
		Ref: ref, UID: "web", Generation: w.generation, Replicas: w.replicas, Observed: true,
		Template: viewOf(podKind{revision: w.revision}), TemplateHash: fmt.Sprint(w.revision.template),
	}
	if w.kind != model.KindReplicaSet && w.kind != model.KindJob {
		top.Rollout = &model.Rollout{MinAvailable: w.floor(), Ordered: w.kind == model.KindStatefulSet, Revision: fmt.Sprint(w.revision), Behind: w.rolling()}
	}
	snapshot := &model.Workload{Ref: ref, APIVersion: top.APIVersion(), UID: top.UID, Namespace: namespace, Root: top, Current: top}
	node := model.NewNode(&corev1.Node{Spec: corev1.NodeSpec{Unschedulable: w.cordoned}})
	snapshot.Nodes = map[string]*model.Node{"node-0": node}
	for _, p := range w.pods {
		snapshot.Nodes[p.node()] = node
	}
	snapshot.LatestRefusals = map[types.UID]model.LatestRefusal{}
	for i, s := range slices.Backward(w.sets) {
		owner := top
		if w.kind == model.KindDeployment {
			owner = &model.Owner{
				Ref: model.Ref{GroupKind: model.KindReplicaSet, Namespace: "shop", Name: fmt.Sprint("web-", i)}, UID: types.UID(fmt.Sprint(i)),
				Replicas: s.wanted, Observed: true,
			}
			if s.wanted > 0 {
				owner.Template, owner.TemplateHash = viewOf(podKind{revision: s.revision}), fmt.Sprint(s.template)
			}
		}
		if s.backingOff && owner.GroupKind == model.KindReplicaSet {
			owner.Refusal = "denied"
		}
		if !s.refusedAt.IsZero() {
			snapshot.LatestRefusals[owner.UID] = model.LatestRefusal{Refusal: "denied", At: s.refusedAt}
		}
		members := model.Set{Owner: owner}
		for _, p := range w.pods {
			if p.set == s {
				members.Pods = append(members.Pods, w.record(p, owner))
			}
		}
		if owner == top || s.wanted > 0 || len(members.Pods) > 0 {
			snapshot.Sets = append(snapshot.Sets, members)
		}
	}
	if w.minAvailable >= 0 {
		snapshot.Budgets = []*model.Budget{{
			Name: w.name, Selector: labels.Everything(), Observed: true, Healthy: w.ready(), Desired: w.minAvailable, Allowed: max(0, w.ready()-w.minAvailable),
		}}
	}
	return snapshot
}

func (w *world) record(p *pod, owner *model.Owner) *model.Pod {
	name := string(p.uid)
	if w.kind == model.KindStatefulSet {
		name = fmt.Sprint(w.name, "-", p.ordinal)
	}
	return &model.Pod{
		Name: name, UID: p.uid, Controller: &model.Controller{GroupKind: owner.GroupKind, Name: owner.Name, UID: owner.UID},
		View: viewOf(podKind{p.revision, p.sidecar, p.protected}), Created: model.Instant(p.created.Unix()), Node: p.node(),
		Ready: p.ready, ReadySince: model.Instant(p.readySince.Add(w.nodeClock).Unix()), Terminating: p.terminating,
	}
}

// setOf finds the set behind an owner of a snapshot.
func (w *world) setOf(owner *model.Owner) *set {
	for i, s := range w.sets {
		if w.kind != model.KindDeployment || owner.UID == types.UID(fmt.Sprint(i)) {
			return s
		}
	}
	return nil
}
