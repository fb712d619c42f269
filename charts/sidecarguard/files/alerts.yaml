# Only the leader exports the requirements' metrics. Aggregating the replica's
# labels away keeps an alert's clock running through a change of leader.
groups:
  - name: sidecarguard
    rules:
      - alert: SidecarguardHasNoLeader
        expr: absent(leader_election_master_status{name="sidecarguard"} == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No sidecarguard controller leads, or none is scraped.
          description: Admission goes on, but nothing is reported or healed. Look at the controller's pods.

      - alert: SidecarRequirementNotReady
        expr: min by (requirement) (sidecarguard_requirement_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The latest spec of requirement {{ $labels.requirement }} is not in force.
          description: 'Its Ready condition says why: kubectl describe sidecarrequirement {{ $labels.requirement }}'

      - alert: SidecarVerificationHeldUp
        expr: max by (requirement) (sidecarguard_unverified_workloads) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Requirement {{ $labels.requirement }} does not refuse by its latest spec, since {{ $value }} workloads do not get the sidecar.
          description: 'Its Ready condition names them: kubectl describe sidecarrequirement {{ $labels.requirement }}'

      - alert: SidecarEvaluationFails
        expr: max by (requirement) (sidecarguard_failed_workloads) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An expression of requirement {{ $labels.requirement }} fails on {{ $value }} workloads.
          description: 'They are neither refused nor healed. Their reports have the error: sidecarguard status --all-namespaces'

      - alert: SidecarWorkloadsBlocked
        expr: max by (requirement) (sidecarguard_blocked_workloads) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requirement {{ $labels.requirement }} keeps {{ $value }} workloads from creating pods.
          description: Bring the injector back, or label the namespaces sidecarguard.io/admission=disabled.

      - alert: SidecarInjectorUnavailable
        expr: min by (requirement) (sidecarguard_injector_available) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The injector of requirement {{ $labels.requirement }} is not injecting.
          description: New pods are refused or start without their sidecar. If they do get it, correct spec.injector.service.

      # An injector's outage has its own alert, and explains this one.
      - alert: SidecarMissing
        expr: |
          max by (requirement) (sidecarguard_violating_pods) > 0
          unless on (requirement) sidecarguard_injector_available == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} pods lack the sidecar of requirement {{ $labels.requirement }}, or run an outdated one.'
          description: 'The reports say why they are left alone: sidecarguard status --all-namespaces'

      # The gauge, not the counter of failures: it survives a restart, and ends with the fault.
      - alert: SidecarHealingFails
        expr: max by (requirement) (max_over_time(sidecarguard_held_workloads{reason="BackingOff"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Healing for requirement {{ $labels.requirement }} keeps failing in {{ $value }} workloads.
          description: 'Replacements are bare, refused or never ready: sidecarguard status --all-namespaces'

      - alert: SidecarPolicyOverwritten
        expr: sum by (requirement) (increase(sidecarguard_policy_repairs_total[1h])) > 5
        labels: {severity: info}
        annotations:
          summary: Something keeps changing the admission policy of requirement {{ $labels.requirement }}.
          description: 'The managedFields of ValidatingAdmissionPolicy sidecarguard-{{ $labels.requirement }} name the writer.'
