# Kuma: pods under the label kuma.io/sidecar-injection need kuma-sidecar.
#
# Follows kumahq/kuma at commit 348b6528. Tests do not run that code.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: kuma
spec:
  excludeNamespaces: [kube-system]
  # A pod's label does nothing unless its namespace has the key too. Kuma's
  # install sets it, to false, on its own namespace.
  # Before 2.11, a pod's `enabled` works in any namespace: remove namespaceSelector.
  # Add your namespaceAllowList here, as a term on kubernetes.io/metadata.name.
  namespaceSelector:
    matchExpressions:
    - {key: kuma.io/sidecar-injection, operator: Exists}
  selector:
    matchExpressions:
    - {key: kuma.io/sidecar-injection, operator: NotIn, values: [disabled, "false", "no"]}
    - {key: openshift.io/build.name, operator: DoesNotExist}
    - {key: openshift.io/deployer-pod-for.name, operator: DoesNotExist}
  requiredContainer:
    name: kuma-sidecar
  when: |
    object.metadata.namespace == 'kuma-system'
      // In its own namespace, Kuma injects only zone proxies.
      ? object.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('') == 'enabled' &&
        'kuma.io/mesh' in object.metadata.labels &&
        'k8s.kuma.io/zone-proxy-type' in object.metadata.labels
      // Elsewhere a pod asks by itself with enabled, or agrees with a namespace that asks.
      : object.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('') == 'enabled' ||
        namespaceObject.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('') in ['enabled', 'true'] &&
        object.metadata.?labels[?'kuma.io/sidecar-injection'].orValue('true') in ['true', 'yes']
  admission:
    action: DenyOnceVerified
  injector:
    service:
      # --injector-namespace also changes the namespace in `when`. Zone proxies there are reported, but never refused.
      namespace: kuma-system
      name: kuma-control-plane
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: the pod's mesh, and its DNS settings.
      env: [KUMA_CONTROL_PLANE_CA_CERT, KUMA_CONTROL_PLANE_URL]
