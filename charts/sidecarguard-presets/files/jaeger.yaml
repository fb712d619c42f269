# Jaeger: Deployments annotated sidecar.jaegertracing.io/inject need the agent.
#
# Follows jaeger-operator at commit 87d8ae04 (1.65). Tests do not run that code.
# If the operator watches only some namespaces, select the same ones.
# On OpenShift, the controller's dry run can make the operator create its CA ConfigMaps.
#
# A requirement cannot see the Jaeger instances. These are violations although the operator is healthy:
# - A Deployment that asks for an instance that does not exist.
# - One whose label sidecar.jaegertracing.io/injected names an instance that is gone. Remove the label.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: jaeger
spec:
  # The operator rewrites the Deployment and never sees its pods.
  # So the pod template's annotations are not read. Healing writes to the Deployment, and --mode Evict is an error.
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
  # The operator fails to inject a Deployment that asks through its namespace and has no annotation of its own.
  # So Deny always refuses to create such a Deployment. Give it any annotation.
  admission:
    action: Warn
  injector:
    service:
      namespace: observability
      name: jaeger-operator-webhook-service
  remediation:
    # Not compared: the agent's settings, which are arguments.
    mode: Report
