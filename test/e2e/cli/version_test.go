package cli_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

type versions struct {
	Command    v1alpha1.Build `json:"command"`
	Controller v1alpha1.Build `json:"controller"`
	Note       string         `json:"note"`
}

func versionsFor(ctx context.Context, user command.Runner, flags ...string) (v versions) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(user.Exits(ctx, 0, append([]string{"version", "-o", "json"}, flags...)...)), &v)).To(Succeed())
	return v
}

var _ = Describe("version", func() {
	It("prints its own without a cluster, and says why it has no other", func(ctx context.Context) {
		own := offline.Exits(ctx, 0, "version", "--client")
		Expect(own).To(MatchRegexp(`^sidecarguard version (v\d\S+|devel) \(commit ([0-9a-f]{40}(-dirty)?|unknown)\)\n$`))
		Expect(offline.Exits(ctx, 0, "version")).To(HavePrefix(own + "The controller's version is not known: no cluster is configured"))
		Expect(offline.Exits(ctx, 0, "--version")).To(Equal("sidecarguard version " + versionsFor(ctx, offline).Command.Version + "\n"))
	})

	It("does not wait for ever for a cluster that is silent", fixture.Slow, func(ctx context.Context) {
		silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		DeferCleanup(silent.Close)
		Expect(versionsFor(ctx, offline, "--server", silent.URL).Note).To(ContainSubstring("did not answer within 5s"))
	})

	It("prints the leader's with no requirement, and none once it has stopped", func(ctx context.Context) {
		env.KillController()
		Expect(env.MustKubectl(ctx, "get", "sidecarrequirements", "-o", "name")).To(BeEmpty())
		leader, own := env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true}), versionsFor(ctx, offline).Command
		DeferCleanup(func(ctx context.Context) {
			env.MustKubectl(ctx, "delete", "lease", "-n", cluster.Namespace, v1alpha1.LeaseName)
		})
		Eventually(ctx, versionsFor).WithArguments(admin).Should(Equal(versions{Command: own, Controller: own}))
		Expect(admin.Exits(ctx, 0, "version")).To(ContainSubstring("\ncontroller version " + own.Version + " (commit "))

		Expect(leader.Stop()).To(Succeed())
		Expect(versionsFor(ctx, admin)).To(And(HaveField("Controller", BeZero()), HaveField("Note", ContainSubstring("No controller is running"))))
	})

	It("goes by a requirement's status where there is no lease", func(ctx context.Context) {
		env.EnsureController(ctx)
		env.Require(ctx, env.Namespace(ctx).Requirement())
		found := versionsFor(ctx, admin)
		Expect(found.Controller).To(Equal(found.Command))
		Expect(found.Note).To(ContainSubstring("not known whether the controller is running"))
	})
})
