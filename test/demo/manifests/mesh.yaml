apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: mesh
spec:
  annotation: {key: example.com/inject}        # a pod with this annotation asks for the sidecar
  requiredContainer: {name: proxy}             # and must have this container
  injector:
    service: {namespace: mesh, name: injector} # where the injector runs
  remediation: {soakSeconds: 2}                # how long a new pod must stay ready; the default is 30
