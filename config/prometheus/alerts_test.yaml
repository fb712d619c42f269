# promtool test rules config/prometheus/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a short outage that heals, with a change of leader, alerts nobody
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="sidecarguard",pod="a"}', values: 1x10 stale}
      - {series: 'leader_election_master_status{name="sidecarguard",pod="b"}', values: 0x11 1x60}
      - {series: 'sidecarguard_requirement_ready{requirement="vault"}', values: 0 0 1x70}
      - {series: 'sidecarguard_injector_available{requirement="vault"}', values: 1x20 0x3 1x50}
      - {series: 'sidecarguard_blocked_workloads{requirement="vault"}', values: 0x20 4x3 0x50}
      - {series: 'sidecarguard_skipped_workloads{requirement="vault"}', values: 0x20 1x3 0x50}
      - {series: 'sidecarguard_workload_problem{requirement="vault",namespace="shop",workload="Deployment/web",reason="CreationBlocked"}', values: _x21 1x3 stale}
      - {series: 'sidecarguard_violating_pods{requirement="vault"}', values: 0x20 90x20 0x30}
      - {series: 'sidecarguard_held_workloads{requirement="vault",reason="BackingOff"}', values: 0x25 1x2 0x45}
      - {series: 'sidecarguard_policy_repairs_total{requirement="vault"}', values: 0x20 1x50}
      - {series: 'apiserver_validating_admission_policy_check_total{policy="sidecarguard-vault",enforcement_action="deny"}', values: 0x20 12 14 15x50}
      - {series: 'sidecarguard_admission_disabled_namespaces{requirement="vault"}', values: 0x20 2x20 0x30}
      - {series: 'sidecarguard_injector_check_due_timestamp_seconds{requirement="vault"}', values: 60+60x72}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[70m])', eval_time: 70m, exp_samples: []}

  - name: standbys alone are no leader, and neither is another controller's
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="sidecarguard"}', values: 0x20}
      - {series: 'leader_election_master_status{name="other"}', values: 1x20}
    alert_rule_test:
      - {alertname: SidecarguardHasNoLeader, eval_time: 9m, exp_alerts: []}
      - alertname: SidecarguardHasNoLeader
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No sidecarguard replica is the leader, or Prometheus scrapes none.
              description: Admission goes on, but nothing is reported or healed. Look at the controller's pods.
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarguardhasnoleader

  - name: a broken requirement alerts on time across a change of leader
    interval: 1m
    input_series:
      - {series: 'sidecarguard_requirement_ready{requirement="vault",pod="a"}', values: 0x5 stale}
      - {series: 'sidecarguard_requirement_ready{requirement="vault",pod="b"}', values: _x6 0x10}
      - {series: 'sidecarguard_requirement_ready{requirement="dapr",pod="b"}', values: 1x16}
    alert_rule_test:
      - alertname: SidecarRequirementNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: The latest spec of requirement vault is not in force.
              description: 'Its Ready condition says why: kubectl describe sidecarrequirement vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarrequirementnotready

  - name: a workload that holds verification up alerts after an hour
    interval: 1m
    input_series:
      - {series: 'sidecarguard_unverified_workloads{requirement="vault"}', values: 2x70}
      - {series: 'sidecarguard_unverified_workloads{requirement="dapr"}', values: 9x30 0x40}
    alert_rule_test:
      - {alertname: SidecarVerificationHeldUp, eval_time: 59m, exp_alerts: []}
      - alertname: SidecarVerificationHeldUp
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: Requirement vault does not enforce its latest spec yet, since 2 workloads do not get the sidecar.
              description: 'Its Ready condition names them: kubectl describe sidecarrequirement vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarverificationheldup

  - name: giving way alerts at once, also where it is healed between two scrapes, and until the workloads are compliant
    interval: 1m
    input_series:
      - {series: 'sidecarguard_let_through_workloads{requirement="vault"}', values: 0x5 2x40}
      - {series: 'sidecarguard_let_through_total{requirement="vault"}', values: 0x5 2x40}
      - {series: 'sidecarguard_let_through_workloads{requirement="dapr"}', values: 0x46}
      - {series: 'sidecarguard_let_through_total{requirement="dapr"}', values: 0x5 1x40}
    alert_rule_test:
      - {alertname: SidecarWorkloadsLetThrough, eval_time: 5m, exp_alerts: []}
      - alertname: SidecarWorkloadsLetThrough
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: Requirement vault has given way, and admitted pods without their sidecar.
              description: 'For their names, and why the injector fails: sidecarguard doctor vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsletthrough
          - exp_labels: {severity: warning, requirement: dapr}
            exp_annotations:
              summary: Requirement dapr has given way, and admitted pods without their sidecar.
              description: 'For their names, and why the injector fails: sidecarguard doctor dapr'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsletthrough
      - alertname: SidecarWorkloadsLetThrough
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: Requirement vault has given way, and admitted pods without their sidecar.
              description: 'For their names, and why the injector fails: sidecarguard doctor vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsletthrough

  - name: an expression that fails leaves workloads unguarded
    interval: 1m
    input_series:
      - {series: 'sidecarguard_failed_workloads{requirement="vault"}', values: 3x12}
      - {series: 'sidecarguard_failed_workloads{requirement="dapr"}', values: 0x12}
    alert_rule_test:
      - alertname: SidecarEvaluationFails
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: An expression of requirement vault fails on 3 workloads.
              description: 'They are neither refused nor healed. Their reports have the error: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarevaluationfails

  - name: a long outage pages for blocked workloads, and explains the missing sidecars
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_available{requirement="vault"}', values: 0x40}
      - {series: 'sidecarguard_blocked_workloads{requirement="vault"}', values: 4x40}
      - {series: 'sidecarguard_violating_pods{requirement="vault"}', values: 9x40}
    alert_rule_test:
      - alertname: SidecarWorkloadsBlocked
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, requirement: vault}
            exp_annotations:
              summary: Requirement vault keeps 4 workloads from creating pods.
              description: Bring the injector back, or label the namespaces sidecarguard.io/admission=disabled.
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsblocked
      - alertname: SidecarInjectorUnavailable
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: The injector of requirement vault is not injecting.
              description: 'New pods would be refused or start without their sidecar. For the cause: sidecarguard doctor vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectorunavailable
      - {alertname: SidecarMissing, eval_time: 35m, exp_alerts: []}

  - name: one tenant's skipped or blocked workloads are a warning
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_available{requirement="vault"}', values: 1x20}
      - {series: 'sidecarguard_workloads{requirement="vault"}', values: 13x20}
      - {series: 'sidecarguard_skipped_workloads{requirement="vault"}', values: 2x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="vault"}', values: 0x3 2x17}
      - {series: 'sidecarguard_blocked_namespaces{requirement="vault"}', values: 0x3 1x17}
      - {series: 'sidecarguard_injector_available{requirement="only-one"}', values: 1x20}
      - {series: 'sidecarguard_workloads{requirement="only-one"}', values: 1x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="only-one"}', values: 0x3 1x17}
      - {series: 'sidecarguard_blocked_namespaces{requirement="only-one"}', values: 0x3 1x17}
      - {series: 'sidecarguard_injector_available{requirement="not-blocked"}', values: 1x20}
      - {series: 'sidecarguard_skipped_workloads{requirement="not-blocked"}', values: 0x3 5x17}
      - {series: 'sidecarguard_blocked_workloads{requirement="not-blocked"}', values: 0x20}
    alert_rule_test:
      - {alertname: SidecarWorkloadsSkipped, eval_time: 4m, exp_alerts: []}
      - alertname: SidecarWorkloadsSkipped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: New pods of 2 workloads do not get the sidecar of requirement vault.
              description: 'They are refused, or start without it. The reports say why: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarworkloadsskipped
    promql_expr_test:
      - expr: group by (alertname, requirement) (max_over_time(ALERTS{alertname=~"SidecarWorkloads.+", alertstate="firing"}[1h]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SidecarWorkloadsSkipped", requirement="vault"}', value: 1}
          - {labels: '{alertname="SidecarWorkloadsSkipped", requirement="only-one"}', value: 1}
          - {labels: '{alertname="SidecarWorkloadsSkipped", requirement="not-blocked"}', value: 1}

  - name: blocked workloads page, and only page, where they are more than one tenant's trouble
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_available{requirement="two-namespaces"}', values: 1x20}
      - {series: 'sidecarguard_workloads{requirement="two-namespaces"}', values: 100x20}
      - {series: 'sidecarguard_skipped_workloads{requirement="two-namespaces"}', values: 2x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="two-namespaces"}', values: 2x20}
      - {series: 'sidecarguard_blocked_namespaces{requirement="two-namespaces"}', values: 2x20}
      - {series: 'sidecarguard_injector_available{requirement="twelve-of-thirteen"}', values: 1x20}
      - {series: 'sidecarguard_workloads{requirement="twelve-of-thirteen"}', values: 13x20}
      - {series: 'sidecarguard_skipped_workloads{requirement="twelve-of-thirteen"}', values: 12x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="twelve-of-thirteen"}', values: 12x20}
      - {series: 'sidecarguard_blocked_namespaces{requirement="twelve-of-thirteen"}', values: 1x20}
      - {series: 'sidecarguard_injector_available{requirement="down"}', values: 0x20}
      - {series: 'sidecarguard_workloads{requirement="down"}', values: 100x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="down"}', values: 1x20}
      - {series: 'sidecarguard_blocked_namespaces{requirement="down"}', values: 1x20}
      - {series: 'sidecarguard_workloads{requirement="unknown"}', values: 100x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="unknown"}', values: 1x20}
      - {series: 'sidecarguard_blocked_namespaces{requirement="unknown"}', values: 1x20}
    promql_expr_test:
      - expr: group by (alertname, requirement) (max_over_time(ALERTS{alertname=~"SidecarWorkloads.+", alertstate="firing"}[1h]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SidecarWorkloadsBlocked", requirement="two-namespaces"}', value: 1}
          - {labels: '{alertname="SidecarWorkloadsBlocked", requirement="twelve-of-thirteen"}', value: 1}
          - {labels: '{alertname="SidecarWorkloadsBlocked", requirement="down"}', value: 1}
          - {labels: '{alertname="SidecarWorkloadsBlocked", requirement="unknown"}', value: 1}

  - name: a blocked workload is not silent while the injector comes and goes
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_available{requirement="vault"}', values: 1x2 0x2 1x2 0x2 1x2 0x2 1x2}
      - {series: 'sidecarguard_workloads{requirement="vault"}', values: 13x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="vault"}', values: 1x20}
      - {series: 'sidecarguard_blocked_namespaces{requirement="vault"}', values: 1x20}
    promql_expr_test:
      - expr: group by (alertname, requirement) (max_over_time(ALERTS{alertname=~"SidecarWorkloads.+", alertstate="firing"}[1h]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SidecarWorkloadsSkipped", requirement="vault"}', value: 1}

  - name: a tenant's alert has the workload's namespace however it is scraped, outlasts a change of reason, and is not for an outage
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_available{requirement="vault"}', values: 1x10}
      - {series: 'sidecarguard_injector_available{requirement="dapr"}', values: 0x10}
      - {series: 'sidecarguard_workload_problem{requirement="vault",namespace="shop",workload="Deployment/web",reason="Blocked"}', values: 1x2 stale}
      - {series: 'sidecarguard_workload_problem{requirement="vault",namespace="shop",workload="Deployment/web",reason="CreationBlocked"}', values: _x3 1x7}
      - {series: 'sidecarguard_workload_problem{requirement="vault",namespace="sidecarguard-system",exported_namespace="bank",workload="CronJob/bills",reason="Uninjected"}', values: 1x10}
      - {series: 'sidecarguard_workload_problem{requirement="vault",namespace="shop",workload="Deployment/old",reason="SidecarOutdated"}', values: 1x10}
      - {series: 'sidecarguard_workload_problem{requirement="dapr",namespace="shop",workload="Deployment/cart",reason="CreationBlocked"}', values: 1x10}
    alert_rule_test:
      - {alertname: SidecarNotInjected, eval_time: 4m, exp_alerts: []}
      - alertname: SidecarNotInjected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault, namespace: shop, workload: Deployment/web}
            exp_annotations:
              summary: New pods of Deployment/web in namespace shop do not get the sidecar of requirement vault.
              description: 'They are refused, or start without it. For the cause and the next step: sidecarguard explain Deployment/web -n shop'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarnotinjected
          - exp_labels: {severity: warning, requirement: vault, namespace: bank, workload: CronJob/bills}
            exp_annotations:
              summary: New pods of CronJob/bills in namespace bank do not get the sidecar of requirement vault.
              description: 'They are refused, or start without it. For the cause and the next step: sidecarguard explain CronJob/bills -n bank'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarnotinjected

  - name: violators alert where the injector was never probed
    interval: 1m
    input_series:
      - {series: 'sidecarguard_violating_pods{requirement="vault"}', values: 9x40}
    alert_rule_test:
      - {alertname: SidecarInjectorUnavailable, eval_time: 35m, exp_alerts: []}
      - alertname: SidecarMissing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: 9 pods lack the sidecar of requirement vault, or run an outdated one.
              description: 'The reports say why they are not replaced: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarmissing

  - name: a back-off alerts although each retry interrupts it
    interval: 1m
    input_series:
      - {series: 'sidecarguard_held_workloads{requirement="vault",reason="BackingOff"}', values: 2 0 2x1 0 2x3 0 2x7}
      - {series: 'sidecarguard_held_workloads{requirement="dapr",reason="ReportOnly"}', values: 5x20}
    alert_rule_test:
      - alertname: SidecarHealingFails
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: Healing for requirement vault keeps failing in 2 workloads.
              description: 'Replacements lack the sidecar, are refused or do not stay ready: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingfails

  - name: a requirement that failures have stopped
    interval: 1m
    input_series:
      - {series: 'sidecarguard_healing_stopped{requirement="vault"}', values: 0 1x10}
      - {series: 'sidecarguard_healing_stopped{requirement="dapr"}', values: 0 1 1 0x8}
    alert_rule_test:
      - alertname: SidecarHealingStopped
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: Healing for requirement vault has stopped after failing in several workloads.
              description: 'The sidecar may be broken. The attempts in the reports say how they failed: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingstopped

  - name: a replacement that crashes again and again, and one that recovers
    interval: 1m
    input_series:
      - {series: 'sidecarguard_unhealthy_workloads{requirement="vault"}', values: 3 3 0 3 3 0 3 3}
      - {series: 'sidecarguard_unhealthy_workloads{requirement="dapr"}', values: 1 1 0 0 0 0 0 0}
    alert_rule_test:
      - alertname: SidecarReplacementUnhealthy
        eval_time: 4m
      - alertname: SidecarReplacementUnhealthy
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, requirement: vault}
            exp_annotations:
              summary: Healing for requirement vault has left 3 workloads with a replacement that does not serve.
              description: 'The sidecar may be broken, or have no room. The reports name the pods: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarreplacementunhealthy

  - name: a policy that is rewritten again and again
    interval: 1m
    input_series:
      - {series: 'sidecarguard_policy_repairs_total{requirement="vault"}', values: 0+1x20}
    alert_rule_test:
      - alertname: SidecarPolicyOverwritten
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, requirement: vault}
            exp_annotations:
              summary: Something keeps changing the admission policy of requirement vault.
              description: The managedFields of ValidatingAdmissionPolicy sidecarguard-vault name the writer.
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarpolicyoverwritten

  - name: each cluster alerts by itself, and an outage shows before any pod is blocked
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{name="sidecarguard",cluster="east"}', values: 1x20}
      - {series: 'leader_election_master_status{name="sidecarguard",cluster="west"}', values: 1x2 stale}
      - {series: 'sidecarguard_injector_available{requirement="vault",cluster="east"}', values: 0x20}
      - {series: 'sidecarguard_injector_available{requirement="vault",cluster="north"}', values: 1x20}
      - {series: 'sidecarguard_blocked_workloads{requirement="vault",cluster="east"}', values: 0x20}
    alert_rule_test:
      - alertname: SidecarguardHasNoLeader
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: west}
            exp_annotations:
              summary: No sidecarguard replica is the leader, or Prometheus scrapes none.
              description: Admission goes on, but nothing is reported or healed. Look at the controller's pods.
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarguardhasnoleader
      - alertname: SidecarInjectorUnavailable
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault, cluster: east}
            exp_annotations:
              summary: The injector of requirement vault is not injecting.
              description: 'New pods would be refused or start without their sidecar. For the cause: sidecarguard doctor vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectorunavailable

  - name: checks that have stopped
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_check_due_timestamp_seconds{requirement="vault"}', values: 60x20}
    alert_rule_test:
      - {alertname: SidecarInjectorNotChecked, eval_time: 15m, exp_alerts: []}
      - alertname: SidecarInjectorNotChecked
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: It is no longer known whether the injector of requirement vault works.
              description: 'An outage would not show until a pod misses its sidecar. For the cause: sidecarguard doctor vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarinjectornotchecked

  - name: certificates that are overdue, but not a CA in its last day that is renewed on time
    interval: 1m
    input_series:
      - {series: 'sidecarguard_injector_renewal_overdue{requirement="linkerd",reason="CABundleExpires"}', values: 1x70}
      - {series: 'sidecarguard_injector_renewal_overdue{requirement="linkerd",reason="CertificateExpires"}', values: 0x70}
      - {series: 'sidecarguard_injector_renewal_overdue{requirement="vault",reason="CABundleExpires"}', values: 0x70}
      - {series: 'sidecarguard_injector_renewal_overdue{requirement="vault",reason="CertificateExpires"}', values: 1x70}
      - {series: 'sidecarguard_injector_renewal_overdue{requirement="dynatrace",reason="CABundleExpires"}', values: 0x70}
      - {series: 'sidecarguard_injector_ca_bundle_expiry_timestamp_seconds{requirement="dynatrace"}', values: 43200x70}
    alert_rule_test:
      - alertname: SidecarWebhookCAExpires
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: linkerd}
            exp_annotations:
              summary: The caBundle of the injector of requirement linkerd expires soon, and has not been renewed.
              description: The API server cannot call the webhook after that. Renew the certificate and the caBundle.
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarwebhookcaexpires
      - alertname: SidecarWebhookCertificateExpires
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, requirement: vault}
            exp_annotations:
              summary: The injector of requirement vault serves a certificate that expires soon.
              description: 'The API server cannot call the webhook after that. To see when: sidecarguard doctor vault'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarwebhookcertificateexpires

  - name: an emergency label that was forgotten
    interval: 5m
    input_series:
      - {series: 'sidecarguard_admission_disabled_namespaces{requirement="vault"}', values: 2x300}
    alert_rule_test:
      - {alertname: SidecarAdmissionDisabled, eval_time: 23h, exp_alerts: []}
      - alertname: SidecarAdmissionDisabled
        eval_time: 24h5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The emergency label has been in use for a day, now on 2 namespaces.
              description: 'Nothing is refused there: kubectl get namespaces -l sidecarguard.io/admission=disabled'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecaradmissiondisabled

  - name: OpenReports that cannot be written alert once for all requirements
    interval: 1m
    input_series:
      - {series: 'sidecarguard_openreports_failing{requirement="vault"}', values: 0x10 1x20}
      - {series: 'sidecarguard_openreports_failing{requirement="istio"}', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: SidecarOpenReportsFailing, eval_time: 20m, exp_alerts: []}
      - alertname: SidecarOpenReportsFailing
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: sidecarguard cannot keep its OpenReports up to date.
              description: 'Policy Reporter may show old results, and send no notices. For the cause: sidecarguard doctor'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecaropenreportsfailing

  - name: refusals alert with no controller, but warnings and other policies do not
    interval: 1m
    input_series:
      - {series: 'apiserver_validating_admission_policy_check_total{policy="sidecarguard-vault",enforcement_action="deny"}', values: 1+1x20}
      - {series: 'apiserver_validating_admission_policy_check_total{policy="sidecarguard-dapr",enforcement_action="warn"}', values: 1+1x20}
      - {series: 'apiserver_validating_admission_policy_check_total{policy="other",enforcement_action="deny"}', values: 1+1x20}
    alert_rule_test:
      - alertname: SidecarPodsRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, policy: sidecarguard-vault}
            exp_annotations:
              summary: Policy sidecarguard-vault keeps refusing pods that lack their sidecar.
              description: 'To see which workloads: kubectl get events --all-namespaces --field-selector reason=FailedCreate'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarpodsrefused

  - name: refusals alert without a gap while an owner backs off to 1,000 s, and end 20 minutes after the last
    interval: 1m
    input_series:
      # Tries that double their wait, then one at each of the minutes 22, 39, 56, 72 and 89.
      - series: 'apiserver_validating_admission_policy_check_total{policy="sidecarguard-vault",enforcement_action="deny"}'
        values: 0 14 15 16x2 17x4 18x10 19x16 20x16 21x15 22x16 23x60
    promql_expr_test:
      - {expr: 'sum(count_over_time(ALERTS{alertname="SidecarPodsRefused", alertstate="firing"}[89m30s]))', eval_time: 100m, exp_samples: [{labels: '{}', value: 90}]}
    alert_rule_test:
      - {alertname: SidecarPodsRefused, eval_time: 109m, exp_alerts: []}

  - name: a pause that lasts, but not a short one
    interval: 1m
    input_series:
      - {series: 'sidecarguard_holds{scope="cluster"}', values: 1x70}
      - {series: 'sidecarguard_holds{scope="workload"}', values: 2x30 0x40}
      - {series: 'sidecarguard_holds{scope="pod"}', values: 0x70}
    alert_rule_test:
      - {alertname: SidecarHealingOnHold, eval_time: 59m, exp_alerts: []}
      - alertname: SidecarHealingOnHold
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, scope: cluster}
            exp_annotations:
              summary: 'Healing is on hold at the scope cluster (marks: 1).'
              description: 'To see each hold and its end: sidecarguard status --all-namespaces'
              runbook_url: https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#sidecarhealingonhold
