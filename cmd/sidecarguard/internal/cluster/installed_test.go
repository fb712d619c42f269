package cluster

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// installReader fails every list with err, or else has one object of each kind in parts, in the namespace that is given.
type installReader struct {
	client.Reader
	err   error
	parts map[string]string
}

func (r installReader) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	if page, ok := list.(*metav1.PartialObjectMetadataList); ok && r.parts[page.Kind] != "" {
		page.Items = []metav1.PartialObjectMetadata{{ObjectMeta: metav1.ObjectMeta{Namespace: r.parts[page.Kind]}}}
	}
	return r.err
}

var errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role"))

func TestAMissingCRDOrRightIsNoError(t *testing.T) {
	g := NewWithT(t)
	g.Expect(ReadInstalled(t.Context(), installReader{err: &meta.NoKindMatchError{}})).To(Equal(Installed{NoCRDs: true}))
	g.Expect(ReadInstalled(t.Context(), installReader{err: errForbidden})).To(HaveField("Forbidden", MatchError(errForbidden)))
	g.Expect(ReadInstalled(t.Context(), installReader{err: apierrors.NewServiceUnavailable("away")})).Error().To(MatchError(ContainSubstring("away")))
}

// leaseReader has a lease that was renewed just now.
type leaseReader struct{ client.Reader }

func (leaseReader) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if lease, ok := object.(*coordinationv1.Lease); ok {
		lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("leader"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(15))}
	}
	return nil
}

func TestThePlacesOfHoldsCountOnlyIfEachRequirementHasThem(t *testing.T) {
	g := NewWithT(t)
	stating := func(places ...v1alpha1.HoldPlace) *v1alpha1.SidecarRequirement {
		return &v1alpha1.SidecarRequirement{Status: v1alpha1.SidecarRequirementStatus{
			Controller: v1alpha1.ControllerStatus{Namespace: "guard", LeaderElection: true, HoldPlaces: places},
		}}
	}
	old, recent := v1alpha1.HoldPlace{Kind: "Namespace"}, v1alpha1.HoldPlace{Kind: "Pod", Namespace: "shop"}
	agreed := Installed{Requirements: []*v1alpha1.SidecarRequirement{stating(old, recent), stating(old, recent)}}
	g.Expect(agreed.ReadController(t.Context(), leaseReader{})).To(HaveField("HoldPlaces", ConsistOf(old, recent)))
	stuck := Installed{Requirements: []*v1alpha1.SidecarRequirement{stating(old), stating(old, recent)}}
	g.Expect(stuck.ReadController(t.Context(), leaseReader{})).To(And(HaveField("State", Alive), HaveField("HoldPlaces", BeEmpty())))
}

func TestTheControllerIsFoundButNeverGuessed(t *testing.T) {
	stated := Installed{Requirements: []*v1alpha1.SidecarRequirement{
		{}, {Status: v1alpha1.SidecarRequirementStatus{Controller: v1alpha1.ControllerStatus{Namespace: "stated"}}},
	}}
	for name, c := range map[string]struct {
		installed Installed
		reader    installReader
		want      string
	}{
		"by a status":          {stated, installReader{parts: map[string]string{"LeaseList": "guard"}}, "stated"},
		"by its own objects":   {Installed{}, installReader{parts: map[string]string{"LeaseList": "guard", "DeploymentList": "guard"}}, "guard"},
		"in two namespaces":    {Installed{}, installReader{parts: map[string]string{"LeaseList": "guard", "DeploymentList": "other"}}, ""},
		"not installed":        {},
		"hidden from the user": {reader: installReader{err: errForbidden}},
	} {
		got, err := c.installed.Controller(t.Context(), c.reader)
		if got.Namespace != c.want || errors.Is(err, ErrNoController) != (c.want == "") {
			t.Errorf("%s: got %q and %v, want %q", name, got.Namespace, err, c.want)
		}
	}
}

func TestAHoldEndsWhenTheControllerEndsIt(t *testing.T) {
	g := NewWithT(t)
	object := &metav1.PartialObjectMetadata{}
	object.Labels = map[string]string{v1alpha1.AnnotationDoNotHeal: "2029-12-30"}
	object.Annotations = map[string]string{v1alpha1.AnnotationDoNotHeal: "2030-01-01T01:00:00.25+01:00"}
	end := time.Date(2030, 1, 1, 0, 0, 1, 0, time.UTC) // the controller counts whole seconds

	hold, held := HoldOn(object, "", end.Add(-time.Millisecond))
	g.Expect(held).To(BeTrue())
	g.Expect(hold.End()).To(Equal("until 2030-01-01T00:00:01Z"))
	_, held = HoldOn(object, "", end)
	g.Expect(held).To(BeFalse())
}
