apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-otel-sidecar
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
      !(!((object.metadata.?annotations[?"sidecar.opentelemetry.io/inject"].orValue("") != "" ? object.metadata.?annotations[?"sidecar.opentelemetry.io/inject"].orValue("") : namespaceObject.metadata.?annotations[?"sidecar.opentelemetry.io/inject"].orValue("")).lowerAscii() in ["", "false"]) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) &&
      variables.mayViolate &&
      variables.when &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      variables.notExempt1)
    message: this pod lacks container "otc-container", which SidecarRequirement "otel-sidecar"
      requires because its own or its namespace's annotation "sidecar.opentelemetry.io/inject"
      asks for it. Check that the sidecar injector (Service opentelemetry-operator-system/opentelemetry-operator-webhook-service)
      is running and accepts this pod, then try again
    messageExpression: |-
      object.metadata.?annotations[?"sidecar.opentelemetry.io/inject"].orValue("") != "" ?
      "this pod lacks container \"otc-container\", which SidecarRequirement \"otel-sidecar\" requires because its annotation \"sidecar.opentelemetry.io/inject\" asks for it. Check that the sidecar injector (Service opentelemetry-operator-system/opentelemetry-operator-webhook-service) is running and accepts this pod, then try again" :
      "this pod lacks container \"otc-container\", which SidecarRequirement \"otel-sidecar\" requires because its namespace's annotation \"sidecar.opentelemetry.io/inject\" asks for it. Check that the sidecar injector (Service opentelemetry-operator-system/opentelemetry-operator-webhook-service) is running and accepts this pod, then try again"
    reason: Forbidden
  variables:
  - expression: |-
      (object.metadata.?annotations[?"sidecar.opentelemetry.io/inject"].orValue("") == "" || !(object.metadata.?annotations[?"sidecar.opentelemetry.io/inject"].orValue("").lowerAscii() in ["", "false"])) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) && !object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue() &&
      !object.spec.containers.exists(c, c.name == "otc-container") && !object.spec.?initContainers.orValue([]).exists(c, c.name == "otc-container") &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: mayViolate
  - expression: |-
      (// A pod that looks instrumented already is not instrumented, so that cannot fail.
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
      )
    name: when
  - expression: '!(request.namespace in ["opentelemetry-operator-system"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-otel-sidecar
spec:
  policyName: sidecarguard-otel-sidecar
  validationActions:
  - Warn
