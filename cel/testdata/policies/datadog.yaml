apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-datadog
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      object.metadata.?labels[?"admission.datadoghq.com/enabled"].orValue("/") in ["true"] &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.?env.orValue([]).exists(e, e.name == "DD_INTERNAL_POD_UID")) && !object.spec.?initContainers.orValue([]).exists(c, c.?env.orValue([]).exists(e, e.name == "DD_INTERNAL_POD_UID")) &&
      (// Newer releases leave out the agent's own namespace.
      !(object.metadata.namespace == 'datadog')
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
    objectSelector:
      matchExpressions:
      - key: admission.datadoghq.com/enabled
        operator: In
        values:
        - "true"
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
    message: this pod lacks environment variable "DD_INTERNAL_POD_UID", which SidecarRequirement
      "datadog" requires because it matches the requirement's spec.when. Check that
      the webhook (Service datadog/datadog-cluster-agent-admission-controller) is
      running and accepts this pod, then try again
    reason: Forbidden
  variables:
  - expression: '!(request.namespace in ["datadog"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-datadog
spec:
  policyName: sidecarguard-datadog
  validationActions:
  - Warn
