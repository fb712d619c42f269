package worlds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// guard is sidecarguard in one cluster: its install, its replicas and its requirements.
type guard struct {
	side *side
	// program is the release under test, which also says how it is installed.
	program string
	// veteran, in a soak, is frozen where any other replica would be ended, so that a leak has time to show.
	veteran *stage.Replica
	link    *stage.Link
	// began is when the history did.
	began time.Time
	// hindered counts the events that keep the leader from its work.
	hindered atomic.Int32

	mu       sync.Mutex
	replicas []*stage.Replica
	holder   string
}

func (g *guard) run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, g.program, args...)
	cmd.Env = g.side.Env()
	return cmd.Output()
}

// install leaves it to the API server to drop the fields that an earlier release does not know.
func (g *guard) install(ctx context.Context) error {
	s := g.side
	manifests, err := g.run(ctx, "manifests")
	if err != nil {
		return fmt.Errorf("%s manifests: %w", g.program, err)
	}
	if _, err := s.KubectlWithInput(ctx, string(manifests), "create", "-f", "-"); err != nil {
		return err
	}
	// The replicas are processes, which take no room on a node.
	if _, err := s.Kubectl(ctx, "--namespace", cluster.Namespace, "delete", "deployment", "sidecarguard"); err != nil {
		return err
	}
	if s.world.Has(world.Throttle, world.Blind) {
		g.link, err = stage.NewLink([]*cluster.APIServer{s.APIServer}, s.world.Seed)
	}
	return err
}

// begin starts the controller and declares the requirements, as a user would on the first day.
func (g *guard) begin(ctx context.Context) error {
	s := g.side
	g.staff(ctx)
	for _, i := range s.world.Injectors {
		s.create(ctx, requirementOf(i))
	}
	for _, i := range s.world.Injectors {
		s.try(ctx, func() error {
			r := requirementOf(i)
			if err := s.Client.Get(ctx, client.ObjectKeyFromObject(r), r); err != nil || meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionReady) {
				return err
			}
			return fmt.Errorf("requirement %s is not ready: %v", r.Name, r.Status.Conditions)
		})
	}
	stage.Hold(ctx, 3*time.Second) // Most are verified by then.
	return s.err()
}

func requirementOf(i *world.Injector) *v1alpha1.SidecarRequirement {
	return &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: i.Name}, Spec: *i.Requirement.DeepCopy()}
}

func (g *guard) running() []*stage.Replica {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.replicas), func(r *stage.Replica) bool { return !r.Running() })
}

// staff starts the replicas that are missing. There is a standby only where the history gives it work.
func (g *guard) staff(ctx context.Context) {
	s, wanted := g.side, 1
	if s.world.Has(world.KillLeader, world.FreezeLeader) {
		wanted = 2
	}
	for range wanted - len(g.running()) {
		s.try(ctx, func() error {
			kubeconfig, err := s.APIServer.KubeconfigFor(ctx, cluster.Namespace, cluster.ServiceAccount)
			if err == nil && g.link != nil {
				err = g.link.Route(kubeconfig)
			}
			if err != nil {
				return err
			}
			controller, err := s.LaunchController(ctx, cluster.ControllerOptions{LeaderElect: true, Kubeconfig: kubeconfig, Program: g.program, Flags: []string{"--metrics-secure=false"}})
			if err == nil {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.replicas = append(g.replicas, &stage.Replica{Controller: controller})
			}
			return err
		})
	}
}

func (g *guard) hinder() (end func()) {
	g.hindered.Add(1)
	return func() { g.hindered.Add(-1) }
}

// afresh makes a change that takes reports away, after which `status` has its whole time again.
func (g *guard) afresh(ctx context.Context, change func()) {
	defer g.hinder()()
	const betweenLooks = 1500 * time.Millisecond
	stage.Hold(ctx, betweenLooks)
	change()
	stage.Hold(ctx, betweenLooks)
}

// leave ends every replica as a drain does.
func (g *guard) leave() {
	for _, r := range g.running() {
		if r == g.veteran {
			g.side.note(r.Freeze())
		} else {
			g.side.note(r.Stop())
		}
	}
}

func (g *guard) comeBack(ctx context.Context, at time.Time) {
	defer g.hinder()()
	stage.Hold(ctx, time.Until(at))
	if g.veteran != nil {
		g.side.note(g.veteran.Thaw())
	}
	g.staff(ctx)
}

func (g *guard) freeze(r *stage.Replica) (thaw func()) {
	g.side.note(r.Freeze())
	return func() { g.side.note(r.Thaw()) }
}

func (g *guard) happen(ctx context.Context, e world.Event, last func()) {
	s := g.side
	switch e.Kind {
	case world.KillLeader, world.FreezeLeader:
		for _, r := range slices.DeleteFunc(g.running(), func(r *stage.Replica) bool { return !r.Leads() }) {
			if e.Kind == world.FreezeLeader || r == g.veteran {
				defer g.freeze(r)()
			} else {
				r.Kill()
			}
		}
		g.staff(ctx)
	case world.Throttle:
		defer g.hinder()()
		g.link.Throttle(0.6)
		defer g.link.Throttle(0)
	case world.Blind:
		defer g.hinder()()
		defer g.link.Blind()()
	case world.Crowd:
		defer g.hinder()()
		defer g.crowd(ctx)()
	case world.EditRequirement:
		r := requirementOf(e.Injector)
		s.update(ctx, r, func() { r.Spec = *e.Spec.DeepCopy() })
	case world.RemakeRequirement:
		g.afresh(ctx, func() {
			s.delete(ctx, requirementOf(e.Injector))
			s.create(ctx, requirementOf(e.Injector))
		})
	case world.OverwriteSelectors:
		defer g.hinder()()
		for end := time.Now().Add(e.Lasts); time.Now().Before(end) && ctx.Err() == nil; stage.Hold(ctx, 100*time.Millisecond) {
			stage.OverwriteSelector(ctx, s.Client, e.Injector.Name)
		}
	case world.Request:
		value := "true"
		if dated := s.world.Dated(e, g.began); !dated.IsZero() {
			value = dated.Format(time.RFC3339)
		}
		g.request(ctx, e, strconv.Quote(value))
		if e.Lasts > 0 {
			defer g.request(ctx, e, "null")
		}
	default:
		s.note(fmt.Errorf("nothing plays the event %q", e))
	}
	last()
}

// request writes a JSON value as `kubectl annotate` does, under a field manager of its own.
func (g *guard) request(ctx context.Context, e world.Event, value string) {
	s := g.side
	var object client.Object
	if e.Workload != nil {
		object = objectOf(s.world, e.Workload)
	} else {
		object = namespaceOf(s.world.Namespace(e.Namespace))
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, v1alpha1.AnnotationHealRequestedAt, value))
	s.try(ctx, func() error { return s.Client.Patch(ctx, object, patch, client.FieldOwner("kubectl-annotate")) })
}

func (g *guard) crowd(ctx context.Context) (leave func()) {
	s, crowd := g.side, client.MatchingLabels{"example.com/crowd": "true"}
	for i := range 100 - len(s.world.Injectors) {
		name := fmt.Sprint("crowd-", i)
		s.create(ctx, &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: crowd}, Spec: v1alpha1.SidecarRequirementSpec{
			Annotation: &v1alpha1.AnnotationOptIn{Key: "example.com/" + name}, RequiredContainer: v1alpha1.RequiredContainer{Name: name},
		}})
	}
	return func() {
		s.try(ctx, func() error { return s.Client.DeleteAllOf(ctx, &v1alpha1.SidecarRequirement{}, crowd) })
	}
}

// led tells that the leader of the last call still renews its lease, and that nothing hinders it.
func (g *guard) led(ctx context.Context) bool {
	const twoRenewals = 5 * time.Second
	var lease coordinationv1.Lease
	err := g.side.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: "sidecarguard"}, &lease)
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.holder
	g.holder = ptr.Deref(lease.Spec.HolderIdentity, "")
	return err == nil && g.holder != "" && g.holder == before && time.Since(lease.Spec.RenewTime.Time) < twoRenewals && g.hindered.Load() == 0
}

// status names nothing where the command prints no JSON.
func (g *guard) status(ctx context.Context) *invariants.Status {
	output, err := g.run(ctx, "status", "--all-namespaces", "--output", "json")
	status := &invariants.Status{Ended: time.Now()}
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		status.ExitCode = exit.ExitCode()
	}
	_ = json.Unmarshal(output, status)
	return status
}
