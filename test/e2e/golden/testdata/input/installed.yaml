apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata: {name: mesh}
spec:
  annotation: {key: mesh.example.com/inject, inheritFromNamespace: true}
  requiredContainer: {name: sidecar}
  contact: mesh-team@example.com
  exceptions:
    - {namespace: shop, selector: {matchLabels: {app: excepted}}, until: "2999-01-01", reason: The sidecar breaks its startup probe.}
  admission: {action: Warn}
  injector: {service: {namespace: injectors, name: mesh}}
  remediation: {mode: Report, soakSeconds: 0}
---
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata: {name: tracer}
spec:
  annotation: {key: tracer.example.com/inject}
  requiredContainer: {name: tracer}
  admission: {action: Deny}
  injector:
    service: {namespace: injectors, name: tracer}
    dependsOn: [{namespace: injectors, selector: {matchLabels: {app: store}}}]
  remediation: {mode: Auto, soakSeconds: 0}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tenant, namespace: billing}
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: billing}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tenant}
subjects: [{kind: User, name: tenant}]
