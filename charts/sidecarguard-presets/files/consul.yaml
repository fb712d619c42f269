# Consul: pods annotated consul.hashicorp.com/connect-inject need a dataplane per service.
#
# Follows consul-k8s at commit a507b1d1 (2.0). Tests do not run that code.
# With Consul Enterprise namespaces, the controller's dry run can make the injector create the Consul namespace.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: consul
spec:
  # Add your k8sDenyNamespaces here.
  excludeNamespaces: [kube-system, kube-public, local-path-storage, openebs, gmp-system, gke-managed-cim]
  # Add your k8sAllowNamespaces here, as a term on kubernetes.io/metadata.name.
  namespaceSelector:
    matchExpressions:
    - {key: openshift.io/cluster-monitoring, operator: DoesNotExist}
  selector:
    matchExpressions:
    - {key: app, operator: NotIn, values: [consul]}
  # With connectInject.default: true, pods without the annotation ask too. Remove `annotation`, and begin `when` with:
  #   object.metadata.?annotations[?'consul.hashicorp.com/connect-inject'].orValue('true')
  #     in ['true', 'True', 'TRUE', 't', 'T', '1'] &&
  annotation:
    key: consul.hashicorp.com/connect-inject
    # Go's spellings of true. The injector itself refuses what Go cannot parse.
    values: ["true", "True", "TRUE", "t", "T", "1"]
  requiredContainer:
    namesExpression: |
      object.metadata.?annotations[?'consul.hashicorp.com/connect-service'].orValue('').contains(',')
        ? object.metadata.annotations['consul.hashicorp.com/connect-service'].split(',')
            .map(service, 'consul-dataplane-' + service)
        : ['consul-dataplane']
  # The injector skips a pod that carries its mark. Injected pods carry it too,
  # but they have their containers and so never come to this test.
  # A template that was copied from a running pod carries the mark too, so its pods are neither injected nor reported.
  # To catch those, remove this test.
  when: |
    object.metadata.?annotations[?'consul.hashicorp.com/connect-inject-status'].orValue('') == ''
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: consul
      # The chart calls it <fullname>-connect-injector.
      name: consul-connect-injector
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # They are on the init container. The dataplane gets the same as arguments.
      # Not compared: the dataplane's other settings, which are arguments.
      env: [CONSUL_CACERT_PEM, CONSUL_USE_TLS, CONSUL_TLS_SERVER_NAME, CONSUL_ADDRESSES]
