package heal_test

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var _ = Describe("Resolve", func() {
	var asked []string
	var accessErr, holdErr error
	BeforeEach(func() { asked, accessErr, holdErr = nil, nil, nil })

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

	It("fails where the rights cannot be reviewed", func() {
		accessErr = errors.New("no route")
		_, err := resolve(deployment("vv"))
		Expect(err).To(MatchError(accessErr))
	})
})
