package probe

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	canaryContainer = "canary"
	canaryPrefix    = "sidecarguard-canary-"
	// Kubernetes' ReplicaSet controller has five workers, and tenants need them too.
	canariesAtOnce = 2
	canaryReuse    = 500 * time.Millisecond
	canaryPatience = 15 * time.Second
)

// Canaries has Kubernetes' own controller create a pod that never runs, for
// injectors that serve no one else.
type Canaries struct {
	client    client.Client
	inventory *cache.Cache
	namespace string
	slots     chan struct{}

	mu     sync.Mutex
	inUse  map[string]bool
	latest map[string]canaryResult
}

type canaryResult struct {
	asked      metav1.ObjectMeta
	containers model.Images
	seen       time.Time
}

type canaryRefusedError string

func (c canaryRefusedError) Error() string { return string(c) }

// NewCanaries makes canaries in the controller's namespace.
func NewCanaries(c client.Client, inv *cache.Cache, namespace string) *Canaries {
	return &Canaries{
		client: c, inventory: inv, namespace: namespace,
		slots: make(chan struct{}, canariesAtOnce), inUse: map[string]bool{}, latest: map[string]canaryResult{},
	}
}

// ask returns the containers of a canary that asks as the template does, and when it was seen.
func (c *Canaries) ask(ctx context.Context, r *model.Requirement, q model.ProbeRequest, template *corev1.PodTemplateSpec) (model.Images, time.Time, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return nil, time.Time{}, ctx.Err()
	}
	asked := optIn(r.Spec(), template, q.Namespace)
	c.mu.Lock()
	latest := c.latest[r.Name]
	c.mu.Unlock()
	// Waking disrupts nothing, so any workload's canary will do for it.
	alike := q.Purpose == model.ToWake || q.Purpose == model.ToWatch ||
		q.Purpose == model.ToHeal && maps.Equal(latest.asked.Labels, asked.Labels) && maps.Equal(latest.asked.Annotations, asked.Annotations)
	if alike && time.Since(latest.seen) < canaryReuse {
		return latest.containers, latest.seen, nil
	}

	containers, err := c.hatch(ctx, canarySet(r, c.namespace, asked))
	seen := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.latest, r.Name)
	if len(containers) > 1 {
		c.latest[r.Name] = canaryResult{asked, containers, seen}
	}
	return containers, seen, err
}

func (c *Canaries) hatch(ctx context.Context, set *appsv1.ReplicaSet) (containers model.Images, err error) {
	name := set.Name
	c.setInUse(name, true)
	defer c.setInUse(name, false)
	if err := c.client.Create(ctx, set); err != nil {
		return nil, fmt.Errorf("creating a canary: %w", renamed{err, name})
	}
	defer c.remove(ctx, name)
	ref := model.Ref{GroupKind: model.KindReplicaSet, Namespace: c.namespace, Name: name}
	// This polls the inventory, not the API server.
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, canaryPatience, false, func(context.Context) (bool, error) {
		switch w := c.inventory.Workload(ref); {
		case w == nil:
		case len(w.Sets[0].Pods) > 0:
			containers = maps.Collect(w.Sets[0].Pods[0].View.Images())
		case w.Root.Refusal != "":
			return false, canaryRefusedError("the canary's pod was refused: " + withoutPodName(w.Root.Refusal))
		}
		return containers != nil, nil
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("the ReplicaSet controller created no pod for a canary within %s", canaryPatience)
	}
	return containers, err
}

// withoutPodName drops the random name from `pods "x" is forbidden: why`.
func withoutPodName(refusal string) string {
	if _, why, found := strings.Cut(refusal, `" is forbidden: `); found {
		return why
	}
	return refusal
}

func (c *Canaries) setInUse(name string, inUse bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inUse[name] = inUse; !inUse {
		delete(c.inUse, name)
	}
}

// remove goes ahead during a shutdown. Where it fails, sweep tries again.
func (c *Canaries) remove(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}}
	if err := c.client.Delete(ctx, set, client.PropagationPolicy(metav1.DeletePropagationBackground)); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Could not delete a canary", "name", name)
	}
}

// Sweep deletes the canaries that a crash or an outage left behind, until the context ends.
func (c *Canaries) Sweep(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, owner := range c.inventory.Owners(c.namespace) {
			c.mu.Lock()
			inUse := c.inUse[owner.Name]
			c.mu.Unlock()
			if !inUse && owner.GroupKind == model.KindReplicaSet && strings.HasPrefix(owner.Name, canaryPrefix) {
				c.remove(ctx, owner.Name)
			}
		}
	}, 5*time.Second)
}

// optIn copies those of a template's labels and annotations by which it may be
// asking: keys that the requirement names, and others with their prefix, which
// configure the same injector. Tenants' other metadata stays out of our namespace.
func optIn(spec *v1alpha1.SidecarRequirementSpec, template *corev1.PodTemplateSpec, space *model.Namespace) metav1.ObjectMeta {
	mentions := []string{spec.When, spec.RequiredContainer.NamesExpression}
	if spec.Annotation != nil {
		mentions = append(mentions, `"`+spec.Annotation.Key+`"`)
	}
	if spec.Selector != nil {
		for key := range spec.Selector.MatchLabels {
			mentions = append(mentions, `"`+key+`"`)
		}
		for _, term := range spec.Selector.MatchExpressions {
			mentions = append(mentions, `"`+term.Key+`"`)
		}
	}
	mentioned := strings.ReplaceAll(strings.Join(mentions, "\n"), "'", `"`)
	relevant := func(all map[string]string) map[string]string {
		kept := map[string]string{}
		for key, value := range all {
			prefix, _, hasPrefix := strings.Cut(key, "/")
			if strings.Contains(mentioned, `"`+key+`"`) || hasPrefix && strings.Contains(mentioned, `"`+prefix+"/") {
				kept[key] = value
			}
		}
		return kept
	}
	asked := metav1.ObjectMeta{Labels: relevant(template.Labels), Annotations: relevant(template.Annotations)}
	if a := spec.Annotation; a != nil && a.InheritFromNamespace && asked.Annotations[a.Key] == "" {
		asked.Annotations[a.Key] = space.Annotations.Get(a.Key)
	}
	return asked
}

func canarySet(r *model.Requirement, namespace string, asked metav1.ObjectMeta) *appsv1.ReplicaSet {
	name := canaryPrefix + rand.String(8)
	own := map[string]string{v1alpha1.LabelCanary: name}
	labels := maps.Clone(asked.Labels)
	maps.Copy(labels, own)
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name,
			Labels: map[string]string{v1alpha1.LabelCanary: name, v1alpha1.LabelManagedBy: v1alpha1.ManagedBy},
			// So that an uninstall takes it along, even if the controller never runs again.
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SidecarRequirement", Name: r.Name, UID: r.UID}},
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(1)),
			Selector: &metav1.LabelSelector{MatchLabels: own},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: asked.Annotations},
				Spec: corev1.PodSpec{
					SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.LabelCanary}},
					SecurityContext: &corev1.PodSecurityContext{
						RunAsNonRoot:   new(true),
						SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
					},
					Containers: []corev1.Container{{
						Name: canaryContainer, Image: "sidecarguard.invalid/never-runs:1",
						SecurityContext: &corev1.SecurityContext{
							AllowPrivilegeEscalation: new(false),
							Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
						},
					}},
				},
			},
		},
	}
}
