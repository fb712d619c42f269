apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-dynatrace
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.name == "dynatrace-operator") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "dynatrace-operator") &&
      (// The pod opts out as a whole, or of both features that add the container.
      ![['dynatrace.com/inject'], ['oneagent.dynatrace.com/inject', 'metadata-enrichment.dynatrace.com/inject']].exists(keys,
        keys.all(key, object.metadata.?annotations[?key].orValue('') in ['false', 'False', 'FALSE', 'f', 'F', '0'])) &&
      // The same annotation on the DynaKube cannot be seen. Add the names that it excludes to the empty list.
      object.spec.containers.exists(c, !(c.name in []) &&
        object.metadata.?annotations[?('container.inject.dynatrace.com/' + c.name)].orValue('') != 'false') &&
      // OpenShift's debug pods.
      !['debug.openshift.io/source-container', 'debug.openshift.io/source-resource'].all(key,
        object.metadata.?annotations[?key].hasValue()) &&
      // The webhook ran, and no feature of the DynaKube applies.
      object.metadata.?annotations[?'dynakube.dynatrace.com/reason'].orValue('') != 'NoMutationNeeded'
      ) &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: may-violate
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: dynakube.internal.dynatrace.com/instance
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
      !(namespaceObject.metadata.?labels[?"dynakube.internal.dynatrace.com/instance"].hasValue() &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      variables.notExempt1)
    message: this pod lacks container "dynatrace-operator", which SidecarRequirement
      "dynatrace" requires because it matches the requirement's spec.when. Check that
      the sidecar injector (Service dynatrace/dynatrace-webhook) is running and accepts
      this pod, then try again
    reason: Forbidden
  variables:
  - expression: '!(request.namespace in ["dynatrace"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-dynatrace
spec:
  policyName: sidecarguard-dynatrace
  validationActions:
  - Warn
