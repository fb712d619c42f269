# Datadog: pods labelled admission.datadoghq.com/enabled need the variable DD_INTERNAL_POD_UID.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: datadog
spec:
  excludeNamespaces: [kube-system]
  selector:
    matchLabels:
      admission.datadoghq.com/enabled: "true"
  # Every mode sets this one. Socket mode sets no DD_AGENT_HOST.
  requiredAnyOf:
  - env: DD_INTERNAL_POD_UID
  when: |
    // Newer releases leave out the agent's own namespace.
    !(object.metadata.namespace == 'datadog')
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: datadog
      name: datadog-cluster-agent-admission-controller
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      env: [DD_AGENT_HOST, DD_TRACE_AGENT_URL, DD_DOGSTATSD_URL]
