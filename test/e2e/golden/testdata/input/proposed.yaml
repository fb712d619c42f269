apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata: {name: mesh}
spec:
  selector: {matchExpressions: [{key: app, operator: NotIn, values: [typo]}]}
  annotation: {key: mesh.example.com/inject}
  requiredContainer: {name: sidecar}
  remediation: {mode: Auto, soakSeconds: 0, localData: Discard}
---
# The injector's container has another name.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata: {name: mistyped}
spec:
  selector: {matchExpressions: [{key: app, operator: In, values: [db, typo]}]}
  when: object.metadata.?annotations['mesh.example.com/inject'].orValue('') == 'true' && !object.spec.?hostNetwork.orValue(false)
  requiredContainer: {name: sidecra}
  admission: {action: Deny}
---
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata: {name: tracer}
spec:
  annotation: {key: tracer.example.com/inject}
  requiredContainer: {name: tracer}
  injector:
    service: {namespace: injectors, name: tracer}
    dependsOn: [{namespace: injectors}]
