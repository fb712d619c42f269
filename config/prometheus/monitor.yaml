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
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarguardhasnoleader
        summary: No sidecarguard replica is the leader, or Prometheus scrapes none.
      expr: |
        group by (cluster) (last_over_time(leader_election_master_status{name="sidecarguard"}[1d]))
        unless on (cluster) leader_election_master_status{name="sidecarguard"} == 1
        or absent_over_time(leader_election_master_status{name=~"sidecarguard"}[1d])
      for: 10m
      labels:
        severity: warning
    - alert: SidecarRequirementNotReady
      annotations:
        description: 'Its Ready condition says why: kubectl describe sidecarrequirement
          {{ $labels.requirement }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarrequirementnotready
        summary: The latest spec of requirement {{ $labels.requirement }} is not in
          force.
      expr: min by (cluster, requirement) (sidecarguard_requirement_ready) == 0
      for: 10m
      labels:
        severity: warning
    - alert: SidecarVerificationHeldUp
      annotations:
        description: 'Its Ready condition names them: kubectl describe sidecarrequirement
          {{ $labels.requirement }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarverificationheldup
        summary: Requirement {{ $labels.requirement }} does not enforce its latest spec
          yet, since {{ $value }} workloads do not get the sidecar.
      expr: max by (cluster, requirement) (sidecarguard_unverified_workloads) > 0
      for: 1h
      labels:
        severity: warning
    - alert: SidecarEvaluationFails
      annotations:
        description: 'They are neither refused nor healed. Their reports have the error:
          sidecarguard status --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarevaluationfails
        summary: An expression of requirement {{ $labels.requirement }} fails on {{
          $value }} workloads.
      expr: max by (cluster, requirement) (sidecarguard_failed_workloads) > 0
      for: 10m
      labels:
        severity: warning
    - alert: SidecarWorkloadsBlocked
      annotations:
        description: Bring the injector back, or label the namespaces sidecarguard.io/admission=disabled.
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsblocked
        summary: Requirement {{ $labels.requirement }} keeps {{ $value }} workloads
          from creating pods.
      expr: |
        max by (cluster, requirement) (sidecarguard_blocked_workloads) > 0
        unless (
          min by (cluster, requirement) (sidecarguard_injector_available) == 1
          and max by (cluster, requirement) (sidecarguard_blocked_namespaces) == 1
          and max by (cluster, requirement) (sidecarguard_blocked_workloads) <= clamp_min(max by (cluster, requirement) (sidecarguard_workloads) / 2, 1)
        )
      for: 5m
      labels:
        severity: critical
    - alert: SidecarWorkloadsSkipped
      annotations:
        description: 'They are refused, or start without it. The reports say why: sidecarguard
          status --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsskipped
        summary: New pods of {{ $value }} workloads do not get the sidecar of requirement
          {{ $labels.requirement }}.
      expr: |
        max by (cluster, requirement) ({__name__=~"sidecarguard_skipped_workloads|sidecarguard_blocked_workloads"}) > 0
        unless on (cluster, requirement) ALERTS{alertname="SidecarWorkloadsBlocked", alertstate="firing"}
      for: 5m
      labels:
        severity: warning
    - alert: SidecarNotInjected
      annotations:
        description: 'They are refused, or start without it. For the cause and the next
          step: sidecarguard explain {{ $labels.workload }} -n {{ $labels.namespace
          }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarnotinjected
        summary: New pods of {{ $labels.workload }} in namespace {{ $labels.namespace
          }} do not get the sidecar of requirement {{ $labels.requirement }}.
      expr: |
        group by (cluster, requirement, namespace, workload) (
          label_replace(sidecarguard_workload_problem{reason=~"CreationBlocked|Blocked|Uninjected"}, "namespace", "$1", "exported_namespace", "(.+)")
        )
        unless on (cluster, requirement) sidecarguard_injector_available == 0
      for: 5m
      labels:
        severity: warning
    - alert: SidecarWorkloadsLetThrough
      annotations:
        description: 'For their names, and why the injector fails: sidecarguard doctor
          {{ $labels.requirement }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsletthrough
        summary: Requirement {{ $labels.requirement }} has given way, and admitted pods
          without their sidecar.
      expr: |
        max by (cluster, requirement) (max_over_time(sidecarguard_let_through_workloads[15m])) > 0
        or sum by (cluster, requirement) (increase(sidecarguard_let_through_total[15m])) > 0
      labels:
        severity: warning
    - alert: SidecarInjectorUnavailable
      annotations:
        description: 'New pods would be refused or start without their sidecar. For
          the cause: sidecarguard doctor {{ $labels.requirement }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectorunavailable
        summary: The injector of requirement {{ $labels.requirement }} is not injecting.
      expr: min by (cluster, requirement) (sidecarguard_injector_available) == 0
      for: 5m
      labels:
        severity: warning
    - alert: SidecarMissing
      annotations:
        description: 'The reports say why they are not replaced: sidecarguard status
          --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarmissing
        summary: '{{ $value }} pods lack the sidecar of requirement {{ $labels.requirement
          }}, or run an outdated one.'
      expr: |
        max by (cluster, requirement) (sidecarguard_violating_pods) > 0
        unless on (cluster, requirement) sidecarguard_injector_available == 0
      for: 30m
      labels:
        severity: warning
    - alert: SidecarReplacementUnhealthy
      annotations:
        description: 'The sidecar may be broken, or have no room. The reports name the
          pods: sidecarguard status --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarreplacementunhealthy
        summary: Healing for requirement {{ $labels.requirement }} has left {{ $value
          }} workloads with a replacement that does not serve.
      expr: max by (cluster, requirement) (max_over_time(sidecarguard_unhealthy_workloads[2m]))
        > 0
      for: 5m
      labels:
        severity: critical
    - alert: SidecarHealingFails
      annotations:
        description: 'Replacements lack the sidecar, are refused or do not stay ready:
          sidecarguard status --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingfails
        summary: Healing for requirement {{ $labels.requirement }} keeps failing in
          {{ $value }} workloads.
      expr: max by (cluster, requirement) (max_over_time(sidecarguard_held_workloads{reason="BackingOff"}[5m]))
        > 0
      for: 15m
      labels:
        severity: warning
    - alert: SidecarHealingStopped
      annotations:
        description: 'The sidecar may be broken. The attempts in the reports say how
          they failed: sidecarguard status --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingstopped
        summary: Healing for requirement {{ $labels.requirement }} has stopped after
          failing in several workloads.
      expr: max by (cluster, requirement) (sidecarguard_healing_stopped) == 1
      for: 5m
      labels:
        severity: warning
    - alert: SidecarPolicyOverwritten
      annotations:
        description: The managedFields of ValidatingAdmissionPolicy sidecarguard-{{
          $labels.requirement }} name the writer.
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarpolicyoverwritten
        summary: Something keeps changing the admission policy of requirement {{ $labels.requirement
          }}.
      expr: sum by (cluster, requirement) (increase(sidecarguard_policy_repairs_total[1h]))
        > 5
      labels:
        severity: info
    - alert: SidecarInjectorNotChecked
      annotations:
        description: 'An outage would not show until a pod misses its sidecar. For the
          cause: sidecarguard doctor {{ $labels.requirement }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectornotchecked
        summary: It is no longer known whether the injector of requirement {{ $labels.requirement
          }} works.
      expr: time() - max by (cluster, requirement) (sidecarguard_injector_check_due_timestamp_seconds)
        > 900
      labels:
        severity: warning
    - alert: SidecarWebhookCAExpires
      annotations:
        description: The API server cannot call the webhook after that. Renew the certificate
          and the caBundle.
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarwebhookcaexpires
        summary: The caBundle of the injector of requirement {{ $labels.requirement
          }} expires soon, and has not been renewed.
      expr: max by (cluster, requirement) (sidecarguard_injector_renewal_overdue{reason="CABundleExpires"})
        == 1
      for: 5m
      labels:
        severity: warning
    - alert: SidecarWebhookCertificateExpires
      annotations:
        description: 'The API server cannot call the webhook after that. To see when:
          sidecarguard doctor {{ $labels.requirement }}'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarwebhookcertificateexpires
        summary: The injector of requirement {{ $labels.requirement }} serves a certificate
          that expires soon.
      expr: max by (cluster, requirement) (sidecarguard_injector_renewal_overdue{reason="CertificateExpires"})
        == 1
      for: 5m
      labels:
        severity: warning
    - alert: SidecarAdmissionDisabled
      annotations:
        description: 'Nothing is refused there: kubectl get namespaces -l sidecarguard.io/admission=disabled'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecaradmissiondisabled
        summary: The emergency label has been in use for a day, now on {{ $value }}
          namespaces.
      expr: max by (cluster) (max_over_time(sidecarguard_admission_disabled_namespaces[10m]))
        > 0
      for: 1d
      labels:
        severity: warning
    - alert: SidecarOpenReportsFailing
      annotations:
        description: 'Policy Reporter may show old results, and send no notices. For
          the cause: sidecarguard doctor'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecaropenreportsfailing
        summary: sidecarguard cannot keep its OpenReports up to date.
      expr: max by (cluster) (sidecarguard_openreports_failing) == 1
      for: 10m
      labels:
        severity: warning
    - alert: SidecarHealingOnHold
      annotations:
        description: 'To see each hold and its end: sidecarguard status --all-namespaces'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingonhold
        summary: 'Healing is on hold at the scope {{ $labels.scope }} (marks: {{ $value
          }}).'
      expr: max by (cluster, scope) (max_over_time(sidecarguard_holds[5m])) > 0
      for: 1h
      labels:
        severity: info
    - alert: SidecarPodsRefused
      annotations:
        description: 'To see which workloads: kubectl get events --all-namespaces --field-selector
          reason=FailedCreate'
        runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarpodsrefused
        summary: Policy {{ $labels.policy }} keeps refusing pods that lack their sidecar.
      expr: |
        max_over_time((
          sum by (cluster, policy) (increase(apiserver_validating_admission_policy_check_total{policy=~"sidecarguard-.+", enforcement_action="deny"}[5m])) > 0
          and
          sum by (cluster, policy) (increase(apiserver_validating_admission_policy_check_total{policy=~"sidecarguard-.+", enforcement_action="deny"}[30m] offset 8m)) > 0
        )[15m:1m])
      labels:
        severity: warning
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
      honorLabels: true
      path: /metrics
      port: metrics
      scheme: https
      tlsConfig:
        insecureSkipVerify: true
