apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: mesh
spec:
  annotation: {key: example.com/inject}
  requiredContainer: {name: proxy}
  injector:
    service: {namespace: mesh, name: injector}
  remediation: {mode: Auto}
