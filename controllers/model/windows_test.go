package model_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

type windows = []v1alpha1.Window

func allow(schedule string, duration time.Duration, zone string) v1alpha1.Window {
	return v1alpha1.Window{Kind: v1alpha1.WindowAllow, Schedule: schedule, Duration: metav1.Duration{Duration: duration}, TimeZone: zone}
}

func deny(schedule string, duration time.Duration, zone string) v1alpha1.Window {
	w := allow(schedule, duration, zone)
	w.Kind = v1alpha1.WindowDeny
	return w
}

// In 2027 Berlin's clocks change on 28 March and 31 October, and New York's on 14 March and 7 November.
func TestWindows(t *testing.T) {
	const (
		open, never     = "open", "never"
		berlin, newYork = "Europe/Berlin", "America/New_York"
		hour, day       = time.Hour, 24 * time.Hour
	)
	nights, freeze := allow("0 22 * * *", 8*hour, berlin), deny("0 0 20 12 *", 14*day, berlin)
	for name, c := range map[string]struct {
		windows   windows
		now, want string
	}{
		"no window":               {nil, "2027-01-05T12:00:00Z", open},
		"just before the start":   {windows{nights}, "2027-01-05T21:59:59.9+01:00", "2027-01-05T22:00:00+01:00"},
		"at the start":            {windows{nights}, "2027-01-05T22:00:00+01:00", open},
		"at midnight":             {windows{nights}, "2027-01-06T00:00:00+01:00", open},
		"just before the end":     {windows{nights}, "2027-01-06T05:59:59.9+01:00", open},
		"at the end":              {windows{nights}, "2027-01-06T06:00:00+01:00", "2027-01-06T22:00:00+01:00"},
		"Friday's, on Saturday":   {windows{allow("0 22 * * FRI", 8*hour, "")}, "2027-01-09T03:00:00Z", open},
		"UTC without a zone":      {windows{allow("0 22 * * *", hour, "")}, "2027-01-05T22:30:00+01:00", "2027-01-05T22:00:00Z"},
		"a leap day":              {windows{allow("0 0 29 2 *", hour, "")}, "2028-03-01T00:00:00Z", "2032-02-29T00:00:00Z"},
		"the next start's offset": {windows{nights}, "2027-03-28T12:00:00+02:00", "2027-03-28T22:00:00+02:00"},

		"spring: 8 hours end at 7":       {windows{nights}, "2027-03-28T06:30:00+02:00", open},
		"spring: a skipped start":        {windows{allow("30 2 * * *", hour, berlin)}, "2027-03-28T01:00:00+01:00", "2027-03-28T03:00:00+02:00"},
		"spring: the same in the west":   {windows{allow("30 2 * * *", hour, newYork)}, "2027-03-14T01:00:00-05:00", "2027-03-14T03:00:00-04:00"},
		"spring: a skipped freeze holds": {windows{deny("30 2 * * *", hour, berlin)}, "2027-03-28T03:30:00+02:00", "2027-03-28T04:00:00+02:00"},
		"spring: a skipped midnight":     {windows{allow("0 0 * * *", hour, "America/Havana")}, "2027-03-13T12:00:00-05:00", "2027-03-14T01:00:00-04:00"},
		"autumn: 8 hours end at 5":       {windows{nights}, "2027-10-31T05:00:00+01:00", "2027-10-31T22:00:00+01:00"},
		"autumn: the first 2:30":         {windows{allow("30 2 * * *", hour/4, berlin)}, "2027-10-31T02:30:00+02:00", open},
		"autumn: not the second":         {windows{allow("30 2 * * *", hour/4, berlin)}, "2027-10-31T02:30:00+01:00", "2027-11-01T02:30:00+01:00"},
		"autumn: the same in the west":   {windows{allow("30 1 * * *", hour/4, newYork)}, "2027-11-07T01:30:00-05:00", "2027-11-08T01:30:00-05:00"},
		"autumn: every hour means 25":    {windows{allow("30 * * * *", hour/4, berlin)}, "2027-10-31T02:30:00+01:00", open},
		"autumn: no gap in a day's Deny": {windows{deny("* * 31 10 *", time.Minute, berlin)}, "2027-10-31T01:00:00+02:00", "2027-11-01T00:00:00+01:00"},
		"only a Deny, which is closed":   {windows{freeze}, "2027-12-19T23:59:59+01:00", open},
		"only a Deny, over the new year": {windows{freeze}, "2028-01-01T12:00:00+01:00", "2028-01-03T00:00:00+01:00"},
		"Deny beats Allow":               {windows{nights, freeze}, "2027-12-24T23:00:00+01:00", "2028-01-03T00:00:00+01:00"},
		"Deny ends outside every Allow":  {windows{nights, deny("0 20 * * FRI", 12*hour, berlin)}, "2027-01-08T12:00:00+01:00", "2027-01-09T22:00:00+01:00"},
		"one of two Allows is enough":    {windows{nights, allow("0 12 * * *", hour, berlin)}, "2027-01-05T12:30:00+01:00", open},
		"the sooner of two Allows":       {windows{nights, allow("0 12 * * *", hour, newYork)}, "2027-01-05T09:00:00+01:00", "2027-01-05T12:00:00-05:00"},
		"Denies that overlap":            {windows{deny("0 8 * * *", 4*hour, ""), deny("0 11 * * *", 4*hour, "")}, "2027-01-05T09:00:00Z", "2027-01-05T15:00:00Z"},
		"a Deny that overlaps itself":    {windows{deny("* * 20-31 12 *", hour, "")}, "2027-12-20T09:00:00Z", "2028-01-01T00:59:00Z"},
		"a Deny that never ends":         {windows{deny("* * * * *", hour, "")}, "2027-01-05T09:00:00Z", never},
		"a Deny that covers every Allow": {windows{nights, deny("0 20 * * *", 12*hour, berlin)}, "2027-01-05T09:00:00Z", never},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			ws, err := model.NewWindows(c.windows)
			g.Expect(err).NotTo(HaveOccurred())
			now, err := time.Parse(time.RFC3339, c.now)
			g.Expect(err).NotTo(HaveOccurred())
			closure := ws.Closed(now)
			switch c.want {
			case open:
				g.Expect(closure).To(BeNil())
			case never:
				g.Expect(closure).To(And(HaveField("Opens", false), HaveField("Until", BeTemporally(">", now.Add(30*day)))))
			default:
				want, err := time.Parse(time.RFC3339, c.want)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(closure).To(And(HaveField("Opens", true), HaveField("Until", BeTemporally("==", want))))
				g.Expect(ws.Closed(want)).To(BeNil())
			}
		})
	}
}

func TestUnreadableWindows(t *testing.T) {
	for _, c := range []struct{ schedule, zone, want string }{
		{"0 0 30 2 *", "", `schedule: "0 0 30 2 *" never opens`},
		{"0 0 31 4,6 *", "", "never opens"},
		{"TZ=UTC", "", "write that in timeZone"},
		{"CRON_TZ=Europe/Berlin 0 22 * * *", "", "write that in timeZone"},
		{"@every 1h", "", "is not five cron fields"},
		{"0 0 22 * * *", "", "is not five cron fields"},
		{" ", "", "is not five cron fields"},
		{"0 24 * * *", "", "above maximum (23)"},
		{"0 0 * * 7", "", "above maximum (6)"},
		{"0 22 * * *", "Europe/Berlim", `timeZone: "Europe/Berlim" is no known zone`},
		{"0 22 * * *", "Local", "is no known zone"},
		{"0 22 * * *", "+01:00", "is no known zone"},
	} {
		_, err := model.NewWindows(windows{allow("0 22 * * *", time.Hour, ""), allow(c.schedule, time.Hour, c.zone)})
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("spec.remediation.windows[1]."), ContainSubstring(c.want))), "%+v", c)
	}
}
