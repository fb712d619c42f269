package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// offered gives the words that a shell would get for the last argument.
func offered(ctx context.Context, user command.Runner, args ...string) []string {
	GinkgoHelper()
	result := user.Run(ctx, append([]string{"__complete"}, args...)...)
	Expect(result).To(And(HaveField("Code", 0), HaveField("Stderr", MatchRegexp(`^Completion ended with directive: .*NoFileComp\n$`))))
	words := strings.Fields(result.Stdout)
	return words[:len(words)-1]
}

var _ = Describe("Completion", func() {
	It("offers the cluster's requirements, namespaces and workloads", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("web", 0), ns.Deployment("worker", 0), ns.Deployment("cart", 0), ns.StatefulSet("wiki", 0))
		env.CreateForSpec(ctx, ns.Requirement())

		Expect(offered(ctx, admin, "doctor", "")).To(ContainElement(ns.Name))
		Expect(offered(ctx, admin, "doctor", ns.Name, "")).To(BeEmpty())
		for _, name := range []string{"scan", "status", "explain", "plan", "heal", "pause", "resume", "discover", "render", "orphans consul"} {
			Expect(offered(ctx, admin, append(strings.Fields(name), "-n", "kube-sy")...)).To(ConsistOf("kube-system"), name)
		}
		Expect(offered(ctx, admin, "preset", "vault", "--injector-namespace", "kube-sy")).To(ConsistOf("kube-system"))
		Expect(offered(ctx, admin, "scan", "--exclude-namespaces", "default,kube-sy")).To(ConsistOf("default,kube-system"))
		for _, name := range []string{"explain", "heal", "pause", "resume"} {
			Expect(offered(ctx, admin, name, "-n", ns.Name, "deploy/w")).To(ConsistOf("deploy/web", "deploy/worker"), name)
		}
		Expect(offered(ctx, admin, "heal", "de")).To(ConsistOf("deployment/"))
		Expect(offered(ctx, admin, "heal", "-n", ns.Name, "sts", "")).To(ConsistOf("wiki"))
		Expect(offered(ctx, admin, "heal", "-n", ns.Name, "sts/wiki", "")).To(BeEmpty())
		Expect(offered(ctx, admin, "heal", "-n", ns.Name, "nokind/")).To(BeEmpty())

		By("following the flags that choose the cluster")
		fleet := fleetOf(map[string]*Env{"east": env})
		Expect(offered(ctx, fleet, "status", "--context", "")).To(ConsistOf("dead", "east", "stale"))
		Expect(offered(ctx, fleet, "status", "--context", "east", "-n", "kube-sy")).To(ConsistOf("kube-system"))
		Expect(offered(ctx, fleet, "status", "--context", "dead", "-n", "")).To(BeEmpty())

		By("a tenant, who may list neither namespaces nor requirements")
		tenant := tenantOf(ctx, ns, "view")
		env.MustKubectl(ctx, "config", "set-context", "--current", "--namespace", ns.Name, "--kubeconfig", strings.TrimPrefix(tenant.Env[2], "KUBECONFIG="))
		Expect(offered(ctx, tenant, "status", "-n", "")).To(ConsistOf(ns.Name))
		Expect(offered(ctx, tenant, "heal", "deployment/c")).To(ConsistOf("deployment/cart"))
		Expect(offered(ctx, tenant, "doctor", "")).To(BeEmpty())
	})

	It("offers nothing, and says nothing, without a cluster that answers", func(ctx context.Context) {
		silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		DeferCleanup(silent.Close)
		Expect(offered(ctx, offline, "heal", "--server", silent.URL, "deploy/")).To(BeEmpty())
		Expect(offered(ctx, offline, "doctor", "")).To(BeEmpty())
		Expect(offered(ctx, offline, "render", "-n", "")).To(BeEmpty())
	})
})
