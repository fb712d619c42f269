package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/controllers/metrics"
)

func metricsPage() *page {
	p := newPage("Metrics", "controllers/metrics", "Only the leader exports these. [Reasons](reasons.md) explains `cause` and `reason`.")
	declared := metrics.Declarations()
	slices.SortFunc(declared, func(a, b metrics.Declaration) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	})
	for i, metric := range declared {
		if i == 0 || metric.Type != declared[i-1].Type {
			p.heading(capital(metric.Type) + "s")
			p.table("Metric", "Labels", "Meaning")
		}
		p.row(code(metric.Name), labelsOf(metric), metric.Help)
	}
	return p
}

func labelsOf(metric metrics.Declaration) string {
	var labels []string
	for _, label := range metric.Labels {
		text := code(label.Name)
		if len(label.Values) > 0 {
			text += " (" + strings.Join(label.Values, ", ") + ")"
		}
		labels = append(labels, text)
	}
	return strings.Join(labels, ", ")
}
