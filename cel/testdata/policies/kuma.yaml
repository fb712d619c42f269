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
      !object.spec.containers.exists(c, c.name == "kuma-sidecar") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "kuma-sidecar") &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !(request.namespace in ["kuma-system"]) &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: may-violate
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: kuma.io/sidecar-injection
        operator: Exists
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
        - guard
        - kube-node-lease
        - kube-public
        - kube-system
        - kuma-system
    objectSelector:
      matchExpressions:
      - key: kuma.io/sidecar-injection
        operator: NotIn
        values:
        - disabled
        - "false"
        - "no"
      - key: openshift.io/build.name
        operator: DoesNotExist
      - key: openshift.io/deployer-pod-for.name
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
  - expression: '!(variables.namespaceSelected && variables.when && variables.guarded)'
    message: this pod lacks container "kuma-sidecar", which SidecarRequirement "kuma"
      requires because it matches the requirement's spec.when. Check that the sidecar
      injector (Service kuma-system/kuma-control-plane) is running and accepts this
      pod, then try again
    reason: Forbidden
  variables:
  - expression: namespaceObject.metadata.?labels[?"kuma.io/sidecar-injection"].hasValue()
    name: namespaceSelected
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
  - expression: |-
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled"
    name: guarded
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
