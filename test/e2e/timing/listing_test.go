package timing_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("status, doctor and a metric show each hold in force, though nothing violates", func(ctx context.Context) {
	const mark = v1alpha1.AnnotationDoNotHeal
	ns, far := env.Namespace(ctx), stamp(in(time.Hour))
	marked, over := ns.Deployment("marked", 0, NotAsking), ns.Deployment("over", 0, NotAsking)
	marked.Annotations, over.Annotations = map[string]string{mark: "true"}, map[string]string{mark: "2020-01-01"}
	env.Create(ctx, marked, over, ns.ReplicaSet("pods", 2, NotAsking, Labelled(mark, "2999-01-01")))
	cli.Exits(ctx, 0, "pause", "-n", ns.Name, "--until", far)
	cli.Exits(ctx, 0, "pause", "--for", "1h")
	DeferCleanup(func(ctx context.Context) { cli.Exits(ctx, 0, "resume") })
	env.CreateForSpec(ctx, ns.Requirement(func(s *spec) {
		s.Exceptions = []v1alpha1.Exception{
			{Namespace: ns.Name, Until: far, Reason: hostileReason}, {Namespace: ns.Name, Until: "2020-01-01", Reason: "old"},
		}
	}))
	env.KillController()
	ns.AwaitPods(ctx, "pods", 2)

	for _, args := range [][]string{{"status", "-n", ns.Name}, {"doctor"}} {
		Expect(cli.Run(ctx, args...).Stdout).To(And(
			ContainSubstring("on hold for the whole cluster"),
			ContainSubstring("on hold for namespace %s, until %s.", ns.Name, far),
			ContainSubstring("on hold for Deployment %s/marked, with no end.", ns.Name),
			ContainSubstring("on hold for 2 pods of ReplicaSet %s/pods, until 2999-01-02T00:00:00Z.", ns.Name),
			ContainSubstring("excuses namespace %s until %s: %q.", ns.Name, far, hostileReason),
			ContainSubstring("spec.exceptions[1] can be removed"),
			Not(ContainSubstring("/over")), Not(ContainSubstring("/marked-")),
		), args[0])
	}
	var elsewhere struct{ Holds, Exceptions []struct{ Scope string } }
	Expect(json.Unmarshal([]byte(cli.Run(ctx, "status", "-n", "default", "-o", "json").Stdout), &elsewhere)).To(Succeed())
	Expect(elsewhere).To(And(HaveField("Holds", ConsistOf(HaveField("Scope", "Cluster"))), HaveField("Exceptions", BeEmpty())))

	controller := env.Replica(ctx, cluster.ControllerOptions{Flags: []string{"--metrics-secure=false"}})
	Eventually(ctx, controller.Metrics).Should(ContainSubstring(`sidecarguard_holds{scope="cluster"} 1
sidecarguard_holds{scope="namespace"} 1
sidecarguard_holds{scope="pod"} 2
sidecarguard_holds{scope="workload"} 1
`))
})

var _ = It("doctor finds each hold in a large cluster, and reads no pod or workload of a namespace that has none", Slow, func(ctx context.Context) {
	crowd, ns := env.Namespace(ctx), env.Namespace(ctx)
	for i := range 1000 {
		env.Create(ctx, crowd.ReplicaSet(fmt.Sprint("idle-", i), 0, NotAsking))
	}
	env.Create(ctx, ns.Deployment("marked", 0, NotAsking), ns.ReplicaSet("pods", 2, NotAsking, Labelled(v1alpha1.AnnotationDoNotHeal, "true")))
	env.KillController()
	env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
	env.Require(ctx, ns.Requirement())
	cli.Exits(ctx, 0, "pause", "-n", ns.Name, "deployment/marked")
	cli.Exits(ctx, 0, "pause", "-n", crowd.Name)

	// This user could not list them everywhere.
	user := "auditor-" + ns.Name
	env.MustKubectl(ctx, "create", "clusterrole", user, "--verb=get,list", "--resource=sidecarrequirements,namespaces,leases")
	env.MustKubectl(ctx, "create", "clusterrolebinding", user, "--clusterrole="+user, "--user="+user)
	env.MustKubectl(ctx, "create", "rolebinding", user, "-n", ns.Name, "--clusterrole=view", "--user="+user)
	Eventually(ctx, func() string { return cli.Run(ctx, "doctor", "--as", user).Stdout }).Should(And(
		ContainSubstring("on hold for namespace %s,", crowd.Name),
		ContainSubstring("on hold for Deployment %s/marked,", ns.Name),
		ContainSubstring("on hold for 2 pods of ReplicaSet %s/pods,", ns.Name),
		Not(ContainSubstring("StatefulSet")),
	))
})
