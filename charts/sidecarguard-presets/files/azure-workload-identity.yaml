# Azure workload identity: pods labelled azure.workload.identity/use need its token volume.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: azure-workload-identity
spec:
  selector:
    matchLabels:
      azure.workload.identity/use: "true"
  requiredAnyOf:
  # Before 1.6.0 the name was fixed.
  - volume: azure-identity-token
  - volume: azure-workload-identity-reserved-*
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: azure-workload-identity-system
      name: azure-wi-webhook-webhook-service
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      env: [AZURE_CLIENT_ID, AZURE_TENANT_ID, AZURE_AUTHORITY_HOST, AZURE_KUBERNETES_CA_DATA]
