# One team may run without Vault's agent to the end of a day (UTC). From then on
# its new pods are refused, even if the controller is down.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: vault-with-exception
spec:
  annotation:
    key: vault.hashicorp.com/agent-inject
  requiredContainer:
    name: vault-agent
  exceptions:
    - namespace: payments
      selector: {matchLabels: {team: ledger}}
      until: "2030-01-13"
      reason: The agent breaks the ledger's startup probe; see PAY-1234.
