# Dapr: pods annotated dapr.io/enabled need daprd.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: dapr
spec:
  annotation:
    key: dapr.io/enabled
    # Before 1.17.3, y, yes, t, on and 1 asked too.
    values: ["true"]
    ignoreCase: true
  requiredContainer:
    name: daprd
  # Dapr injects only for the creators that it lists, so Deny refuses the pods of
  # any other. List them in its chart's dapr_sidecar_injector.allowedServiceAccounts.
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: dapr-system
      name: dapr-sidecar-injector
    # For the same reason, Dapr leaves the controller's own dry runs untouched.
    probe: Canary
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      env: [DAPR_TRUST_ANCHORS, DAPR_CONTROLPLANE_NAMESPACE, DAPR_CONTROLPLANE_TRUST_DOMAIN]
