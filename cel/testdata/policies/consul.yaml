apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-consul
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      object.metadata.?annotations[?"consul.hashicorp.com/connect-inject"].orValue("") in ["true", "True", "TRUE", "t", "T", "1"] &&
      !(object.metadata.?labels[?"app"].orValue("/") in ["consul"]) &&
      !(request.namespace in ["gke-managed-cim", "gmp-system", "guard", "kube-node-lease", "kube-public", "kube-system", "local-path-storage", "openebs"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !sets.contains((object.spec.containers.map(c, c.name) + object.spec.?initContainers.orValue([]).map(c, c.name)), (object.metadata.?annotations[?'consul.hashicorp.com/connect-service'].orValue('').contains(',')
        ? object.metadata.annotations['consul.hashicorp.com/connect-service'].split(',')
            .map(service, 'consul-dataplane-' + service)
        : ['consul-dataplane'])) &&
      (object.metadata.?annotations[?'consul.hashicorp.com/connect-inject-status'].orValue('') == '') &&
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
      !(!(namespaceObject.metadata.?labels[?"openshift.io/cluster-monitoring"].hasValue()) &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && (
      owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"] ||
      owner.apiVersion.contains("/") && !(owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/Deployment", "batch/CronJob"]) &&
      object.spec.?restartPolicy.orValue("Always") == "Always")) &&
      variables.notExempt1)
    message: this pod lacks a container, which SidecarRequirement "consul" requires
      because its annotation "consul.hashicorp.com/connect-inject" asks for it. Check
      that the sidecar injector (Service consul/consul-connect-injector) is running
      and accepts this pod, then try again
    messageExpression: '"this pod lacks container " + variables.missing + ", which
      SidecarRequirement \"consul\" requires because its annotation \"consul.hashicorp.com/connect-inject\"
      asks for it. Check that the sidecar injector (Service consul/consul-connect-injector)
      is running and accepts this pod, then try again"'
    reason: Forbidden
  variables:
  - expression: '!(request.namespace in ["consul"])'
    name: notExempt1
  - expression: |-
      [(object.spec.containers.map(c, c.name) + object.spec.?initContainers.orValue([]).map(c, c.name))].map(present, (object.metadata.?annotations[?'consul.hashicorp.com/connect-service'].orValue('').contains(',')
        ? object.metadata.annotations['consul.hashicorp.com/connect-service'].split(',')
            .map(service, 'consul-dataplane-' + service)
        : ['consul-dataplane']).filter(name, !(name in present)))[0].map(name, name.matches(r"\p{Cc}") ? "(unprintable)" : strings.quote(name)).join(", ")
    name: missing
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-consul
spec:
  policyName: sidecarguard-consul
  validationActions:
  - Warn
