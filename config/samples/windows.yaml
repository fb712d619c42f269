# Ready pods are replaced only at night, and not for two weeks from 20 December.
# Pods that are already down are healed at any hour.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: vault-at-night
spec:
  annotation:
    key: vault.hashicorp.com/agent-inject
  requiredContainer:
    name: vault-agent
  remediation:
    mode: Auto
    windows:
      - {kind: Allow, schedule: "0 22 * * *", duration: 8h, timeZone: Europe/Berlin}
      - {kind: Deny, schedule: "0 0 20 12 *", duration: 336h, timeZone: Europe/Berlin}
