package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Declaration is what docs/metrics.md says of a metric.
type Declaration struct {
	Name, Type, Help string
	Labels           []Label
}

// Label has Values only where they are few and fixed.
type Label struct {
	Name   string
	Values []string
}

type vector interface {
	prometheus.Collector
	DeletePartialMatch(prometheus.Labels) int
	Reset()
}

var (
	all      []vector
	declared []Declaration
)

// Declarations lists every metric, since each is made by a function of this file.
func Declarations() []Declaration { return slices.Clone(declared) }

func declare(name, kind, help string, labels []Label) (fullName string, labelNames []string) {
	fullName = prefix + "_" + name
	declared = append(declared, Declaration{fullName, kind, help, labels})
	for _, label := range labels {
		labelNames = append(labelNames, label.Name)
	}
	return fullName, labelNames
}

func byRequirement(further ...Label) []Label {
	return append([]Label{{Name: labelRequirement}}, further...)
}

func register[V vector](v V) V {
	ctrlmetrics.Registry.MustRegister(v)
	all = append(all, v)
	return v
}

func gauge(name, help string, further ...Label) *prometheus.GaugeVec {
	name, labels := declare(name, "gauge", help, byRequirement(further...))
	return register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

func counter(name, help string, further ...Label) *prometheus.CounterVec {
	name, labels := declare(name, "counter", help, byRequirement(further...))
	return register(prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
}

func histogram(name, help string, buckets []float64) *prometheus.HistogramVec {
	name, labels := declare(name, "histogram", help, byRequirement())
	return register(prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels))
}

// scrapedGauge is for a collector that works its values out at each scrape.
func scrapedGauge(name, help string, labels ...Label) *prometheus.Desc {
	name, labelNames := declare(name, "gauge", help, labels)
	return prometheus.NewDesc(name, help, labelNames, nil)
}
