# Consul: pods annotated consul.hashicorp.com/connect-inject need a dataplane per service.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: consul
spec:
  excludeNamespaces: [kube-system, kube-public, local-path-storage, openebs, gmp-system, gke-managed-cim]
  namespaceSelector:
    matchExpressions:
    - {key: openshift.io/cluster-monitoring, operator: DoesNotExist}
  selector:
    matchExpressions:
    - {key: app, operator: NotIn, values: [consul]}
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
      env: [CONSUL_CACERT_PEM, CONSUL_USE_TLS, CONSUL_TLS_SERVER_NAME, CONSUL_ADDRESSES]
