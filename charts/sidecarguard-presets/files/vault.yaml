# Vault: pods annotated vault.hashicorp.com/agent-inject need the agent and its init container.
#
# Follows vault-k8s at commit fbc5b1f0 (1.7). Tests do not run that code.
#
# Vault skips a pod that is submitted with a `status.phase` other than Pending, such as a saved copy of a running one.
# A requirement cannot see that, so Deny refuses the pod. Remove `status` from the manifest.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: vault
spec:
  excludeNamespaces: [kube-system, kube-public]
  # The injector's own pods, as its chart and its plain manifests label them.
  selector:
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: NotIn, values: [vault-agent-injector, vault-injector]}
  annotation:
    key: vault.hashicorp.com/agent-inject
    # Go's spellings of true. The injector itself refuses what Go cannot parse.
    values: ["true", "True", "TRUE", "t", "T", "1"]
  requiredContainer:
    namesExpression: |
      (object.metadata.?annotations[?'vault.hashicorp.com/agent-pre-populate'].orValue('true')
        in ['true', 'True', 'TRUE', 't', 'T', '1'] ? ['vault-agent-init'] : []) +
      (object.metadata.?annotations[?'vault.hashicorp.com/agent-pre-populate-only'].orValue('false')
        in ['true', 'True', 'TRUE', 't', 'T', '1'] ? [] : ['vault-agent'])
  # A template that was copied from a running pod carries agent-inject-status, so its pods are neither injected
  # nor reported. To catch those, remove the first test.
  when: |
    // The injector skips a pod that carries its mark. Injected pods carry it too,
    // but they have their containers and so never come to this test.
    object.metadata.?annotations[?'vault.hashicorp.com/agent-inject-status'].orValue('') != 'injected' &&

    // It never injects a pod whose switches it cannot parse.
    ['vault.hashicorp.com/agent-pre-populate', 'vault.hashicorp.com/agent-pre-populate-only'].all(key,
      object.metadata.?annotations[?key].orValue('')
        in ['', 'true', 'True', 'TRUE', 't', 'T', '1', 'false', 'False', 'FALSE', 'f', 'F', '0'])
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: vault
      # The chart calls it <fullname>-agent-injector-svc.
      name: vault-agent-injector-svc
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: VAULT_CONFIG, which lists a pod's secrets in a random order.
      # Vault's address is in there, unless the pod has agent-configmap.
      env: [VAULT_CACERT_BYTES, VAULT_ADDR]
