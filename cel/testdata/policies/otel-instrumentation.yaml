apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-otel-instrumentation
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
      - key: sidecarguard.io/admission
        operator: NotIn
        values:
        - disabled
    objectSelector: {}
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: Namespaced
  validations:
  - expression: |-
      !(!(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) &&
      variables.needs &&
      variables.mayViolate &&
      variables.lacks &&
      variables.when &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      variables.notExempt1)
    message: this pod lacks a container, which SidecarRequirement "otel-instrumentation"
      requires because it matches the requirement's spec.when. Check that the sidecar
      injector (Service opentelemetry-operator-system/opentelemetry-operator-webhook-service)
      is running and accepts this pod, then try again
    messageExpression: |-
      !(!(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) &&
      variables.needs) ? "" :
      "this pod lacks container " + variables.missing + ", which SidecarRequirement \"otel-instrumentation\" requires because it matches the requirement's spec.when. Check that the sidecar injector (Service opentelemetry-operator-system/opentelemetry-operator-webhook-service) is running and accepts this pod, then try again"
    reason: Forbidden
  variables:
  - expression: |-
      size((// Most pods end here.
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
      )) > 0
    name: needs
  - expression: |-
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: mayViolate
  - expression: |-
      !sets.contains((object.spec.containers.map(c, c.name) + object.spec.?initContainers.orValue([]).map(c, c.name)), (// Most pods end here.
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
      ))
    name: lacks
  - expression: |-
      (// The pod must not look instrumented already.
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
      )
    name: when
  - expression: '!(request.namespace in ["opentelemetry-operator-system"])'
    name: notExempt1
  - expression: |-
      [(object.spec.containers.map(c, c.name) + object.spec.?initContainers.orValue([]).map(c, c.name))].map(present, (// Most pods end here.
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
      ).filter(name, !(name in present)))[0].map(name, name.matches(r"\p{Cc}") ? "(unprintable)" : strings.quote(name)).join(", ")
    name: missing
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-otel-instrumentation
spec:
  policyName: sidecarguard-otel-instrumentation
  validationActions:
  - Warn
