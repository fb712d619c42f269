# Jaeger: Deployments annotated sidecar.jaegertracing.io/inject need the agent.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: jaeger
spec:
  # The operator rewrites the Deployment and never sees its pods.
  target: Deployment
  selector:
    matchExpressions:
    - {key: name, operator: NotIn, values: [jaeger-operator]}
  # Every value asks but false: true, or the name of a Jaeger instance.
  annotation:
    key: sidecar.jaegertracing.io/inject
    inheritFromNamespace: true
  requiredContainer:
    name: jaeger-agent
  when: |
    // Of Jaeger's own Deployments, only the query gets an agent.
    (object.metadata.?labels[?'app'].orValue('') != 'jaeger' ||
      object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') == 'query') &&

    [object.metadata.?annotations[?'sidecar.jaegertracing.io/inject'].orValue('')].all(own,
      // The value must be something that an instance could be called.
      (own != '' ? own : namespaceObject.metadata.?annotations[?'sidecar.jaegertracing.io/inject'].orValue(''))
        .matches('^((?i:true)|[a-z0-9]([-a-z0-9.]*[a-z0-9])?)$') &&

      // A Deployment bound to another instance than the one named is skipped.
      // Where the Deployment says true, its namespace may still name one.
      (!object.metadata.?labels[?'sidecar.jaegertracing.io/injected'].hasValue() ||
        object.metadata.labels['sidecar.jaegertracing.io/injected'] != '' &&
        [own.lowerAscii() in ['', 'true']
          ? namespaceObject.metadata.?annotations[?'sidecar.jaegertracing.io/inject'].orValue('')
          : own
        ].all(named,
          !named.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$') ||
          named in ['true', 'false', string(object.metadata.labels['sidecar.jaegertracing.io/injected'])])))
  # Missing telemetry should not stop a deployment.
  admission:
    action: Warn
  injector:
    service:
      namespace: observability
      name: jaeger-operator-webhook-service
  remediation:
    mode: Report
