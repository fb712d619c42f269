# Datadog: pods labelled admission.datadoghq.com/enabled need the variable DD_INTERNAL_POD_UID.
#
# Follows datadog-agent at commit 58e5005a. Tests do not run that code.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: datadog
spec:
  excludeNamespaces: [kube-system]
  # It cannot see mutateUnlabelled or cluster-wide APM instrumentation, under which pods without the label are
  # injected too. To guard those, replace matchLabels with:
  #   matchExpressions: [{key: admission.datadoghq.com/enabled, operator: NotIn, values: ["false"]}]
  selector:
    matchLabels:
      admission.datadoghq.com/enabled: "true"
  # Every mode sets this one. Socket mode sets no DD_AGENT_HOST.
  # Any one container may have it. It shows that the configuration was injected, and says nothing of APM libraries.
  # Releases before mid-2024 do not set it.
  requiredAnyOf:
  - env: DD_INTERNAL_POD_UID
  when: |
    // Newer releases leave out the agent's own namespace.
    !(object.metadata.namespace == 'datadog')
  admission:
    action: DenyOnceVerified
  injector:
    service:
      # --injector-namespace also changes the namespace in `when`.
      namespace: datadog
      # The chart calls it <fullname>-cluster-agent-admission-controller.
      name: datadog-cluster-agent-admission-controller
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: tags, and APM libraries.
      env: [DD_AGENT_HOST, DD_TRACE_AGENT_URL, DD_DOGSTATSD_URL]
