# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/prometheus/rule.yaml
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sidecarguard
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
spec:
  groups:
  - name: sidecarguard
    rules:
    - alert: SidecarguardHasNoLeader
      annotations:
        description: Admission goes on, but nothing is reported or healed. Look at the
          controller's pods.
        summary: No sidecarguard controller leads, or none is scraped.
      expr: absent(leader_election_master_status{name="sidecarguard"} == 1)
      for: 10m
      labels:
        severity: warning
    - alert: SidecarRequirementNotReady
      annotations:
        description: 'Its Ready condition says why: kubectl describe sidecarrequirement
          {{ $labels.requirement }}'
        summary: The latest spec of requirement {{ $labels.requirement }} is not in
          force.
      expr: min by (requirement) (sidecarguard_requirement_ready) == 0
      for: 10m
      labels:
        severity: warning
    - alert: SidecarVerificationHeldUp
      annotations:
        description: 'Its Ready condition names them: kubectl describe sidecarrequirement
          {{ $labels.requirement }}'
        summary: Requirement {{ $labels.requirement }} does not refuse by its latest
          spec, since {{ $value }} workloads do not get the sidecar.
      expr: max by (requirement) (sidecarguard_unverified_workloads) > 0
      for: 1h
      labels:
        severity: warning
    - alert: SidecarEvaluationFails
      annotations:
        description: 'They are neither refused nor healed. Their reports have the error:
          sidecarguard status --all-namespaces'
        summary: An expression of requirement {{ $labels.requirement }} fails on {{
          $value }} workloads.
      expr: max by (requirement) (sidecarguard_failed_workloads) > 0
      for: 10m
      labels:
        severity: warning
    - alert: SidecarWorkloadsBlocked
      annotations:
        description: Bring the injector back, or label the namespaces sidecarguard.io/admission=disabled.
        summary: Requirement {{ $labels.requirement }} keeps {{ $value }} workloads
          from creating pods.
      expr: max by (requirement) (sidecarguard_blocked_workloads) > 0
      for: 5m
      labels:
        severity: critical
    - alert: SidecarInjectorUnavailable
      annotations:
        description: New pods are refused or start without their sidecar. If they do
          get it, correct spec.injector.service.
        summary: The injector of requirement {{ $labels.requirement }} is not injecting.
      expr: min by (requirement) (sidecarguard_injector_available) == 0
      for: 10m
      labels:
        severity: warning
    - alert: SidecarMissing
      annotations:
        description: 'The reports say why they are left alone: sidecarguard status --all-namespaces'
        summary: '{{ $value }} pods lack the sidecar of requirement {{ $labels.requirement
          }}, or run an outdated one.'
      expr: |
        max by (requirement) (sidecarguard_violating_pods) > 0
        unless on (requirement) sidecarguard_injector_available == 0
      for: 30m
      labels:
        severity: warning
    - alert: SidecarHealingFails
      annotations:
        description: 'Replacements are bare, refused or never ready: sidecarguard status
          --all-namespaces'
        summary: Healing for requirement {{ $labels.requirement }} keeps failing in
          {{ $value }} workloads.
      expr: max by (requirement) (max_over_time(sidecarguard_held_workloads{reason="BackingOff"}[5m]))
        > 0
      for: 15m
      labels:
        severity: warning
    - alert: SidecarPolicyOverwritten
      annotations:
        description: The managedFields of ValidatingAdmissionPolicy sidecarguard-{{
          $labels.requirement }} name the writer.
        summary: Something keeps changing the admission policy of requirement {{ $labels.requirement
          }}.
      expr: sum by (requirement) (increase(sidecarguard_policy_repairs_total[1h])) >
        5
      labels:
        severity: info
---
# Source: sidecarguard/templates/prometheus/monitor.yaml
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sidecarguard
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/name: sidecarguard
  endpoints:
    - bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      path: /metrics
      port: metrics
      scheme: https
      tlsConfig:
        insecureSkipVerify: true
