package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// world is two API servers, two replicas and three tenants.
type world struct {
	*stage.Stage

	second *cluster.APIServer
	// The veteran is never killed, so that a leak has time to show.
	veteran, recruit *stage.Replica
	tenants          []*stage.Tenant
	// random is seeded anew for each round, so that timing changes no later choice.
	random *rand.Rand
	resets int
}

func newWorld(ctx context.Context) *world {
	w := &world{Stage: stage.New(ctx, env)}
	var err error
	w.second, err = env.AddAPIServer(ctx)
	Expect(err).NotTo(HaveOccurred())
	w.veteran, w.recruit = w.Join(ctx, w.second), w.Join(ctx, w.second)
	withService := func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: "injector"}
	}
	w.tenants = []*stage.Tenant{
		w.Tenant(ctx, withService),
		w.Tenant(ctx, Action(v1alpha1.ActionWarn)),
		w.Tenant(ctx, Action(v1alpha1.ActionWarn), stage.Canary),
	}
	for _, t := range w.tenants {
		Soak(stage.SoakPeriod)(&t.Rule.Spec)
		t.Populate(ctx)
		w.Create(ctx, t.Pod("stray"), t.DaemonSet("agent"))
		w.CreateForSpec(ctx, t.Rule)
		t.Switch(ctx, injector.Up)
	}
	w.settle(ctx)
	return w
}

func pick[T any](w *world, among []T) T { return among[w.random.IntN(len(among))] }

// round leaves pods bare, mends the injectors, and lets the faults strike while healing is under way. They are given by index, in order.
func (w *world) round(ctx context.Context, number int, mix []int) {
	w.random = rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), uint64(number)+1))
	By(fmt.Sprintf("round %d: the injectors fail", number))
	for _, t := range w.tenants {
		t.Switch(ctx, pick(w, injector.Outages))
		w.replacePods(ctx, t, number)
	}
	for _, t := range w.tenants {
		// Those of a tenant that denies would be refused, but for the emergency label.
		Eventually(ctx, t.Pods("web")).Should(HavePods(3, BeReady(), Not(HaveContainer(Sidecar))))
		t.Label(ctx, v1alpha1.LabelAdmission, "enabled")
	}
	var ends []func()
	strike := func(indexes []int) {
		for _, i := range indexes {
			stage.Hold(ctx, time.Duration(w.random.IntN(1500))*time.Millisecond)
			By(fmt.Sprintf("round %d: %s", number, faults[i].name))
			ends = append(ends, faults[i].begin(ctx, w))
		}
	}
	early, _ := slices.BinarySearch(mix, faultsFromTheStart)
	strike(mix[:early])
	for _, t := range w.tenants {
		t.Switch(ctx, injector.Up)
	}
	strike(mix[early:])
	stage.Hold(ctx, time.Duration(len(mix)*w.random.IntN(4000))*time.Millisecond)
	for _, end := range slices.Backward(ends) {
		end()
	}
	w.recountNodes(ctx)
	By(fmt.Sprintf("round %d: settling", number))
	w.settle(ctx)
}

// replacePods does so in ways that keep the budgets, so that any breach is the controller's.
func (w *world) replacePods(ctx context.Context, t *stage.Tenant, round int) {
	t.Label(ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	for _, name := range []string{"web", "solo"} {
		deployment := t.Deployment(name, 0)
		w.Update(ctx, deployment, func() {
			deployment.Spec.RevisionHistoryLimit = new(int32(3))
			Annotated("example.com/round", strconv.Itoa(round))(&deployment.Spec.Template)
		})
	}
	for _, app := range []string{"db", "agent"} {
		pods, err := t.Pods(app)(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(pods).NotTo(BeEmpty())
		eviction := &policyv1.Eviction{ObjectMeta: t.Meta(pick(w, pods).Name)}
		Eventually(ctx, func() error { return w.Clientset.CoreV1().Pods(t.Name).EvictV1(ctx, eviction) }).Should(Succeed())
	}
}

// recountNodes does what a report advises, since a DaemonSet's status misses a node that is back with its pod.
func (w *world) recountNodes(ctx context.Context) {
	for _, t := range w.tenants {
		agent := t.DaemonSet("agent")
		Eventually(ctx, func() (int32, error) {
			err := w.TryUpdate(ctx, agent, func() {
				if int(agent.Status.DesiredNumberScheduled) != len(w.Kubelet.Nodes()) {
					metav1.SetMetaDataAnnotation(&agent.ObjectMeta, "example.com/recount", agent.ResourceVersion)
				}
			})
			return agent.Status.DesiredNumberScheduled, err
		}).Should(BeEquivalentTo(len(w.Kubelet.Nodes())))
	}
}

func (w *world) settle(ctx context.Context) {
	GinkgoHelper()
	w.resets += w.Recover(ctx, v1alpha1.ReasonNoController)
}
