# Only the leader exports the requirements' metrics. Aggregating the replica's
# labels away keeps an alert's clock running through a change of leader.
# The label `cluster` is kept, for a Prometheus that holds several.
groups:
  - name: sidecarguard
    rules:
      - alert: SidecarguardHasNoLeader
        expr: |
          group by (cluster) (last_over_time(leader_election_master_status{name="sidecarguard"}[1d]))
          unless on (cluster) leader_election_master_status{name="sidecarguard"} == 1
          or absent_over_time(leader_election_master_status{name=~"sidecarguard"}[1d])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No sidecarguard replica is the leader, or Prometheus scrapes none.
          description: Admission goes on, but nothing is reported or healed. Look at the controller's pods.
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarguardhasnoleader

      - alert: SidecarRequirementNotReady
        expr: min by (cluster, requirement) (sidecarguard_requirement_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The latest spec of requirement {{ $labels.requirement }} is not in force.
          description: 'Its Ready condition says why: kubectl describe sidecarrequirement {{ $labels.requirement }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarrequirementnotready

      - alert: SidecarVerificationHeldUp
        expr: max by (cluster, requirement) (sidecarguard_unverified_workloads) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Requirement {{ $labels.requirement }} does not enforce its latest spec yet, since {{ $value }} workloads do not get the sidecar.
          description: 'Its Ready condition names them: kubectl describe sidecarrequirement {{ $labels.requirement }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarverificationheldup

      - alert: SidecarEvaluationFails
        expr: max by (cluster, requirement) (sidecarguard_failed_workloads) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An expression of requirement {{ $labels.requirement }} fails on {{ $value }} workloads.
          description: 'They are neither refused nor healed. Their reports have the error: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarevaluationfails

      # It is one tenant's trouble while the injector works, the workloads are in one namespace, and they are one or at most half of all.
      - alert: SidecarWorkloadsBlocked
        expr: |
          max by (cluster, requirement) (sidecarguard_blocked_workloads) > 0
          unless (
            min by (cluster, requirement) (sidecarguard_injector_available) == 1
            and max by (cluster, requirement) (sidecarguard_blocked_namespaces) == 1
            and max by (cluster, requirement) (sidecarguard_blocked_workloads) <= clamp_min(max by (cluster, requirement) (sidecarguard_workloads) / 2, 1)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requirement {{ $labels.requirement }} keeps {{ $value }} workloads from creating pods.
          description: Bring the injector back, or label the namespaces sidecarguard.io/admission=disabled.
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsblocked

      # This gives way only while the alert above fires. With the opposite condition, an injector that comes and goes would raise neither.
      - alert: SidecarWorkloadsSkipped
        expr: |
          max by (cluster, requirement) ({__name__=~"sidecarguard_skipped_workloads|sidecarguard_blocked_workloads"}) > 0
          unless on (cluster, requirement) ALERTS{alertname="SidecarWorkloadsBlocked", alertstate="firing"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: New pods of {{ $value }} workloads do not get the sidecar of requirement {{ $labels.requirement }}.
          description: 'They are refused, or start without it. The reports say why: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsskipped

      # Needs --workload-metrics. A scrape without honor_labels moves the workload's namespace to exported_namespace.
      # A tenant can do nothing about an injector's outage, which has its own alerts.
      - alert: SidecarNotInjected
        expr: |
          group by (cluster, requirement, namespace, workload) (
            label_replace(sidecarguard_workload_problem{reason=~"CreationBlocked|Blocked|Uninjected"}, "namespace", "$1", "exported_namespace", "(.+)")
          )
          unless on (cluster, requirement) sidecarguard_injector_available == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: New pods of {{ $labels.workload }} in namespace {{ $labels.namespace }} do not get the sidecar of requirement {{ $labels.requirement }}.
          description: 'They are refused, or start without it. For the cause and the next step: sidecarguard explain {{ $labels.workload }} -n {{ $labels.namespace }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarnotinjected

      # The gauge survives a new leader. The counter shows what was healed between two scrapes.
      - alert: SidecarWorkloadsLetThrough
        expr: |
          max by (cluster, requirement) (max_over_time(sidecarguard_let_through_workloads[15m])) > 0
          or sum by (cluster, requirement) (increase(sidecarguard_let_through_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Requirement {{ $labels.requirement }} has given way, and admitted pods without their sidecar.
          description: 'For their names, and why the injector fails: sidecarguard doctor {{ $labels.requirement }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsletthrough

      - alert: SidecarInjectorUnavailable
        expr: min by (cluster, requirement) (sidecarguard_injector_available) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The injector of requirement {{ $labels.requirement }} is not injecting.
          description: 'New pods would be refused or start without their sidecar. For the cause: sidecarguard doctor {{ $labels.requirement }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectorunavailable

      # An injector's outage has its own alert, and explains this one.
      - alert: SidecarMissing
        expr: |
          max by (cluster, requirement) (sidecarguard_violating_pods) > 0
          unless on (cluster, requirement) sidecarguard_injector_available == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} pods lack the sidecar of requirement {{ $labels.requirement }}, or run an outdated one.'
          description: 'The reports say why they are not replaced: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarmissing

      # A replacement in a crash loop may look well for a while between two crashes.
      - alert: SidecarReplacementUnhealthy
        expr: max by (cluster, requirement) (max_over_time(sidecarguard_unhealthy_workloads[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Healing for requirement {{ $labels.requirement }} has left {{ $value }} workloads with a replacement that does not serve.
          description: 'The sidecar may be broken, or have no room. The reports name the pods: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarreplacementunhealthy

      # The gauge, not the counter of failures: it survives a restart, and ends with the fault.
      - alert: SidecarHealingFails
        expr: max by (cluster, requirement) (max_over_time(sidecarguard_held_workloads{reason="BackingOff"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Healing for requirement {{ $labels.requirement }} keeps failing in {{ $value }} workloads.
          description: 'Replacements lack the sidecar, are refused or do not stay ready: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingfails

      - alert: SidecarHealingStopped
        expr: max by (cluster, requirement) (sidecarguard_healing_stopped) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Healing for requirement {{ $labels.requirement }} has stopped after failing in several workloads.
          description: 'The sidecar may be broken. The attempts in the reports say how they failed: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingstopped

      - alert: SidecarPolicyOverwritten
        expr: sum by (cluster, requirement) (increase(sidecarguard_policy_repairs_total[1h])) > 5
        labels: {severity: info}
        annotations:
          summary: Something keeps changing the admission policy of requirement {{ $labels.requirement }}.
          description: 'The managedFields of ValidatingAdmissionPolicy sidecarguard-{{ $labels.requirement }} name the writer.'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarpolicyoverwritten

      - alert: SidecarInjectorNotChecked
        expr: time() - max by (cluster, requirement) (sidecarguard_injector_check_due_timestamp_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: It is no longer known whether the injector of requirement {{ $labels.requirement }} works.
          description: 'An outage would not show until a pod misses its sidecar. For the cause: sidecarguard doctor {{ $labels.requirement }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectornotchecked

      # The controller decides what is overdue, since that depends on a certificate's lifetime.
      - alert: SidecarWebhookCAExpires
        expr: max by (cluster, requirement) (sidecarguard_injector_renewal_overdue{reason="CABundleExpires"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The caBundle of the injector of requirement {{ $labels.requirement }} expires soon, and has not been renewed.
          description: The API server cannot call the webhook after that. Renew the certificate and the caBundle.
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarwebhookcaexpires

      - alert: SidecarWebhookCertificateExpires
        expr: max by (cluster, requirement) (sidecarguard_injector_renewal_overdue{reason="CertificateExpires"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The injector of requirement {{ $labels.requirement }} serves a certificate that expires soon.
          description: 'The API server cannot call the webhook after that. To see when: sidecarguard doctor {{ $labels.requirement }}'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarwebhookcertificateexpires

      - alert: SidecarAdmissionDisabled
        expr: max by (cluster) (max_over_time(sidecarguard_admission_disabled_namespaces[10m])) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: The emergency label has been in use for a day, now on {{ $value }} namespaces.
          description: 'Nothing is refused there: kubectl get namespaces -l sidecarguard.io/admission=disabled'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecaradmissiondisabled

      - alert: SidecarOpenReportsFailing
        expr: max by (cluster) (sidecarguard_openreports_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: sidecarguard cannot keep its OpenReports up to date.
          description: 'Policy Reporter may show old results, and send no notices. For the cause: sidecarguard doctor'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecaropenreportsfailing

      - alert: SidecarHealingOnHold
        expr: max by (cluster, scope) (max_over_time(sidecarguard_holds[5m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: 'Healing is on hold at the scope {{ $labels.scope }} (marks: {{ $value }}).'
          description: 'To see each hold and its end: sidecarguard status --all-namespaces'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingonhold

      # The API server counts these, so this needs no controller. Refusals within 3 minutes are a short outage.
      # The outer 15 minutes bridge an owner's longest back-off, 1,000 s between tries.
      - alert: SidecarPodsRefused
        expr: |
          max_over_time((
            sum by (cluster, policy) (increase(apiserver_validating_admission_policy_check_total{policy=~"sidecarguard-.+", enforcement_action="deny"}[5m])) > 0
            and
            sum by (cluster, policy) (increase(apiserver_validating_admission_policy_check_total{policy=~"sidecarguard-.+", enforcement_action="deny"}[30m] offset 8m)) > 0
          )[15m:1m])
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} keeps refusing pods that lack their sidecar.
          description: 'To see which workloads: kubectl get events --all-namespaces --field-selector reason=FailedCreate'
          runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarpodsrefused
