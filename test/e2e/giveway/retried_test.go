package giveway_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

func restarting(policy corev1.RestartPolicy) PodChange {
	return func(pod *corev1.PodTemplateSpec) { pod.Spec.RestartPolicy = policy }
}

var _ = It("The default refuses only pods that will be tried again, Deny refuses all, and plan and explain agree", func(ctx context.Context) {
	s := newScene(ctx)
	s.guard(ctx)
	s.turn(ctx, injector.Refusing)
	once, notController := restarting(corev1.RestartPolicyNever), s.Replica()
	notController.OwnerReferences[0].Controller = nil
	refused := map[*corev1.Pod]bool{
		s.Replica(): true,
		s.OwnedPod("v1", "ReplicationController"):         true,
		s.OwnedPod("apps/v1", "StatefulSet"):              true,
		s.OwnedPod("apps/v1", "DaemonSet"):                true,
		s.OwnedPod("batch/v1", "Job", once):               true,
		s.OwnedPod("core.strimzi.io/v1", "StrimziPodSet"): true,
		s.OwnedPod("apps.kruise.io/v1", "StatefulSet"):    true,
		s.Pod("new"):       false,
		s.Pod("new", once): false,
		notController:      false,
		s.OwnedPod("argoproj.io/v1", "Workflow", once):                                    false,
		s.OwnedPod("batch.volcano.sh/v1", "Job", once):                                    false,
		s.OwnedPod("v1", "Pod"):                                                           false,
		s.OwnedPod("apps/v1", "Deployment"):                                               false,
		s.OwnedPod("tekton.dev/v1", "TaskRun", restarting(corev1.RestartPolicyOnFailure)): false,
	}
	planned := func(pod *corev1.Pod) string {
		pod = pod.DeepCopy()
		pod.APIVersion, pod.Kind = "v1", "Pod"
		return cli().Run(ctx, "plan", "--from", command.File(string(shell.Must(yaml.Marshal(pod))))).Stdout
	}
	for pod, refuses := range refused {
		err := env.DryRun(ctx, pod)
		if refuses {
			Expect(err).To(BeRefusedBy(s.requirement), "%v", pod.OwnerReferences)
		} else {
			Expect(err).To(Succeed(), "%v", pod.OwnerReferences)
			Expect(planned(pod)).To(And(ContainSubstring("1 Uninjected"), ContainSubstring("nobody would create this pod again")), "%v", pod.OwnerReferences)
		}
	}
	Expect(cli().Exits(ctx, 1, "plan", "-n", s.Name)).To(And(ContainSubstring("1 Blocked"), ContainSubstring("mostly down for 10m")))
	Expect(cli().Exits(ctx, 0, "explain", "-n", s.Name, "deployment/web")).To(ContainSubstring("gives way once the workload has been mostly down for 10m"))

	By("reporting a pod that it has admitted")
	env.Create(ctx, s.Pod("step", once))
	Eventually(ctx, s.Report("pod-step")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
	Expect(cli().Exits(ctx, 1, "explain", "-n", s.Name, "pod/step")).To(ContainSubstring("never refuses this pod"))

	env.Update(ctx, s.requirement, func() { s.requirement.Spec.Admission.Action = v1alpha1.ActionDeny })
	env.AwaitReady(ctx, s.requirement)
	for pod := range refused {
		Expect(env.DryRun(ctx, pod)).To(BeRefusedBy(s.requirement), "%v", pod.OwnerReferences)
	}
	Expect(planned(s.Pod("new"))).To(ContainSubstring("1 Blocked"))
})
