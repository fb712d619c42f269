package injector_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/controllers/injector"
)

func TestWorkloadsThatCannotBeProbedDoNotHideOneThatCan(t *testing.T) {
	w := atRest(t, 9)
	w.pass(interval)
	w.answer = only(w.probed[len(w.probed)-1], forbidden)
	w.observed = func(flight) { w.Expect(w.State()).To(Equal(injector.Injecting)) }
	w.pass(20 * interval)
	w.Expect(slices.Compact(slices.Sorted(slices.Values(w.probed)))).To(HaveLen(9), "each still has its turn")
}
