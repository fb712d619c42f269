// Package metrics declares every metric. Labels are requirements and fixed words, so that
// cardinality does not grow with the cluster. Only WorkloadProblems names workloads, up to a cap.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	prefix           = "sidecarguard"
	labelRequirement = "requirement"
)

// The metrics. Only the leader sets them.
var (
	RequirementReady   = gauge("requirement_ready", "1 while the requirement's current generation is in force.")
	Workloads          = gauge("workloads", "Workloads that ask for the sidecar.")
	ViolatingWorkloads = gauge("violating_workloads", "Workloads that lack the sidecar, run an outdated one, are blocked, or have an unhealthy replacement.")
	ViolatingPods      = gauge("violating_pods", "Live pods that lack the sidecar or run an outdated one.")
	BlockedWorkloads   = gauge("blocked_workloads", "Workloads that cannot create pods for want of the sidecar.")
	BlockedNamespaces  = gauge("blocked_namespaces", "Namespaces that have a blocked workload.")
	SkippedWorkloads   = gauge("skipped_workloads", "Workloads whose next pod the injector would skip, although it serves others.")
	UnhealthyWorkloads = gauge("unhealthy_workloads", "Workloads in which a pod that healing took has no healthy replacement.")
	FailedWorkloads    = gauge("failed_workloads", "Workloads on which an expression fails, and which are therefore not guarded.")
	InjectorAvailable  = gauge("injector_available", "1 while probes get the sidecar, 0 while they do not or injector.service has no ready endpoint. Absent while that is not known.")
	HealingStopped     = gauge("healing_stopped", "1 while failures in several workloads have stopped the requirement's healing, or slowed it to one workload at a time.")
	HeldWorkloads      = gauge("held_workloads", "Violating workloads that are left alone, by reason.", "reason")

	Refusing            = gauge("refusing", "1 while the action in effect is Deny, also under DenyOnceVerified.")
	LetThroughWorkloads = gauge("let_through_workloads", "Workloads that the requirement gave way to, and that are not compliant yet.")
	UnverifiedWorkloads = gauge("unverified_workloads", "Workloads that keep DenyOnceVerified from refusing, since they are not seen to get the sidecar.")

	InjectorCause               = gauge("injector_cause", "1 for the cause of an injector that is not available.", "cause")
	CheckDue                    = gauge("injector_check_due_timestamp_seconds", "When a check should next have shown whether the injector works.")
	CABundleExpiry              = gauge("injector_ca_bundle_expiry_timestamp_seconds", "When the caBundle of the injector's webhook expires.")
	CertificateExpiry           = gauge("injector_certificate_expiry_timestamp_seconds", "When the certificate that the injector's webhook serves expires, or an issuer of it that is due first.")
	RenewalOverdue              = gauge("injector_renewal_overdue", "1 while the caBundle or the served certificate is overdue for renewal.", "reason")
	AdmissionDisabledNamespaces = gauge("admission_disabled_namespaces", "Namespaces in which the emergency label turns refusals off.")
	OpenReportsFailing          = gauge("openreports_failing", "1 while --openreports is set and the Reports cannot be kept up to date.")

	Actions       = counter("actions_total", "Evictions, restarts, reinjections and wakes.", "action")
	Attempts      = counter("attempts_total", "Healing attempts that ended, by outcome.", "outcome")
	Probes        = counter("probes_total", "Probes of the injector, by kind and result.", "probe", "result")
	LetThrough    = counter("let_through_total", "Times that the requirement gave way to a workload.")
	PolicyRepairs = counter("policy_repairs_total", "Writes that undid someone else's change to a generated policy or binding.")

	TimeToHeal = register(prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: prefix, Name: "time_to_heal_seconds",
		Help:    "Time from a workload's report turning non-compliant until it is compliant again.",
		Buckets: []float64{1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600},
	}, []string{labelRequirement}))
)

type vector interface {
	prometheus.Collector
	DeletePartialMatch(prometheus.Labels) int
	Reset()
}

var all []vector

func register[V vector](v V) V {
	ctrlmetrics.Registry.MustRegister(v)
	all = append(all, v)
	return v
}

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: prefix, Name: name, Help: help}, append([]string{labelRequirement}, labels...)))
}

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return register(prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: prefix, Name: name, Help: help}, append([]string{labelRequirement}, labels...)))
}

// Of selects a requirement's series.
func Of(requirement string) prometheus.Labels {
	return prometheus.Labels{labelRequirement: requirement}
}

// Start gives a requirement's counters their zero. A series that begins at its
// first event shows no rate, so the first outage would be missing from graphs.
func Start(requirement string) {
	for _, action := range []string{"Evict", "Restart", "Reinject", "Wake"} {
		Actions.WithLabelValues(requirement, action)
	}
	for _, outcome := range []string{"Healed", "Failed", "Abandoned"} {
		Attempts.WithLabelValues(requirement, outcome)
	}
	for _, result := range []string{"injected", "bare", "refused", "forbidden", "error"} {
		Probes.WithLabelValues(requirement, "DryRun", result)
		Probes.WithLabelValues(requirement, "Canary", result)
	}
	LetThrough.WithLabelValues(requirement)
	PolicyRepairs.WithLabelValues(requirement)
	TimeToHeal.WithLabelValues(requirement)
}

// SetFlag sets a requirement's gauge to 1 or 0. labels are the values of any further ones.
func SetFlag(gauge *prometheus.GaugeVec, requirement string, on bool, labels ...string) {
	value := 0.0
	if on {
		value = 1
	}
	gauge.WithLabelValues(append([]string{requirement}, labels...)...).Set(value)
}

// SetTime sets a requirement's gauge to a moment, or drops it for the zero time.
func SetTime(gauge *prometheus.GaugeVec, requirement string, moment time.Time) {
	if moment.IsZero() {
		gauge.DeleteLabelValues(requirement)
	} else {
		gauge.WithLabelValues(requirement).Set(float64(moment.Unix()))
	}
}

// Forget drops the series of a requirement that is gone.
func Forget(requirement string) {
	for _, v := range all {
		v.DeletePartialMatch(Of(requirement))
	}
}

// Reset drops every series, so that a former leader does not contradict the new one.
func Reset() {
	for _, v := range all {
		v.Reset()
	}
}

var holds = prometheus.NewDesc(prefix+"_holds", "Holds by sidecarguard.io/do-not-heal that are in force, by what carries them.", []string{"scope"}, nil)

// Holds counts by scope. It is called at each scrape, since a hold ends with no event.
type Holds func() map[string]int

// Describe is for Prometheus.
func (Holds) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- holds }

// Collect is for Prometheus.
func (h Holds) Collect(samples chan<- prometheus.Metric) {
	for scope, n := range h() {
		samples <- prometheus.MustNewConstMetric(holds, prometheus.GaugeValue, float64(n), scope)
	}
}

// Start exports the counts for one term of leadership.
func (h Holds) Start(ctx context.Context) error { return exportDuring(ctx, h) }

// exportDuring exports a collector until the context ends.
func exportDuring(ctx context.Context, collector prometheus.Collector) error {
	if err := ctrlmetrics.Registry.Register(collector); err != nil {
		return err
	}
	<-ctx.Done()
	ctrlmetrics.Registry.Unregister(collector)
	return nil
}
