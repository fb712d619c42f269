package model_test

import (
	"cmp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var _ = Describe("A namespace before a pod was created", func() {
	const created = model.Instant(1000)
	// labelled is a namespace whose labels one manager owns, and last wrote at a time.
	labelled := func(at model.Instant, labels map[string]string) *model.Namespace {
		var owned []string
		for key := range labels {
			owned = append(owned, `"f:`+key+`":{}`)
		}
		return model.NewNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: labels, ManagedFields: []metav1.ManagedFieldsEntry{{
			Time: new(metav1.NewTime(at.Time())), FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{` + strings.Join(owned, ",") + `}}}`),
		}}}})
	}
	pods := slices.Values([]*model.Pod{{UID: "pod", Created: created}})
	seen := func(forms ...*model.Namespace) (n *model.Namespace) {
		for _, form := range forms {
			n = form.WithChangesSince(n, (created + 50).Time(), pods)
		}
		return n
	}
	on, off, both := map[string]string{"mesh": "on"}, map[string]string{"mesh": "off"}, map[string]string{"mesh": "on", "team": "a"}

	DescribeTable("had the label mesh",
		func(n *model.Namespace, doubtAfter model.Instant, value string) {
			Expect(cmp.Or(n.Before(created, "pod", doubtAfter), &n.Namespace).Labels.Get("mesh")).To(Equal(value))
		},
		Entry("if it is older", labelled(900, on), model.Instant(0), "on"),
		Entry("not if a newer entry owns it alone", labelled(1100, on), model.Instant(0), ""),
		Entry("if the pod violated before that entry", labelled(1100, on), model.Instant(1050), "on"),
		Entry("if a newer entry owns others too", labelled(1100, both), model.Instant(0), "on"),
		Entry("if another label was seen to come and go", seen(labelled(900, on), labelled(1100, both), labelled(1100, on)), model.Instant(0), "on"),
		Entry("not if it was seen to come, beside others", seen(labelled(900, map[string]string{"team": "a"}), labelled(1100, both)), model.Instant(0), ""),
		Entry("with the value that it was seen to have", seen(labelled(900, off), labelled(1100, on)), model.Instant(0), "off"),
		Entry("if it was seen to go", seen(labelled(900, off), labelled(900, nil)), model.Instant(0), "off"),
		Entry("not if it was seen to come in the same second", seen(labelled(900, nil), labelled(created, on)), model.Instant(0), ""),
	)
})
