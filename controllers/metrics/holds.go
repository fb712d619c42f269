package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

var holds = prometheus.NewDesc(prefix+"_holds", "Marks of sidecarguard.io/do-not-heal that are in force, by what carries them.", []string{"scope"}, nil)

// Holds counts by scope. It is called at each scrape, since a hold ends with no event.
type Holds func() map[string]int

// Describe is for Prometheus.
func (Holds) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- holds }

// Collect is for Prometheus.
func (count Holds) Collect(samples chan<- prometheus.Metric) {
	for scope, n := range count() {
		samples <- prometheus.MustNewConstMetric(holds, prometheus.GaugeValue, float64(n), scope)
	}
}

// Start exports the counts for one term of leadership.
func (count Holds) Start(ctx context.Context) error {
	if err := ctrlmetrics.Registry.Register(count); err != nil {
		return err
	}
	<-ctx.Done()
	ctrlmetrics.Registry.Unregister(count)
	return nil
}
