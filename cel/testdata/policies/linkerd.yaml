apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-linkerd
spec:
  failurePolicy: Ignore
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
      !((object.metadata.?annotations[?"linkerd.io/inject"].orValue("") != "" ? object.metadata.?annotations[?"linkerd.io/inject"].orValue("") : namespaceObject.metadata.?annotations[?"linkerd.io/inject"].orValue("")) in ["enabled", "ingress"] &&
      !(request.namespace in ["cert-manager", "guard", "kube-node-lease", "kube-public", "kube-system"]) &&
      variables.mayViolate &&
      !(namespaceObject.metadata.?labels[?"config.linkerd.io/admission-webhooks"].orValue("/") in ["disabled"]) &&
      variables.when &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && (
      owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"] ||
      owner.apiVersion.contains("/") && !(owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/Deployment", "batch/CronJob"]) &&
      object.spec.?restartPolicy.orValue("Always") == "Always")) &&
      variables.notExempt1)
    message: this pod lacks container "linkerd-proxy", which SidecarRequirement "linkerd"
      requires because its own or its namespace's annotation "linkerd.io/inject" asks
      for it. Check that the sidecar injector (Service linkerd/linkerd-proxy-injector)
      is running and accepts this pod, then try again
    messageExpression: |-
      object.metadata.?annotations[?"linkerd.io/inject"].orValue("") != "" ?
      "this pod lacks container \"linkerd-proxy\", which SidecarRequirement \"linkerd\" requires because its annotation \"linkerd.io/inject\" asks for it. Check that the sidecar injector (Service linkerd/linkerd-proxy-injector) is running and accepts this pod, then try again" :
      "this pod lacks container \"linkerd-proxy\", which SidecarRequirement \"linkerd\" requires because its namespace's annotation \"linkerd.io/inject\" asks for it. Check that the sidecar injector (Service linkerd/linkerd-proxy-injector) is running and accepts this pod, then try again"
    reason: Forbidden
  variables:
  - expression: |-
      (object.metadata.?annotations[?"linkerd.io/inject"].orValue("") == "" || object.metadata.?annotations[?"linkerd.io/inject"].orValue("") in ["enabled", "ingress"]) &&
      !(object.metadata.?labels[?"linkerd.io/control-plane-component"].hasValue()) && !(object.metadata.?labels[?"linkerd.io/cni-resource"].hasValue()) &&
      !(request.namespace in ["cert-manager", "guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.name == "linkerd-proxy") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "linkerd-proxy") &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: mayViolate
  - expression: |-
      (!object.spec.?hostNetwork.orValue(false) &&

      // An unknown value on the namespace makes it skip even a pod that asks by itself.
      namespaceObject.metadata.?annotations[?'linkerd.io/inject'].orValue('') in ['', 'enabled', 'ingress', 'disabled'] &&

      // It skips pods that seem to be in a mesh already, its own or Istio's.
      !(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
        c.name == 'istio-proxy' ||
        c.?image.orValue('').startsWith('cr.l5d.io/linkerd/proxy:') ||
        c.?image.orValue('').startsWith('gcr.io/istio-release/proxyv2:')) &&
      !object.spec.?initContainers.orValue([]).exists(c,
        c.name in ['linkerd-init', 'istio-init'] ||
        c.?image.orValue('').startsWith('cr.l5d.io/linkerd/proxy-init:') ||
        c.?image.orValue('').startsWith('gcr.io/istio-release/proxy_init:'))
      )
    name: when
  - expression: '!(request.namespace in ["linkerd"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-linkerd
spec:
  policyName: sidecarguard-linkerd
  validationActions:
  - Warn
