# OpenTelemetry: pods annotated sidecar.opentelemetry.io/inject need the collector.
#
# Follows opentelemetry-operator 0.165.0. Tests run that version's own code.
#
# A requirement cannot see whether the collector exists. These are violations although the operator is healthy:
# - Naming one that does not.
# - Saying `true` where there are none or several.
# - Asking, in the same pod, for an Instrumentation that is missing.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: otel-sidecar
spec:
  # Every value asks but false: true, or a collector's name or namespace/name.
  # false may be in any letter case. `no` is a name.
  annotation:
    key: sidecar.opentelemetry.io/inject
    inheritFromNamespace: true
  requiredContainer:
    name: otc-container
  # One webhook adds both collector and instrumentation, and an error in either
  # makes it leave the pod as it is.
  when: |
    // A pod that looks instrumented already is not instrumented, so that cannot fail.
    [object.spec.?initContainers.orValue([]).exists(c, c.name in [
      'opentelemetry-auto-instrumentation-java', 'opentelemetry-auto-instrumentation-nodejs',
      'opentelemetry-auto-instrumentation-python', 'opentelemetry-auto-instrumentation-dotnet',
      'opentelemetry-auto-instrumentation-php', 'opentelemetry-auto-instrumentation-ruby',
      'otel-agent-source-container-clone', 'otel-agent-attach-apache', 'otel-agent-attach-nginx']) ||
      object.spec.containers.exists(c,
        c.name == 'opentelemetry-auto-instrumentation' ||
        c.?env.orValue([]).exists(e, e.name == 'OTEL_RESOURCE_ATTRIBUTES_NODE_NAME'))
    ].all(instrumented,

      // Each value must be something that a resource could be called, also that of a kind
      // that is off. Where the pod says true, its namespace may still name the resource.
      (['sidecar.opentelemetry.io/inject'] +
        (instrumented ? [] : ['java', 'nodejs', 'python', 'dotnet', 'apache-httpd', 'sdk', 'php', 'ruby', 'nginx', 'go'])
          .map(kind, 'instrumentation.opentelemetry.io/inject-' + kind)
      ).all(key,
        (object.metadata.?annotations[?key].orValue('').lowerAscii() in ['', 'true']
          ? namespaceObject.metadata.?annotations[?key].orValue('')
          : object.metadata.annotations[key]
        ).matches('^(|(?i:true|false)|([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?)$')) &&

      // If instrumentation is asked for too, its lists of containers must be well formed.
      (instrumented ||
      ['java', 'nodejs', 'python', 'dotnet', 'apache-httpd', 'sdk']
        .map(kind, 'instrumentation.opentelemetry.io/inject-' + kind)
        .all(key,
          (object.metadata.?annotations[?key].orValue('') != ''
            ? object.metadata.annotations[key]
            : namespaceObject.metadata.?annotations[?key].orValue('')
          ).lowerAscii() in ['', 'false']) ||
      ['', 'java-', 'nodejs-', 'python-', 'dotnet-', 'apache-httpd-', 'sdk-', 'php-', 'ruby-', 'inject-nginx-', 'go-']
        .map(prefix, 'instrumentation.opentelemetry.io/' + prefix + 'container-names')
        .all(key,
          (object.metadata.?annotations[?key].orValue('') != ''
            ? object.metadata.annotations[key]
            : namespaceObject.metadata.?annotations[?key].orValue('')
          ).matches('^[a-zA-Z0-9,-]*$'))))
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
      # Not compared: the collector's own env and args.
      env: [OTEL_CONFIG]
