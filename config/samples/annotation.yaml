# Pods that carry Vault's annotation must have its agent. Once every workload
# is seen to get it, new violators are refused. Running ones are replaced.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: vault
spec:
  annotation:
    key: vault.hashicorp.com/agent-inject
  requiredContainer:
    name: vault-agent
  injector:
    service: {namespace: vault, name: vault-agent-injector-svc}
  remediation:
    mode: Auto
