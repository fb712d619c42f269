package cli_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// podSetCRD is not of the group of fixture.PodSet, whose owners are made up.
const podSetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podsets.sets.example.com}
spec:
  group: sets.example.com
  scope: Namespaced
  names: {kind: PodSet, plural: podsets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

var _ = It("takes an operator's lasting pods for one workload, in explain and in scan", func(ctx context.Context) {
	env.EnsureController(ctx)
	ns := env.Namespace(ctx)
	owner := newOwner(ctx, ns, podSetCRD, "sets.example.com/v1", "PodSet", "kafka")
	for i, policy := range []corev1.RestartPolicy{corev1.RestartPolicyAlways, corev1.RestartPolicyAlways, corev1.RestartPolicyNever} {
		pod := ns.Pod(fmt.Sprint("kafka-", i))
		pod.Spec.RestartPolicy = policy
		pod.OwnerReferences = owner
		env.Create(ctx, pod)
	}
	requirement := ns.Requirement(Mode(v1alpha1.ModeAuto))
	file := fileOf(requirement)
	env.Require(ctx, requirement)

	for _, name := range []string{"podset/kafka", "pod/kafka-1"} {
		Expect(admin.Exits(ctx, 1, "explain", name, "-n", ns.Name)).To(contain("podset/kafka in namespace", "2 pods (", "UnknownController", "evictOwners"))
	}
	dump := command.File(env.MustKubectl(ctx, "get", "pods", "-n", ns.Name, "-o", "yaml"))
	for _, source := range [][]string{{"-n", ns.Name}, {"--from", dump}} {
		Expect(admin.Exits(ctx, 1, append([]string{"scan", "-f", file}, source...)...)).To(And(MatchRegexp(`podset/kafka .* 2/2`), ContainSubstring("pod/kafka-2")))
	}

	By("calling a pause of it effective only where the controller can see that")
	pause := []string{"pause", "podset/kafka", "-n", ns.Name}
	Expect(admin.Run(ctx, pause...)).To(And(HaveField("Code", 2), HaveField("Stdout", HavePrefix("Marked PodSet")),
		HaveField("Stderr", contain("healing may go on", "podsets.sets.example.com", "pause -n "+ns.Name))))
	env.MustKubectl(ctx, "create", "role", "podsets", "-n", ns.Name, "--verb=get", "--resource=podsets.sets.example.com")
	env.MustKubectl(ctx, "create", "rolebinding", "podsets", "-n", ns.Name, "--role=podsets", "--serviceaccount="+cluster.Namespace+":"+cluster.ServiceAccount)
	Eventually(ctx, env.Kubectl).WithArguments("auth", "can-i", "get", "podsets", "-n", ns.Name,
		"--as=system:serviceaccount:"+cluster.Namespace+":"+cluster.ServiceAccount).Should(HavePrefix("yes"))
	Expect(admin.Exits(ctx, 0, pause...)).To(HavePrefix("Healing is on hold for PodSet"))
	newOwner(ctx, ns, podSetCRD, "sets.example.com/v1", "PodSet", "owns-no-pod")
	Expect(admin.Run(ctx, "pause", "podset/owns-no-pod", "-n", ns.Name)).To(And(HaveField("Code", 2), HaveField("Stderr", contain("only on a workload"))))
})

var _ = It("plan does not pass an operator's workload whose next pod may lack the sidecar", func(ctx context.Context) {
	ns := env.Namespace(ctx)
	webhook := ns.Injector(ctx, injector.Up)
	ns.Operate(ctx, 2)
	plan := []string{"plan", "-f", fileOf(ns.Requirement()), "-n", ns.Name, "-o", "json"}
	saved := append([]string{"--from", command.File(env.MustKubectl(ctx, "get", "pods", "-n", ns.Name, "-o", "yaml"))}, plan[1:]...)
	Expect(parsePlan(admin.Exits(ctx, 0, plan...)).nextPods()).To(Equal(map[string]string{"kafka": "Injected"}))
	Expect(parsePlan(admin.Exits(ctx, 0, append([]string{"plan"}, saved...)...)).nextPods()).To(Equal(map[string]string{"kafka": "Injected"}))
	Expect(parsePlan(admin.Exits(ctx, 0, append([]string{"plan", "--offline"}, saved...)...)).nextPods()).To(Equal(map[string]string{"kafka": "Unknown"}))

	Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
	Expect(parsePlan(admin.Exits(ctx, 2, plan...)).Workloads).To(ConsistOf(
		And(HaveField("NextPod", "Unknown"), HaveField("Message", contain("a copy of its newest pod", "It would lack "+Sidecar)))))
})
