# Istio: pods under istio-injection, istio.io/rev or sidecar.istio.io/inject need istio-proxy.
#
# Follows istio/istio at commit eed52ebb (before 1.32). Tests run that commit's own code.
# A requirement cannot see which revisions are installed, so pods under a removed revision are refused.
# Ambient mode asks for nothing.
# The webhook fails closed. Pods lack the proxy only where it was missing, did not match them or was set to Ignore.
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
    # A container that still has this image counts as absent.
    placeholderImage: auto
  # Edit this if you have:
  # - Istio before 1.27, where any value but these opts out:
  #   replace `!= 'false'` with `.lowerAscii() in ['', 'y', 'yes', 'true', 'on']`.
  # - enableNamespacesByDefault: in the last branch of the first test, replace `orValue('')` with `orValue('true')`.
  # - global.proxy.autoInject: disabled: replace `!= 'false'` with `== 'true'`.
  # - neverInjectSelector: add a test for those labels.
  # - A template of your own that adds the proxy: add its name to the last list.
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
      # Not compared: the root certificate, which is mounted from a ConfigMap and so needs no new pod.
      # Nor are log levels and excluded ports, which are arguments.
      # A ProxyConfig that selects one pod of a StatefulSet makes that pod differ from a probe.
      # If you have one, take PROXY_CONFIG out.
      env: [PROXY_CONFIG, CA_ADDR, TRUST_DOMAIN, ISTIO_META_CLUSTER_ID, ISTIO_META_NETWORK]
