package heal_test

import (
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var _ = Describe("Resolve", func() {
	var asked []string
	var accessErr, holdErr, endErr error
	var finished bool
	BeforeEach(func() { asked, accessErr, holdErr, endErr, finished = nil, nil, nil, nil, false })

	resolve := func(s *scene, edits ...edit) (heal.Result, error) {
		in := s.probed(edits...)
		in.Access, in.Claims = nil, nil
		return heal.Resolve(&in, heal.Lookups{
			Access: func() (*model.Access, error) {
				asked = append(asked, "access")
				return &model.Access{Evict: true}, accessErr
			},
			Surroundings: model.Surroundings{OwnerOrders: func() (model.Orders, error) {
				asked = append(asked, "hold")
				return model.Orders{}, holdErr
			},
				Claim: func(name string) model.Claim {
					asked = append(asked, name)
					return model.Claim{}
				}, Peer: func() model.Peer { return model.Peer{} }, Occupants: func(node string) ([]model.Occupant, error) {
					asked = append(asked, node)
					return nil, errors.New("no route")
				}, Ended: func(pod v1alpha1.PodReference) (bool, error) {
					asked = append(asked, string(pod.UID))
					return finished, endErr
				}},
		})
	}

	It("looks each thing up once", func() {
		Expect(resolve(newScene(rollout, "vv"), claimed("data", model.Claim{}, "data"))).To(evicts("web-0"))
		Expect(asked).To(Equal([]string{"hold", "access", "data"}))
	})

	It("looks nothing up for checks that are not reached", func() {
		Expect(resolve(newScene(rollout, "vv"), mode(v1alpha1.ModeReport))).To(held(v1alpha1.ReasonReportOnly, ""))
		Expect(asked).To(Equal([]string{"hold"}), "only the owner, which may carry a request")
	})

	It("holds healing while the owner cannot be read", func() {
		holdErr = errors.New("no route")
		Expect(resolve(newScene(rollout, "vv"))).To(held(v1alpha1.ReasonProtected, "no route"))
	})

	It("holds healing while a node's pods cannot be read", func() {
		Expect(resolve(newScene(model.KindDaemonSet, "vv"), requesting("1", "1", corev1.PodSpec{}))).To(held(v1alpha1.ReasonRateLimited, "no route"))
		Expect(asked).To(Equal([]string{"access", "node-0"}))
	})

	Describe("with a replacement that has left unseen", func() {
		left := func(edits ...edit) (heal.Result, error) {
			return resolve(deployment("vvn"), append(append([]edit{soaking, watching(2)}, edits...), onPod(2, succeeded))...)
		}

		It("fails its attempt if it has ended", func() {
			finished = true
			Expect(left()).To(And(ended(v1alpha1.OutcomeFailed, "ended within the soak"), HaveField("Action", BeNil())))
			Expect(asked).To(ContainElement("pod-2"))
		})

		It("does so after the soak too", func() {
			finished = true
			Expect(left(mode(v1alpha1.ModeReport), decided(time.Minute))).To(ended(v1alpha1.OutcomeFailed, "ended within 10 minutes"))
		})

		It("goes on if it was deleted", func() {
			Expect(left()).To(And(noFailure, evicts("web-0")))
		})

		It("keeps it at risk while it cannot be read", func() {
			endErr = errors.New("no route")
			Expect(left()).To(And(noFailure, atRisk(1), HaveField("Action", BeNil()), HaveField("RequeueAt", Not(BeZero()))))
		})

		It("does not read one that a watch saw end", func() {
			Expect(left(killed(2))).To(ended(v1alpha1.OutcomeFailed, "ended within the soak"))
			Expect(asked).NotTo(ContainElement("pod-2"))
		})
	})

	It("fails where the rights cannot be reviewed", func() {
		accessErr = errors.New("no route")
		_, err := resolve(deployment("vv"))
		Expect(err).To(MatchError(accessErr))
	})
})
