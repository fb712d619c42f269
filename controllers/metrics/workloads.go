package metrics

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// MaxWorkloadSeries caps the series that name a workload.
const MaxWorkloadSeries = 1000

var (
	workloadProblem = scrapedGauge("workload_problem", "With --workload-metrics: 1 per Compliant or NextPod reason of a workload (Kind/name) in trouble.",
		Label{Name: "namespace"}, Label{Name: "workload"}, Label{Name: labelRequirement}, Label{Name: "reason"})
	problemsOmitted = scrapedGauge("workload_problems_omitted", fmt.Sprintf("Series of sidecarguard_workload_problem beyond its cap of %d.", MaxWorkloadSeries))
)

// worstFirst begins with the reasons that alert a tenant. Any other comes last.
var worstFirst = []string{
	v1alpha1.ReasonCreationBlocked, v1alpha1.ReasonBlocked, v1alpha1.ReasonUninjected,
	v1alpha1.ReasonReplacementUnhealthy, v1alpha1.ReasonSidecarMissing, v1alpha1.ReasonEvaluationFailed,
}

// WorkloadProblems returns the reports. It is called at each scrape, so no series outlives its report.
type WorkloadProblems func() []*v1alpha1.SidecarReport

// Describe is for Prometheus.
func (WorkloadProblems) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- workloadProblem
	descriptions <- problemsOmitted
}

// Collect is for Prometheus.
func (w WorkloadProblems) Collect(samples chan<- prometheus.Metric) {
	problems := problemsOf(w())
	shown := min(len(problems), MaxWorkloadSeries)
	for _, p := range problems[:shown] {
		samples <- prometheus.MustNewConstMetric(workloadProblem, prometheus.GaugeValue, 1, p.namespace, p.kind+"/"+p.name, p.requirement, p.reason)
	}
	samples <- prometheus.MustNewConstMetric(problemsOmitted, prometheus.GaugeValue, float64(len(problems)-shown))
}

// Start exports the problems for one term of leadership.
func (w WorkloadProblems) Start(ctx context.Context) error { return exportDuring(ctx, w) }

type problem struct {
	namespace, kind, name, requirement, reason string
	// rank is the reason's. turn counts the namespace's earlier problems of that rank.
	rank, turn int
}

// problemsOf returns the worst first. Within a reason the namespaces take turns, so that no tenant crowds out the others.
func problemsOf(reports []*v1alpha1.SidecarReport) (problems []problem) {
	for _, report := range reports {
		for _, result := range report.Status.Requirements {
			for _, reason := range []string{result.Reason, result.NextPod} {
				if reason != "" && reason != v1alpha1.ReasonSidecarPresent {
					workload := report.Status.Workload
					problems = append(problems, problem{report.Namespace, workload.Kind, workload.Name, result.Name, reason, rankOf(reason), 0})
				}
			}
		}
	}
	slices.SortFunc(problems, compareProblems)
	// Kinds of two API groups can share a name, and one series twice would fail the whole scrape.
	problems = slices.Compact(problems)
	for i := 1; i < len(problems); i++ {
		if before, p := problems[i-1], &problems[i]; before.rank == p.rank && before.namespace == p.namespace {
			p.turn = before.turn + 1
		}
	}
	slices.SortFunc(problems, compareProblems)
	return problems
}

func rankOf(reason string) int {
	if rank := slices.Index(worstFirst, reason); rank >= 0 {
		return rank
	}
	return len(worstFirst)
}

func compareProblems(a, b problem) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.turn, b.turn), cmp.Compare(a.namespace, b.namespace),
		cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.requirement, b.requirement), cmp.Compare(a.reason, b.reason))
}
