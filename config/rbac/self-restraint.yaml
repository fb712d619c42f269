# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/rbac/self-restraint.yaml
# RBAC cannot say "dry runs only" or "these annotations only", so this policy does.
# The dot keeps its name apart from sidecarguard-<requirement>.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sidecarguard.self-restraint
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
spec:
  # The account must gain nothing by a request that makes an expression fail. Nobody else gets past the match condition.
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], operations: [UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [replicasets], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [UPDATE]}
  matchConditions:
    - name: own-account
      expression: request.userInfo.?username.orValue("") == "system:serviceaccount:sidecarguard-system:sidecarguard"
  variables:
    # The annotations that it may write: on the workload, and on its pod template.
    - name: own
      expression: |-
        request.resource.resource == "deployments" ? ["sidecarguard.io/reinject-at"] : ["sidecarguard.io/retry-at"]
    - name: ownInTemplate
      expression: |-
        request.resource.resource in ["deployments", "statefulsets", "daemonsets"] ? ["kubectl.kubernetes.io/restartedAt"] : []

    # Each part of the workload, after and before the write.
    - name: metadata
      expression: "[object.metadata, oldObject.metadata]"
    - name: annotations
      expression: variables.metadata.map(m, m.?annotations.orValue({}))
    - name: spec
      expression: "[object.spec, oldObject.spec]"
    - name: template
      expression: variables.spec.map(s, s.template)
    - name: templateAnnotations
      expression: variables.template.map(t, t.?metadata.?annotations.orValue({}))
    - name: managers
      expression: variables.metadata.map(m, m.?managedFields.orValue([]))

    - name: sameOutsideTemplate
      expression: |-
        variables.spec.all(s, s.all(k, k == "template" || variables.spec[0][?k] == variables.spec[1][?k])) &&
        variables.metadata[0].?ownerReferences == variables.metadata[1].?ownerReferences &&
        variables.metadata[0].?finalizers == variables.metadata[1].?finalizers
    # The API server itself counts a DaemonSet's templates in an annotation.
    - name: onlyOwnAnnotationsDiffer
      expression: |-
        variables.metadata[0].?labels == variables.metadata[1].?labels &&
        variables.template[0].spec == variables.template[1].spec &&
        variables.template[0].?metadata.?labels == variables.template[1].?metadata.?labels &&
        variables.template[0].?metadata.?finalizers == variables.template[1].?metadata.?finalizers &&
        variables.annotations.all(a, a.all(k,
          k in variables.own || k == "deprecated.daemonset.template.generation" ||
          variables.annotations[0][?k] == variables.annotations[1][?k])) &&
        variables.templateAnnotations.all(a, a.all(k,
          k in variables.ownInTemplate ||
          variables.templateAnnotations[0][?k] == variables.templateAnnotations[1][?k]))

    # A policy sees the object after injectors have changed it. But managedFields are settled
    # before they run, and so tell the caller's changes from theirs, unless the caller forges them.
    - name: ownAnnotationWritten
      expression: |-
        variables.own.exists(k, variables.annotations[0][?k] != variables.annotations[1][?k]) ||
        variables.ownInTemplate.exists(k, variables.templateAnnotations[0][?k] != variables.templateAnnotations[1][?k])
    - name: ownFields
      expression: (variables.own + variables.ownInTemplate).map(k, "f:" + k)
    - name: annotators
      expression: |-
        variables.managers[0].filter(e, has(e.fieldsV1) &&
          e.fieldsV1.all(k, k in ["f:metadata", "f:spec"]) &&
          e.fieldsV1[?"f:spec"].orValue({}).all(k, k == "f:template") &&
          e.fieldsV1[?"f:spec"][?"f:template"].orValue({}).all(k, k == "f:metadata") &&
          [e.fieldsV1, dyn(e.fieldsV1[?"f:spec"][?"f:template"].orValue({}))].all(part,
            part[?"f:metadata"].orValue({}).all(k, k == "f:annotations") &&
            part[?"f:metadata"][?"f:annotations"].orValue({}).all(k, k == "." || k in variables.ownFields)))
    # Whoever held one of these annotations, such as kubectl rollout, loses it to this write.
    - name: formerHolders
      expression: |-
        variables.managers[1].filter(e, has(e.fieldsV1) &&
          [e.fieldsV1, dyn(e.fieldsV1[?"f:spec"][?"f:template"].orValue({}))].exists(part,
            part[?"f:metadata"][?"f:annotations"].orValue({}).exists(k, k in variables.ownFields)))
    - name: restIsByInjectors
      expression: |-
        variables.ownAnnotationWritten && size(variables.annotators) > 0 &&
        variables.managers[0].all(e, e in variables.managers[1] || e in variables.annotators ||
          variables.formerHolders.exists(f, f.manager == e.manager && f.?time == e.?time)) &&
        variables.managers[1].all(e, e in variables.managers[0] || e in variables.formerHolders)
  validations:
    - expression: request.resource.resource != "pods" || request.?dryRun.orValue(false)
      message: sidecarguard's account may create pods only as a dry run
      reason: Forbidden
    - expression: |-
        request.operation != "UPDATE" ||
        variables.sameOutsideTemplate && (variables.onlyOwnAnnotationsDiffer || variables.restIsByInjectors)
      message: sidecarguard's account may change only its own annotations on a workload
      reason: Forbidden
    # Another controller may remove a gate of another name.
    - expression: |-
        request.resource.resource != "replicasets" || request.operation != "CREATE" ||
        dyn(object).spec.replicas == 1 &&
        dyn(object).spec.template.spec.?schedulingGates.orValue([]).exists(g, g.name == "sidecarguard.io/canary")
      message: sidecarguard's account may create only canaries, whose one pod has the scheduling gate sidecarguard.io/canary
      reason: Forbidden
    - expression: |-
        request.operation != "DELETE" || oldObject.metadata.?labels[?"sidecarguard.io/canary"].hasValue()
      message: sidecarguard's account may delete only canaries
      reason: Forbidden
---
# Source: sidecarguard/templates/rbac/self-restraint.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sidecarguard.self-restraint
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
spec:
  policyName: sidecarguard.self-restraint
  validationActions: [Deny]
