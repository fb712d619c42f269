# Dapr: pods annotated dapr.io/enabled need daprd.
#
# Follows dapr/dapr 1.19.0. Tests run that version's own code.
# Two kinds of pod cannot be created while Dapr is up. Those that started during an outage are left running,
# as ReplacementRefused:
# - A Deployment's pod without dapr.io/app-id. Dapr takes the pod's name instead, and such a pod has none yet.
# - A pod in a namespace with the Pod Security level restricted, unless Dapr's chart has
#   dapr_sidecar_injector.sidecarDropALLCapabilities: true.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: dapr
spec:
  annotation:
    key: dapr.io/enabled
    # Before 1.17.3, more values ask. Write ["true", "t", "yes", "y", "on", "1"], or with the chart
    # set presets.dapr.spec.annotation.values. Those releases also trim spaces, which this does not.
    values: ["true"]
    ignoreCase: true
  requiredContainer:
    name: daprd
  # Deny refuses the pods of creators that Dapr does not list. Dapr injects only for the group system:masters,
  # Kubernetes' own workload controllers, and the service accounts of OLM, Tekton and mirrord. It silently skips
  # anyone else: a person who runs kubectl run, Argo Workflows, a Spark operator.
  # DenyOnceVerified admits and reports their one-shot pods. It still refuses an operator's long-running pods.
  # Use --action Warn, or list those service accounts in Dapr's chart, as namespace:name with optional globs:
  #   dapr_sidecar_injector:
  #     allowedServiceAccounts: "argo:workflow-controller,spark:*"
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: dapr-system
      name: dapr-sidecar-injector
    # For the same reason, Dapr leaves the controller's own dry runs untouched.
    # If you list sidecarguard-system:sidecarguard too, DryRun works.
    probe: Canary
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: whether mTLS is on, and the control plane's addresses. They are arguments.
      env: [DAPR_TRUST_ANCHORS, DAPR_CONTROLPLANE_NAMESPACE, DAPR_CONTROLPLANE_TRUST_DOMAIN]
