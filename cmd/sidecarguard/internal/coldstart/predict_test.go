package coldstart

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

const deny, byDefault = v1alpha1.ActionDeny, v1alpha1.ActionDenyOnceVerified

// digest has a line for each thing that a forecast says.
func digest(f *Forecast) (lines []string) {
	for _, c := range f.Cycles {
		for _, change := range c.Changes {
			lines = append(lines, fmt.Sprintf("change certain=%t %s %s %s", c.Certain, change.Name, change.Field, metav1.FormatLabelSelector(change.Selector)))
		}
	}
	for _, s := range f.Order {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("order %s %d %s %s", s.Starts, s.Step, s.Service+s.URL, strings.Join(s.WaitsFor, " "))))
	}
	for i, list := range []string{"blocked", "timeouts", "controller", "uninjected", "single", "unknown"} {
		for _, finding := range *f.lists()[i] {
			words := []string{list, string(finding.Reason)}
			if finding.Decisive {
				words[0] = "decisive"
			}
			for _, w := range finding.Workloads {
				words = append(words, w.Name)
			}
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

type scenario struct {
	name  string
	wakes Verdict
	build func(*site)
	// says has, for each first word that it has, all the lines of the digest with that word. A word alone stands for none.
	says []string
}

func says(lines ...string) []string { return lines }

func run(t *testing.T, scenarios []scenario) {
	t.Helper()
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) {
			g, s := NewWithT(t), &site{}
			s.app("shop/web", asking)
			c.build(s)
			cl := s.client()
			f := s.predict(t, cl)
			first := func(line string) string { return strings.Fields(line)[0] }
			said := slices.DeleteFunc(digest(f), func(line string) bool {
				return !slices.ContainsFunc(c.says, func(wanted string) bool { return first(wanted) == first(line) })
			})
			g.Expect(said).To(HaveExactElements(slices.DeleteFunc(slices.Clone(c.says), func(line string) bool { return line == first(line) })))
			g.Expect(f.Wakes).To(Equal(c.wakes), f.Message)
			cycles, err := Cycles(t.Context(), cl, cluster.Installed{Requirements: s.requirements})
			g.Expect(err).NotTo(HaveOccurred())
			certain := func(c Cycle) bool { return c.Certain }
			g.Expect(slices.ContainsFunc(cycles, certain)).To(Equal(slices.ContainsFunc(f.Cycles, certain)), "doctor and plan must agree")
			if len(f.Cycles) > 0 {
				g.Expect(f.BlockedAfterChanges).To(Equal(map[Verdict]*int{No: new(0)}[c.wakes]))
				apply(t, cl, f.Cycles)
				g.Expect(s.predict(t, cl).Wakes).To(Equal(Yes), "after the changes")
			}
		})
	}
}

const leavesOut = "namespaceSelector kubernetes.io/metadata.name notin "

func TestCycles(t *testing.T) {
	run(t, []scenario{
		{"no webhook", Yes, func(*site) {}, says("order", "unknown", "controller")},
		{"a chain", Yes, func(s *site) {
			s.server("a/first")
			s.server("b/second")
			s.server("c/third")
			s.validating("c/third", only("shop"))
			s.mutating("b/second", only("c"))
			s.validating("a/first", allBut("a"))
		}, says("order Yes 1 a/first", "order Yes 2 b/second a/first", "order Yes 3 c/third b/second a/first", "controller StartsLater sidecarguard", "unknown Dependencies")},
		{"one that fails open for itself", Yes, func(s *site) { s.server("a/policy"); s.validating("a/policy", open) }, says("order Yes 1 a/policy", "controller", "unknown")},
		{"one that fails closed for itself", No, func(s *site) { s.server("a/policy"); s.validating("a/policy", allBut("kube-system")) },
			says("change certain=true policy "+leavesOut+"(a,kube-system)", "order No 0 a/policy a/policy", "blocked FailsClosed policy web", "controller NeverStarts sidecarguard")},
		{"the same in a tenant's namespace", No, func(s *site) { s.server("shop/policy"); s.validating("shop/policy") },
			says("change certain=true policy objectSelector app notin (policy)")},
		{"the same with two webhooks", No, func(s *site) { s.server("a/policy"); s.mutating("a/policy"); s.validating("a/policy") },
			says("change certain=true policy "+leavesOut+"(a)", "change certain=true policy "+leavesOut+"(a)")},
		{"two that wait for each other lose the fewer webhooks", No, func(s *site) {
			s.server("a/policy")
			s.server("b/mesh")
			s.mutating("a/policy", allBut("a"))
			s.validating("a/policy", allBut("a"))
			s.mutating("b/mesh", allBut("b"))
		}, says("change certain=true mesh " + leavesOut + "(a,b)")},
		{"two cycles through one selector", No, func(s *site) {
			s.server("a/policy")
			s.server("b/mesh")
			s.validating("a/policy")
			s.mutating("b/mesh", allBut("b"))
			s.validating("b/mesh", allBut("b"))
		}, says("change certain=true policy "+leavesOut+"(a,b)", "change certain=true policy "+leavesOut+"(a,b)")},
		{"one free workload behind the Service is enough", Yes, func(s *site) {
			s.app("a/old", label("role", "policy"))
			s.app("a/new", label("role", "policy"))
			s.service("a/policy", map[string]string{"role": "policy"})
			s.validating("a/policy", objects(term("app", metav1.LabelSelectorOpNotIn, "new")))
		}, says("order Yes 1 a/policy")},
		{"a Service that selects by a label of running pods", No, func(s *site) {
			s.app("a/policy").eachPod(func(pod *corev1.Pod) { pod.Labels["leader"] = "true" })
			s.service("a/policy", map[string]string{"leader": "true"})
			s.validating("a/policy")
		}, says("change certain=true policy " + leavesOut + "(a)")},
		{"a URL that names a Service", No, func(s *site) { s.server("a/policy"); s.validating("https://policy.a.svc:443/validate") }, says("order No 0 a/policy a/policy")},
		{"a binding has no labels to be left out by", No, func(s *site) {
			s.server("shop/policy")
			s.validating("shop/policy", on(admissionv1.Create, "pods/*"), objects(term("app", metav1.LabelSelectorOpNotIn, "policy")))
		}, says("change certain=true policy " + leavesOut + "(shop)")},
		{"a pod's status", No, func(s *site) { s.server("a/policy"); s.validating("a/policy", on(admissionv1.Update, "pods/status")) }, says("blocked FailsClosed policy web")},
		{"its own EndpointSlices", No, func(s *site) {
			s.server("a/policy")
			s.validating("a/policy", on(admissionv1.Update, "endpointslices"))
		}, says("blocked FailsClosed policy")},
		{"only updates of pods", Yes, func(s *site) { s.server("a/policy"); s.validating("a/policy", on(admissionv1.Update, "pods")) }, says("blocked")},
		{"a false match condition", Yes, func(s *site) { s.server("a/policy"); s.validating("a/policy", when("request.namespace != 'a'")) }, says("order Yes 1 a/policy")},
		{"a match condition on the caller", No, func(s *site) {
			s.server("a/policy")
			s.validating("a/policy", when("!request.dryRun && request.userInfo.username.endsWith(':replicaset-controller') && object.spec.serviceAccountName == 'default'"))
		}, says("blocked FailsClosed policy web")},
	})
}

func TestWaitsThatAreNoCycle(t *testing.T) {
	blocked := says("change", "order No 0 a/policy", "blocked FailsClosed web")
	run(t, []scenario{
		{"no Service", No, func(s *site) { s.validating("a/policy", allBut("a")) }, blocked},
		{"no Service, for a webhook that fails open", Yes, func(s *site) { s.validating("a/policy", open) }, says("order No 0 a/policy")},
		{"no workload", No, func(s *site) {
			s.service("a/policy", map[string]string{"app": "policy"})
			s.validating("a/policy", allBut("a"))
		}, blocked},
		{"bare pods", No, func(s *site) { s.server("a/policy").ownedBy("", ""); s.validating("a/policy", allBut("a")) }, blocked},
		{"no workload that wants a pod meets it", Yes, func(s *site) { s.app("idle/job").Spec.Replicas = new(int32(0)); s.validating("a/policy", only("idle")) }, says("blocked")},
	})
}

func TestWhatIsNotKnown(t *testing.T) {
	run(t, []scenario{
		{"a URL", Unknown, func(s *site) { s.validating("https://policy.example.com/secret") }, says("order Unknown 0 https://policy.example.com", "decisive URL")},
		{"a URL that fails open", Yes, func(s *site) { s.mutating("https://policy.example.com", open) }, says("unknown URL")},
		{"a URL that no pod meets", Yes, func(s *site) { s.mutating("https://policy.example.com", only("none")) }, says("unknown URL")},
		{"a Service without a selector", Unknown, func(s *site) { s.service("a/policy", nil); s.validating("a/policy") }, says("decisive UnknownPods")},
		{"static pods", Unknown, func(s *site) { s.server("a/policy").ownedBy("v1", "Node"); s.validating("a/policy") }, says("decisive UnknownPods")},
		{"an operator's pods", Unknown, func(s *site) {
			s.server("a/policy").ownedBy("example.com/v1", "Set")
			s.validating("a/policy", allBut("a"))
		}, says("decisive UnknownPods")},
		{"pods that are not ready now", Unknown, func(s *site) {
			s.server("a/policy").eachPod(func(pod *corev1.Pod) { pod.Status.Conditions = nil })
			s.validating("a/policy", allBut("a"))
		}, says("decisive NotReady")},
		{"a match condition that asks the authorizer", Unknown, func(s *site) {
			s.server("a/policy")
			s.validating("a/policy", only("a"), when("!authorizer.group('').resource('pods').check('skip').allowed()"))
		}, says("change certain=false policy "+"namespaceSelector kubernetes.io/metadata.name in (a),kubernetes.io/metadata.name notin (a)", "decisive MayMatch policy")},
		{"a label that an earlier webhook adds", Unknown, func(s *site) {
			s.server("a/policy").eachPod(func(pod *corev1.Pod) { pod.Labels["meshed"] = "true" })
			s.validating("a/policy", objects(term("meshed", metav1.LabelSelectorOpExists)))
		}, says("decisive MayMatch policy")},
		{"a label that only the webhook itself can have added", No, func(s *site) {
			s.server("a/policy").eachPod(func(pod *corev1.Pod) { pod.Labels["meshed"] = "true" })
			s.mutating("a/policy", objects(term("meshed", metav1.LabelSelectorOpDoesNotExist)))
		}, says("decisive")},
		{"DNS", Unknown, func(s *site) {
			s.app("kube-system/dns", priority("system-cluster-critical"))
			s.server("a/policy")
			s.validating("a/policy", allBut("a"))
		}, says("change certain=false policy "+leavesOut+"(a,kube-system)", "decisive SystemPods dns")},
		{"a mesh's node agent", Unknown, func(s *site) {
			s.app("mesh/cni", priority("system-node-critical"))
			s.server("a/policy")
			s.validating("a/policy", allBut("a", "kube-system"))
		}, says("decisive SystemPods cni")},
		{"other pods of kube-system", Yes, func(s *site) { s.app("kube-system/tool"); s.server("a/policy"); s.validating("a/policy", allBut("a")) }, says("decisive")},
		{"nodes", Unknown, func(s *site) { s.server("a/policy"); s.validating("a/policy", on(admissionv1.Create, "nodes")) }, says("decisive NodesOrLeases")},
		{"Leases", Unknown, func(s *site) { s.server("a/policy"); s.validating("a/policy", on(admissionv1.Update, "leases")) }, says("decisive NodesOrLeases")},
		{"Leases outside kube-system", Yes, func(s *site) {
			s.server("a/policy")
			s.validating("a/policy", on(admissionv1.Update, "leases"), allBut("kube-system", "kube-node-lease"))
		}, says("decisive")},
		{"nodes' Leases", Unknown, func(s *site) {
			s.server("a/policy")
			s.validating("a/policy", on(admissionv1.Update, "leases"), allBut("kube-system"))
		}, says("decisive NodesOrLeases")},
		{"updates of nodes", Unknown, func(s *site) { s.server("a/policy"); s.validating("a/policy", on(admissionv1.Update, "nodes")) }, says("decisive NodesOrLeases")},
		{"a provider's own webhooks", Yes, func(s *site) {
			s.validating("https://localhost:5443/validate", called("warden-validating.common-webhooks.networking.gke.io"))
			s.mutating("https://127.0.0.1:23443/mutate", called("iam-for-pods.amazonaws.com"), open, seconds(30))
			s.server("a/injector")
			s.mutating("a/injector", open)
		}, says("timeouts", "controller", "unknown URL", "unknown URL")},
		{"another on loopback", Unknown, func(s *site) { s.validating("https://127.0.0.1:8443") }, says("decisive URL")},
		{"a node agent's neighbour", Unknown, func(s *site) {
			s.app("calico/node", priority("system-node-critical"))
			s.app("calico/typha")
			s.server("a/policy")
			s.validating("a/policy", allBut("a"), objects(term("app", metav1.LabelSelectorOpNotIn, "node")))
		}, says("decisive SystemPods typha")},
		{"istiod, for a webhook in its ambient mesh", Unknown, func(s *site) {
			s.app("istio-system/istiod")
			s.server("a/policy", label("istio.io/dataplane-mode", "ambient"))
			s.validating("a/policy", allBut("a"))
		}, says("decisive SystemPods istiod")},
		{"a DaemonSet that wants no pod", Yes, func(s *site) {
			s.add(&appsv1.DaemonSet{ObjectMeta: metaOf("kube-system/windows"), Spec: appsv1.DaemonSetSpec{Template: s.app("idle/x").Spec.Template}})
			s.server("a/policy")
			s.validating("a/policy", allBut("a"))
		}, says("decisive")},
	})
}

func TestTimeouts(t *testing.T) {
	again := func(w *admissionv1.MutatingWebhook) {
		w.ReinvocationPolicy = new(admissionv1.IfNeededReinvocationPolicy)
	}
	hooks := func(build func(*site)) func(*site) {
		return func(s *site) { s.server("a/one"); s.server("a/two"); build(s) }
	}
	run(t, []scenario{
		{"33 s", Yes, hooks(func(s *site) { s.mutating("a/one", open, seconds(30)); s.mutating("a/two", open, seconds(3)) }), says("timeouts")},
		{"34 s", Unknown, hooks(func(s *site) { s.mutating("a/one", open, seconds(30)); s.validating("a/two", open, seconds(4)) }),
			says("timeouts Deadline one two web sidecarguard", "decisive MayHang")},
		{"a Service that is gone fails at once", Yes, hooks(func(s *site) { s.mutating("a/one", open, seconds(30)); s.mutating("a/gone", open) }), says("timeouts")},
		{"validating webhooks are called at once", Yes, hooks(func(s *site) { s.validating("a/one", open, seconds(30)); s.validating("a/two", open, seconds(30)) }), says("timeouts")},
		{"their own pods do not meet them", Yes, hooks(func(s *site) {
			s.mutating("a/one", open, seconds(30), only("shop"))
			s.mutating("a/two", open, only("shop"))
		}),
			says("timeouts Deadline web", "unknown MayHang")},
		{"one is called again after another's change", Yes, hooks(func(s *site) {
			s.mutating("a/one", open, seconds(20), again, only("shop"))
			s.mutating("a/two", only("shop"))
		}),
			says("timeouts Deadline web")},
		{"but not after an earlier one's", Yes, hooks(func(s *site) {
			s.mutating("a/two", only("shop"))
			s.mutating("a/one", open, seconds(20), again, only("shop"))
		}), says("timeouts")},
	})
}

func TestOurOwnPolicies(t *testing.T) {
	mesh := func(changes ...hookChange) func(*site) {
		return func(s *site) { s.server("mesh/injector"); s.mutating("mesh/injector", changes...) }
	}
	with := func(base, more func(*site)) func(*site) { return func(s *site) { base(s); more(s) } }
	requiring := func(action v1alpha1.AdmissionAction, changes ...func(*v1alpha1.SidecarRequirementSpec)) func(*site) {
		return func(s *site) { s.require(action, changes...) }
	}
	neverGivingWay := func(spec *v1alpha1.SidecarRequirementSpec) { spec.Admission.GiveWayAfter = &metav1.Duration{} }
	unnamed := func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Service = nil }
	needsWeb := func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.DependsOn = []v1alpha1.Dependency{{Namespace: "shop"}}
	}
	run(t, []scenario{
		{"Warn", Yes, with(mesh(open), requiring(v1alpha1.ActionWarn)), says("uninjected FailsOpen web")},
		{"Deny", Yes, with(mesh(open), requiring(deny)), says("uninjected", "unknown Dependencies")},
		{"the default", Yes, with(mesh(open), requiring(byDefault)), says("uninjected", "unknown")},
		{"Warn, with a webhook that fails closed", Yes, with(mesh(only("shop")), requiring(v1alpha1.ActionWarn)), says("uninjected")},
		{"Warn, behind a webhook that waits for the injector", Yes, with(mesh(open), func(s *site) {
			s.require(v1alpha1.ActionWarn)
			s.server("a/policy")
			s.validating("mesh/injector", only("a"))
			s.validating("a/policy", only("shop"))
		}), says("uninjected")},
		{"a webhook's own pods are never refused", Yes, with(mesh(open), func(s *site) {
			s.require(deny)
			s.server("a/policy", asking)
			s.validating("a/policy", allBut("a"))
		}), says("order Yes 1 a/policy", "order Yes 2 mesh/injector a/policy", "uninjected FailsOpen policy")},
		{"Deny, for pods that the injector leaves out", No, with(mesh(open, allBut("shop")), requiring(deny)), says("blocked Refused web")},
		{"the default gives way to them", Yes, with(mesh(open, allBut("shop")), requiring(byDefault)), says("uninjected LetThrough web")},
		{"unless it is told not to", No, with(mesh(open, allBut("shop")), requiring(byDefault, neverGivingWay)), says("blocked Refused web")},
		{"or the controller cannot start", No, with(mesh(open, allBut("shop")), func(s *site) { s.require(byDefault); s.validating("a/gone", only("guard")) }),
			says("blocked FailsClosed sidecarguard", "blocked Refused web", "controller NeverStarts sidecarguard")},
		{"or is not found", Unknown, with(mesh(open, allBut("shop")), func(s *site) { s.require(byDefault); s.objects = s.objects[:len(s.objects)-3] }), says("decisive MayNotGiveWay")},
		{"or has yet to see that an operator's pods are left out", Unknown, with(mesh(open, allBut("data")), func(s *site) {
			s.require(byDefault)
			s.app("data/kafka", asking).ownedBy("example.com/v1", "Set")
		}), says("decisive MayNotGiveWay kafka")},
		{"a proposal is taken as verified", Yes, with(mesh(open), func(s *site) { s.propose(byDefault) }), says("uninjected")},
		{"unless it cannot be", Yes, with(mesh(open, allBut("shop")), func(s *site) { s.app("data/db", asking); s.propose(byDefault, neverGivingWay) }),
			says("uninjected FailsOpen db", "uninjected NotServed web")},
		{"one that is installed is taken as it is", Yes, with(mesh(open), func(s *site) { s.require(byDefault).Status = v1alpha1.SidecarRequirementStatus{} }), says("uninjected FailsOpen web")},
		{"what the injector needs is admitted", Yes, with(mesh(open), requiring(deny, needsWeb)), says("order Yes 1 mesh/injector", "uninjected FailsOpen web")},
		{"but not by its own webhook", No, with(mesh(allBut("mesh")), requiring(deny, needsWeb)), says("change certain=true injector " + leavesOut + "(mesh,shop)")},
		{"a change spares the sidecars of pods that would be refused", No, with(mesh(allBut("mesh")), func(s *site) {
			s.require(deny)
			s.server("shop/policy")
			s.mutating("shop/policy", only("mesh"))
			s.validating("shop/policy", only("mesh"))
		}), says("change certain=true injector objectSelector app notin (policy)")},
		{"a change frees an injector's whole namespace", No, with(mesh(open), func(s *site) {
			s.require(deny)
			s.app("mesh/identity")
			s.validating("mesh/injector", only("mesh", "other"))
		}), says("change certain=true injector namespaceSelector kubernetes.io/metadata.name in (mesh,other),kubernetes.io/metadata.name notin (mesh)")},
		{"a second revision of the injector", Yes, with(mesh(open, allBut("shop")), func(s *site) {
			s.require(deny)
			s.server("mesh/canary")
			s.mutating("mesh/canary", called("injector"), only("shop"))
		}), says("uninjected", "blocked")},
		{"a preset beside the requirements", Yes, with(mesh(open), func(s *site) { s.require(deny); s.presets, s.requirements = s.requirements, nil }), says("uninjected FailsOpen web")},
		{"a preset whose sidecar a requirement guards", Yes, with(mesh(open), func(s *site) {
			s.presets = append(s.presets, s.require(deny).DeepCopy())
			s.presets[0].Name = "preset"
		}), says("uninjected")},
		{"an injector that is not named", Yes, with(mesh(open), requiring(deny, unnamed)), says("decisive")},
		{"beside another webhook", Unknown, with(mesh(open), func(s *site) {
			s.require(deny, unnamed)
			s.server("a/other")
			s.mutating("a/other", open, only("none"))
		}),
			says("decisive UnknownInjector")},
		{"pods that lack the sidecar now", Unknown, with(mesh(open), func(s *site) {
			s.app("data/db", asking).eachPod(func(pod *corev1.Pod) { pod.Spec.Containers = pod.Spec.Containers[:1] })
			s.propose(deny)
		}), says("decisive MaySkip db")},
		{"pods that the controller found skipped", Unknown, with(mesh(open), func(s *site) {
			s.require(deny).Status.Skipped = []v1alpha1.Violation{{Namespace: "shop", Kind: "ReplicaSet", Name: "web"}}
		}), says("decisive MaySkip web")},
		{"an injector that fails now", Unknown, with(mesh(open), func(s *site) {
			s.require(deny).Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionInjectorAvailable, Status: metav1.ConditionFalse}}
		}), says("decisive MaySkip web")},
		{"an operator's pods", Yes, with(mesh(open), func(s *site) {
			s.require(v1alpha1.ActionWarn)
			s.app("data/kafka", asking).ownedBy("example.com/v1", "Set")
		}),
			says("uninjected FailsOpen kafka web")},
		{"a URL whose Service the requirement names", Yes, func(s *site) {
			s.server("mesh/injector")
			name := s.configurationMeta().Name
			s.mutating("https://mesh.example.com", open)
			s.require(deny, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.WebhookConfiguration = name })
		}, says("order Yes 1 mesh/injector")},
	})
}

func TestSinglePoints(t *testing.T) {
	served := func(change func(*app)) func(*site) {
		return func(s *site) { change(s.server("a/injector")); s.mutating("a/injector", open) }
	}
	run(t, []scenario{
		{"two nodes", Yes, served(func(*app) {}), says("single")},
		{"one node", Yes, served(func(a *app) { a.pods[1].Spec.NodeName = a.pods[0].Spec.NodeName }), says("single OneNode injector")},
		{"one ready pod", Yes, served(func(a *app) { a.pods[1].Status.Conditions = nil }), says("single OnePod injector")},
	})
}

func TestAKindThatMayNotBeListedLeavesTheAnswerOpen(t *testing.T) {
	g, s := NewWithT(t), &site{}
	s.app("shop/web")
	s.service("a/policy", map[string]string{"app": "policy"})
	s.validating("a/policy")
	c := interceptor.NewClient(s.client(), interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
		if _, is := list.(*appsv1.DaemonSetList); is {
			return apierrors.NewForbidden(appsv1.Resource("daemonsets"), "", errors.New("no"))
		}
		return c.List(ctx, list, options...)
	}})
	f := s.predict(t, c)
	g.Expect(f.Wakes).To(Equal(Unknown))
	g.Expect(digest(f)).To(ContainElements("decisive NotRead", "decisive UnknownPods"))
	g.Expect(Cycles(t.Context(), c, cluster.Installed{})).Error().To(MatchError(ContainSubstring("may not list DaemonSets")))
}

func TestTheChangesAreEnoughAndEachIsNeeded(t *testing.T) {
	several := 0
	for seed := range uint64(100) {
		g, s, dice := NewWithT(t), &site{}, rand.New(rand.NewPCG(seed, 0))
		namespace := func() string { return fmt.Sprint("n", dice.IntN(5)) }
		for i := range 2 + dice.IntN(4) {
			path := fmt.Sprint(namespace(), "/server-", i)
			s.server(path)
			for range 1 + dice.IntN(2) {
				[]func(string, ...hookChange){s.mutating, s.validating}[dice.IntN(2)](path, []hookChange{allBut(namespace(), metaOf(path).Namespace), only(namespace()), allBut(namespace())}[dice.IntN(3)])
			}
		}
		c := s.client()
		f := s.predict(t, c)
		g.Expect(f.Wakes).To(Equal(map[bool]Verdict{true: Yes, false: No}[len(f.Cycles) == 0]), "seed %d", seed)
		apply(t, c, f.Cycles)
		g.Expect(s.predict(t, c).Wakes).To(Equal(Yes), "seed %d", seed)
		for i, left := range f.Cycles {
			others := slices.Delete(slices.Clone(f.Cycles), i, i+1)
			// A selector has the changes of all cycles, so one that shares a selector cannot be left out alone.
			if !slices.ContainsFunc(others, func(other Cycle) bool {
				return slices.ContainsFunc(other.Changes, func(a Change) bool {
					return slices.ContainsFunc(left.Changes, func(b Change) bool { return a.Webhook == b.Webhook })
				})
			}) {
				c := s.client()
				apply(t, c, others)
				g.Expect(s.predict(t, c).Wakes).To(Equal(No), "seed %d, without change %d", seed, i)
				several += min(len(others), 1)
			}
		}
	}
	NewWithT(t).Expect(several).To(BeNumerically(">", 20))
}

func TestChangesThatAreNotEnoughSaySo(t *testing.T) {
	s := &site{}
	s.app("shop/web")
	s.server("a/policy")
	s.validating("a/policy")
	s.validating("a/gone", only("shop"))
	var printed strings.Builder
	p := terminal.NewPrinter(&printed)
	s.predict(t, s.client()).Print(p, terminal.Commands{})
	g := NewWithT(t)
	g.Expect(p.Flush()).To(Succeed())
	g.Expect(printed.String()).To(ContainSubstring("They are not enough: 1 workload would still wait"))
}
