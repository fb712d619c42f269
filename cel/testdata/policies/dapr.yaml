apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-dapr
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      object.metadata.?annotations[?"dapr.io/enabled"].orValue("").lowerAscii() in ["true"] &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.name == "daprd") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "daprd") &&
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
    message: this pod lacks container "daprd", which SidecarRequirement "dapr" requires
      because its annotation "dapr.io/enabled" asks for it. Check that the sidecar
      injector (Service dapr-system/dapr-sidecar-injector) is running and accepts
      this pod, then try again
    reason: Forbidden
  variables:
  - expression: '!(request.namespace in ["dapr-system"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-dapr
spec:
  policyName: sidecarguard-dapr
  validationActions:
  - Warn
