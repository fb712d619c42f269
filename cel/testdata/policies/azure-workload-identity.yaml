apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-azure-workload-identity
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      object.metadata.?labels[?"azure.workload.identity/use"].orValue("/") in ["true"] &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.?volumes.orValue([]).exists(v, v.name == "azure-identity-token") &&
      !object.spec.?volumes.orValue([]).exists(v, v.name.startsWith("azure-workload-identity-reserved-")) &&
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
      - key: azure.workload.identity/use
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
    message: this pod lacks volume "azure-identity-token" or "azure-workload-identity-reserved-*",
      which SidecarRequirement "azure-workload-identity" requires because its labels
      (azure.workload.identity/use in (true)) ask for it. Check that the webhook (Service
      azure-workload-identity-system/azure-wi-webhook-webhook-service) is running
      and accepts this pod, then try again
    reason: Forbidden
  variables:
  - expression: '!(request.namespace in ["azure-workload-identity-system"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-azure-workload-identity
spec:
  policyName: sidecarguard-azure-workload-identity
  validationActions:
  - Warn
