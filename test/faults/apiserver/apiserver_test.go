// Package apiserver comes between the controller and the API server.
package apiserver

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestAPIServer(t *testing.T) { Run(t, "API server") }

var env = NewSuite(cluster.Options{Install: true, StartDelay: 500 * time.Millisecond})

var _ = Describe("The API server", func() {
	var s *stage.Stage
	BeforeEach(func(ctx context.Context) { s = stage.New(ctx, env) })
	// stop brings the server back for the cleanup and for later specs, if this one fails first.
	stop := func() {
		s.APIServer.Stop()
		DeferCleanup(func(ctx context.Context) {
			if !s.APIServer.Process().Running() {
				Expect(s.APIServer.Start(ctx)).To(Succeed())
			}
		})
	}

	It("is away for a minute in mid-heal, and the same process goes on", func(ctx context.Context) {
		replica := s.Launch(ctx, s.Account(ctx))
		t := s.Broken(ctx)
		t.Switch(ctx, injector.Up)
		Eventually(ctx, t.Pods("web")).Should(ContainElement(HaveContainer(Sidecar)))

		stop()
		Consistently(ctx, replica.Healthy).WithTimeout(time.Minute).WithPolling(time.Second).Should(Succeed())
		Expect(replica.Leads()).To(BeFalse(), "it has lost its lease")
		Expect(s.APIServer.Start(ctx)).To(Succeed())
		s.Settle(ctx)

		By("seeing a new violator, since watching has resumed")
		t.Label(ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
		t.Switch(ctx, injector.Refusing)
		Eventually(ctx, func() error { return s.Client.Create(ctx, t.Pod("stray")) }).Should(Succeed())
		Eventually(ctx, t.Report("pod-stray")).Should(BeHeld(v1alpha1.ReasonNoController))
		s.Settle(ctx, v1alpha1.ReasonNoController)
	})

	It("is away when the controller starts, which waits, alive and unready", func(ctx context.Context) {
		t := s.Tenant(ctx)
		t.Populate(ctx)
		s.CreateForSpec(ctx, t.Rule)
		t.Switch(ctx, injector.Up)
		account := s.Account(ctx)

		stop()
		replica := s.Launch(ctx, account)
		Expect(replica.Await(ctx, replica.Healthy)).To(Succeed())
		Consistently(ctx, replica.Ready).Should(MatchError(ContainSubstring("not warm")))
		Expect(s.APIServer.Start(ctx)).To(Succeed())
		s.Settle(ctx)
		Expect(replica.Ready(ctx)).To(Succeed())
	})

	It("drops the connection as a canary is made, which is then no evidence and is swept up", func(ctx context.Context) {
		link := s.Join(ctx).Link
		t := s.Broken(ctx, stage.Canary)
		Eventually(ctx, link.Trap(stage.MakesCanary).Sprung).Should(BeClosed())
		link.Cut()
		s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)
		s.ExpectDisruptions(0, 0)

		t.Switch(ctx, injector.Up)
		s.Settle(ctx)
	})

	It("throttles every request, and then a third of them", func(ctx context.Context) {
		link := s.Join(ctx).Link
		t := s.Broken(ctx)
		link.Throttle(1)
		t.Switch(ctx, injector.Up)
		Eventually(ctx, link.Counts).Should(HaveField("Throttled", BeNumerically(">=", 20)))
		link.Throttle(1.0 / 3)
		s.Settle(ctx)
	})

	It("takes half a second over every request", func(ctx context.Context) {
		link := s.Join(ctx).Link
		t := s.Broken(ctx)
		link.Delay(500 * time.Millisecond)
		t.Switch(ctx, injector.Up)
		s.Settle(ctx)
		t.ExpectReplaced(ctx, stage.Population)
	})

	It("does not tell us of a withdrawn opt-in, which still spares the pod", func(ctx context.Context) {
		link := s.Join(ctx).Link
		t := s.Tenant(ctx, Mode(v1alpha1.ModeEvict))
		s.Create(ctx, t.StatefulSet("db", 1))
		pod := &t.AwaitPods(ctx, "db", 1)[0]
		t.Guard(ctx)
		s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

		expire, requests := link.Blind(), s.RequestsFromNow()
		s.Update(ctx, pod, func() { pod.Annotations[t.Key] = "false" })
		t.Switch(ctx, injector.Up)
		By("deciding on an eviction, twice, and reading the pod each time")
		Eventually(ctx, func() int {
			return len(requests().In(t.Name).On("pods").Where(func(r cluster.Request) bool { return r.Verb == "list" }))
		}).Should(BeNumerically(">=", 2))
		expire()
		s.Settle(ctx)
		s.ExpectDisruptions(0, 0)
	})

	It("does not tell us that a pod of a large workload is down, which still spares the others", func(ctx context.Context) {
		const pods = 24
		link := s.Join(ctx).Link
		t := s.Tenant(ctx)
		s.Create(ctx, t.Deployment("web", pods))
		last := t.AwaitPods(ctx, "web", pods)[pods-1]
		t.Guard(ctx)
		s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

		expire, requests := link.Blind(), s.RequestsFromNow()
		mend := s.Kubelet.Steer(kubelet.Named(t.Name, last.Name), kubelet.Behavior{NeverReady: true})
		Eventually(ctx, s.Live(&last)).ShouldNot(Satisfy(recorder.Ready))
		t.Switch(ctx, injector.Up)
		evictions := func() cluster.Requests { return requests().In(t.Name).On("pods/eviction") }
		Eventually(ctx, evictions).ShouldNot(BeEmpty())
		Expect(evictions()[0].Name).To(Equal(last.Name), "the pod that is down goes first")
		mend()
		expire()
		s.Settle(ctx)
	})

	It("sends no event for a while and then expires our watches", func(ctx context.Context) {
		link := s.Join(ctx).Link
		t, gone := s.Broken(ctx, Action(v1alpha1.ActionWarn)), s.Broken(ctx)
		s.Create(ctx, t.Pod("early"))
		s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable, v1alpha1.ReasonNoController)
		lists, expire := link.Counts().PodLists, link.Blind()

		By("adding, changing and deleting unseen")
		s.Delete(ctx, t.Pod("early"), gone.Rule, t.Policy())
		s.Create(ctx, t.Pod("late"), t.Deployment("new", 2))
		t.AwaitPods(ctx, "new", 2)
		t.Switch(ctx, injector.Up)
		// It still has its probes, and so begins to heal from a cache that stands still.
		Eventually(ctx, t.Pods("web")).Should(ContainElement(HaveContainer(Sidecar)))
		Expect(t.ReportNames(ctx)).NotTo(ContainElement("pod-late"))

		expire()
		s.Settle(ctx, v1alpha1.ReasonNoController)
		Expect(link.Counts()).To(And(HaveField("Expired", BeNumerically(">", 0)), HaveField("PodLists", BeNumerically(">", lists))))
		t.ExpectReplaced(ctx, stage.Population+3) // with the pods of new, and early
	})

	It("shares its etcd with another, each request goes to either, and then one dies", func(ctx context.Context) {
		second, err := s.AddAPIServer(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(second.Stop)
		s.Join(ctx, second)
		s.Join(ctx, second)
		t, later := s.Broken(ctx), s.Broken(ctx)

		By("meeting the policy at both")
		for _, server := range []*cluster.APIServer{s.APIServer, second} {
			Eventually(ctx, func() error {
				_, err := server.Clientset.CoreV1().Pods(t.Name).Create(ctx, t.Pod("bare"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				return err
			}).Should(BeRefusedBy(t.Rule))
		}
		t.Switch(ctx, injector.Up)
		Eventually(ctx, s.Live(t.Rule)).Should(BeCompliant())
		t.ExpectReplaced(ctx, stage.Population)

		later.Switch(ctx, injector.Up)
		Eventually(ctx, later.Pods("web")).Should(ContainElement(HaveContainer(Sidecar)))
		second.Stop()
		for _, replica := range s.Replicas {
			replica.Link.Drop(second)
		}
		s.Settle(ctx)
	})
})
