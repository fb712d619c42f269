package report

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// after publishes, at some minute, a report of requirements "a", "b" and so on with these reasons.
func after(old *openreports.Report, minute int64, reasons ...string) *openreports.Report {
	source := &v1alpha1.SidecarReport{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "deployment-web"}}
	source.Status.Workload = v1alpha1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	for i, reason := range reasons {
		source.Status.Requirements = append(source.Status.Requirements, v1alpha1.RequirementResult{Name: string(rune('a' + i)), Reason: reason, ViolatingPods: int32(minute)})
	}
	return openReport(source, &model.Requirements{}, old, time.Unix(60*minute, 0))
}

func TestOnlyAPresentSidecarPasses(t *testing.T) {
	for reason, want := range map[string]openreports.ReportSummary{
		"SidecarPresent": {Pass: 1}, "SidecarMissing": {Fail: 1}, "SidecarOutdated": {Fail: 1}, "CreationBlocked": {Fail: 1},
		"EvaluationFailed": {Error: 1}, "OfALaterVersion": {Error: 1},
	} {
		NewWithT(t).Expect(after(nil, 1, reason).Summary).To(Equal(want), reason)
	}
}

func TestAWorkloadWhoseNextPodWouldBeSkippedDoesNotPass(t *testing.T) {
	source := &v1alpha1.SidecarReport{Status: v1alpha1.SidecarReportStatus{Requirements: []v1alpha1.RequirementResult{{Name: "a", Reason: "SidecarPresent", NextPod: "Blocked"}}}}
	NewWithT(t).Expect(openReport(source, &model.Requirements{}, nil, time.Now()).Summary).To(Equal(openreports.ReportSummary{Warn: 1}))
}

func TestAResultIsNewOncePerOutageAndReason(t *testing.T) {
	g := NewWithT(t)
	id := func(r *openreports.Report, i int) string { return r.Results[i].Properties["resultID"] }
	first := after(nil, 1, "SidecarMissing", "SidecarPresent")
	g.Expect(after(first, 2, "SidecarMissing", "SidecarPresent")).To(Equal(first))

	worse := after(first, 3, "CreationBlocked", "SidecarMissing")
	g.Expect(id(worse, 0)).NotTo(Equal(id(first, 0)))
	g.Expect(worse.Results).To(HaveEach(HaveField("Timestamp.Seconds", int64(180))))
	g.Expect(worse.Results).To(HaveExactElements(
		HaveField("Properties", HaveKeyWithValue("since", "1970-01-01T00:01:00Z")), HaveField("Properties", HaveKeyWithValue("since", "1970-01-01T00:03:00Z"))))

	back := after(worse, 4, "SidecarMissing", "SidecarPresent")
	g.Expect(id(back, 0)).To(Equal(id(first, 0)), "it is still the same outage")
	g.Expect(id(after(back, 5, "SidecarMissing", "SidecarMissing"), 1)).NotTo(Equal(id(worse, 1)), "it is a second outage")
}

// state is a workload's under one requirement. Its Compliant condition last changed its status at minute 1.
type state struct{ reason, nextPod, healing, missing string }

func (s state) after(old *openreports.Report, minute int64) *openreports.Report {
	source := &v1alpha1.SidecarReport{Status: v1alpha1.SidecarReportStatus{
		Requirements: []v1alpha1.RequirementResult{{Name: "a", Reason: s.reason, NextPod: s.nextPod, MissingContainers: strings.Fields(s.missing)}},
		Conditions:   []metav1.Condition{{Type: "Compliant", LastTransitionTime: metav1.Unix(60, 0)}},
	}}
	if s.healing != "" {
		source.Status.Conditions = append(source.Status.Conditions, metav1.Condition{Type: "Healing", Reason: s.healing, Message: fmt.Sprint("minute ", minute)})
	}
	return openReport(source, &model.Requirements{}, old, time.Unix(60*minute, 0))
}

// Policy Reporter tells of a result whose ID it has not seen, unless its timestamp is from before its start.
func TestEachChangeOfReasonHasItsOwnTime(t *testing.T) {
	missing := state{reason: "SidecarMissing", healing: "InjectorUnavailable"}
	for name, c := range map[string]struct {
		from, to state
		news     bool
	}{
		"of Compliant":       {missing, state{reason: "CreationBlocked", healing: missing.healing}, true},
		"of Healing":         {missing, state{reason: missing.reason, healing: "LastReadyPod"}, true},
		"of NextPod":         {state{reason: "SidecarPresent", nextPod: "Uninjected"}, state{reason: "SidecarPresent", nextPod: "Blocked"}, true},
		"of an error":        {state{reason: "NotCompared"}, state{reason: "EvaluationFailed"}, true},
		"of a message":       {missing, missing, false},
		"of what is missing": {missing, state{reason: missing.reason, healing: missing.healing, missing: "agent"}, false},
	} {
		g, first := NewWithT(t), c.from.after(nil, 1)
		// A Report that was deleted meanwhile has lost what it said, and may have news.
		kept, deleted := c.to.after(first, 9).Results[0], c.to.after(nil, 9).Results[0]
		g.Expect(kept.Timestamp.Seconds).To(BeEquivalentTo(map[bool]int{false: 60, true: 540}[c.news]), name)
		g.Expect(deleted.Timestamp.Seconds).To(BeEquivalentTo(540), name)
		for _, result := range []openreports.ReportResult{kept, deleted} {
			told := result.Properties["resultID"] != first.Results[0].Properties["resultID"]
			g.Expect(told).To(Equal(c.news), name)
		}
	}
}

func TestAnUpgradeIsNoNews(t *testing.T) {
	missing := state{reason: "SidecarMissing", healing: "ReportOnly"}
	old := missing.after(nil, 1)
	old.Results[0].Properties = map[string]string{"reason": missing.reason, "healing": missing.healing, "resultID": "made otherwise"}
	NewWithT(t).Expect(missing.after(old, 9).Results).To(ConsistOf(And(
		HaveField("Timestamp.Seconds", int64(60)), HaveField("Properties", HaveKeyWithValue("resultID", "made otherwise")))))
}

func TestLongNamesStayValidAndApart(t *testing.T) {
	g, seen := NewWithT(t), map[string]bool{}
	for length := 225; length <= 253; length++ {
		for _, stem := range []string{"a.", ".a"} {
			name := openReportName(model.Ref{GroupKind: model.KindPod, Name: "a" + strings.Repeat(stem, 130)[:length-3] + "zz"})
			g.Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), name)
			g.Expect(seen).NotTo(HaveKey(name))
			seen[name] = true
		}
	}
}

func TestAProblemKeepsItsWordsUntilItEnds(t *testing.T) {
	g := NewWithT(t)
	var p Problems
	note := func(task string, err error) string {
		p.note(t.Context(), task, err)
		message, known := p.Current()
		g.Expect(known).To(BeTrue())
		return message
	}
	g.Expect(note(listing, nil)).To(BeEmpty())
	first := note("write b", errors.New("port 1"))
	g.Expect(first).To(ContainSubstring("cannot write b"))
	g.Expect(note("write b", errors.New("port 2"))).To(Equal(first))
	g.Expect(note("write a", errNameTaken)).To(Equal(first))
	g.Expect(note(listing, apierrors.NewNotFound(openreports.Resource("reports"), ""))).To(ContainSubstring("Install"))
	g.Expect(note("write b", nil)).To(ContainSubstring("Install"))
	g.Expect(note(listing, nil)).To(ContainSubstring("someone else"))
	g.Expect(note("write a", nil)).To(BeEmpty())
}
