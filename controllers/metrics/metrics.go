// Package metrics declares every metric. Labels are requirements and fixed words, so that
// cardinality does not grow with the cluster. Only WorkloadProblems names workloads, up to a cap.
package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

const (
	prefix           = "sidecarguard"
	labelRequirement = "requirement"
)

// The metrics. Only the leader sets them.
var (
	RequirementReady   = gauge("requirement_ready", "1 while the current spec is in force.")
	Workloads          = gauge("workloads", "Workloads that ask for the sidecar.")
	ViolatingWorkloads = gauge("violating_workloads", "Workloads that lack the sidecar, have an outdated or leftover one, are blocked, or have an unhealthy replacement.")
	ViolatingPods      = gauge("violating_pods", "Live pods that lack the sidecar, or have an outdated or leftover one.")
	BlockedWorkloads   = gauge("blocked_workloads", "Workloads whose new pods are refused.")
	BlockedNamespaces  = gauge("blocked_namespaces", "Namespaces with a blocked workload.")
	SkippedWorkloads   = gauge("skipped_workloads", "Workloads whose next pod a working injector would skip.")
	UnhealthyWorkloads = gauge("unhealthy_workloads", "Workloads in which a disrupted pod has no healthy replacement.")
	FailedWorkloads    = gauge("failed_workloads", "Workloads left unguarded because an expression fails.")
	InjectorAvailable  = gauge("injector_available", "1 while probes get the sidecar. 0 if not, or if injector.service has no ready endpoint. Absent while unknown.")
	HealingStopped     = gauge("healing_stopped", "1 while failures have stopped healing, or slowed it to one workload at a time.")
	HeldWorkloads      = gauge("held_workloads", "Violating workloads left alone, by their Healing reason.", Label{Name: "reason"})

	Refusing            = gauge("refusing", "1 while the action in effect is Deny.")
	LetThroughWorkloads = gauge("let_through_workloads", "Workloads let through and not yet compliant.")
	UnverifiedWorkloads = gauge("unverified_workloads", "Workloads that keep DenyOnceVerified from refusing.")

	InjectorCause               = gauge("injector_cause", "1 for the cause of an outage.", Label{Name: "cause"})
	CheckDue                    = gauge("injector_check_due_timestamp_seconds", "When the next check's result is due. Absent if no check is made.")
	CABundleExpiry              = gauge("injector_ca_bundle_expiry_timestamp_seconds", "When the caBundle expires. Absent unless the requirement names its webhook.")
	CertificateExpiry           = gauge("injector_certificate_expiry_timestamp_seconds", "When the served certificate expires, or an issuer that is overdue sooner. Absent without a handshake.")
	RenewalOverdue              = gauge("injector_renewal_overdue", "1 while renewal is overdue.", overdueLabel)
	AdmissionDisabledNamespaces = gauge("admission_disabled_namespaces", "Namespaces labelled sidecarguard.io/admission=disabled.")
	OpenReportsFailing          = gauge("openreports_failing", "1 while --openreports cannot keep the Reports current.")

	Actions       = counter("actions_total", "What was done to workloads.", actionLabel)
	Attempts      = counter("attempts_total", "Healing attempts that ended.", outcomeLabel)
	Probes        = counter("probes_total", "Probes of the injector.", probeLabel, resultLabel)
	LetThrough    = counter("let_through_total", "Times that a workload was let through.")
	PolicyRepairs = counter("policy_repairs_total", "Repairs of a changed policy or binding.")

	TimeToHeal = histogram("time_to_heal_seconds", "Time from a workload's violation to its compliance.",
		[]float64{1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 21600})
)

// The labels with a few fixed values.
var (
	actionLabel  = Label{"action", []string{"Evict", "Restart", "Reinject", "Wake"}}
	outcomeLabel = Label{"outcome", []string{"Healed", "Failed", "Abandoned"}}
	probeLabel   = Label{"probe", []string{"DryRun", "Canary"}}
	resultLabel  = Label{"result", []string{"injected", "bare", "refused", "forbidden", "error"}}
	overdueLabel = Label{"reason", []string{v1alpha1.WarningCABundleExpires, v1alpha1.WarningCertificateExpires}}
	scopeLabel   = Label{"scope", []string{"cluster", "namespace", "workload", "pod"}}
)

// Of selects a requirement's series.
func Of(requirement string) prometheus.Labels {
	return prometheus.Labels{labelRequirement: requirement}
}

// Start gives a requirement's counters their zero. A series that begins at its
// first event shows no rate, so the first outage would be missing from graphs.
func Start(requirement string) {
	for _, action := range actionLabel.Values {
		Actions.WithLabelValues(requirement, action)
	}
	for _, outcome := range outcomeLabel.Values {
		Attempts.WithLabelValues(requirement, outcome)
	}
	for _, result := range resultLabel.Values {
		for _, probe := range probeLabel.Values {
			Probes.WithLabelValues(requirement, probe, result)
		}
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

var holds = scrapedGauge("holds", "Pauses in force, except on owners of other kinds, such as Argo Rollouts.", scopeLabel)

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
