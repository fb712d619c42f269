apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: mesh
spec:
  annotation: {key: example.com/inject}        # a pod with this annotation asks for the sidecar
  requiredContainer: {name: proxy}             # and must have this container
  injector:
    service: {namespace: mesh, name: injector} # where the injector runs
  admission: {action: Deny}                    # refuse at once; the default warns until injection is seen to work
  remediation:
    mode: Auto                                 # replace running pods; the default only reports them
    soakSeconds: 2                             # how long each new pod must stay ready; the default is 30
