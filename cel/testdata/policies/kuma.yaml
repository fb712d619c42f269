apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-kuma
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      !(object.metadata.?labels[?"kuma.io/sidecar-injection"].orValue("/") in ["disabled", "false", "no"]) && !(object.metadata.?labels[?"openshift.io/build.name"].hasValue()) && !(object.metadata.?labels[?"openshift.io/deployer-pod-for.name"].hasValue()) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.name == "kuma-sidecar") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "kuma-sidecar") &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: may-violate
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: kuma.io/sidecar-injection
        operator: Exists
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
      !(namespaceObject.metadata.?labels[?"kuma.io/sidecar-injection"].hasValue() &&
      variables.when &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && (
      owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"] ||
      owner.apiVersion.contains("/") && !(owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/Deployment", "batch/CronJob"]) &&
      object.spec.?restartPolicy.orValue("Always") == "Always")) &&
      variables.notExempt1)
    message: this pod lacks container "kuma-sidecar", which SidecarRequirement "kuma"
      requires because it matches the requirement's spec.when. Check that the sidecar
      injector (Service kuma-system/kuma-control-plane) is running and accepts this
      pod, then try again
    reason: Forbidden
  variables:
  - expression: |-
      (object.metadata.namespace == 'kuma-system'
        // In its own namespace, Kuma injects only zone proxies.
        ? object.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('') == 'enabled' &&
          'kuma.io/mesh' in object.metadata.labels &&
          'k8s.kuma.io/zone-proxy-type' in object.metadata.labels
        // Elsewhere a pod asks by itself with enabled, or agrees with a namespace that asks.
        : object.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('') == 'enabled' ||
          namespaceObject.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('') in ['enabled', 'true'] &&
          object.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('true') in ['true', 'yes']
      )
    name: when
  - expression: '!(request.namespace in ["kuma-system"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-kuma
spec:
  policyName: sidecarguard-kuma
  validationActions:
  - Warn
