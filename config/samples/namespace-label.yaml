# Every pod in a labelled namespace must have the proxy, but for those that the
# injector skips on purpose. Violators get a warning and a report, nothing more.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: mesh
spec:
  namespaceSelector:
    matchLabels:
      example.com/mesh: enabled
  when: |
    !object.spec.?hostNetwork.orValue(false) &&
    object.metadata.?labels[?"example.com/mesh"].orValue("") != "disabled"
  requiredContainer:
    name: proxy
  admission:
    action: Warn
