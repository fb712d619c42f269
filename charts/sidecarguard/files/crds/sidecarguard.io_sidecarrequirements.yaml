---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sidecarrequirements.sidecarguard.io
spec:
  group: sidecarguard.io
  names:
    categories:
    - sidecarguard
    kind: SidecarRequirement
    listKind: SidecarRequirementList
    plural: sidecarrequirements
    shortNames:
    - sreq
    singular: sidecarrequirement
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .spec.admission.action
      name: Action
      type: string
    - jsonPath: .spec.remediation.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Compliant")].status
      name: Compliant
      type: string
    - jsonPath: .status.workloads
      name: Workloads
      type: integer
    - jsonPath: .status.violatingWorkloads
      name: Violating
      type: integer
    - jsonPath: .status.conditions[?(@.type=="InjectorAvailable")].reason
      name: Injector
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SidecarRequirement says which pods ask for a sidecar and which container
          proves that they got it. The API server then refuses pods that ask and lack
          it, and the controller reports and heals those that already run.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec says who asks, what they must have, and what happens
              if they lack it.
            properties:
              admission:
                default: {}
                description: admission says what the API server does with a new violator.
                properties:
                  action:
                    default: Deny
                    description: |-
                      action is Deny to refuse a new violator, Warn to admit it with a warning,
                      Audit to note it in the audit log, or Disabled. Reports and healing do not depend on it.
                    enum:
                    - Deny
                    - Warn
                    - Audit
                    - Disabled
                    type: string
                type: object
              annotation:
                description: annotation is how an object asks for the sidecar. Without
                  it, being selected is asking.
                properties:
                  ignoreCase:
                    default: false
                    description: ignoreCase compares values in any letter case.
                    type: boolean
                  inheritFromNamespace:
                    default: false
                    description: |-
                      inheritFromNamespace lets the namespace's annotation decide where the
                      object's own is absent or empty.
                    type: boolean
                  key:
                    description: key is the annotation's key, such as vault.hashicorp.com/agent-inject.
                    maxLength: 317
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  values:
                    description: |-
                      values lists the values that ask. Without it, every value asks but the
                      empty one and "false" in any letter case.
                    items:
                      maxLength: 253
                      minLength: 1
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - key
                type: object
                x-kubernetes-validations:
                - message: 'ignoreCase applies to values: list the values that ask,
                    or remove ignoreCase'
                  rule: '!self.ignoreCase || has(self.values)'
              excludeNamespaces:
                description: |-
                  excludeNamespaces names namespaces to leave out, beside the controller's
                  own exclusions. status.excludedNamespaces shows both.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              injector:
                default: {}
                description: injector says where the injector runs and how to tell
                  that it works.
                properties:
                  probe:
                    default: DryRun
                    description: |-
                      probe is how the controller learns that a replacement would get the
                      sidecar: DryRun, or Canary for injectors that serve only Kubernetes' own
                      controllers, such as Dapr's.
                    enum:
                    - DryRun
                    - Canary
                    maxLength: 6
                    type: string
                  service:
                    description: |-
                      service is the injector's Service. Its endpoints are watched, so that its
                      return is noticed at once, and no requirement refuses anything in its namespace.
                    properties:
                      name:
                        description: name of the Service.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: namespace of the Service.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                type: object
              namespaceSelector:
                description: 'namespaceSelector narrows the requirement to namespaces
                  with these labels. Default: all.'
                properties:
                  matchExpressions:
                    description: matchExpressions lists further terms on labels.
                    items:
                      description: LabelSelectorRequirement is one term of a selector.
                      properties:
                        key:
                          description: key is the label to look at.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                            NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          maxLength: 12
                          type: string
                        values:
                          description: values are compared with the label's value,
                            for In and NotIn.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: 'In and NotIn need values: list some, or write Exists
                          or DoesNotExist'
                        rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values)
                          && size(self.values) > 0'
                      - message: 'Exists and DoesNotExist take no values: remove them,
                          or write In or NotIn'
                        rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                          || !has(self.values) || size(self.values) == 0'
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels lists labels that must be present with
                      exactly these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: write each key as a label key, such as app or example.com/tier
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && k.indexOf('/') <= 253)
                type: object
                x-kubernetes-map-type: atomic
              remediation:
                default: {}
                description: remediation says what the controller does with violators
                  that already exist.
                properties:
                  maxConcurrentWorkloads:
                    default: 10
                    description: maxConcurrentWorkloads is how many workloads are
                      healed at a time.
                    format: int32
                    minimum: 1
                    type: integer
                  maxPodsPerMinute:
                    default: 120
                    description: |-
                      maxPodsPerMinute is how many pods are disrupted in any minute. A restart
                      counts all of the workload's pods.
                    format: int32
                    minimum: 1
                    type: integer
                  mode:
                    default: Report
                    description: |-
                      mode is Report to disrupt nothing, Evict to evict violators within their
                      disruption budget, Restart to do what `kubectl rollout restart` does, or
                      Auto to use whichever keeps the workload serving. No mode acts without
                      evidence that the replacement will have the sidecar.
                    enum:
                    - Report
                    - Evict
                    - Restart
                    - Auto
                    maxLength: 7
                    type: string
                  onOptInChange:
                    default: Report
                    description: |-
                      onOptInChange is for pods that were fine when admitted, until they or their
                      namespace were relabelled: Report leaves them running, Heal replaces them.
                    enum:
                    - Report
                    - Heal
                    type: string
                type: object
              requiredContainer:
                description: requiredContainer is what an object that asks must have.
                properties:
                  name:
                    description: name is looked for in containers and initContainers.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namesExpression:
                    description: |-
                      namesExpression is CEL that gives the list of names that this object
                      needs. An empty list means that it does not ask. It may read what `when` may.
                    maxLength: 16384
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: write exactly one of name and namesExpression
                  rule: has(self.name) != has(self.namesExpression)
              selector:
                description: 'selector narrows the requirement to objects with these
                  labels. Default: all.'
                properties:
                  matchExpressions:
                    description: matchExpressions lists further terms on labels.
                    items:
                      description: LabelSelectorRequirement is one term of a selector.
                      properties:
                        key:
                          description: key is the label to look at.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: operator is In, NotIn, Exists or DoesNotExist.
                            NotIn also holds where the label is absent.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          maxLength: 12
                          type: string
                        values:
                          description: values are compared with the label's value,
                            for In and NotIn.
                          items:
                            description: LabelValue is the value of a label.
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: 'In and NotIn need values: list some, or write Exists
                          or DoesNotExist'
                        rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values)
                          && size(self.values) > 0'
                      - message: 'Exists and DoesNotExist take no values: remove them,
                          or write In or NotIn'
                        rule: '!(self.operator in [''Exists'', ''DoesNotExist''])
                          || !has(self.values) || size(self.values) == 0'
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: matchLabels lists labels that must be present with
                      exactly these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: write each key as a label key, such as app or example.com/tier
                      rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && k.indexOf('/') <= 253)
                type: object
                x-kubernetes-map-type: atomic
              target:
                default: Pod
                description: |-
                  target is the kind of object that the injector changes: Pod, or Deployment
                  for injectors that rewrite the Deployment's template. It cannot be changed.
                enum:
                - Pod
                - Deployment
                maxLength: 10
                type: string
                x-kubernetes-validations:
                - message: 'target is immutable: create another requirement for the
                    other target'
                  rule: self == oldSelf
              when:
                description: |-
                  when is CEL that gives a boolean; where it is false, a missing sidecar is
                  no violation. Use it for opt-ins by label and for an injector's skip rules.

                  It may read: of namespaceObject.metadata, name, labels and annotations; of
                  object.metadata, namespace, labels and annotations; of the pod spec
                  (object.spec, or object.spec.template.spec for target Deployment),
                  hostNetwork, serviceAccountName, automountServiceAccountToken,
                  shareProcessNamespace, and the name, image, restartPolicy and env[].name of
                  containers and initContainers. Empty fields are absent, so write
                  object.metadata.?labels[?'key'].orValue("").
                maxLength: 16384
                minLength: 1
                type: string
            required:
            - requiredContainer
            type: object
            x-kubernetes-validations:
            - message: 'this would refuse every pod in the cluster: say who asks with
                annotation, when, requiredContainer.namesExpression, or a selector
                or namespaceSelector that is not empty'
              rule: has(self.annotation) || has(self.when) || has(self.requiredContainer.namesExpression)
                || self.?selector.matchLabels.orValue({}).size() > 0 || self.?selector.matchExpressions.orValue([]).size()
                > 0 || self.?namespaceSelector.matchLabels.orValue({}).size() > 0
                || self.?namespaceSelector.matchExpressions.orValue([]).size() > 0
            - fieldPath: .remediation.mode
              message: 'evicting a pod cannot heal target Deployment: write remediation.mode
                Restart or Auto'
              rule: self.target != 'Deployment' || self.remediation.mode != 'Evict'
            - fieldPath: .injector.probe
              message: 'a canary pod proves nothing for target Deployment: write injector.probe
                DryRun'
              rule: self.target != 'Deployment' || self.injector.probe != 'Canary'
          status:
            default: {}
            description: status tells whether the requirement is in force, and what
              violates it.
            properties:
              conditions:
                description: |-
                  conditions are Ready (the policy is in force), Compliant (nothing
                  violates), InjectorAvailable (what probes showed), and kstatus's
                  Reconciling and Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              excludedNamespaces:
                description: |-
                  excludedNamespaces lists the namespaces that are left out by name: the
                  controller's own, its --exclude-namespaces, and spec.excludeNamespaces.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              lastGoodSpec:
                description: |-
                  lastGoodSpec is the latest spec that became a policy, as JSON. It stays in
                  force, and is repaired from here, while a later edit cannot be used.
                maxLength: 1048576
                type: string
              observedGeneration:
                default: -1
                description: |-
                  observedGeneration is the generation that this status describes, or -1
                  before the controller has seen the requirement.
                format: int64
                type: integer
              violatingPods:
                description: violatingPods counts the live pods that lack the sidecar.
                format: int32
                type: integer
              violatingWorkloads:
                description: violatingWorkloads counts the workloads that lack the
                  sidecar or are blocked for want of it.
                format: int32
                type: integer
              violations:
                description: |-
                  violations lists the first 20 violating workloads, by namespace and name.
                  `kubectl get sidecarreports -A` shows all.
                items:
                  description: Violation names a workload that violates a requirement.
                  properties:
                    kind:
                      description: kind of the workload.
                      maxLength: 253
                      type: string
                    name:
                      description: name of the workload.
                      maxLength: 253
                      type: string
                    namespace:
                      description: namespace of the workload.
                      maxLength: 63
                      type: string
                    reason:
                      description: reason is that of the Compliant condition on the
                        workload's report.
                      maxLength: 63
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              workloads:
                description: |-
                  workloads counts the workloads that ask for the sidecar. Jobs and bare
                  pods count only while they violate.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: write a name of at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
