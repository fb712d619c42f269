# OpenTelemetry: pods that ask for auto-instrumentation need its init containers.
#
# Follows opentelemetry-operator 0.165.0. Tests run that version's own code.
# A pod asks by instrumentation.opentelemetry.io/inject-<kind>, its own or else its namespace's.
# Every value asks but false: true, or an Instrumentation's name or namespace/name.
# The init container shows that the webhook ran, not that the instrumentation works.
#
# A requirement cannot see the operator's resources. These are violations although the operator is healthy:
# - Naming an Instrumentation or a collector that does not exist.
# - Saying `true` where there are none or several Instrumentations.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: otel-instrumentation
spec:
  # sdk adds no container. php, ruby, nginx and go are left out, since the operator has them off unless told.
  # The release manifest turns nginx on, and the OpenShift one go. For each kind that is on:
  # 1. Add it to the last list of kinds in `when`, where it counts as a second kind.
  # 2. Add its annotation to the first list in namesExpression, and its containers to the second:
  #      nginx:      otel-agent-source-container-clone and otel-agent-attach-nginx
  #      go:         opentelemetry-auto-instrumentation
  #      php, ruby:  opentelemetry-auto-instrumentation-<kind>
  # Then keep Warn, since the preset still does not know that:
  # - nginx's list of containers is called inject-nginx-container-names.
  # - Go is skipped with shareProcessNamespace: false, several targets or no target executable.
  # - PHP is skipped without a known otel-php-api-version.
  requiredContainer:
    namesExpression: |
      // Most pods end here.
      !['instrumentation.opentelemetry.io/inject-java', 'instrumentation.opentelemetry.io/inject-nodejs',
        'instrumentation.opentelemetry.io/inject-python', 'instrumentation.opentelemetry.io/inject-dotnet',
        'instrumentation.opentelemetry.io/inject-apache-httpd'
      ].exists(key, object.metadata.?annotations[?key].hasValue() || namespaceObject.metadata.?annotations[?key].hasValue())
      ? [] : [
        {'kind': 'java', 'adds': 'opentelemetry-auto-instrumentation-java'},
        {'kind': 'nodejs', 'adds': 'opentelemetry-auto-instrumentation-nodejs'},
        {'kind': 'python', 'adds': 'opentelemetry-auto-instrumentation-python'},
        {'kind': 'dotnet', 'adds': 'opentelemetry-auto-instrumentation-dotnet'},
        {'kind': 'apache-httpd', 'adds': 'otel-agent-source-container-clone'},
        {'kind': 'apache-httpd', 'adds': 'otel-agent-attach-apache'}
      ].filter(agent,
        // These annotations count, each the pod's or else its namespace's.
        [['inject-' + agent.kind, 'container-names', agent.kind + '-container-names', 'otel-python-platform']
          .map(name, 'instrumentation.opentelemetry.io/' + name)
          .map(key, object.metadata.?annotations[?key].orValue('') != ''
            ? object.metadata.annotations[key]
            : namespaceObject.metadata.?annotations[?key].orValue(''))
        ].map(values, {'inject': string(values[0]), 'targets': values[1] + ',' + values[2], 'platform': string(values[3])})
        .exists(asked,
          !(asked.inject.lowerAscii() in ['', 'false']) &&
          (agent.kind != 'python' || asked.platform in ['', 'glibc', 'musl']) &&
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
      'opentelemetry-auto-instrumentation-php', 'opentelemetry-auto-instrumentation-ruby',
      'otel-agent-source-container-clone', 'otel-agent-attach-apache', 'otel-agent-attach-nginx']) &&
    !object.spec.containers.exists(c,
      c.name == 'opentelemetry-auto-instrumentation' ||
      c.name != 'otc-container' && c.?env.orValue([]).exists(e, e.name == 'OTEL_RESOURCE_ATTRIBUTES_NODE_NAME')) &&

    // Each value must be something that a resource could be called: also that of a kind
    // that is off, and the collector's unless the pod has one. Where the pod says true,
    // its namespace may still name the resource.
    (((object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.name == 'otc-container')
      ? [] : ['sidecar.opentelemetry.io/inject']) +
      ['java', 'nodejs', 'python', 'dotnet', 'apache-httpd', 'sdk', 'php', 'ruby', 'nginx', 'go']
        .map(kind, 'instrumentation.opentelemetry.io/inject-' + kind)
    ).all(key,
      (object.metadata.?annotations[?key].orValue('').lowerAscii() in ['', 'true']
        ? namespaceObject.metadata.?annotations[?key].orValue('')
        : object.metadata.annotations[key]
      ).matches('^(|(?i:true|false)|([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?)$')) &&

    // Every list of containers must be well formed, even that of a kind not asked for.
    ['', 'java-', 'nodejs-', 'python-', 'dotnet-', 'apache-httpd-', 'sdk-', 'php-', 'ruby-', 'inject-nginx-', 'go-']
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
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: OTEL_RESOURCE_ATTRIBUTES, OTEL_SERVICE_NAME and OTEL_APACHE_AGENT_CONF. They can name the pod or
      # its ReplicaSet, so do not write OTEL_*. Nor are pods that ask only for sdk.
      env: [OTEL_EXPORTER_*, OTEL_TRACES_*, OTEL_METRICS_EXPORTER, OTEL_LOGS_EXPORTER, OTEL_PROPAGATORS]
