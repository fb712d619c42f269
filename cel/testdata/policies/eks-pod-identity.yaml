apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-eks-pod-identity
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: "false"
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
      - key: eks.amazonaws.com/skip-pod-identity-webhook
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
  - expression: |-
      !(namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled")
    message: this pod lacks volume "aws-iam-token" or "eks-pod-identity-token", which
      SidecarRequirement "eks-pod-identity" requires because its ServiceAccount's
      annotation "eks.amazonaws.com/role-arn" asks for it. Check that the webhook
      is running and accepts this pod, then try again
    reason: Forbidden
status: {}
---
null
