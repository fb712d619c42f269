package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = Describe("status --watch", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Skip = func(object *injector.Object) bool { return object.Labels[AppLabel] == "missed" }
		})
		env.Require(ctx, ns.Requirement(Action(v1alpha1.ActionWarn)))
		env.Create(ctx, ns.Deployment("web", 1))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
	})

	It("shows a tenant each change once, and lists nothing twice", func(ctx context.Context) {
		tenant, began := tenantOf(ctx, ns, "view"), time.Now()
		session := tenant.Start(ctx, "status", "-w", "-n", ns.Name)
		Eventually(ctx, session).Should(gbytes.Say(`^--- \S+Z ---\n(?s:.*)deployment/web +\S+ +SidecarPresent`))

		env.MustKubectl(ctx, "scale", "deploy/web", "--replicas=2", "-n", ns.Name)
		ns.AwaitPods(ctx, "web", 2)
		admin.Exits(ctx, 0, "pause", "deploy/web", "-n", ns.Name)
		Eventually(ctx, session).Should(gbytes.Say("Healing is on hold for Deployment"))
		Expect(strings.Count(string(session.Out.Contents()), "Z ---\n")).To(Equal(2), "the scaling changed nothing that is shown")

		env.Create(ctx, ns.Deployment("missed", 1))
		Eventually(ctx, session).Should(gbytes.Say(`deployment/missed +\S+ +SidecarMissing`))
		Eventually(ctx, session.Interrupt()).Should(gexec.Exit(1))
		Expect(session.Err.Contents()).To(BeEmpty())
		requests := shell.Must(env.RequestsBy(ns.Name, accountName, began))
		Expect(requests.On("sidecarreports", "pods").Where(func(r cluster.Request) bool { return r.Verb == "list" })).To(HaveLen(2))
	})

	It("writes a stream of JSON documents, and goes on after each watch has been cut off", Slow, func(ctx context.Context) {
		session := admin.Start(ctx, "status", "-A", "--watch", "-o", "json", "--request-timeout", "2s")
		Eventually(ctx, session).Should(gbytes.Say(`"name": "web"`))
		Consistently(ctx, session).WithTimeout(2500 * time.Millisecond).ShouldNot(gexec.Exit())
		env.Create(ctx, ns.Deployment("cart", 0))
		Eventually(ctx, session).Should(gbytes.Say(`"name": "cart"`))
		Eventually(ctx, session.Interrupt()).Should(gexec.Exit())

		var documents []map[string]any
		for stream := json.NewDecoder(bytes.NewReader(session.Out.Contents())); stream.More(); {
			var document map[string]any
			Expect(stream.Decode(&document)).To(Succeed())
			documents = append(documents, document)
		}
		cart := HaveKeyWithValue("reports", ContainElement(HaveKeyWithValue("name", "cart")))
		Expect(documents[0]).NotTo(cart)
		Expect(documents[len(documents)-1]).To(cart)
	})

	It("refuses a user who may list reports, but not watch them", func(ctx context.Context) {
		Expect(account(ctx, ns, false, mayList("sidecarreports")).Fails(ctx, "status", "-w", "-n", ns.Name)).To(ContainSubstring(`cannot watch resource "sidecarreports"`))
	})

	It("says when the API server is away, goes on after its restart, and notices a controller's death", Slow, func(ctx context.Context) {
		leader := onlyLeader(ctx)
		session := admin.Start(ctx, "status", "-w", "-n", ns.Name)
		Eventually(ctx, session).Should(gbytes.Say("deployment/web"))
		env.APIServer.Stop()
		Eventually(ctx, session.Err).Should(gbytes.Say("warning: what is shown may be out of date"))
		Expect(env.APIServer.Start(ctx)).To(Succeed())
		env.Create(ctx, ns.Deployment("cart", 0))
		Eventually(ctx, session).WithTimeout(time.Minute).Should(gbytes.Say("deployment/cart"))
		Expect(string(session.Out.Contents())).NotTo(ContainSubstring("You may not"))

		leader.Kill()
		Eventually(ctx, session).WithTimeout(time.Minute).Should(gbytes.Say("No controller is running"))
		Eventually(ctx, session.Interrupt()).Should(gexec.Exit(2))
	})
})
