package dryrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	canaryContainer = "canary"
	canaryPrefix    = "sidecarguard-canary-"
	// Kubernetes' ReplicaSet controller has five workers, and tenants need them too.
	canariesAtOnce = 2
	canaryReuse    = 500 * time.Millisecond
	canaryTimeout  = 15 * time.Second
)

// Canaries has Kubernetes' own controller create a pod that never runs, for
// injectors that serve no one else and for rules that refuse anyone else.
type Canaries struct {
	client    client.Client
	cache     *cache.Cache
	namespace string
	image     string
	slots     chan struct{}

	mu     sync.Mutex
	inUse  map[string]bool
	latest map[string]*canary
	queued map[string]chan struct{}
}

const canaryRefusedPrefix = "the canary's pod was refused: "

type canaryRefusedError string

func (c canaryRefusedError) Error() string { return string(c) }

// NewCanaries makes canaries in the controller's namespace. The image may be empty.
func NewCanaries(c client.Client, workloads *cache.Cache, namespace, image string) *Canaries {
	return &Canaries{
		client: c, cache: workloads, namespace: namespace, image: image,
		slots: make(chan struct{}, canariesAtOnce), inUse: map[string]bool{}, latest: map[string]*canary{}, queued: map[string]chan struct{}{},
	}
}

// get returns a canary that asks as the pod does, and was made since the injector last changed.
func (c *Canaries) get(ctx context.Context, r *model.Requirement, request model.ProbeRequest, pod *corev1.Pod, changed time.Time) (*canary, error) {
	// A requirement queues for few slots at a time, so that one with a slow injector holds up no other.
	for _, slots := range []chan struct{}{c.slotsOf(r.Name), c.slots} {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	asked := optIn(r, pod, request.Namespace)
	c.mu.Lock()
	latest := c.latest[r.Name]
	c.mu.Unlock()
	if latest != nil && latest.serves(request, asked, changed, time.Now()) {
		return latest, nil
	}

	var made *canary
	var err error
	for _, image := range c.images(r, pod) {
		if made, err = c.create(ctx, canarySet(r, c.namespace, asked, image)); !apiclient.RefusedByRule(err) {
			break
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.latest, r.Name)
	if err != nil {
		return nil, err
	}
	if made.asked = asked; made.gained(r) {
		c.latest[r.Name] = made
	}
	return made, nil
}

func (c *Canaries) slotsOf(requirement string) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued[requirement] == nil {
		c.queued[requirement] = make(chan struct{}, canariesAtOnce)
	}
	return c.queued[requirement]
}

// serves tells whether a canary answers another request too.
func (c *canary) serves(request model.ProbeRequest, asked metav1.ObjectMeta, changed, now time.Time) bool {
	switch {
	case now.Sub(c.seen) >= canaryReuse, c.began.Before(changed), request.InARow > 1, request.Inquiry != 0:
		return false
	case request.Purpose == model.ToHeal, request.OfInjector():
		return c.asksAs(asked)
	}
	return true // it disrupts nothing, so any workload's canary will do
}

func (c *canary) asksAs(asked metav1.ObjectMeta) bool {
	return maps.Equal(c.asked.Labels, asked.Labels) && maps.Equal(c.asked.Annotations, asked.Annotations)
}

// asks tells whether a canary asks for the sidecar with the labels that our namespace has.
func (c *Canaries) asks(r *model.Requirement, made *canary, tenant *model.Namespace) bool {
	ours := c.cache.Namespace(c.namespace)
	if ours == nil {
		return false
	}
	// Under the tenant's name, since ours is excluded.
	input := cel.NewInput(v1alpha1.TargetPod, view(made.sent), tenant.Name, &ours.Namespace)
	return r.Spec().Target == v1alpha1.TargetPod && r.Rule().Evaluate(input).Outcome == cel.Violation
}

// images lists those that a rule on registries is likely to admit: the
// workload's, and then the controller's own. None is ever pulled.
func (c *Canaries) images(r *model.Requirement, pod *corev1.Pod) (images []string) {
	if c.image != "" {
		return []string{c.image}
	}
	if i := slices.IndexFunc(pod.Spec.Containers, func(app corev1.Container) bool { return !r.IsPlaceholder(app.Image) }); i >= 0 {
		images = append(images, pod.Spec.Containers[i].Image)
	}
	if own := c.cache.Workload(model.Ref{GroupKind: model.KindDeployment, Namespace: c.namespace, Name: v1alpha1.ManagedBy}); own != nil {
		if image, found := own.Root.Template.Image("controller"); found {
			images = append(images, image)
		}
	}
	if len(images) == 0 {
		return []string{pod.Spec.Containers[0].Image}
	}
	return images
}

func (c *Canaries) create(ctx context.Context, set *appsv1.ReplicaSet) (*canary, error) {
	name, began := set.Name, time.Now()
	c.setInUse(name, true)
	defer c.setInUse(name, false)
	if err := c.client.Create(ctx, set); err != nil {
		return nil, fmt.Errorf("creating a canary: %w", reworded{err, withoutCanaryName(err.Error(), name)})
	}
	defer c.remove(ctx, name)
	if err := c.awaitPod(ctx, name); err != nil {
		return nil, err
	}
	made := &canary{sent: podOf(&set.Spec.Template, c.namespace), began: began, seen: time.Now()}
	own(made.sent, model.KindReplicaSet, name, set.UID)
	// The cache holds too little of a pod for Pod Security and quota.
	var pods corev1.PodList
	if err := c.client.List(ctx, &pods, client.InNamespace(c.namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
		return nil, fmt.Errorf("reading the canary's pod: %w", err)
	}
	if len(pods.Items) == 0 {
		return nil, errors.New("something deleted the canary's pod")
	}
	made.created = &pods.Items[0]
	return made, nil
}

// awaitPod polls the cache, not the API server.
func (c *Canaries) awaitPod(ctx context.Context, name string) error {
	ref := model.Ref{GroupKind: model.KindReplicaSet, Namespace: c.namespace, Name: name}
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, canaryTimeout, false, func(context.Context) (bool, error) {
		switch w := c.cache.Workload(ref); {
		case w == nil:
		case len(w.Sets[0].Pods) > 0:
			return true, nil
		case w.Root.Refusal != "":
			refusal := withoutRandomName(errors.New(w.Root.Refusal.Cause()), name+"-")
			return false, canaryRefusedError(canaryRefusedPrefix + withoutCanaryName(refusal.Error(), name))
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the ReplicaSet controller created no pod for a canary within %s", canaryTimeout)
	}
	return err
}

func withoutCanaryName(message, name string) string {
	return strings.ReplaceAll(message, name, strings.TrimSuffix(canaryPrefix, "-"))
}

func (c *Canaries) setInUse(name string, inUse bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if inUse {
		c.inUse[name] = true
	} else {
		delete(c.inUse, name)
	}
}

// remove goes ahead during a shutdown. Where it fails, Start tries again.
func (c *Canaries) remove(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}}
	if err := c.client.Delete(ctx, set, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Could not delete a canary", "name", name)
	}
}

// Start deletes the canaries that a crash or an outage left behind, until the context ends.
func (c *Canaries) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, owner := range c.cache.Owners(c.namespace) {
			c.mu.Lock()
			inUse := c.inUse[owner.Name]
			c.mu.Unlock()
			if !inUse && owner.GroupKind == model.KindReplicaSet && strings.HasPrefix(owner.Name, canaryPrefix) {
				c.remove(ctx, owner.Name)
			}
		}
	}, 5*time.Second)
	return nil
}
