apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: mesh
spec:
  annotation: {key: example.com/inject}
  requiredContainer: {name: proxy}
  admission: {action: Deny} # at once; the default first waits to see the injector work
  injector:
    service: {namespace: mesh, name: injector}
  remediation: {mode: Auto, soakSeconds: 2}
