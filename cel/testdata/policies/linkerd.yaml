apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-linkerd
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      (object.metadata.?annotations[?"linkerd.io/inject"].orValue("") == "" || object.metadata.?annotations[?"linkerd.io/inject"].orValue("") in ["enabled", "ingress"]) &&
      !(object.metadata.?labels[?"linkerd.io/control-plane-component"].hasValue()) && !(object.metadata.?labels[?"linkerd.io/cni-resource"].hasValue()) &&
      !object.spec.containers.exists(c, c.name == "linkerd-proxy") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "linkerd-proxy") &&
      !(request.namespace in ["cert-manager", "guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !(request.namespace in ["linkerd"]) &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: may-violate
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: config.linkerd.io/admission-webhooks
        operator: NotIn
        values:
        - disabled
      - key: kubernetes.azure.com/managedby
        operator: NotIn
        values:
        - aks
      - key: control-plane
        operator: NotIn
        values:
        - "true"
      - key: sidecarguard.io/admission
        operator: NotIn
        values:
        - disabled
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values:
        - cert-manager
        - guard
        - kube-node-lease
        - kube-public
        - kube-system
        - linkerd
    objectSelector:
      matchExpressions:
      - key: linkerd.io/control-plane-component
        operator: DoesNotExist
      - key: linkerd.io/cni-resource
        operator: DoesNotExist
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
  - expression: '!(variables.namespaceSelected && variables.asks && variables.when
      && variables.guarded)'
    message: this pod lacks container "linkerd-proxy", which SidecarRequirement "linkerd"
      requires because its own or its namespace's annotation "linkerd.io/inject" asks
      for it. Check that the sidecar injector (Service linkerd/linkerd-proxy-injector)
      is running and accepts this pod, then try again
    messageExpression: '"this pod lacks " + "container \"linkerd-proxy\"" + ", which
      SidecarRequirement \"linkerd\" requires because " + variables.askedBy + ". Check
      that the sidecar injector (Service linkerd/linkerd-proxy-injector) is running
      and accepts this pod, then try again"'
    reason: Forbidden
  variables:
  - expression: '!(namespaceObject.metadata.?labels[?"config.linkerd.io/admission-webhooks"].orValue("/")
      in ["disabled"])'
    name: namespaceSelected
  - expression: '(object.metadata.?annotations[?"linkerd.io/inject"].orValue("") !=
      "" ? object.metadata.?annotations[?"linkerd.io/inject"].orValue("") : namespaceObject.metadata.?annotations[?"linkerd.io/inject"].orValue(""))
      in ["enabled", "ingress"]'
    name: asks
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
  - expression: |-
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled"
    name: guarded
  - expression: 'object.metadata.?annotations[?"linkerd.io/inject"].orValue("") !=
      "" ? "its annotation \"linkerd.io/inject\" asks for it" : "its namespace''s
      annotation \"linkerd.io/inject\" asks for it"'
    name: askedBy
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
