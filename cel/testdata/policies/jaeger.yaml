apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-jaeger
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
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - deployments
      scope: Namespaced
  validations:
  - expression: |-
      !(!((object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("") != "" ? object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("") : namespaceObject.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("")).lowerAscii() in ["", "false"]) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) &&
      variables.mayViolate &&
      variables.when &&
      namespaceObject.metadata.?labels[?"kubernetes.azure.com/managedby"].orValue("") != "aks" &&
      namespaceObject.metadata.?labels[?"control-plane"].orValue("") != "true" &&
      namespaceObject.metadata.?labels[?"sidecarguard.io/admission"].orValue("") != "disabled" &&
      variables.newly &&
      variables.notExempt1)
    message: this Deployment lacks container "jaeger-agent", which SidecarRequirement
      "jaeger" requires because its own or its namespace's annotation "sidecar.jaegertracing.io/inject"
      asks for it. Check that the sidecar injector (Service observability/jaeger-operator-webhook-service)
      is running and accepts this Deployment, then try again
    messageExpression: |-
      object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("") != "" ?
      "this Deployment lacks container \"jaeger-agent\", which SidecarRequirement \"jaeger\" requires because its annotation \"sidecar.jaegertracing.io/inject\" asks for it. Check that the sidecar injector (Service observability/jaeger-operator-webhook-service) is running and accepts this Deployment, then try again" :
      "this Deployment lacks container \"jaeger-agent\", which SidecarRequirement \"jaeger\" requires because its namespace's annotation \"sidecar.jaegertracing.io/inject\" asks for it. Check that the sidecar injector (Service observability/jaeger-operator-webhook-service) is running and accepts this Deployment, then try again"
    reason: Forbidden
  variables:
  - expression: |-
      (object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("") == "" || !(object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("").lowerAscii() in ["", "false"])) &&
      !(object.metadata.?labels[?"name"].orValue("/") in ["jaeger-operator"]) &&
      !(request.namespace in ["guard", "kube-node-lease", "kube-public", "kube-system"]) &&
      !object.spec.template.spec.containers.exists(c, c.name == "jaeger-agent") && !object.spec.template.spec.?initContainers.orValue([]).exists(c, c.name == "jaeger-agent") &&
      !(request.?dryRun.orValue(false) && object.metadata.?annotations[?"sidecarguard.io/probe"].hasValue())
    name: mayViolate
  - expression: |-
      (// Of Jaeger's own Deployments, only the query gets an agent.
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
      )
    name: when
  - expression: |-
      request.operation != "UPDATE" || ![oldObject].exists(object,
      !((object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("") != "" ? object.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("") : namespaceObject.metadata.?annotations[?"sidecar.jaegertracing.io/inject"].orValue("")).lowerAscii() in ["", "false"]) &&
      !(object.metadata.?labels[?"name"].orValue("/") in ["jaeger-operator"]) &&
      !object.spec.template.spec.containers.exists(c, c.name == "jaeger-agent") && !object.spec.template.spec.?initContainers.orValue([]).exists(c, c.name == "jaeger-agent") &&
      (// Of Jaeger's own Deployments, only the query gets an agent.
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
      ))
    name: newly
  - expression: '!(request.namespace in ["observability"])'
    name: notExempt1
status: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: sidecarguard
  name: sidecarguard-jaeger
spec:
  policyName: sidecarguard-jaeger
  validationActions:
  - Warn
