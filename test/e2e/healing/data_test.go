package healing

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("A pod", func() {
	It("with data in an emptyDir stays, until that may be discarded", play(func(s *scene) {
		history := s.run(s.Deployment("web", 2, WithEmptyDir("/var/lib/app")), 2)
		s.run(s.Deployment("scratch", 2, WithEmptyDir("/tmp")), 2)
		s.inject(injector.Up)
		requirement := s.require(auto)
		s.healed("deployment-scratch", 2)
		s.stays(web, BeHeld("LocalData", "volume data", "localData to Discard"))
		Expect(history()).To(HaveField("Removed", BeEmpty()))

		s.update(requirement, func() { requirement.Spec.Remediation.LocalData = v1alpha1.LocalDataDiscard })
		s.healed(web, 2)
	}))

	It("of an operator stays for its own data, and holds up no other", play(func(s *scene) {
		s.Operate(s.ctx, 3, WithEmptyDir("/var/lib/app"))
		s.inject(injector.Up)
		s.require(auto, evictPodSets)
		s.podsEventually("kafka", haveSome(2, And(BeReady(), HaveContainer(Sidecar))))
		s.stays(s.operatorReport(), BeHeld("LocalData", "kafka-0"))
		Expect(s.disruptions()).To(HaveLen(2))
	}))

	It("that is being restored is protected until its init container has finished", play(func(s *scene) {
		restored := s.Pod("files", Labelled(appsv1.StatefulSetRevisionLabel, "files-5d9c7b6f4"))
		restored.Name, restored.Spec.InitContainers = "files-0", []corev1.Container{{Name: "restore-wait", Image: "example.com/restore-wait:1"}}
		s.steer(kubelet.Behavior{HangsIn: "restore-wait"})
		s.create(restored, s.StatefulSet("files", 1))
		Eventually(s.ctx, env.Live(restored)).Should(And(HaveField("ObjectMeta.OwnerReferences", HaveLen(1)), HaveField("Status.InitContainerStatuses", HaveLen(1))))
		s.inject(injector.Up)
		s.require(auto)
		s.holds("statefulset-files", BeHeld("Protected", `"restore-wait"`))

		s.steer(kubelet.Behavior{})
		s.AwaitPods(s.ctx, "files", 1)
		s.eventually("statefulset-files", Not(BeHeld("Protected")))
	}))
})
