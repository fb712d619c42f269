package soak

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
)

// fault lasts from begin until the end that it returns.
type fault struct {
	name  string
	begin func(context.Context, *world) (end func())
}

// The first so many faults begin before the injectors are mended, so that all of the round's healing meets them.
const faultsFromTheStart = 2

// A round's faults begin in this order and end in the reverse, so those that need a leader or an API server come first.
var faults = []fault{
	{"a sidecar crashes late", func(ctx context.Context, w *world) func() {
		mend := pick(w, w.tenants).BreakSidecar()
		return func() {
			stage.Hold(ctx, stage.SoakPeriod)
			mend()
		}
	}},
	{"an injector fails by chance", func(_ context.Context, w *world) func() {
		return pick(w, w.tenants).FailByChance(w.random.Int64())
	}},
	{"a workload is recreated under its name", func(ctx context.Context, w *world) func() {
		t := pick(w, w.tenants)
		w.Delete(ctx, t.Deployment("web", 3))
		w.Create(ctx, t.Deployment("web", 3))
		return func() {}
	}},
	{"a requirement is recreated under its name", func(ctx context.Context, w *world) func() {
		t := pick(w, w.tenants)
		w.Delete(ctx, t.Rule)
		t.Rule = t.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { *spec = t.Rule.Spec })
		w.Create(ctx, t.Rule)
		return func() {}
	}},
	{"a namespace is deleted in mid-heal", func(ctx context.Context, w *world) func() {
		t := w.Tenant(ctx, Action(v1alpha1.ActionWarn))
		t.Populate(ctx)
		t.Switch(ctx, injector.Up)
		w.Create(ctx, t.Rule)
		Eventually(ctx, t.Pods("web")).Should(ContainElement(HaveContainer(Sidecar)))
		w.Delete(ctx, t.Object())
		return func() {
			Eventually(ctx, w.Exists(t.Object())).Should(BeFalse())
			w.Delete(ctx, t.Rule)
			Expect(t.Webhook.Remove(ctx)).To(Succeed())
		}
	}},
	{"100 requirements come and go", func(ctx context.Context, w *world) func() {
		crowd := client.MatchingLabels{"example.com/crowd": "true"}
		for i := range 100 - len(w.tenants) {
			r := w.tenants[0].Requirement(func(spec *v1alpha1.SidecarRequirementSpec) {
				spec.Annotation.Key = fmt.Sprintf("example.com/crowd-%d", i)
			})
			r.Name, r.Labels = fmt.Sprintf("crowd-%d-%d", i, w.random.Uint32()), crowd
			w.Create(ctx, r)
		}
		return func() { Expect(w.Client.DeleteAllOf(ctx, &v1alpha1.SidecarRequirement{}, crowd)).To(Succeed()) }
	}},
	{"a giant pod with a long name comes up bare", func(ctx context.Context, w *world) func() {
		t, name := w.tenants[1], stage.LongName("giant", validation.DNS1123SubdomainMaxLength-11)
		giant := t.Deployment(invariants.App(name), 2, stage.Giant)
		giant.Name = name
		t.Switch(ctx, injector.Skipping)
		w.Create(ctx, giant)
		t.AwaitPods(ctx, invariants.App(name), 2)
		t.Switch(ctx, injector.Up)
		return func() { w.Delete(ctx, giant) }
	}},
	{"a platform overwrites selectors", func(ctx context.Context, w *world) func() {
		return pick(w, w.tenants).OverwriteSelectors(ctx)
	}},
	{"an injector flaps", func(ctx context.Context, w *world) func() { return pick(w, w.tenants).Flap(ctx) }},
	{"nodes are cordoned", func(ctx context.Context, w *world) func() {
		nodes := w.Kubelet.Nodes()
		uncordon := w.Cordon(ctx, nodes[w.random.IntN(len(nodes)):]...)
		return func() { uncordon(ctx) }
	}},
	{"a node is unreachable", func(ctx context.Context, w *world) func() {
		Expect(w.Kubelet.LoseNode(ctx, "node-1")).To(Succeed())
		return func() { Expect(w.Kubelet.RecoverNode(ctx, "node-1")).To(Succeed()) }
	}},
	{"a node vanishes", func(ctx context.Context, w *world) func() {
		Expect(w.Kubelet.RemoveNode(ctx, "node-2")).To(Succeed())
		return func() { Expect(w.Kubelet.AddNode(ctx, "node-2")).To(Succeed()) }
	}},
	{"the leader is killed", func(ctx context.Context, w *world) func() {
		if w.Leader(ctx) == w.veteran {
			w.depose(ctx, w.veteran)
		}
		w.recruit.Kill()
		w.recruit = w.Join(ctx, w.second)
		return func() {}
	}},
	{"the leader is frozen past its lease", func(ctx context.Context, w *world) func() {
		w.depose(ctx, w.Leader(ctx))
		return func() {}
	}},
	{"the API servers throttle", func(_ context.Context, w *world) func() {
		throttle := func(share float64) {
			w.veteran.Link.Throttle(share)
			w.recruit.Link.Throttle(share)
		}
		throttle(0.3 + 0.7*w.random.Float64())
		return func() { throttle(0) }
	}},
	{"watches go silent and expire", func(_ context.Context, w *world) func() {
		one, other := w.veteran.Link.Blind(), w.recruit.Link.Blind()
		return func() { one(); other() }
	}},
	{"an API server is away", func(ctx context.Context, w *world) func() {
		w.second.Stop()
		return func() { Expect(w.second.Start(ctx)).To(Succeed()) }
	}},
	{"all API servers are away", func(ctx context.Context, w *world) func() {
		both := w.second.Process().Running()
		w.second.Stop()
		w.APIServer.Stop()
		stage.Hold(ctx, 5*time.Second)
		return func() {
			Expect(w.APIServer.Start(ctx)).To(Succeed())
			if both {
				Expect(w.second.Start(ctx)).To(Succeed())
			}
		}
	}},
}

// depose freezes the leader until the other replica leads.
func (w *world) depose(ctx context.Context, leader *stage.Replica) {
	other := w.veteran
	if leader == w.veteran {
		other = w.recruit
	}
	Expect(leader.Freeze()).To(Succeed())
	Eventually(ctx, other.Leads).Should(BeTrue())
	Expect(leader.Thaw()).To(Succeed())
}
