apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-vault
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      object.metadata.?annotations[?"vault.hashicorp.com/agent-inject"].orValue("") in ["true", "True", "TRUE", "t", "T", "1"] &&
      !(object.metadata.?labels[?"app.kubernetes.io/name"].orValue("/") in ["vault-agent-injector", "vault-injector"]) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !sets.contains((object.spec.containers.map(c, c.name) + object.spec.?initContainers.orValue([]).map(c, c.name)), ((object.metadata.?annotations[?'vault.hashicorp.com/agent-pre-populate'].orValue('true')
        in ['true', 'True', 'TRUE', 't', 'T', '1'] ? ['vault-agent-init'] : []) +
      (object.metadata.?annotations[?'vault.hashicorp.com/agent-pre-populate-only'].orValue('false')
        in ['true', 'True', 'TRUE', 't', 'T', '1'] ? [] : ['vault-agent']))) &&
      (// The injector skips a pod that carries its mark. Injected pods carry it too,
      // but they have their containers and so never come to this test.
      object.metadata.?annotations[?'vault.hashicorp.com/agent-inject-status'].orValue('') != 'injected' &&

      // It never injects a pod whose switches it cannot parse.
      ['vault.hashicorp.com/agent-pre-populate', 'vault.hashicorp.com/agent-pre-populate-only'].all(key,
        object.metadata.?annotations[?key].orValue('')
          in ['', 'true', 'True', 'TRUE', 't', 'T', '1', 'false', 'False', 'FALSE', 'f', 'F', '0'])
      ) &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: may-violate
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: sidecarguard.io/admission
        operator: NotIn
        values:
        - disabled
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: Namespaced
  validations:
  - expression: |-
      !(namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && (
      owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"] ||
      owner.apiVersion.contains("/") && !(owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/Deployment", "batch/CronJob"]) &&
      object.spec.?restartPolicy.orValue("Always") == "Always")) &&
      variables.notExempt1)
    message: this pod lacks a container, which SidecarRequirement "vault" requires
      because its annotation "vault.hashicorp.com/agent-inject" asks for it. Check
      that the sidecar injector (Service vault/vault-agent-injector-svc) is running
      and accepts this pod, then try again
    messageExpression: '"this pod lacks container " + variables.missing + ", which
      SidecarRequirement \"vault\" requires because its annotation \"vault.hashicorp.com/agent-inject\"
      asks for it. Check that the sidecar injector (Service vault/vault-agent-injector-svc)
      is running and accepts this pod, then try again"'
    reason: Forbidden
  variables:
  - expression: '!(request.namespace in ["vault"])'
    name: notExempt1
  - expression: |-
      [(object.spec.containers.map(c, c.name) + object.spec.?initContainers.orValue([]).map(c, c.name))].map(present, ((object.metadata.?annotations[?'vault.hashicorp.com/agent-pre-populate'].orValue('true')
        in ['true', 'True', 'TRUE', 't', 'T', '1'] ? ['vault-agent-init'] : []) +
      (object.metadata.?annotations[?'vault.hashicorp.com/agent-pre-populate-only'].orValue('false')
        in ['true', 'True', 'TRUE', 't', 'T', '1'] ? [] : ['vault-agent'])).filter(name, !(name in present)))[0].map(name, name.matches(r"\p{Cc}") ? "(unprintable)" : strings.quote(name)).join(", ")
    name: missing
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-vault
spec:
  policyName: sidecarguard-vault
  validationActions:
  - Warn
