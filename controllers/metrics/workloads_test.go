package metrics

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

type result = v1alpha1.RequirementResult

func reportOf(namespace, name string, results ...result) *v1alpha1.SidecarReport {
	report := &v1alpha1.SidecarReport{Status: v1alpha1.SidecarReportStatus{Workload: v1alpha1.WorkloadReference{Kind: "Job", Name: name}, Requirements: results}}
	report.Namespace = namespace
	return report
}

// scrape gives each series as "namespace reason requirement workload".
func scrape(g Gomega, reports ...*v1alpha1.SidecarReport) (series []string, omitted int) {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(WorkloadProblems(func() []*v1alpha1.SidecarReport { return reports }))
	families, err := registry.Gather()
	g.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "sidecarguard_workload_problems_omitted" {
				omitted = int(metric.GetGauge().GetValue())
				continue
			}
			var values []string
			for _, label := range metric.GetLabel() {
				values = append(values, label.GetValue())
			}
			series = append(series, strings.Join(values, " "))
		}
	}
	return series, omitted
}

func TestOnlyWorkloadsInTroubleHaveSeries(t *testing.T) {
	g := NewWithT(t)
	present, failed := result{Name: "vault", Reason: "SidecarPresent"}, result{Name: "vault", Reason: "EvaluationFailed"}
	series, omitted := scrape(g,
		reportOf("shop", "fine", present),
		reportOf("shop", "skipped", present, result{Name: "dapr", Reason: "SidecarPresent", NextPod: "Blocked"}),
		reportOf("shop", "both", result{Name: "vault", Reason: "SidecarMissing", NextPod: "Uninjected"}),
		reportOf("bank", "in-two-api-groups", failed), reportOf("bank", "in-two-api-groups", failed))
	g.Expect(series).To(ConsistOf("shop Blocked dapr Job/skipped", "shop SidecarMissing vault Job/both", "shop Uninjected vault Job/both",
		"bank EvaluationFailed vault Job/in-two-api-groups"))
	g.Expect(omitted).To(BeZero())
}

func TestTheCapKeepsTheWorstOfEveryNamespace(t *testing.T) {
	g := NewWithT(t)
	missing := result{Name: "vault", Reason: "SidecarMissing"}
	reports := []*v1alpha1.SidecarReport{
		reportOf("a", "outdated", result{Name: "vault", Reason: "SidecarOutdated"}),
		reportOf("crowd", "worst", result{Name: "vault", Reason: "CreationBlocked"}),
		reportOf("quiet", "web", missing),
	}
	for n := range MaxWorkloadSeries + 50 {
		reports = append(reports, reportOf("crowd", fmt.Sprint(n), missing))
	}
	series, omitted := scrape(g, reports...)
	g.Expect(series).To(And(HaveLen(MaxWorkloadSeries), ContainElements("crowd CreationBlocked vault Job/worst", "quiet SidecarMissing vault Job/web"),
		Not(ContainElement(ContainSubstring("outdated")))))
	g.Expect(omitted).To(Equal(53))

	slices.Reverse(reports)
	again, _ := scrape(g, reports...)
	g.Expect(again).To(Equal(series), "the store's order is of no account")
}
