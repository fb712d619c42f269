# Linkerd: pods annotated linkerd.io/inject need linkerd-proxy.
#
# Follows linkerd2 at commit b24cd405. Tests do not run that code.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: linkerd
spec:
  excludeNamespaces: [kube-system, cert-manager]
  namespaceSelector:
    matchExpressions:
    - {key: config.linkerd.io/admission-webhooks, operator: NotIn, values: [disabled]}
  selector:
    matchExpressions:
    - {key: linkerd.io/control-plane-component, operator: DoesNotExist}
    - {key: linkerd.io/cni-resource, operator: DoesNotExist}
  annotation:
    key: linkerd.io/inject
    values: [enabled, ingress]
    inheritFromNamespace: true
  requiredContainer:
    name: linkerd-proxy
  # With identity.serviceAccountTokenProjection off, Linkerd also skips pods that mount no token. Then begin this with:
  #   object.spec.?automountServiceAccountToken.orValue(true) &&
  # That misses a ServiceAccount which turns the mount off.
  when: |
    !object.spec.?hostNetwork.orValue(false) &&

    // An unknown value on the namespace makes it skip even a pod that asks by itself.
    namespaceObject.metadata.?annotations[?'linkerd.io/inject'].orValue('') in ['', 'enabled', 'ingress', 'disabled'] &&

    // It skips pods that seem to be in a mesh already, its own or Istio's.
    !(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
      c.name == 'istio-proxy' ||
      c.?image.orValue('').startsWith('cr.l5d.io/linkerd/proxy:') ||
      c.?image.orValue('').startsWith('gcr.io/istio-release/proxyv2:')) &&
    !object.spec.?initContainers.orValue([]).exists(c,
      c.name in ['linkerd-init', 'istio-init'] ||
      c.?image.orValue('').startsWith('cr.l5d.io/linkerd/proxy-init:') ||
      c.?image.orValue('').startsWith('gcr.io/istio-release/proxy_init:'))
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: linkerd
      name: linkerd-proxy-injector
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: log levels, timeouts and ports.
      annotations: [linkerd.io/trust-root-sha256]
      env: [LINKERD2_PROXY_IDENTITY_SVC_NAME, LINKERD2_PROXY_INBOUND_DEFAULT_POLICY, LINKERD2_PROXY_POLICY_CLUSTER_NETWORKS]
