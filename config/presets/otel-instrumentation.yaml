# OpenTelemetry: pods that ask for auto-instrumentation need its init containers.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: otel-instrumentation
spec:
  # nginx and go are left out, since the operator has them off unless told.
  # sdk adds no container.
  requiredContainer:
    namesExpression: |
      // Most pods end here.
      !object.metadata.?annotations.orValue({}).exists(key, key.startsWith('instrumentation.opentelemetry.io/inject-')) &&
      !namespaceObject.metadata.?annotations.orValue({}).exists(key, key.startsWith('instrumentation.opentelemetry.io/inject-'))
      ? [] : [
        {'kind': 'java', 'adds': 'opentelemetry-auto-instrumentation-java'},
        {'kind': 'nodejs', 'adds': 'opentelemetry-auto-instrumentation-nodejs'},
        {'kind': 'python', 'adds': 'opentelemetry-auto-instrumentation-python'},
        {'kind': 'dotnet', 'adds': 'opentelemetry-auto-instrumentation-dotnet'},
        {'kind': 'apache-httpd', 'adds': 'otel-agent-source-container-clone'},
        {'kind': 'apache-httpd', 'adds': 'otel-agent-attach-apache'}
      ].filter(agent,
        // Three annotations count, each the pod's or else its namespace's.
        [['inject-' + agent.kind, 'container-names', agent.kind + '-container-names']
          .map(name, 'instrumentation.opentelemetry.io/' + name)
          .map(key, object.metadata.?annotations[?key].orValue('') != ''
            ? object.metadata.annotations[key]
            : namespaceObject.metadata.?annotations[?key].orValue(''))
        ].map(values, {'inject': string(values[0]), 'targets': values[1] + ',' + values[2]})
        .exists(asked,
          !(asked.inject.lowerAscii() in ['', 'false']) &&
          // Without targets it is the first container. Otherwise one must exist.
          (asked.targets == ',' ||
            object.spec.containers.exists(c, c.name in asked.targets.split(',')) ||
            agent.kind != 'apache-httpd' &&
              object.spec.?initContainers.orValue([]).exists(c, c.name in asked.targets.split(','))))
      ).map(agent, agent.adds)
  # Where any of these fails, the operator instruments nothing.
  when: |
    // The pod must not look instrumented already.
    !object.spec.?initContainers.orValue([]).exists(c, c.name in [
      'opentelemetry-auto-instrumentation-java', 'opentelemetry-auto-instrumentation-nodejs',
      'opentelemetry-auto-instrumentation-python', 'opentelemetry-auto-instrumentation-dotnet',
      'otel-agent-source-container-clone', 'otel-agent-attach-apache']) &&
    !object.spec.containers.exists(c,
      c.name == 'opentelemetry-auto-instrumentation' ||
      c.name != 'otc-container' && c.?env.orValue([]).exists(e, e.name == 'OTEL_RESOURCE_ATTRIBUTES_NODE_NAME')) &&

    // Each value, the collector's too, must be something that a resource could be
    // called. Where the pod says true, its namespace may still name the resource.
    (['sidecar.opentelemetry.io/inject'] +
      ['java', 'nodejs', 'python', 'dotnet', 'apache-httpd', 'nginx', 'go', 'sdk']
        .map(kind, 'instrumentation.opentelemetry.io/inject-' + kind)
    ).all(key,
      (object.metadata.?annotations[?key].orValue('').lowerAscii() in ['', 'true']
        ? namespaceObject.metadata.?annotations[?key].orValue('')
        : object.metadata.annotations[key]
      ).matches('^(|(?i:true|false)|([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?)$')) &&

    // Every list of containers must be well formed, even that of a kind not asked for.
    ['', 'java-', 'nodejs-', 'python-', 'dotnet-', 'apache-httpd-', 'inject-nginx-', 'go-', 'sdk-']
      .map(prefix, 'instrumentation.opentelemetry.io/' + prefix + 'container-names')
      .all(key,
        (object.metadata.?annotations[?key].orValue('') != ''
          ? object.metadata.annotations[key]
          : namespaceObject.metadata.?annotations[?key].orValue('')
        ).matches('^[a-zA-Z0-9,-]*$')) &&

    // Of several kinds, each must have targets, and no kind may name one twice.
    [['java', 'nodejs', 'python', 'dotnet', 'apache-httpd', 'sdk']
      .map(kind, ['inject-' + kind, 'container-names', kind + '-container-names']
        .map(name, 'instrumentation.opentelemetry.io/' + name)
        .map(key, object.metadata.?annotations[?key].orValue('') != ''
          ? object.metadata.annotations[key]
          : namespaceObject.metadata.?annotations[?key].orValue('')))
      .filter(values, !(values[0].lowerAscii() in ['', 'false']))
      .map(values, (values[1] + ',' + values[2]).split(','))
    ].all(kinds, kinds.all(targets,
      (size(kinds) == 1 || targets != ['', '']) &&
      targets.all(name, name == '' || targets.exists_one(other, other == name))))
  # Missing telemetry should not stop a scale-up.
  admission:
    action: Warn
  injector:
    service:
      namespace: opentelemetry-operator-system
      # Installed by Helm, it is <fullname>-webhook.
      name: opentelemetry-operator-webhook-service
  remediation:
    mode: Report
