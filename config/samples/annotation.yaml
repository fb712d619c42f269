# Pods that carry Vault's annotation must have its agent. New violators are
# refused; running ones are replaced once the injector is seen to work.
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
