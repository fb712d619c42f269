package report

import (
	"errors"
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
	g.Expect(worse.Results).To(HaveExactElements(HaveField("Timestamp.Seconds", int64(60)), HaveField("Timestamp.Seconds", int64(180))))

	back := after(worse, 4, "SidecarMissing", "SidecarPresent")
	g.Expect(id(back, 0)).To(Equal(id(first, 0)), "it is still the same outage")
	g.Expect(id(after(back, 5, "SidecarMissing", "SidecarMissing"), 1)).NotTo(Equal(id(worse, 1)), "it is a second outage")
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
