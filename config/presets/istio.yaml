# Istio: pods under istio-injection, istio.io/rev or sidecar.istio.io/inject need istio-proxy.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: istio
spec:
  excludeNamespaces: [kube-system, kube-public, kube-node-lease, local-path-storage]
  selector:
    matchExpressions:
    - {key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}
  requiredContainer:
    name: istio-proxy
    # Gateways declare the container, and leave its image to the injector.
    placeholderImage: auto
  when: |
    // The first of these labels that is present decides. Any revision asks, installed or not.
    (namespaceObject.metadata.?labels[?'istio-injection'].hasValue()
      ? namespaceObject.metadata.labels['istio-injection'] == 'enabled'
      : namespaceObject.metadata.?labels[?'istio.io/rev'].hasValue()
      ? namespaceObject.metadata.labels['istio.io/rev'] != ''
      : object.metadata.?labels[?'istio.io/rev'].hasValue()
      ? object.metadata.labels['istio.io/rev'] != ''
      : object.metadata.?labels[?'sidecar.istio.io/inject'].orValue('') == 'true') &&

    // The annotation can only opt out, and only where the label is absent.
    object.metadata.?labels[?'sidecar.istio.io/inject']
      .or(object.metadata.?annotations[?'sidecar.istio.io/inject'])
      .orValue('') != 'false' &&

    !object.spec.?hostNetwork.orValue(false) &&

    // These templates add the proxy. grpc-simple does not, and your own may not.
    object.metadata.?annotations[?'inject.istio.io/templates'].orValue('sidecar').split(',')
      .exists(template, template.trim() in ['sidecar', 'gateway', 'grpc-agent'])
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: istio-system
      # With a revision, it is istiod-<revision>.
      name: istiod
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # The root certificate is mounted from a ConfigMap, so it needs no new pod.
      env: [PROXY_CONFIG, CA_ADDR, TRUST_DOMAIN, ISTIO_META_CLUSTER_ID, ISTIO_META_NETWORK]
