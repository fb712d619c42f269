package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// window gives a requirement one of an hour. The scenes start at 8:00 UTC.
func window(requirement string, kind v1alpha1.WindowKind, schedule string) edit {
	return func(s *scene) {
		s.specs[requirement].Remediation.Windows = []v1alpha1.Window{{Kind: kind, Schedule: schedule, Duration: metav1.Duration{Duration: time.Hour}}}
	}
}

func pause(hold model.Hold) edit { return func(s *scene) { s.Pause = hold } }

var (
	atNoon    = window(guard, v1alpha1.WindowAllow, "0 12 * * *")
	untilNoon = And(held(v1alpha1.ReasonOutsideWindow, "2027-01-15T12:00:00Z"), again(4*time.Hour))
	forAnHour = pause(model.Hold(start.Add(time.Hour).Unix()))
)

var _ = DescribeTable("A window", decides,
	Entry("holds an eviction until it opens", deployment("vv"), untilNoon, atNoon),
	Entry("holds a restart", deployment("v"), untilNoon, atNoon),
	Entry("lets healing start as it opens", deployment("vv"), evicts("web-0"), atNoon, after(4*time.Hour)),
	Entry("holds the next eviction once it has closed", deployment("vn"), held(v1alpha1.ReasonOutsideWindow, "2027-01-15T12:00:00Z"), atNoon, evicted(1, 1)),
	Entry("does not hold pods that are down", deployment("vuu"), evicts("web-1", "web-2"), atNoon),
	Entry("does not hold them under Restart, beside a ready pod", deployment("vu"), evicts("web-1"), mode(v1alpha1.ModeRestart), atNoon),
	Entry("does not hold a restart with no ready pod", deployment("uu"), restarts(), mode(v1alpha1.ModeRestart), atNoon),
	Entry("holds a restart that stands in for evicting pods that are down", deployment("vu"), held(v1alpha1.ReasonOutsideWindow, ""), atNoon, budget("web", 2)),
	Entry("does not abandon a restart that was begun", deployment("vvd"), held(v1alpha1.ReasonRestarting, ""), atNoon, edit(stuckRestart)),
	Entry("comes after what its opening would not mend", deployment("v"), held(v1alpha1.ReasonLastReadyPod, ""), atNoon, edit(recreate)),
	Entry("takes no place in the queue", deployment("vv"), And(untilNoon, HaveField("WaitsFor", BeEmpty())), atNoon, limit(func(l *model.Limit) { l.Slot = false })),
	Entry("says so where none will open", deployment("vv"), held(v1alpha1.ReasonOutsideWindow, "no opening"), window(guard, v1alpha1.WindowDeny, "0 * * * *")),
	Entry("that cannot be read stops all healing", deployment("uu"), held(v1alpha1.ReasonReportOnly, "remediation.windows"), window(guard, v1alpha1.WindowAllow, "0 0 30 2 *")),
	Entry("leaves another requirement to heal in its own mode", deployment("v"), And(evicts("web-0"), HaveField("Action.By.Name", "other")),
		atNoon, require("other", v1alpha1.ModeEvict)),
	Entry("is not opened by a requirement that only reports", deployment("vv"), And(HaveField("Action", BeNil()), again(4*time.Hour)), atNoon, require("other", v1alpha1.ModeReport)),
	Entry("waits for the first of several requirements, whatever its mode", deployment("vv"), And(held(v1alpha1.ReasonOutsideWindow, "T10:00:00Z"), again(2*time.Hour)),
		atNoon, require("other", v1alpha1.ModeEvict), window("other", v1alpha1.WindowAllow, "0 10 * * *")),
)

var _ = DescribeTable("A pause of the cluster", decides,
	Entry("holds until its end", deployment("vv"), And(held(v1alpha1.ReasonPaused, "until 2027-01-15T09:00:00Z"), again(time.Hour)), forAnHour),
	Entry("ends by itself", deployment("vv"), evicts("web-0"), forAnHour, after(time.Hour)),
	Entry("holds pods that are down too", deployment("uu"), held(v1alpha1.ReasonPaused, "with no end"), pause(model.HoldForever)),
	Entry("comes before a window", deployment("vv"), held(v1alpha1.ReasonPaused, ""), forAnHour, atNoon),
)

var _ = It("wakes a blocked owner under a pause and outside a window", func() {
	s := deployment("v")
	s.State = s.decide(refused, uninjected, forAnHour, atNoon).State
	Expect(s.decide(probe(func(*model.ProbeResult) {}))).To(And(blocked(true), HaveField("Action", BeNil())))
})
