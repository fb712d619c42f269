# Azure workload identity: pods labelled azure.workload.identity/use need its token volume.
#
# Follows azure-workload-identity 1.6.3. Tests run that version's own code.
# It cannot see whether the client ID is right, and does not look for the optional proxy.
# The webhook fails closed. Pods lack the volume only where it was missing, did not match them or was set to Ignore.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: azure-workload-identity
spec:
  # The ServiceAccount needs no client ID. skip-containers leaves out variables, and never the volume.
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
      # If your cluster's provider runs the webhook elsewhere, pass --injector-namespace.
      namespace: azure-workload-identity-system
      name: azure-wi-webhook-webhook-service
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: the paths of the token and the CA.
      env: [AZURE_CLIENT_ID, AZURE_TENANT_ID, AZURE_AUTHORITY_HOST, AZURE_KUBERNETES_CA_DATA]
