apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-istio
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
      !(!(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system", "local-path-storage"]) &&
      variables.when &&
      variables.mayViolate &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && (
      owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"] ||
      owner.apiVersion.contains("/") && !(owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/Deployment", "batch/CronJob"]) &&
      object.spec.?restartPolicy.orValue("Always") == "Always")) &&
      variables.notExempt1)
    message: this pod lacks container "istio-proxy" (one with the placeholder image
      "auto" does not count), which SidecarRequirement "istio" requires because it
      matches the requirement's spec.when. Check that the sidecar injector (Service
      istio-system/istiod) is running and accepts this pod, then try again
    messageExpression: |-
      !(!(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system", "local-path-storage"]) &&
      variables.when) ? "" :
      "this pod lacks container " + variables.missing + ", which SidecarRequirement \"istio\" requires because it matches the requirement's spec.when. Check that the sidecar injector (Service istio-system/istiod) is running and accepts this pod, then try again"
    reason: Forbidden
  variables:
  - expression: |-
      (// The first of these labels that is present decides. Any revision asks, installed or not.
      (namespaceObject.metadata.?labels[?'istio-injection'].hasValue()
        ? namespaceObject.metadata.labels['istio-injection'] == 'enabled'
        : namespaceObject.metadata.?labels[?'istio.io/rev'].hasValue()
        ? namespaceObject.metadata.labels['istio.io/rev'] != ''
        : object.metadata.?labels[?'istio.io/rev'].hasValue()
        ? object.metadata.labels['istio.io/rev'] != ''
        : object.metadata.?labels[?'sidecar.istio.io/inject'].orValue('') == 'true') &&

      // The annotation can only opt out, and only where the label is absent.
      object.metadata.?labels[?'sidecar.istio.io/inject']
        .or(object.metadata.?annotations[?'sidecar.istio.io/inject'])
        .orValue('') != 'false' &&

      !object.spec.?hostNetwork.orValue(false) &&

      // These templates add the proxy. grpc-simple does not, and your own may not.
      object.metadata.?annotations[?'inject.istio.io/templates'].orValue('sidecar').split(',')
        .exists(template, template.trim() in ['sidecar', 'gateway', 'grpc-agent'])
      )
    name: when
  - expression: |-
      !(object.metadata.?labels[?"sidecar.istio.io/inject"].orValue("/") in ["false"]) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system", "local-path-storage"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.name == "istio-proxy" && c.?image.orValue("") != "auto") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "istio-proxy" && c.?image.orValue("") != "auto") &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: mayViolate
  - expression: '!(request.namespace in ["istio-system"])'
    name: notExempt1
  - expression: '["istio-proxy"].map(name, name.matches(r"\p{Cc}") ? "(unprintable)"
      : strings.quote(name) + ((object.spec.containers.exists(c, c.name == name) ||
      object.spec.?initContainers.orValue([]).exists(c, c.name == name)) ? " (it is
      declared, but still has the placeholder image \"auto\")" : "")).join(", ")'
    name: missing
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-istio
spec:
  policyName: sidecarguard-istio
  validationActions:
  - Warn
