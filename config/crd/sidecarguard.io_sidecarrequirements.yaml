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
    - jsonPath: .status.skippedWorkloads
      name: Skipped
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
          SidecarRequirement says which pods ask for a sidecar, usually by the annotation
          or label that its injector reads, and which container shows that they got it.
          A pod that asks and lacks it is a violation. The API server can refuse such new
          pods. The controller reports those that already run, and can replace them.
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
            description: spec says which pods ask for the sidecar, what they must
              have, and what happens if they lack it.
            properties:
              admission:
                default: {}
                description: admission is for new pods that lack their sidecar.
                properties:
                  action:
                    default: DenyOnceVerified
                    description: |-
                      action is Deny, Warn, Audit, Disabled or DenyOnceVerified. The last only warns until every workload is seen
                      to get its sidecar.

                      Deny refuses a new pod that asks for the sidecar and lacks it. Warn admits it with a warning, Audit notes it
                      in the audit log, and Disabled does nothing. DenyOnceVerified warns until every workload that asks is seen
                      to get its sidecar, and refuses from then on. It admits pods that nobody would create again, and gives way
                      after giveWayAfter. Reports and healing do not depend on the action.
                    enum:
                    - DenyOnceVerified
                    - Deny
                    - Warn
                    - Audit
                    - Disabled
                    type: string
                  giveWayAfter:
                    description: |-
                      giveWayAfter is how long DenyOnceVerified may keep a workload below half its pods, before it admits them
                      without the sidecar. Write at least 5s, or 0s to never give way. Default: 10m.

                      Deny and target Deployment take only 0s. The other actions ignore it.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least 5s, such as 30s or 10m,
                        or 0s to never give way
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && (duration(self)
                        == duration('0s') || duration(self) >= duration('5s'))
                type: object
                x-kubernetes-validations:
                - fieldPath: .giveWayAfter
                  message: 'Deny never gives way: write action DenyOnceVerified, or
                    remove giveWayAfter'
                  rule: self.action != 'Deny' || !has(self.giveWayAfter) || !self.giveWayAfter.matches('[1-9]')
              annotation:
                description: annotation is how an object asks for the sidecar. Without
                  it, every selected object asks.
                properties:
                  ignoreCase:
                    default: false
                    description: ignoreCase compares values in any letter case.
                    type: boolean
                  inheritFromNamespace:
                    default: false
                    description: inheritFromNamespace uses the namespace's annotation
                      where the object's is absent or empty.
                    type: boolean
                  key:
                    description: key is the annotation's key, such as vault.hashicorp.com/agent-inject.
                    maxLength: 317
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  values:
                    description: |-
                      values lists the values that ask. Without it, all but "" and "false" do.

                      That "false" may be in any letter case.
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
              contact:
                description: contact says who can help, in one line. Refusals and
                  reports quote it.
                maxLength: 256
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: write contact as one line, without tabs or control characters;
                    a YAML block needs >- to drop its line end
                  rule: '!self.matches(r"[\p{Cc}\p{Zl}\p{Zp}]")'
              exceptions:
                description: |-
                  exceptions let objects run without the sidecar for a time.

                  Meanwhile they count as not asking. Admission ends each on time, with or without the controller.
                items:
                  description: Exception excuses objects from one requirement for
                    a time.
                  properties:
                    namespace:
                      description: namespace is where it applies.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    reason:
                      description: |-
                        reason says why, for whoever finds the exception later.

                        A ticket's number helps. The commands status, doctor and explain show it. It is no part of the policy.
                      maxLength: 512
                      minLength: 1
                      type: string
                    selector:
                      description: |-
                        selector selects objects by label. Default: all.

                        It reads the pod's labels or, for target Deployment, the Deployment's.
                      properties:
                        matchExpressions:
                          description: matchExpressions lists further terms on labels.
                          items:
                            description: LabelSelectorRequirement is one term of a
                              selector.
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
                                description: values are compared with the label's
                                  value, for In and NotIn.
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
                            - message: 'In and NotIn need values: list some, or write
                                Exists or DoesNotExist'
                              rule: '!(self.operator in [''In'', ''NotIn'']) || has(self.values)
                                && size(self.values) > 0'
                            - message: 'Exists and DoesNotExist take no values: remove
                                them, or write In or NotIn'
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
                          description: matchLabels lists labels that must be present
                            with exactly these values.
                          maxProperties: 32
                          type: object
                          x-kubernetes-validations:
                          - message: write each key as a label key, such as app or
                              example.com/tier
                            rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                              && k.indexOf('/') <= 253)
                      type: object
                      x-kubernetes-map-type: atomic
                    until:
                      description: until is an RFC 3339 time, or a date, which lasts
                        to midnight UTC at its end.
                      maxLength: 35
                      type: string
                      x-kubernetes-validations:
                      - message: write a date that exists, such as 2027-01-31, or
                          a time with its zone, such as 2027-01-31T18:00:00Z
                        rule: 'self.matches(''^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$'')
                          && timestamp(size(self) == 10 ? self + ''T00:00:00Z'' :
                          self) > timestamp(''1970-01-01T00:00:00Z'')'
                  required:
                  - namespace
                  - reason
                  - until
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
              excludeNamespaces:
                description: |-
                  excludeNamespaces names namespaces to leave out, beside the controller's own exclusions.

                  status.excludedNamespaces shows both.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              inject:
                description: |-
                  inject has the API server add the sidecar. It needs Kubernetes 1.36 and further rights.

                  It takes the place of an injector, for pods that ask and lack the sidecar.
                properties:
                  container:
                    description: |-
                      container is the container to add.

                      It is added after the pod's containers or, with restartPolicy Always, as a native sidecar before its init
                      containers.
                    properties:
                      args:
                        description: |-
                          Arguments to the entrypoint.
                          The container image's CMD is used if this is not provided.
                          Variable references $(VAR_NAME) are expanded using the container's environment. If a variable
                          cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced
                          to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. "$$(VAR_NAME)" will
                          produce the string literal "$(VAR_NAME)". Escaped references will never be expanded, regardless
                          of whether the variable exists or not. Cannot be updated.
                          More info: https://kubernetes.io/docs/tasks/inject-data-application/define-command-argument-container/#running-a-command-in-a-shell
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      command:
                        description: |-
                          Entrypoint array. Not executed within a shell.
                          The container image's ENTRYPOINT is used if this is not provided.
                          Variable references $(VAR_NAME) are expanded using the container's environment. If a variable
                          cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced
                          to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. "$$(VAR_NAME)" will
                          produce the string literal "$(VAR_NAME)". Escaped references will never be expanded, regardless
                          of whether the variable exists or not. Cannot be updated.
                          More info: https://kubernetes.io/docs/tasks/inject-data-application/define-command-argument-container/#running-a-command-in-a-shell
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                      env:
                        description: |-
                          List of environment variables to set in the container.
                          Cannot be updated.
                        items:
                          description: EnvVar represents an environment variable present
                            in a Container.
                          properties:
                            name:
                              description: |-
                                Name of the environment variable.
                                May consist of any printable ASCII characters except '='.
                              type: string
                            value:
                              description: |-
                                Variable references $(VAR_NAME) are expanded
                                using the previously defined environment variables in the container and
                                any service environment variables. If a variable cannot be resolved,
                                the reference in the input string will be unchanged. Double $$ are reduced
                                to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e.
                                "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)".
                                Escaped references will never be expanded, regardless of whether the variable
                                exists or not.
                                Defaults to "".
                              type: string
                            valueFrom:
                              description: Source for the environment variable's value.
                                Cannot be used if value is not empty.
                              properties:
                                configMapKeyRef:
                                  description: Selects a key of a ConfigMap.
                                  properties:
                                    key:
                                      description: |-
                                        The key to select from the ConfigMap's Data field.
                                        Keys in the BinaryData field are not currently propagated to container env vars.
                                      type: string
                                    name:
                                      default: ""
                                      description: |-
                                        Name of the referent.
                                        This field is effectively required, but due to backwards compatibility is
                                        allowed to be empty. Instances of this type with an empty value here are
                                        almost certainly wrong.
                                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                      type: string
                                    optional:
                                      description: Specify whether the ConfigMap or
                                        its key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  type: object
                                  x-kubernetes-map-type: atomic
                                fieldRef:
                                  description: |-
                                    Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                                    spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                                  properties:
                                    apiVersion:
                                      description: Version of the schema the FieldPath
                                        is written in terms of, defaults to "v1".
                                      type: string
                                    fieldPath:
                                      description: Path of the field to select in
                                        the specified API version.
                                      type: string
                                  required:
                                  - fieldPath
                                  type: object
                                  x-kubernetes-map-type: atomic
                                fileKeyRef:
                                  description: |-
                                    FileKeyRef selects a key of the env file.
                                    Requires the EnvFiles feature gate to be enabled.
                                  properties:
                                    key:
                                      description: |-
                                        The key within the env file. An invalid key will prevent the pod from starting.
                                        The keys defined within a source may consist of any printable ASCII characters except '='.
                                        During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                                      type: string
                                    optional:
                                      default: false
                                      description: |-
                                        Specify whether the file or its key must be defined. If the file or key
                                        does not exist, then the env var is not published.
                                        If optional is set to true and the specified key does not exist,
                                        the environment variable will not be set in the Pod's containers.

                                        If optional is set to false and the specified key does not exist,
                                        an error will be returned during Pod creation.
                                      type: boolean
                                    path:
                                      description: |-
                                        The path within the volume from which to select the file.
                                        Must be relative and may not contain the '..' path or start with '..'.
                                      type: string
                                    volumeName:
                                      description: The name of the volume mount containing
                                        the env file.
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                  type: object
                                  x-kubernetes-map-type: atomic
                                resourceFieldRef:
                                  description: |-
                                    Selects a resource of the container: only resources limits and requests
                                    (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                                  properties:
                                    containerName:
                                      description: 'Container name: required for volumes,
                                        optional for env vars'
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      description: Specifies the output format of
                                        the exposed resources, defaults to "1"
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                      x-kubernetes-int-or-string: true
                                    resource:
                                      description: 'Required: resource to select'
                                      type: string
                                  required:
                                  - resource
                                  type: object
                                  x-kubernetes-map-type: atomic
                                secretKeyRef:
                                  description: Selects a key of a secret in the pod's
                                    namespace
                                  properties:
                                    key:
                                      description: The key of the secret to select
                                        from.  Must be a valid secret key.
                                      type: string
                                    name:
                                      default: ""
                                      description: |-
                                        Name of the referent.
                                        This field is effectively required, but due to backwards compatibility is
                                        allowed to be empty. Instances of this type with an empty value here are
                                        almost certainly wrong.
                                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                      type: string
                                    optional:
                                      description: Specify whether the Secret or its
                                        key must be defined
                                      type: boolean
                                  required:
                                  - key
                                  type: object
                                  x-kubernetes-map-type: atomic
                              type: object
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      envFrom:
                        description: |-
                          List of sources to populate environment variables in the container.
                          The keys defined within a source may consist of any printable ASCII characters except '='.
                          When a key exists in multiple
                          sources, the value associated with the last source will take precedence.
                          Values defined by an Env with a duplicate key will take precedence.
                          Cannot be updated.
                        items:
                          description: EnvFromSource represents the source of a set
                            of ConfigMaps or Secrets
                          properties:
                            configMapRef:
                              description: The ConfigMap to select from
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap must
                                    be defined
                                  type: boolean
                              type: object
                              x-kubernetes-map-type: atomic
                            prefix:
                              description: |-
                                Optional text to prepend to the name of each environment variable.
                                May consist of any printable ASCII characters except '='.
                              type: string
                            secretRef:
                              description: The Secret to select from
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                                optional:
                                  description: Specify whether the Secret must be
                                    defined
                                  type: boolean
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      image:
                        description: |-
                          Container image name.
                          More info: https://kubernetes.io/docs/concepts/containers/images
                          This field is optional to allow higher level config management to default or override
                          container images in workload controllers like Deployments and StatefulSets.
                        type: string
                      imagePullPolicy:
                        description: |-
                          Image pull policy.
                          One of Always, Never, IfNotPresent.
                          Defaults to Always if :latest tag is specified, or IfNotPresent otherwise.
                          Cannot be updated.
                          More info: https://kubernetes.io/docs/concepts/containers/images#updating-images
                        type: string
                      lifecycle:
                        description: |-
                          Actions that the management system should take in response to container lifecycle events.
                          Cannot be updated.
                        properties:
                          postStart:
                            description: |-
                              PostStart is called immediately after a container is created. If the handler fails,
                              the container is terminated and restarted according to its restart policy.
                              Other management of the container blocks until the hook completes.
                              More info: https://kubernetes.io/docs/concepts/containers/container-lifecycle-hooks/#container-hooks
                            properties:
                              exec:
                                description: Exec specifies a command to execute in
                                  the container.
                                properties:
                                  command:
                                    description: |-
                                      Command is the command line to execute inside the container, the working directory for the
                                      command  is root ('/') in the container's filesystem. The command is simply exec'd, it is
                                      not run inside a shell, so traditional shell instructions ('|', etc) won't work. To use
                                      a shell, you need to explicitly call out to that shell.
                                      Exit status of 0 is treated as live/healthy and non-zero is unhealthy.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                type: object
                              httpGet:
                                description: HTTPGet specifies an HTTP GET request
                                  to perform.
                                properties:
                                  host:
                                    description: |-
                                      Host name to connect to, defaults to the pod IP. You probably want to set
                                      "Host" in httpHeaders instead.
                                    type: string
                                  httpHeaders:
                                    description: Custom headers to set in the request.
                                      HTTP allows repeated headers.
                                    items:
                                      description: HTTPHeader describes a custom header
                                        to be used in HTTP probes
                                      properties:
                                        name:
                                          description: |-
                                            The header field name.
                                            This will be canonicalized upon output, so case-variant names will be understood as the same header.
                                          type: string
                                        value:
                                          description: The header field value
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  path:
                                    description: Path to access on the HTTP server.
                                    type: string
                                  port:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      Name or number of the port to access on the container.
                                      Number must be in the range 1 to 65535.
                                      Name must be an IANA_SVC_NAME.
                                    x-kubernetes-int-or-string: true
                                  protocol:
                                    description: |-
                                      Protocol selects the wire protocol for the probe connection.
                                      Nil defaults to HTTP/1.1.
                                    type: string
                                  scheme:
                                    description: |-
                                      Scheme to use for connecting to the host.
                                      Defaults to HTTP.
                                    type: string
                                required:
                                - port
                                type: object
                              sleep:
                                description: Sleep represents a duration that the
                                  container should sleep.
                                properties:
                                  seconds:
                                    description: Seconds is the number of seconds
                                      to sleep.
                                    format: int64
                                    type: integer
                                required:
                                - seconds
                                type: object
                              tcpSocket:
                                description: |-
                                  Deprecated. TCPSocket is NOT supported as a LifecycleHandler and kept
                                  for backward compatibility. There is no validation of this field and
                                  lifecycle hooks will fail at runtime when it is specified.
                                properties:
                                  host:
                                    description: 'Optional: Host name to connect to,
                                      defaults to the pod IP.'
                                    type: string
                                  port:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      Number or name of the port to access on the container.
                                      Number must be in the range 1 to 65535.
                                      Name must be an IANA_SVC_NAME.
                                    x-kubernetes-int-or-string: true
                                required:
                                - port
                                type: object
                            type: object
                          preStop:
                            description: |-
                              PreStop is called immediately before a container is terminated due to an
                              API request or management event such as liveness/startup probe failure,
                              preemption, resource contention, etc. The handler is not called if the
                              container crashes or exits. The Pod's termination grace period countdown begins before the
                              PreStop hook is executed. Regardless of the outcome of the handler, the
                              container will eventually terminate within the Pod's termination grace
                              period (unless delayed by finalizers). Other management of the container blocks until the hook completes
                              or until the termination grace period is reached.
                              More info: https://kubernetes.io/docs/concepts/containers/container-lifecycle-hooks/#container-hooks
                            properties:
                              exec:
                                description: Exec specifies a command to execute in
                                  the container.
                                properties:
                                  command:
                                    description: |-
                                      Command is the command line to execute inside the container, the working directory for the
                                      command  is root ('/') in the container's filesystem. The command is simply exec'd, it is
                                      not run inside a shell, so traditional shell instructions ('|', etc) won't work. To use
                                      a shell, you need to explicitly call out to that shell.
                                      Exit status of 0 is treated as live/healthy and non-zero is unhealthy.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                type: object
                              httpGet:
                                description: HTTPGet specifies an HTTP GET request
                                  to perform.
                                properties:
                                  host:
                                    description: |-
                                      Host name to connect to, defaults to the pod IP. You probably want to set
                                      "Host" in httpHeaders instead.
                                    type: string
                                  httpHeaders:
                                    description: Custom headers to set in the request.
                                      HTTP allows repeated headers.
                                    items:
                                      description: HTTPHeader describes a custom header
                                        to be used in HTTP probes
                                      properties:
                                        name:
                                          description: |-
                                            The header field name.
                                            This will be canonicalized upon output, so case-variant names will be understood as the same header.
                                          type: string
                                        value:
                                          description: The header field value
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  path:
                                    description: Path to access on the HTTP server.
                                    type: string
                                  port:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      Name or number of the port to access on the container.
                                      Number must be in the range 1 to 65535.
                                      Name must be an IANA_SVC_NAME.
                                    x-kubernetes-int-or-string: true
                                  protocol:
                                    description: |-
                                      Protocol selects the wire protocol for the probe connection.
                                      Nil defaults to HTTP/1.1.
                                    type: string
                                  scheme:
                                    description: |-
                                      Scheme to use for connecting to the host.
                                      Defaults to HTTP.
                                    type: string
                                required:
                                - port
                                type: object
                              sleep:
                                description: Sleep represents a duration that the
                                  container should sleep.
                                properties:
                                  seconds:
                                    description: Seconds is the number of seconds
                                      to sleep.
                                    format: int64
                                    type: integer
                                required:
                                - seconds
                                type: object
                              tcpSocket:
                                description: |-
                                  Deprecated. TCPSocket is NOT supported as a LifecycleHandler and kept
                                  for backward compatibility. There is no validation of this field and
                                  lifecycle hooks will fail at runtime when it is specified.
                                properties:
                                  host:
                                    description: 'Optional: Host name to connect to,
                                      defaults to the pod IP.'
                                    type: string
                                  port:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    description: |-
                                      Number or name of the port to access on the container.
                                      Number must be in the range 1 to 65535.
                                      Name must be an IANA_SVC_NAME.
                                    x-kubernetes-int-or-string: true
                                required:
                                - port
                                type: object
                            type: object
                          stopSignal:
                            description: |-
                              StopSignal defines which signal will be sent to a container when it is being stopped.
                              If not specified, the default is defined by the container runtime in use.
                              StopSignal can only be set for Pods with a non-empty .spec.os.name
                            type: string
                        type: object
                      livenessProbe:
                        description: |-
                          Periodic probe of container liveness.
                          Container will be restarted if the probe fails.
                          Cannot be updated.
                          More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                        properties:
                          exec:
                            description: Exec specifies a command to execute in the
                              container.
                            properties:
                              command:
                                description: |-
                                  Command is the command line to execute inside the container, the working directory for the
                                  command  is root ('/') in the container's filesystem. The command is simply exec'd, it is
                                  not run inside a shell, so traditional shell instructions ('|', etc) won't work. To use
                                  a shell, you need to explicitly call out to that shell.
                                  Exit status of 0 is treated as live/healthy and non-zero is unhealthy.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                          failureThreshold:
                            description: |-
                              Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              Defaults to 3. Minimum value is 1.
                            format: int32
                            type: integer
                          grpc:
                            description: GRPC specifies a GRPC HealthCheckRequest.
                            properties:
                              mode:
                                description: |-
                                  mode specifies the connection mode for the gRPC health probe.
                                  Set to "TLS" to use TLS without certificate verification.
                                  Set to "Plaintext" to use a plaintext (insecure) connection explicitly.
                                  If not specified, the probe uses a plaintext (insecure) connection.
                                type: string
                              port:
                                description: Port number of the gRPC service. Number
                                  must be in the range 1 to 65535.
                                format: int32
                                type: integer
                              service:
                                default: ""
                                description: |-
                                  Service is the name of the service to place in the gRPC HealthCheckRequest
                                  (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).

                                  If this is not specified, the default behavior is defined by gRPC.
                                type: string
                            required:
                            - port
                            type: object
                          httpGet:
                            description: HTTPGet specifies an HTTP GET request to
                              perform.
                            properties:
                              host:
                                description: |-
                                  Host name to connect to, defaults to the pod IP. You probably want to set
                                  "Host" in httpHeaders instead.
                                type: string
                              httpHeaders:
                                description: Custom headers to set in the request.
                                  HTTP allows repeated headers.
                                items:
                                  description: HTTPHeader describes a custom header
                                    to be used in HTTP probes
                                  properties:
                                    name:
                                      description: |-
                                        The header field name.
                                        This will be canonicalized upon output, so case-variant names will be understood as the same header.
                                      type: string
                                    value:
                                      description: The header field value
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              path:
                                description: Path to access on the HTTP server.
                                type: string
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  Name or number of the port to access on the container.
                                  Number must be in the range 1 to 65535.
                                  Name must be an IANA_SVC_NAME.
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  Protocol selects the wire protocol for the probe connection.
                                  Nil defaults to HTTP/1.1.
                                type: string
                              scheme:
                                description: |-
                                  Scheme to use for connecting to the host.
                                  Defaults to HTTP.
                                type: string
                            required:
                            - port
                            type: object
                          initialDelaySeconds:
                            description: |-
                              Number of seconds after the container has started before liveness probes are initiated.
                              More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                            format: int32
                            type: integer
                          periodSeconds:
                            description: |-
                              How often (in seconds) to perform the probe.
                              Default to 10 seconds. Minimum value is 1.
                            format: int32
                            type: integer
                          successThreshold:
                            description: |-
                              Minimum consecutive successes for the probe to be considered successful after having failed.
                              Defaults to 1. Must be 1 for liveness and startup. Minimum value is 1.
                            format: int32
                            type: integer
                          tcpSocket:
                            description: TCPSocket specifies a connection to a TCP
                              port.
                            properties:
                              host:
                                description: 'Optional: Host name to connect to, defaults
                                  to the pod IP.'
                                type: string
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  Number or name of the port to access on the container.
                                  Number must be in the range 1 to 65535.
                                  Name must be an IANA_SVC_NAME.
                                x-kubernetes-int-or-string: true
                            required:
                            - port
                            type: object
                          terminationGracePeriodSeconds:
                            description: |-
                              Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              The grace period is the duration in seconds after the processes running in the pod are sent
                              a termination signal and the time when the processes are forcibly halted with a kill signal.
                              Set this value longer than the expected cleanup time for your process.
                              If this value is nil, the pod's terminationGracePeriodSeconds will be used. Otherwise, this
                              value overrides the value provided by the pod spec.
                              Value must be non-negative integer. The value zero indicates stop immediately via
                              the kill signal (no opportunity to shut down).
                              This is a beta field and requires enabling ProbeTerminationGracePeriod feature gate.
                              Minimum value is 1. spec.terminationGracePeriodSeconds is used if unset.
                            format: int64
                            type: integer
                          timeoutSeconds:
                            description: |-
                              Number of seconds after which the probe times out.
                              Defaults to 1 second. Minimum value is 1.
                              More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                            format: int32
                            type: integer
                        type: object
                      name:
                        description: |-
                          Name of the container specified as a DNS_LABEL.
                          Each container in a pod must have a unique name (DNS_LABEL).
                          Cannot be updated.
                        type: string
                      ports:
                        description: |-
                          List of ports to expose from the container. Not specifying a port here
                          DOES NOT prevent that port from being exposed. Any port which is
                          listening on the default "0.0.0.0" address inside a container will be
                          accessible from the network.
                          Modifying this array with strategic merge patch may corrupt the data.
                          For more information See https://github.com/kubernetes/kubernetes/issues/108255.
                          Cannot be updated.
                        items:
                          description: ContainerPort represents a network port in
                            a single container.
                          properties:
                            containerPort:
                              description: |-
                                Number of port to expose on the pod's IP address.
                                This must be a valid port number, 0 < x < 65536.
                              format: int32
                              type: integer
                            hostIP:
                              description: What host IP to bind the external port
                                to.
                              type: string
                            hostPort:
                              description: |-
                                Number of port to expose on the host.
                                If specified, this must be a valid port number, 0 < x < 65536.
                                If HostNetwork is specified, this must match ContainerPort.
                                Most containers do not need this.
                              format: int32
                              type: integer
                            name:
                              description: |-
                                If specified, this must be an IANA_SVC_NAME and unique within the pod. Each
                                named port in a pod must have a unique name. Name for the port that can be
                                referred to by services.
                              type: string
                            protocol:
                              default: TCP
                              description: |-
                                Protocol for port. Must be UDP, TCP, or SCTP.
                                Defaults to "TCP".
                              type: string
                          required:
                          - containerPort
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - containerPort
                        - protocol
                        x-kubernetes-list-type: map
                      readinessProbe:
                        description: |-
                          Periodic probe of container service readiness.
                          Container will be removed from service endpoints if the probe fails.
                          Cannot be updated.
                          More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                        properties:
                          exec:
                            description: Exec specifies a command to execute in the
                              container.
                            properties:
                              command:
                                description: |-
                                  Command is the command line to execute inside the container, the working directory for the
                                  command  is root ('/') in the container's filesystem. The command is simply exec'd, it is
                                  not run inside a shell, so traditional shell instructions ('|', etc) won't work. To use
                                  a shell, you need to explicitly call out to that shell.
                                  Exit status of 0 is treated as live/healthy and non-zero is unhealthy.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                          failureThreshold:
                            description: |-
                              Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              Defaults to 3. Minimum value is 1.
                            format: int32
                            type: integer
                          grpc:
                            description: GRPC specifies a GRPC HealthCheckRequest.
                            properties:
                              mode:
                                description: |-
                                  mode specifies the connection mode for the gRPC health probe.
                                  Set to "TLS" to use TLS without certificate verification.
                                  Set to "Plaintext" to use a plaintext (insecure) connection explicitly.
                                  If not specified, the probe uses a plaintext (insecure) connection.
                                type: string
                              port:
                                description: Port number of the gRPC service. Number
                                  must be in the range 1 to 65535.
                                format: int32
                                type: integer
                              service:
                                default: ""
                                description: |-
                                  Service is the name of the service to place in the gRPC HealthCheckRequest
                                  (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).

                                  If this is not specified, the default behavior is defined by gRPC.
                                type: string
                            required:
                            - port
                            type: object
                          httpGet:
                            description: HTTPGet specifies an HTTP GET request to
                              perform.
                            properties:
                              host:
                                description: |-
                                  Host name to connect to, defaults to the pod IP. You probably want to set
                                  "Host" in httpHeaders instead.
                                type: string
                              httpHeaders:
                                description: Custom headers to set in the request.
                                  HTTP allows repeated headers.
                                items:
                                  description: HTTPHeader describes a custom header
                                    to be used in HTTP probes
                                  properties:
                                    name:
                                      description: |-
                                        The header field name.
                                        This will be canonicalized upon output, so case-variant names will be understood as the same header.
                                      type: string
                                    value:
                                      description: The header field value
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              path:
                                description: Path to access on the HTTP server.
                                type: string
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  Name or number of the port to access on the container.
                                  Number must be in the range 1 to 65535.
                                  Name must be an IANA_SVC_NAME.
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  Protocol selects the wire protocol for the probe connection.
                                  Nil defaults to HTTP/1.1.
                                type: string
                              scheme:
                                description: |-
                                  Scheme to use for connecting to the host.
                                  Defaults to HTTP.
                                type: string
                            required:
                            - port
                            type: object
                          initialDelaySeconds:
                            description: |-
                              Number of seconds after the container has started before liveness probes are initiated.
                              More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                            format: int32
                            type: integer
                          periodSeconds:
                            description: |-
                              How often (in seconds) to perform the probe.
                              Default to 10 seconds. Minimum value is 1.
                            format: int32
                            type: integer
                          successThreshold:
                            description: |-
                              Minimum consecutive successes for the probe to be considered successful after having failed.
                              Defaults to 1. Must be 1 for liveness and startup. Minimum value is 1.
                            format: int32
                            type: integer
                          tcpSocket:
                            description: TCPSocket specifies a connection to a TCP
                              port.
                            properties:
                              host:
                                description: 'Optional: Host name to connect to, defaults
                                  to the pod IP.'
                                type: string
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  Number or name of the port to access on the container.
                                  Number must be in the range 1 to 65535.
                                  Name must be an IANA_SVC_NAME.
                                x-kubernetes-int-or-string: true
                            required:
                            - port
                            type: object
                          terminationGracePeriodSeconds:
                            description: |-
                              Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              The grace period is the duration in seconds after the processes running in the pod are sent
                              a termination signal and the time when the processes are forcibly halted with a kill signal.
                              Set this value longer than the expected cleanup time for your process.
                              If this value is nil, the pod's terminationGracePeriodSeconds will be used. Otherwise, this
                              value overrides the value provided by the pod spec.
                              Value must be non-negative integer. The value zero indicates stop immediately via
                              the kill signal (no opportunity to shut down).
                              This is a beta field and requires enabling ProbeTerminationGracePeriod feature gate.
                              Minimum value is 1. spec.terminationGracePeriodSeconds is used if unset.
                            format: int64
                            type: integer
                          timeoutSeconds:
                            description: |-
                              Number of seconds after which the probe times out.
                              Defaults to 1 second. Minimum value is 1.
                              More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                            format: int32
                            type: integer
                        type: object
                      resizePolicy:
                        description: |-
                          Resources resize policy for the container.
                          This field cannot be set on ephemeral containers.
                        items:
                          description: ContainerResizePolicy represents resource resize
                            policy for the container.
                          properties:
                            resourceName:
                              description: |-
                                Name of the resource to which this resource resize policy applies.
                                Supported values: cpu, memory.
                              type: string
                            restartPolicy:
                              description: |-
                                Restart policy to apply when specified resource is resized.
                                If not specified, it defaults to NotRequired.
                              type: string
                          required:
                          - resourceName
                          - restartPolicy
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      resources:
                        description: |-
                          Compute Resources required by this container.
                          Cannot be updated.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        properties:
                          claims:
                            description: |-
                              Claims lists the names of resources, defined in spec.resourceClaims,
                              that are used by this container.

                              This field depends on the
                              DynamicResourceAllocation feature gate.

                              This field is immutable. It can only be set for containers.
                            items:
                              description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                              properties:
                                name:
                                  description: |-
                                    Name must match the name of one entry in pod.spec.resourceClaims of
                                    the Pod where this field is used. It makes that resource available
                                    inside a container.
                                  type: string
                                request:
                                  description: |-
                                    Request is the name chosen for a request in the referenced claim.
                                    If empty, everything from the claim is made available, otherwise
                                    only the result of this request.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          limits:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Limits describes the maximum amount of compute resources allowed.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: |-
                              Requests describes the minimum amount of compute resources required.
                              If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                              otherwise to an implementation-defined value. Requests cannot exceed Limits.
                              More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                            type: object
                        type: object
                      restartPolicy:
                        description: |-
                          RestartPolicy defines the restart behavior of individual containers in a pod.
                          This overrides the pod-level restart policy. When this field is not specified,
                          the restart behavior is defined by the Pod's restart policy and the container type.
                          Additionally, setting the RestartPolicy as "Always" for the init container will
                          have the following effect:
                          this init container will be continually restarted on
                          exit until all regular containers have terminated. Once all regular
                          containers have completed, all init containers with restartPolicy "Always"
                          will be shut down. This lifecycle differs from normal init containers and
                          is often referred to as a "sidecar" container. Although this init
                          container still starts in the init container sequence, it does not wait
                          for the container to complete before proceeding to the next init
                          container. Instead, the next init container starts immediately after this
                          init container is started, or after any startupProbe has successfully
                          completed.
                        type: string
                      restartPolicyRules:
                        description: |-
                          Represents a list of rules to be checked to determine if the
                          container should be restarted on exit. The rules are evaluated in
                          order. Once a rule matches a container exit condition, the remaining
                          rules are ignored. If no rule matches the container exit condition,
                          the Container-level restart policy determines the whether the container
                          is restarted or not. Constraints on the rules:
                          - At most 20 rules are allowed.
                          - Rules can have the same action.
                          - Identical rules are not forbidden in validations.
                          When rules are specified, container MUST set RestartPolicy explicitly
                          even it if matches the Pod's RestartPolicy.
                        items:
                          description: ContainerRestartRule describes how a container
                            exit is handled.
                          properties:
                            action:
                              description: |-
                                Specifies the action taken on a container exit if the requirements
                                are satisfied. The only possible value is "Restart" to restart the
                                container.
                              type: string
                            exitCodes:
                              description: Represents the exit codes to check on container
                                exits.
                              properties:
                                operator:
                                  description: |-
                                    Represents the relationship between the container exit code(s) and the
                                    specified values. Possible values are:
                                    - In: the requirement is satisfied if the container exit code is in the
                                      set of specified values.
                                    - NotIn: the requirement is satisfied if the container exit code is
                                      not in the set of specified values.
                                  type: string
                                values:
                                  description: |-
                                    Specifies the set of values to check for container exit codes.
                                    At most 255 elements are allowed.
                                  items:
                                    format: int32
                                    type: integer
                                  type: array
                                  x-kubernetes-list-type: set
                              required:
                              - operator
                              type: object
                          required:
                          - action
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      securityContext:
                        description: |-
                          SecurityContext defines the security options the container should be run with.
                          If set, the fields of SecurityContext override the equivalent fields of PodSecurityContext.
                          More info: https://kubernetes.io/docs/tasks/configure-pod-container/security-context/
                        properties:
                          allowPrivilegeEscalation:
                            description: |-
                              AllowPrivilegeEscalation controls whether a process can gain more
                              privileges than its parent process. This bool directly controls if
                              the no_new_privs flag will be set on the container process.
                              AllowPrivilegeEscalation is true always when the container is:
                              1) run as Privileged
                              2) has CAP_SYS_ADMIN
                              Note that this field cannot be set when spec.os.name is windows.
                            type: boolean
                          appArmorProfile:
                            description: |-
                              appArmorProfile is the AppArmor options to use by this container. If set, this profile
                              overrides the pod's appArmorProfile.
                              Note that this field cannot be set when spec.os.name is windows.
                            properties:
                              localhostProfile:
                                description: |-
                                  localhostProfile indicates a profile loaded on the node that should be used.
                                  The profile must be preconfigured on the node to work.
                                  Must match the loaded name of the profile.
                                  Must be set if and only if type is "Localhost".
                                type: string
                              type:
                                description: |-
                                  type indicates which kind of AppArmor profile will be applied.
                                  Valid options are:
                                    Localhost - a profile pre-loaded on the node.
                                    RuntimeDefault - the container runtime's default profile.
                                    Unconfined - no AppArmor enforcement.
                                type: string
                            required:
                            - type
                            type: object
                          capabilities:
                            description: |-
                              The capabilities to add/drop when running containers.
                              Defaults to the default set of capabilities granted by the container runtime.
                              Note that this field cannot be set when spec.os.name is windows.
                            properties:
                              add:
                                description: Added capabilities
                                items:
                                  description: Capability represent POSIX capabilities
                                    type
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                              drop:
                                description: Removed capabilities
                                items:
                                  description: Capability represent POSIX capabilities
                                    type
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                          privileged:
                            description: |-
                              Run container in privileged mode.
                              Processes in privileged containers are essentially equivalent to root on the host.
                              Defaults to false.
                              Note that this field cannot be set when spec.os.name is windows.
                            type: boolean
                          procMount:
                            description: |-
                              procMount denotes the type of proc mount to use for the containers.
                              The default value is Default which uses the container runtime defaults for
                              readonly paths and masked paths.
                              Note that this field cannot be set when spec.os.name is windows.
                            type: string
                          readOnlyRootFilesystem:
                            description: |-
                              Whether this container has a read-only root filesystem.
                              Default is false.
                              Note that this field cannot be set when spec.os.name is windows.
                            type: boolean
                          runAsGroup:
                            description: |-
                              The GID to run the entrypoint of the container process.
                              Uses runtime default if unset.
                              May also be set in PodSecurityContext.  If set in both SecurityContext and
                              PodSecurityContext, the value specified in SecurityContext takes precedence.
                              Note that this field cannot be set when spec.os.name is windows.
                            format: int64
                            type: integer
                          runAsNonRoot:
                            description: |-
                              Indicates that the container must run as a non-root user.
                              If true, the Kubelet will validate the image at runtime to ensure that it
                              does not run as UID 0 (root) and fail to start the container if it does.
                              If unset or false, no such validation will be performed.
                              May also be set in PodSecurityContext.  If set in both SecurityContext and
                              PodSecurityContext, the value specified in SecurityContext takes precedence.
                            type: boolean
                          runAsUser:
                            description: |-
                              The UID to run the entrypoint of the container process.
                              Defaults to user specified in image metadata if unspecified.
                              May also be set in PodSecurityContext.  If set in both SecurityContext and
                              PodSecurityContext, the value specified in SecurityContext takes precedence.
                              Note that this field cannot be set when spec.os.name is windows.
                            format: int64
                            type: integer
                          seLinuxOptions:
                            description: |-
                              The SELinux context to be applied to the container.
                              If unspecified, the container runtime will allocate a random SELinux context for each
                              container.  May also be set in PodSecurityContext.  If set in both SecurityContext and
                              PodSecurityContext, the value specified in SecurityContext takes precedence.
                              Note that this field cannot be set when spec.os.name is windows.
                            properties:
                              level:
                                description: Level is SELinux level label that applies
                                  to the container.
                                type: string
                              role:
                                description: Role is a SELinux role label that applies
                                  to the container.
                                type: string
                              type:
                                description: Type is a SELinux type label that applies
                                  to the container.
                                type: string
                              user:
                                description: User is a SELinux user label that applies
                                  to the container.
                                type: string
                            type: object
                          seccompProfile:
                            description: |-
                              The seccomp options to use by this container. If seccomp options are
                              provided at both the pod & container level, the container options
                              override the pod options.
                              Note that this field cannot be set when spec.os.name is windows.
                            properties:
                              localhostProfile:
                                description: |-
                                  localhostProfile indicates a profile defined in a file on the node should be used.
                                  The profile must be preconfigured on the node to work.
                                  Must be a descending path, relative to the kubelet's configured seccomp profile location.
                                  Must be set if type is "Localhost". Must NOT be set for any other type.
                                type: string
                              type:
                                description: |-
                                  type indicates which kind of seccomp profile will be applied.
                                  Valid options are:

                                  Localhost - a profile defined in a file on the node should be used.
                                  RuntimeDefault - the container runtime default profile should be used.
                                  Unconfined - no profile should be applied.
                                type: string
                            required:
                            - type
                            type: object
                          windowsOptions:
                            description: |-
                              The Windows specific settings applied to all containers.
                              If unspecified, the options from the PodSecurityContext will be used.
                              If set in both SecurityContext and PodSecurityContext, the value specified in SecurityContext takes precedence.
                              Note that this field cannot be set when spec.os.name is linux.
                            properties:
                              gmsaCredentialSpec:
                                description: |-
                                  GMSACredentialSpec is where the GMSA admission webhook
                                  (https://github.com/kubernetes-sigs/windows-gmsa) inlines the contents of the
                                  GMSA credential spec named by the GMSACredentialSpecName field.
                                type: string
                              gmsaCredentialSpecName:
                                description: GMSACredentialSpecName is the name of
                                  the GMSA credential spec to use.
                                type: string
                              hostProcess:
                                description: |-
                                  HostProcess determines if a container should be run as a 'Host Process' container.
                                  All of a Pod's containers must have the same effective HostProcess value
                                  (it is not allowed to have a mix of HostProcess containers and non-HostProcess containers).
                                  In addition, if HostProcess is true then HostNetwork must also be set to true.
                                type: boolean
                              runAsUserName:
                                description: |-
                                  The UserName in Windows to run the entrypoint of the container process.
                                  Defaults to the user specified in image metadata if unspecified.
                                  May also be set in PodSecurityContext. If set in both SecurityContext and
                                  PodSecurityContext, the value specified in SecurityContext takes precedence.
                                type: string
                            type: object
                        type: object
                      startupProbe:
                        description: |-
                          StartupProbe indicates that the Pod has successfully initialized.
                          If specified, no other probes are executed until this completes successfully.
                          If this probe fails, the Pod will be restarted, just as if the livenessProbe failed.
                          This can be used to provide different probe parameters at the beginning of a Pod's lifecycle,
                          when it might take a long time to load data or warm a cache, than during steady-state operation.
                          This cannot be updated.
                          More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                        properties:
                          exec:
                            description: Exec specifies a command to execute in the
                              container.
                            properties:
                              command:
                                description: |-
                                  Command is the command line to execute inside the container, the working directory for the
                                  command  is root ('/') in the container's filesystem. The command is simply exec'd, it is
                                  not run inside a shell, so traditional shell instructions ('|', etc) won't work. To use
                                  a shell, you need to explicitly call out to that shell.
                                  Exit status of 0 is treated as live/healthy and non-zero is unhealthy.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            type: object
                          failureThreshold:
                            description: |-
                              Minimum consecutive failures for the probe to be considered failed after having succeeded.
                              Defaults to 3. Minimum value is 1.
                            format: int32
                            type: integer
                          grpc:
                            description: GRPC specifies a GRPC HealthCheckRequest.
                            properties:
                              mode:
                                description: |-
                                  mode specifies the connection mode for the gRPC health probe.
                                  Set to "TLS" to use TLS without certificate verification.
                                  Set to "Plaintext" to use a plaintext (insecure) connection explicitly.
                                  If not specified, the probe uses a plaintext (insecure) connection.
                                type: string
                              port:
                                description: Port number of the gRPC service. Number
                                  must be in the range 1 to 65535.
                                format: int32
                                type: integer
                              service:
                                default: ""
                                description: |-
                                  Service is the name of the service to place in the gRPC HealthCheckRequest
                                  (see https://github.com/grpc/grpc/blob/master/doc/health-checking.md).

                                  If this is not specified, the default behavior is defined by gRPC.
                                type: string
                            required:
                            - port
                            type: object
                          httpGet:
                            description: HTTPGet specifies an HTTP GET request to
                              perform.
                            properties:
                              host:
                                description: |-
                                  Host name to connect to, defaults to the pod IP. You probably want to set
                                  "Host" in httpHeaders instead.
                                type: string
                              httpHeaders:
                                description: Custom headers to set in the request.
                                  HTTP allows repeated headers.
                                items:
                                  description: HTTPHeader describes a custom header
                                    to be used in HTTP probes
                                  properties:
                                    name:
                                      description: |-
                                        The header field name.
                                        This will be canonicalized upon output, so case-variant names will be understood as the same header.
                                      type: string
                                    value:
                                      description: The header field value
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                                x-kubernetes-list-type: atomic
                              path:
                                description: Path to access on the HTTP server.
                                type: string
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  Name or number of the port to access on the container.
                                  Number must be in the range 1 to 65535.
                                  Name must be an IANA_SVC_NAME.
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  Protocol selects the wire protocol for the probe connection.
                                  Nil defaults to HTTP/1.1.
                                type: string
                              scheme:
                                description: |-
                                  Scheme to use for connecting to the host.
                                  Defaults to HTTP.
                                type: string
                            required:
                            - port
                            type: object
                          initialDelaySeconds:
                            description: |-
                              Number of seconds after the container has started before liveness probes are initiated.
                              More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                            format: int32
                            type: integer
                          periodSeconds:
                            description: |-
                              How often (in seconds) to perform the probe.
                              Default to 10 seconds. Minimum value is 1.
                            format: int32
                            type: integer
                          successThreshold:
                            description: |-
                              Minimum consecutive successes for the probe to be considered successful after having failed.
                              Defaults to 1. Must be 1 for liveness and startup. Minimum value is 1.
                            format: int32
                            type: integer
                          tcpSocket:
                            description: TCPSocket specifies a connection to a TCP
                              port.
                            properties:
                              host:
                                description: 'Optional: Host name to connect to, defaults
                                  to the pod IP.'
                                type: string
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  Number or name of the port to access on the container.
                                  Number must be in the range 1 to 65535.
                                  Name must be an IANA_SVC_NAME.
                                x-kubernetes-int-or-string: true
                            required:
                            - port
                            type: object
                          terminationGracePeriodSeconds:
                            description: |-
                              Optional duration in seconds the pod needs to terminate gracefully upon probe failure.
                              The grace period is the duration in seconds after the processes running in the pod are sent
                              a termination signal and the time when the processes are forcibly halted with a kill signal.
                              Set this value longer than the expected cleanup time for your process.
                              If this value is nil, the pod's terminationGracePeriodSeconds will be used. Otherwise, this
                              value overrides the value provided by the pod spec.
                              Value must be non-negative integer. The value zero indicates stop immediately via
                              the kill signal (no opportunity to shut down).
                              This is a beta field and requires enabling ProbeTerminationGracePeriod feature gate.
                              Minimum value is 1. spec.terminationGracePeriodSeconds is used if unset.
                            format: int64
                            type: integer
                          timeoutSeconds:
                            description: |-
                              Number of seconds after which the probe times out.
                              Defaults to 1 second. Minimum value is 1.
                              More info: https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle#container-probes
                            format: int32
                            type: integer
                        type: object
                      stdin:
                        description: |-
                          Whether this container should allocate a buffer for stdin in the container runtime. If this
                          is not set, reads from stdin in the container will always result in EOF.
                          Default is false.
                        type: boolean
                      stdinOnce:
                        description: |-
                          Whether the container runtime should close the stdin channel after it has been opened by
                          a single attach. When stdin is true the stdin stream will remain open across multiple attach
                          sessions. If stdinOnce is set to true, stdin is opened on container start, is empty until the
                          first client attaches to stdin, and then remains open and accepts data until the client disconnects,
                          at which time stdin is closed and remains closed until the container is restarted. If this
                          flag is false, a container processes that reads from stdin will never receive an EOF.
                          Default is false
                        type: boolean
                      terminationMessagePath:
                        description: |-
                          Optional: Path at which the file to which the container's termination message
                          will be written is mounted into the container's filesystem.
                          Message written is intended to be brief final status, such as an assertion failure message.
                          Will be truncated by the node if greater than 4096 bytes. The total message length across
                          all containers will be limited to 12kb.
                          Defaults to /dev/termination-log.
                          Cannot be updated.
                        type: string
                      terminationMessagePolicy:
                        description: |-
                          Indicate how the termination message should be populated. File will use the contents of
                          terminationMessagePath to populate the container status message on both success and failure.
                          FallbackToLogsOnError will use the last chunk of container log output if the termination
                          message file is empty and the container exited with an error.
                          The log output is limited to 2048 bytes or 80 lines, whichever is smaller.
                          Defaults to File.
                          Cannot be updated.
                        type: string
                      tty:
                        description: |-
                          Whether this container should allocate a TTY for itself, also requires 'stdin' to be true.
                          Default is false.
                        type: boolean
                      volumeDevices:
                        description: volumeDevices is the list of block devices to
                          be used by the container.
                        items:
                          description: volumeDevice describes a mapping of a raw block
                            device within a container.
                          properties:
                            devicePath:
                              description: devicePath is the path inside of the container
                                that the device will be mapped to.
                              type: string
                            name:
                              description: name must match the name of a persistentVolumeClaim
                                in the pod
                              type: string
                          required:
                          - devicePath
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - devicePath
                        x-kubernetes-list-type: map
                      volumeMounts:
                        description: |-
                          Pod volumes to mount into the container's filesystem.
                          Cannot be updated.
                        items:
                          description: VolumeMount describes a mounting of a Volume
                            within a container.
                          properties:
                            bindMountOptions:
                              description: |-
                                bindMountOptions is the list of additional bind mount options to apply when
                                mounting this volume into the container. Allowed values are noexec,
                                nodev, and nosuid. These are Linux mount options and have no effect on
                                Windows nodes.
                                This field is not supported with image volumes.
                                This is an alpha field and requires enabling the VolumeBindMountOptions feature gate.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: set
                            mountPath:
                              description: Path within the container at which the
                                volume should be mounted.
                              type: string
                            mountPropagation:
                              description: |-
                                mountPropagation determines how mounts are propagated from the host
                                to container and the other way around.
                                When not set, MountPropagationNone is used.
                                This field is beta in 1.10.
                                When RecursiveReadOnly is set to IfPossible or to Enabled, MountPropagation must be None or unspecified
                                (which defaults to None).
                              type: string
                            name:
                              description: This must match the Name of a Volume.
                              type: string
                            readOnly:
                              description: |-
                                Mounted read-only if true, read-write otherwise (false or unspecified).
                                Defaults to false.
                              type: boolean
                            recursiveReadOnly:
                              description: |-
                                RecursiveReadOnly specifies whether read-only mounts should be handled
                                recursively.

                                If ReadOnly is false, this field has no meaning and must be unspecified.

                                If ReadOnly is true, and this field is set to Disabled, the mount is not made
                                recursively read-only.  If this field is set to IfPossible, the mount is made
                                recursively read-only, if it is supported by the container runtime.  If this
                                field is set to Enabled, the mount is made recursively read-only if it is
                                supported by the container runtime, otherwise the pod will not be started and
                                an error will be generated to indicate the reason.

                                If this field is set to IfPossible or Enabled, MountPropagation must be set to
                                None (or be unspecified, which defaults to None).

                                If this field is not specified, it is treated as an equivalent of Disabled.
                              type: string
                            subPath:
                              description: |-
                                Path within the volume from which the container's volume should be mounted.
                                Defaults to "" (volume's root).
                              type: string
                            subPathExpr:
                              description: |-
                                Expanded path within the volume from which the container's volume should be mounted.
                                Behaves similarly to SubPath but environment variable references $(VAR_NAME) are expanded using the container's environment.
                                Defaults to "" (volume's root).
                                SubPathExpr and SubPath are mutually exclusive.
                              type: string
                          required:
                          - mountPath
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - mountPath
                        x-kubernetes-list-type: map
                      workingDir:
                        description: |-
                          Container's working directory.
                          If not specified, the container runtime's default will be used, which
                          might be configured in the container image.
                          Cannot be updated.
                        type: string
                    required:
                    - name
                    type: object
                  volumes:
                    description: |-
                      volumes lists every volume that it mounts.

                      Where a pod already has a volume of that name, the pod's own is kept and the container mounts it.
                    items:
                      description: Volume represents a named volume in a pod that
                        may be accessed by any container in the pod.
                      properties:
                        awsElasticBlockStore:
                          description: |-
                            awsElasticBlockStore represents an AWS Disk resource that is attached to a
                            kubelet's host machine and then exposed to the pod.
                            Deprecated: AWSElasticBlockStore is deprecated. All operations for the in-tree
                            awsElasticBlockStore type are redirected to the ebs.csi.aws.com CSI driver.
                            More info: https://kubernetes.io/docs/concepts/storage/volumes#awselasticblockstore
                          properties:
                            fsType:
                              description: |-
                                fsType is the filesystem type of the volume that you want to mount.
                                Tip: Ensure that the filesystem type is supported by the host operating system.
                                Examples: "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#awselasticblockstore
                              type: string
                            partition:
                              description: |-
                                partition is the partition in the volume that you want to mount.
                                If omitted, the default is to mount by volume name.
                                Examples: For volume /dev/sda1, you specify the partition as "1".
                                Similarly, the volume partition for /dev/sda is "0" (or you can leave the property empty).
                              format: int32
                              type: integer
                            readOnly:
                              description: |-
                                readOnly value true will force the readOnly setting in VolumeMounts.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#awselasticblockstore
                              type: boolean
                            volumeID:
                              description: |-
                                volumeID is unique ID of the persistent disk resource in AWS (Amazon EBS volume).
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#awselasticblockstore
                              type: string
                          required:
                          - volumeID
                          type: object
                        azureDisk:
                          description: |-
                            azureDisk represents an Azure Data Disk mount on the host and bind mount to the pod.
                            Deprecated: AzureDisk is deprecated. All operations for the in-tree azureDisk type
                            are redirected to the disk.csi.azure.com CSI driver.
                          properties:
                            cachingMode:
                              description: 'cachingMode is the Host Caching mode:
                                None, Read Only, Read Write.'
                              type: string
                            diskName:
                              description: diskName is the Name of the data disk in
                                the blob storage
                              type: string
                            diskURI:
                              description: diskURI is the URI of data disk in the
                                blob storage
                              type: string
                            fsType:
                              default: ext4
                              description: |-
                                fsType is Filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                              type: string
                            kind:
                              description: 'kind expected values are Shared: multiple
                                blob disks per storage account  Dedicated: single
                                blob disk per storage account  Managed: azure managed
                                data disk (only in managed availability set). defaults
                                to shared'
                              type: string
                            readOnly:
                              default: false
                              description: |-
                                readOnly Defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                          required:
                          - diskName
                          - diskURI
                          type: object
                        azureFile:
                          description: |-
                            azureFile represents an Azure File Service mount on the host and bind mount to the pod.
                            Deprecated: AzureFile is deprecated. All operations for the in-tree azureFile type
                            are redirected to the file.csi.azure.com CSI driver.
                          properties:
                            readOnly:
                              description: |-
                                readOnly defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                            secretName:
                              description: secretName is the  name of secret that
                                contains Azure Storage Account Name and Key
                              type: string
                            shareName:
                              description: shareName is the azure share Name
                              type: string
                          required:
                          - secretName
                          - shareName
                          type: object
                        cephfs:
                          description: |-
                            cephFS represents a Ceph FS mount on the host that shares a pod's lifetime.
                            Deprecated: CephFS is deprecated and the in-tree cephfs type is no longer supported.
                          properties:
                            monitors:
                              description: |-
                                monitors is Required: Monitors is a collection of Ceph monitors
                                More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            path:
                              description: 'path is Optional: Used as the mounted
                                root, rather than the full Ceph tree, default is /'
                              type: string
                            readOnly:
                              description: |-
                                readOnly is Optional: Defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                                More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it
                              type: boolean
                            secretFile:
                              description: |-
                                secretFile is Optional: SecretFile is the path to key ring for User, default is /etc/ceph/user.secret
                                More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it
                              type: string
                            secretRef:
                              description: |-
                                secretRef is Optional: SecretRef is reference to the authentication secret for User, default is empty.
                                More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            user:
                              description: |-
                                user is optional: User is the rados user name, default is admin
                                More info: https://examples.k8s.io/volumes/cephfs/README.md#how-to-use-it
                              type: string
                          required:
                          - monitors
                          type: object
                        cinder:
                          description: |-
                            cinder represents a cinder volume attached and mounted on kubelets host machine.
                            Deprecated: Cinder is deprecated. All operations for the in-tree cinder type
                            are redirected to the cinder.csi.openstack.org CSI driver.
                            More info: https://examples.k8s.io/mysql-cinder-pd/README.md
                          properties:
                            fsType:
                              description: |-
                                fsType is the filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Examples: "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                                More info: https://examples.k8s.io/mysql-cinder-pd/README.md
                              type: string
                            readOnly:
                              description: |-
                                readOnly defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                                More info: https://examples.k8s.io/mysql-cinder-pd/README.md
                              type: boolean
                            secretRef:
                              description: |-
                                secretRef is optional: points to a secret object containing parameters used to connect
                                to OpenStack.
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            volumeID:
                              description: |-
                                volumeID used to identify the volume in cinder.
                                More info: https://examples.k8s.io/mysql-cinder-pd/README.md
                              type: string
                          required:
                          - volumeID
                          type: object
                        configMap:
                          description: configMap represents a configMap that should
                            populate this volume
                          properties:
                            defaultMode:
                              description: |-
                                defaultMode is optional: mode bits used to set permissions on created files by default.
                                Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                Defaults to 0644.
                                Directories within the path are not affected by this setting.
                                This might be in conflict with other options that affect the file
                                mode, like fsGroup, and the result can be other mode bits set.
                              format: int32
                              type: integer
                            defaultUser:
                              description: |-
                                defaultUser is Optional: The owner UID of the created files by default.
                                The defaultUser field is only used as a fallback when the item-level user field is unset.
                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                              format: int64
                              type: integer
                            items:
                              description: |-
                                items if unspecified, each key-value pair in the Data field of the referenced
                                ConfigMap will be projected into the volume as a file whose name is the
                                key and content is the value. If specified, the listed keys will be
                                projected into the specified paths, and unlisted keys will not be
                                present. If a key is specified which is not present in the ConfigMap,
                                the volume setup will error unless it is marked optional. Paths must be
                                relative and may not contain the '..' path or start with '..'.
                              items:
                                description: Maps a string key to a path within a
                                  volume.
                                properties:
                                  key:
                                    description: key is the key to project.
                                    type: string
                                  mode:
                                    description: |-
                                      mode is Optional: mode bits used to set permissions on this file.
                                      Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                      YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                      If not specified, the volume defaultMode will be used.
                                      This might be in conflict with other options that affect the file
                                      mode, like fsGroup, and the result can be other mode bits set.
                                    format: int32
                                    type: integer
                                  path:
                                    description: |-
                                      path is the relative path of the file to map the key to.
                                      May not be an absolute path.
                                      May not contain the path element '..'.
                                      May not start with the string '..'.
                                    type: string
                                  user:
                                    description: |-
                                      user is Optional: The owner UID of the created file.
                                      If specified, the item-level user field takes precedence over defaultUser.
                                      (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                    format: int64
                                    type: integer
                                required:
                                - key
                                - path
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: optional specify whether the ConfigMap
                                or its keys must be defined
                              type: boolean
                          type: object
                          x-kubernetes-map-type: atomic
                        csi:
                          description: csi (Container Storage Interface) represents
                            ephemeral storage that is handled by certain external
                            CSI drivers.
                          properties:
                            driver:
                              description: |-
                                driver is the name of the CSI driver that handles this volume.
                                Consult with your admin for the correct name as registered in the cluster.
                              type: string
                            fsType:
                              description: |-
                                fsType to mount. Ex. "ext4", "xfs", "ntfs".
                                If not provided, the empty value is passed to the associated CSI driver
                                which will determine the default filesystem to apply.
                              type: string
                            nodePublishSecretRef:
                              description: |-
                                nodePublishSecretRef is a reference to the secret object containing
                                sensitive information to pass to the CSI driver to complete the CSI
                                NodePublishVolume and NodeUnpublishVolume calls.
                                This field is optional, and  may be empty if no secret is required. If the
                                secret object contains more than one secret, all secret references are passed.
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            readOnly:
                              description: |-
                                readOnly specifies a read-only configuration for the volume.
                                Defaults to false (read/write).
                              type: boolean
                            volumeAttributes:
                              additionalProperties:
                                type: string
                              description: |-
                                volumeAttributes stores driver-specific properties that are passed to the CSI
                                driver. Consult your driver's documentation for supported values.
                              type: object
                          required:
                          - driver
                          type: object
                        downwardAPI:
                          description: downwardAPI represents downward API about the
                            pod that should populate this volume
                          properties:
                            defaultMode:
                              description: |-
                                Optional: mode bits to use on created files by default. Must be a
                                Optional: mode bits used to set permissions on created files by default.
                                Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                Defaults to 0644.
                                Directories within the path are not affected by this setting.
                                This might be in conflict with other options that affect the file
                                mode, like fsGroup, and the result can be other mode bits set.
                              format: int32
                              type: integer
                            defaultUser:
                              description: |-
                                defaultUser is Optional: The owner UID of the created files by default.
                                The defaultUser field is only used as a fallback when the item-level user field is unset.
                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                              format: int64
                              type: integer
                            items:
                              description: Items is a list of downward API volume
                                file
                              items:
                                description: DownwardAPIVolumeFile represents information
                                  to create the file containing the pod field
                                properties:
                                  fieldRef:
                                    description: 'Required: Selects a field of the
                                      pod: only annotations, labels, name, namespace
                                      and uid are supported.'
                                    properties:
                                      apiVersion:
                                        description: Version of the schema the FieldPath
                                          is written in terms of, defaults to "v1".
                                        type: string
                                      fieldPath:
                                        description: Path of the field to select in
                                          the specified API version.
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  mode:
                                    description: |-
                                      Optional: mode bits used to set permissions on this file, must be an octal value
                                      between 0000 and 0777 or a decimal value between 0 and 511.
                                      YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                      If not specified, the volume defaultMode will be used.
                                      This might be in conflict with other options that affect the file
                                      mode, like fsGroup, and the result can be other mode bits set.
                                    format: int32
                                    type: integer
                                  path:
                                    description: 'Required: Path is  the relative
                                      path name of the file to be created. Must not
                                      be absolute or contain the ''..'' path. Must
                                      be utf-8 encoded. The first item of the relative
                                      path must not start with ''..'''
                                    type: string
                                  resourceFieldRef:
                                    description: |-
                                      Selects a resource of the container: only resources limits and requests
                                      (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported.
                                    properties:
                                      containerName:
                                        description: 'Container name: required for
                                          volumes, optional for env vars'
                                        type: string
                                      divisor:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        description: Specifies the output format of
                                          the exposed resources, defaults to "1"
                                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        description: 'Required: resource to select'
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  user:
                                    description: |-
                                      user is Optional: The owner UID of the created file.
                                      If specified, the item-level user field takes precedence over defaultUser.
                                      (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                    format: int64
                                    type: integer
                                required:
                                - path
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        emptyDir:
                          description: |-
                            emptyDir represents a temporary directory that shares a pod's lifetime.
                            More info: https://kubernetes.io/docs/concepts/storage/volumes#emptydir
                          properties:
                            medium:
                              description: |-
                                medium represents what type of storage medium should back this directory.
                                The default is "" which means to use the node's default medium.
                                Must be an empty string (default) or Memory.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#emptydir
                              type: string
                            mode:
                              description: |-
                                mode specifies the permission bits for the emptyDir directory, in numeric
                                notation (e.g., 0755, 01777). Must be a value between 0000 and 01777.
                                If not specified, defaults to 0777.
                                This might be in conflict with other options that affect the file
                                mode, like fsGroup. If fsGroup is specified, the fsGroup permissions
                                will override the mode specified here.
                                This field has no effect on Windows.
                                This field is alpha and requires EmptyDirVolumeMode featuregate to be enabled.
                              format: int32
                              type: integer
                            sizeLimit:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                sizeLimit is the total amount of local storage required for this EmptyDir volume.
                                The size limit is also applicable for memory medium.
                                The maximum usage on memory medium EmptyDir would be the minimum value between
                                the SizeLimit specified here and the sum of memory limits of all containers in a pod.
                                The default is nil which means that the limit is undefined.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#emptydir
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                          type: object
                        ephemeral:
                          description: |-
                            ephemeral represents a volume that is handled by a cluster storage driver.
                            The volume's lifecycle is tied to the pod that defines it - it will be created before the pod starts,
                            and deleted when the pod is removed.

                            Use this if:
                            a) the volume is only needed while the pod runs,
                            b) features of normal volumes like restoring from snapshot or capacity
                               tracking are needed,
                            c) the storage driver is specified through a storage class, and
                            d) the storage driver supports dynamic volume provisioning through
                               a PersistentVolumeClaim (see EphemeralVolumeSource for more
                               information on the connection between this volume type
                               and PersistentVolumeClaim).

                            Use PersistentVolumeClaim or one of the vendor-specific
                            APIs for volumes that persist for longer than the lifecycle
                            of an individual pod.

                            Use CSI for light-weight local ephemeral volumes if the CSI driver is meant to
                            be used that way - see the documentation of the driver for
                            more information.

                            A pod can use both types of ephemeral volumes and
                            persistent volumes at the same time.
                          properties:
                            volumeClaimTemplate:
                              description: |-
                                Will be used to create a stand-alone PVC to provision the volume.
                                The pod in which this EphemeralVolumeSource is embedded will be the
                                owner of the PVC, i.e. the PVC will be deleted together with the
                                pod.  The name of the PVC will be `<pod name>-<volume name>` where
                                `<volume name>` is the name from the `PodSpec.Volumes` array
                                entry. Pod validation will reject the pod if the concatenated name
                                is not valid for a PVC (for example, too long).

                                An existing PVC with that name that is not owned by the pod
                                will *not* be used for the pod to avoid using an unrelated
                                volume by mistake. Starting the pod is then blocked until
                                the unrelated PVC is removed. If such a pre-created PVC is
                                meant to be used by the pod, the PVC has to updated with an
                                owner reference to the pod once the pod exists. Normally
                                this should not be necessary, but it may be useful when
                                manually reconstructing a broken cluster.

                                This field is read-only and no changes will be made by Kubernetes
                                to the PVC after it has been created.

                                Required, must not be nil.
                              properties:
                                metadata:
                                  description: |-
                                    May contain labels and annotations that will be copied into the PVC
                                    when creating it. No other fields are allowed and will be rejected during
                                    validation.
                                  type: object
                                spec:
                                  description: |-
                                    The specification for the PersistentVolumeClaim. The entire content is
                                    copied unchanged into the PVC that gets created from this
                                    template. The same fields as in a PersistentVolumeClaim
                                    are also valid here.
                                  properties:
                                    accessModes:
                                      description: |-
                                        accessModes contains the desired access modes the volume should have.
                                        More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#access-modes-1
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    dataSource:
                                      description: |-
                                        dataSource field can be used to specify either:
                                        * An existing VolumeSnapshot object (snapshot.storage.k8s.io/VolumeSnapshot)
                                        * An existing PVC (PersistentVolumeClaim)
                                        If the provisioner or an external controller can support the specified data source,
                                        it will create a new volume based on the contents of the specified data source.
                                        dataSource contents will be copied to dataSourceRef, and dataSourceRef contents will be
                                        copied to dataSource when dataSourceRef.namespace is not specified.
                                        If the namespace is specified, then dataSourceRef will not be copied to dataSource.
                                      properties:
                                        apiGroup:
                                          description: |-
                                            APIGroup is the group for the resource being referenced.
                                            If APIGroup is not specified, the specified Kind must be in the core API group.
                                            For any other third-party types, APIGroup is required.
                                          type: string
                                        kind:
                                          description: Kind is the type of resource
                                            being referenced
                                          type: string
                                        name:
                                          description: Name is the name of resource
                                            being referenced
                                          type: string
                                      required:
                                      - kind
                                      - name
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    dataSourceRef:
                                      description: |-
                                        dataSourceRef specifies the object from which to populate the volume with data, if a non-empty
                                        volume is desired. This may be any object from a non-empty API group (non
                                        core object) or a PersistentVolumeClaim object.
                                        When this field is specified, volume binding will only succeed if the type of
                                        the specified object matches some installed volume populator or dynamic
                                        provisioner.
                                        This field will replace the functionality of the dataSource field and as such
                                        if both fields are non-empty, they must have the same value. For backwards
                                        compatibility, when namespace isn't specified in dataSourceRef,
                                        both fields (dataSource and dataSourceRef) will be set to the same
                                        value automatically if one of them is empty and the other is non-empty.
                                        When namespace is specified in dataSourceRef,
                                        dataSource isn't set to the same value and must be empty.
                                        There are three important differences between dataSource and dataSourceRef:
                                        * While dataSource only allows two specific types of objects, dataSourceRef
                                          allows any non-core object, as well as PersistentVolumeClaim objects.
                                        * While dataSource ignores disallowed values (dropping them), dataSourceRef
                                          preserves all values, and generates an error if a disallowed value is
                                          specified.
                                        * While dataSource only allows local objects, dataSourceRef allows objects
                                          in any namespaces.
                                        (Alpha) Using the namespace field of dataSourceRef requires the CrossNamespaceVolumeDataSource feature gate to be enabled.
                                      properties:
                                        apiGroup:
                                          description: |-
                                            APIGroup is the group for the resource being referenced.
                                            If APIGroup is not specified, the specified Kind must be in the core API group.
                                            For any other third-party types, APIGroup is required.
                                          type: string
                                        kind:
                                          description: Kind is the type of resource
                                            being referenced
                                          type: string
                                        name:
                                          description: Name is the name of resource
                                            being referenced
                                          type: string
                                        namespace:
                                          description: |-
                                            Namespace is the namespace of resource being referenced
                                            Note that when a namespace is specified, a gateway.networking.k8s.io/ReferenceGrant object is required in the referent namespace to allow that namespace's owner to accept the reference. See the ReferenceGrant documentation for details.
                                            (Alpha) This field requires the CrossNamespaceVolumeDataSource feature gate to be enabled.
                                          type: string
                                      required:
                                      - kind
                                      - name
                                      type: object
                                    resources:
                                      description: |-
                                        resources represents the minimum resources the volume should have.
                                        Users are allowed to specify resource requirements
                                        that are lower than previous value but must still be higher than capacity recorded in the
                                        status field of the claim.
                                        More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#resources
                                      properties:
                                        limits:
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                            x-kubernetes-int-or-string: true
                                          description: |-
                                            Limits describes the maximum amount of compute resources allowed.
                                            More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                                          type: object
                                        requests:
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                            x-kubernetes-int-or-string: true
                                          description: |-
                                            Requests describes the minimum amount of compute resources required.
                                            If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                                            otherwise to an implementation-defined value. Requests cannot exceed Limits.
                                            More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                                          type: object
                                      type: object
                                    selector:
                                      description: selector is a label query over
                                        volumes to consider for binding.
                                      properties:
                                        matchExpressions:
                                          description: matchExpressions is a list
                                            of label selector requirements. The requirements
                                            are ANDed.
                                          items:
                                            description: |-
                                              A label selector requirement is a selector that contains values, a key, and an operator that
                                              relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key
                                                  that the selector applies to.
                                                type: string
                                              operator:
                                                description: |-
                                                  operator represents a key's relationship to a set of values.
                                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: |-
                                                  values is an array of string values. If the operator is In or NotIn,
                                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                  the values array must be empty. This array is replaced during a strategic
                                                  merge patch.
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: |-
                                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    storageClassName:
                                      description: |-
                                        storageClassName is the name of the StorageClass required by the claim.
                                        More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#class-1
                                      type: string
                                    volumeAttributesClassName:
                                      description: |-
                                        volumeAttributesClassName may be used to set the VolumeAttributesClass used by this claim.
                                        If specified, the CSI driver will create or update the volume with the attributes defined
                                        in the corresponding VolumeAttributesClass. This has a different purpose than storageClassName,
                                        it can be changed after the claim is created. An empty string or nil value indicates that no
                                        VolumeAttributesClass will be applied to the claim. If the claim enters an Infeasible error state,
                                        this field can be reset to its previous value (including nil) to cancel the modification.
                                        If the resource referred to by volumeAttributesClass does not exist, this PersistentVolumeClaim will be
                                        set to a Pending state, as reflected by the modifyVolumeStatus field, until such as a resource
                                        exists.
                                        More info: https://kubernetes.io/docs/concepts/storage/volume-attributes-classes/
                                      type: string
                                    volumeMode:
                                      description: |-
                                        volumeMode defines what type of volume is required by the claim.
                                        Value of Filesystem is implied when not included in claim spec.
                                      type: string
                                    volumeName:
                                      description: volumeName is the binding reference
                                        to the PersistentVolume backing this claim.
                                      type: string
                                  type: object
                              required:
                              - spec
                              type: object
                          type: object
                        fc:
                          description: fc represents a Fibre Channel resource that
                            is attached to a kubelet's host machine and then exposed
                            to the pod.
                          properties:
                            fsType:
                              description: |-
                                fsType is the filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                              type: string
                            lun:
                              description: 'lun is Optional: FC target lun number'
                              format: int32
                              type: integer
                            readOnly:
                              description: |-
                                readOnly is Optional: Defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                            targetWWNs:
                              description: 'targetWWNs is Optional: FC target worldwide
                                names (WWNs)'
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            wwids:
                              description: |-
                                wwids Optional: FC volume world wide identifiers (wwids)
                                Either wwids or combination of targetWWNs and lun must be set, but not both simultaneously.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        flexVolume:
                          description: |-
                            flexVolume represents a generic volume resource that is
                            provisioned/attached using an exec based plugin.
                            Deprecated: FlexVolume is deprecated. Consider using a CSIDriver instead.
                          properties:
                            driver:
                              description: driver is the name of the driver to use
                                for this volume.
                              type: string
                            fsType:
                              description: |-
                                fsType is the filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs". The default filesystem depends on FlexVolume script.
                              type: string
                            options:
                              additionalProperties:
                                type: string
                              description: 'options is Optional: this field holds
                                extra command options if any.'
                              type: object
                            readOnly:
                              description: |-
                                readOnly is Optional: defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                            secretRef:
                              description: |-
                                secretRef is Optional: secretRef is reference to the secret object containing
                                sensitive information to pass to the plugin scripts. This may be
                                empty if no secret object is specified. If the secret object
                                contains more than one secret, all secrets are passed to the plugin
                                scripts.
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - driver
                          type: object
                        flocker:
                          description: |-
                            flocker represents a Flocker volume attached to a kubelet's host machine. This depends on the Flocker control service being running.
                            Deprecated: Flocker is deprecated and the in-tree flocker type is no longer supported.
                          properties:
                            datasetName:
                              description: |-
                                datasetName is Name of the dataset stored as metadata -> name on the dataset for Flocker
                                should be considered as deprecated
                              type: string
                            datasetUUID:
                              description: datasetUUID is the UUID of the dataset.
                                This is unique identifier of a Flocker dataset
                              type: string
                          type: object
                        gcePersistentDisk:
                          description: |-
                            gcePersistentDisk represents a GCE Disk resource that is attached to a
                            kubelet's host machine and then exposed to the pod.
                            Deprecated: GCEPersistentDisk is deprecated. All operations for the in-tree
                            gcePersistentDisk type are redirected to the pd.csi.storage.gke.io CSI driver.
                            More info: https://kubernetes.io/docs/concepts/storage/volumes#gcepersistentdisk
                          properties:
                            fsType:
                              description: |-
                                fsType is filesystem type of the volume that you want to mount.
                                Tip: Ensure that the filesystem type is supported by the host operating system.
                                Examples: "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#gcepersistentdisk
                              type: string
                            partition:
                              description: |-
                                partition is the partition in the volume that you want to mount.
                                If omitted, the default is to mount by volume name.
                                Examples: For volume /dev/sda1, you specify the partition as "1".
                                Similarly, the volume partition for /dev/sda is "0" (or you can leave the property empty).
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#gcepersistentdisk
                              format: int32
                              type: integer
                            pdName:
                              description: |-
                                pdName is unique name of the PD resource in GCE. Used to identify the disk in GCE.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#gcepersistentdisk
                              type: string
                            readOnly:
                              description: |-
                                readOnly here will force the ReadOnly setting in VolumeMounts.
                                Defaults to false.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#gcepersistentdisk
                              type: boolean
                          required:
                          - pdName
                          type: object
                        gitRepo:
                          description: |-
                            gitRepo represents a git repository at a particular revision.
                            Deprecated: GitRepo is deprecated. To provision a container with a git repo, mount an
                            EmptyDir into an InitContainer that clones the repo using git, then mount the EmptyDir
                            into the Pod's container.
                          properties:
                            directory:
                              description: |-
                                directory is the target directory name.
                                Must not contain or start with '..'.  If '.' is supplied, the volume directory will be the
                                git repository.  Otherwise, if specified, the volume will contain the git repository in
                                the subdirectory with the given name.
                              type: string
                            repository:
                              description: repository is the URL
                              type: string
                            revision:
                              description: revision is the commit hash for the specified
                                revision.
                              type: string
                          required:
                          - repository
                          type: object
                        glusterfs:
                          description: |-
                            glusterfs represents a Glusterfs mount on the host that shares a pod's lifetime.
                            Deprecated: Glusterfs is deprecated and the in-tree glusterfs type is no longer supported.
                          properties:
                            endpoints:
                              description: endpoints is the endpoint name that details
                                Glusterfs topology.
                              type: string
                            path:
                              description: |-
                                path is the Glusterfs volume path.
                                More info: https://examples.k8s.io/volumes/glusterfs/README.md#create-a-pod
                              type: string
                            readOnly:
                              description: |-
                                readOnly here will force the Glusterfs volume to be mounted with read-only permissions.
                                Defaults to false.
                                More info: https://examples.k8s.io/volumes/glusterfs/README.md#create-a-pod
                              type: boolean
                          required:
                          - endpoints
                          - path
                          type: object
                        hostPath:
                          description: |-
                            hostPath represents a pre-existing file or directory on the host
                            machine that is directly exposed to the container. This is generally
                            used for system agents or other privileged things that are allowed
                            to see the host machine. Most containers will NOT need this.
                            More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath
                          properties:
                            path:
                              description: |-
                                path of the directory on the host.
                                If the path is a symlink, it will follow the link to the real path.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath
                              type: string
                            type:
                              description: |-
                                type for HostPath Volume
                                Defaults to ""
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#hostpath
                              type: string
                          required:
                          - path
                          type: object
                        image:
                          description: |-
                            image represents an OCI object (a container image or artifact) pulled and mounted on the kubelet's host machine.
                            The volume is resolved at pod startup depending on which PullPolicy value is provided:

                            - Always: the kubelet always attempts to pull the reference. Container creation will fail If the pull fails.
                            - Never: the kubelet never pulls the reference and only uses a local image or artifact. Container creation will fail if the reference isn't present.
                            - IfNotPresent: the kubelet pulls if the reference isn't already present on disk. Container creation will fail if the reference isn't present and the pull fails.

                            The volume gets re-resolved if the pod gets deleted and recreated, which means that new remote content will become available on pod recreation.
                            A failure to resolve or pull the image during pod startup will block containers from starting and may add significant latency. Failures will be retried using normal volume backoff and will be reported on the pod reason and message.
                            The types of objects that may be mounted by this volume are defined by the container runtime implementation on a host machine and at minimum must include all valid types supported by the container image field.
                            The OCI object gets mounted in a single directory (spec.containers[*].volumeMounts.mountPath) by merging the manifest layers in the same way as for container images.
                            The volume will be mounted read-only (ro).
                            Sub path mounts for containers are not supported (spec.containers[*].volumeMounts.subpath) before 1.33.
                            The field spec.securityContext.fsGroupChangePolicy has no effect on this volume type.
                          properties:
                            pullPolicy:
                              description: |-
                                Policy for pulling OCI objects. Possible values are:
                                Always: the kubelet always attempts to pull the reference. Container creation will fail If the pull fails.
                                Never: the kubelet never pulls the reference and only uses a local image or artifact. Container creation will fail if the reference isn't present.
                                IfNotPresent: the kubelet pulls if the reference isn't already present on disk. Container creation will fail if the reference isn't present and the pull fails.
                                Defaults to Always if :latest tag is specified, or IfNotPresent otherwise.
                              type: string
                            reference:
                              description: |-
                                Required: Image or artifact reference to be used.
                                Behaves in the same way as pod.spec.containers[*].image.
                                Pull secrets will be assembled in the same way as for the container image by looking up node credentials, SA image pull secrets, and pod spec image pull secrets.
                                More info: https://kubernetes.io/docs/concepts/containers/images
                                This field is optional to allow higher level config management to default or override
                                container images in workload controllers like Deployments and StatefulSets.
                              type: string
                          type: object
                        iscsi:
                          description: |-
                            iscsi represents an ISCSI Disk resource that is attached to a
                            kubelet's host machine and then exposed to the pod.
                            More info: https://kubernetes.io/docs/concepts/storage/volumes/#iscsi
                          properties:
                            chapAuthDiscovery:
                              description: chapAuthDiscovery defines whether support
                                iSCSI Discovery CHAP authentication
                              type: boolean
                            chapAuthSession:
                              description: chapAuthSession defines whether support
                                iSCSI Session CHAP authentication
                              type: boolean
                            fsType:
                              description: |-
                                fsType is the filesystem type of the volume that you want to mount.
                                Tip: Ensure that the filesystem type is supported by the host operating system.
                                Examples: "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#iscsi
                              type: string
                            initiatorName:
                              description: |-
                                initiatorName is the custom iSCSI Initiator Name.
                                If initiatorName is specified with iscsiInterface simultaneously, new iSCSI interface
                                <target portal>:<volume name> will be created for the connection.
                              type: string
                            iqn:
                              description: iqn is the target iSCSI Qualified Name.
                              type: string
                            iscsiInterface:
                              default: default
                              description: |-
                                iscsiInterface is the interface Name that uses an iSCSI transport.
                                Defaults to 'default' (tcp).
                              type: string
                            lun:
                              description: lun represents iSCSI Target Lun number.
                              format: int32
                              type: integer
                            portals:
                              description: |-
                                portals is the iSCSI Target Portal List. The portal is either an IP or ip_addr:port if the port
                                is other than default (typically TCP ports 860 and 3260).
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            readOnly:
                              description: |-
                                readOnly here will force the ReadOnly setting in VolumeMounts.
                                Defaults to false.
                              type: boolean
                            secretRef:
                              description: secretRef is the CHAP Secret for iSCSI
                                target and initiator authentication
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            targetPortal:
                              description: |-
                                targetPortal is iSCSI Target Portal. The Portal is either an IP or ip_addr:port if the port
                                is other than default (typically TCP ports 860 and 3260).
                              type: string
                          required:
                          - iqn
                          - lun
                          - targetPortal
                          type: object
                        name:
                          description: |-
                            name of the volume.
                            Must be a DNS_LABEL and unique within the pod.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        nfs:
                          description: |-
                            nfs represents an NFS mount on the host that shares a pod's lifetime
                            More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs
                          properties:
                            path:
                              description: |-
                                path that is exported by the NFS server.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs
                              type: string
                            readOnly:
                              description: |-
                                readOnly here will force the NFS export to be mounted with read-only permissions.
                                Defaults to false.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs
                              type: boolean
                            server:
                              description: |-
                                server is the hostname or IP address of the NFS server.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#nfs
                              type: string
                          required:
                          - path
                          - server
                          type: object
                        persistentVolumeClaim:
                          description: |-
                            persistentVolumeClaimVolumeSource represents a reference to a
                            PersistentVolumeClaim in the same namespace.
                            More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#persistentvolumeclaims
                          properties:
                            claimName:
                              description: |-
                                claimName is the name of a PersistentVolumeClaim in the same namespace as the pod using this volume.
                                More info: https://kubernetes.io/docs/concepts/storage/persistent-volumes#persistentvolumeclaims
                              type: string
                            readOnly:
                              description: |-
                                readOnly Will force the ReadOnly setting in VolumeMounts.
                                Default false.
                              type: boolean
                          required:
                          - claimName
                          type: object
                        photonPersistentDisk:
                          description: |-
                            photonPersistentDisk represents a PhotonController persistent disk attached and mounted on kubelets host machine.
                            Deprecated: PhotonPersistentDisk is deprecated and the in-tree photonPersistentDisk type is no longer supported.
                          properties:
                            fsType:
                              description: |-
                                fsType is the filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                              type: string
                            pdID:
                              description: pdID is the ID that identifies Photon Controller
                                persistent disk
                              type: string
                          required:
                          - pdID
                          type: object
                        portworxVolume:
                          description: |-
                            portworxVolume represents a portworx volume attached and mounted on kubelets host machine.
                            Deprecated: PortworxVolume is deprecated. All operations for the in-tree portworxVolume type
                            are redirected to the pxd.portworx.com CSI driver.
                          properties:
                            fsType:
                              description: |-
                                fSType represents the filesystem type to mount
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs". Implicitly inferred to be "ext4" if unspecified.
                              type: string
                            readOnly:
                              description: |-
                                readOnly defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                            volumeID:
                              description: volumeID uniquely identifies a Portworx
                                volume
                              type: string
                          required:
                          - volumeID
                          type: object
                        projected:
                          description: projected items for all in one resources secrets,
                            configmaps, and downward API
                          properties:
                            defaultMode:
                              description: |-
                                defaultMode are the mode bits used to set permissions on created files by default.
                                Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                Directories within the path are not affected by this setting.
                                This might be in conflict with other options that affect the file
                                mode, like fsGroup, and the result can be other mode bits set.
                              format: int32
                              type: integer
                            defaultUser:
                              description: |-
                                defaultUser is Optional: The owner UID of the created files by default.
                                The defaultUser field is only used as a fallback when the item-level user field is unset.
                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                              format: int64
                              type: integer
                            sources:
                              description: |-
                                sources is the list of volume projections. Each entry in this list
                                handles one source.
                              items:
                                description: |-
                                  Projection that may be projected along with other supported volume types.
                                  Exactly one of these fields must be set.
                                properties:
                                  clusterTrustBundle:
                                    description: |-
                                      ClusterTrustBundle allows a pod to access the `.spec.trustBundle` field
                                      of ClusterTrustBundle objects in an auto-updating file.

                                      Alpha, gated by the ClusterTrustBundleProjection feature gate.

                                      ClusterTrustBundle objects can either be selected by name, or by the
                                      combination of signer name and a label selector.

                                      Kubelet performs aggressive normalization of the PEM contents written
                                      into the pod filesystem.  Esoteric PEM features such as inter-block
                                      comments and block headers are stripped.  Certificates are deduplicated.
                                      The ordering of certificates within the file is arbitrary, and Kubelet
                                      may change the order over time.
                                    properties:
                                      labelSelector:
                                        description: |-
                                          Select all ClusterTrustBundles that match this label selector.  Only has
                                          effect if signerName is set.  Mutually-exclusive with name.  If unset,
                                          interpreted as "match nothing".  If set but empty, interpreted as "match
                                          everything".
                                        properties:
                                          matchExpressions:
                                            description: matchExpressions is a list
                                              of label selector requirements. The
                                              requirements are ANDed.
                                            items:
                                              description: |-
                                                A label selector requirement is a selector that contains values, a key, and an operator that
                                                relates the key and values.
                                              properties:
                                                key:
                                                  description: key is the label key
                                                    that the selector applies to.
                                                  type: string
                                                operator:
                                                  description: |-
                                                    operator represents a key's relationship to a set of values.
                                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                                  type: string
                                                values:
                                                  description: |-
                                                    values is an array of string values. If the operator is In or NotIn,
                                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                                    the values array must be empty. This array is replaced during a strategic
                                                    merge patch.
                                                  items:
                                                    type: string
                                                  type: array
                                                  x-kubernetes-list-type: atomic
                                              required:
                                              - key
                                              - operator
                                              type: object
                                            type: array
                                            x-kubernetes-list-type: atomic
                                          matchLabels:
                                            additionalProperties:
                                              type: string
                                            description: |-
                                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                                            type: object
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      name:
                                        description: |-
                                          Select a single ClusterTrustBundle by object name.  Mutually-exclusive
                                          with signerName and labelSelector.
                                        type: string
                                      optional:
                                        description: |-
                                          If true, don't block pod startup if the referenced ClusterTrustBundle(s)
                                          aren't available.  If using name, then the named ClusterTrustBundle is
                                          allowed not to exist.  If using signerName, then the combination of
                                          signerName and labelSelector is allowed to match zero
                                          ClusterTrustBundles.
                                        type: boolean
                                      path:
                                        description: Relative path from the volume
                                          root to write the bundle.
                                        type: string
                                      signerName:
                                        description: |-
                                          Select all ClusterTrustBundles that match this signer name.
                                          Mutually-exclusive with name.  The contents of all selected
                                          ClusterTrustBundles will be unified and deduplicated.
                                        type: string
                                      user:
                                        description: |-
                                          user is Optional: The owner UID of the created file.
                                          If specified, the item-level user field takes precedence over defaultUser.
                                          (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                        format: int64
                                        type: integer
                                    required:
                                    - path
                                    type: object
                                  configMap:
                                    description: configMap information about the configMap
                                      data to project
                                    properties:
                                      items:
                                        description: |-
                                          items if unspecified, each key-value pair in the Data field of the referenced
                                          ConfigMap will be projected into the volume as a file whose name is the
                                          key and content is the value. If specified, the listed keys will be
                                          projected into the specified paths, and unlisted keys will not be
                                          present. If a key is specified which is not present in the ConfigMap,
                                          the volume setup will error unless it is marked optional. Paths must be
                                          relative and may not contain the '..' path or start with '..'.
                                        items:
                                          description: Maps a string key to a path
                                            within a volume.
                                          properties:
                                            key:
                                              description: key is the key to project.
                                              type: string
                                            mode:
                                              description: |-
                                                mode is Optional: mode bits used to set permissions on this file.
                                                Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                                YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                                If not specified, the volume defaultMode will be used.
                                                This might be in conflict with other options that affect the file
                                                mode, like fsGroup, and the result can be other mode bits set.
                                              format: int32
                                              type: integer
                                            path:
                                              description: |-
                                                path is the relative path of the file to map the key to.
                                                May not be an absolute path.
                                                May not contain the path element '..'.
                                                May not start with the string '..'.
                                              type: string
                                            user:
                                              description: |-
                                                user is Optional: The owner UID of the created file.
                                                If specified, the item-level user field takes precedence over defaultUser.
                                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                              format: int64
                                              type: integer
                                          required:
                                          - key
                                          - path
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      name:
                                        default: ""
                                        description: |-
                                          Name of the referent.
                                          This field is effectively required, but due to backwards compatibility is
                                          allowed to be empty. Instances of this type with an empty value here are
                                          almost certainly wrong.
                                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                        type: string
                                      optional:
                                        description: optional specify whether the
                                          ConfigMap or its keys must be defined
                                        type: boolean
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  downwardAPI:
                                    description: downwardAPI information about the
                                      downwardAPI data to project
                                    properties:
                                      items:
                                        description: Items is a list of DownwardAPIVolume
                                          file
                                        items:
                                          description: DownwardAPIVolumeFile represents
                                            information to create the file containing
                                            the pod field
                                          properties:
                                            fieldRef:
                                              description: 'Required: Selects a field
                                                of the pod: only annotations, labels,
                                                name, namespace and uid are supported.'
                                              properties:
                                                apiVersion:
                                                  description: Version of the schema
                                                    the FieldPath is written in terms
                                                    of, defaults to "v1".
                                                  type: string
                                                fieldPath:
                                                  description: Path of the field to
                                                    select in the specified API version.
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            mode:
                                              description: |-
                                                Optional: mode bits used to set permissions on this file, must be an octal value
                                                between 0000 and 0777 or a decimal value between 0 and 511.
                                                YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                                If not specified, the volume defaultMode will be used.
                                                This might be in conflict with other options that affect the file
                                                mode, like fsGroup, and the result can be other mode bits set.
                                              format: int32
                                              type: integer
                                            path:
                                              description: 'Required: Path is  the
                                                relative path name of the file to
                                                be created. Must not be absolute or
                                                contain the ''..'' path. Must be utf-8
                                                encoded. The first item of the relative
                                                path must not start with ''..'''
                                              type: string
                                            resourceFieldRef:
                                              description: |-
                                                Selects a resource of the container: only resources limits and requests
                                                (limits.cpu, limits.memory, requests.cpu and requests.memory) are currently supported.
                                              properties:
                                                containerName:
                                                  description: 'Container name: required
                                                    for volumes, optional for env
                                                    vars'
                                                  type: string
                                                divisor:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  description: Specifies the output
                                                    format of the exposed resources,
                                                    defaults to "1"
                                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                  x-kubernetes-int-or-string: true
                                                resource:
                                                  description: 'Required: resource
                                                    to select'
                                                  type: string
                                              required:
                                              - resource
                                              type: object
                                              x-kubernetes-map-type: atomic
                                            user:
                                              description: |-
                                                user is Optional: The owner UID of the created file.
                                                If specified, the item-level user field takes precedence over defaultUser.
                                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                              format: int64
                                              type: integer
                                          required:
                                          - path
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    type: object
                                  podCertificate:
                                    description: |-
                                      Projects an auto-rotating credential bundle (private key and certificate
                                      chain) that the pod can use either as a TLS client or server.

                                      Kubelet generates a private key and uses it to send a
                                      PodCertificateRequest to the named signer.  Once the signer approves the
                                      request and issues a certificate chain, Kubelet writes the key and
                                      certificate chain to the pod filesystem.  The pod does not start until
                                      certificates have been issued for each podCertificate projected volume
                                      source in its spec.

                                      Kubelet will begin trying to rotate the certificate at the time indicated
                                      by the signer using the PodCertificateRequest.Status.BeginRefreshAt
                                      timestamp.

                                      Kubelet can write a single file, indicated by the credentialBundlePath
                                      field, or separate files, indicated by the keyPath and
                                      certificateChainPath fields.

                                      The credential bundle is a single file in PEM format.  The first PEM
                                      entry is the private key (in PKCS#8 format), and the remaining PEM
                                      entries are the certificate chain issued by the signer (typically,
                                      signers will return their certificate chain in leaf-to-root order).

                                      Prefer using the credential bundle format, since your application code
                                      can read it atomically.  If you use keyPath and certificateChainPath,
                                      your application must make two separate file reads. If these coincide
                                      with a certificate rotation, it is possible that the private key and leaf
                                      certificate you read may not correspond to each other.  Your application
                                      will need to check for this condition, and re-read until they are
                                      consistent.

                                      The named signer controls chooses the format of the certificate it
                                      issues; consult the signer implementation's documentation to learn how to
                                      use the certificates it issues.
                                    properties:
                                      certificateChainPath:
                                        description: |-
                                          Write the certificate chain at this path in the projected volume.

                                          Most applications should use credentialBundlePath.  When using keyPath
                                          and certificateChainPath, your application needs to check that the key
                                          and leaf certificate are consistent, because it is possible to read the
                                          files mid-rotation.
                                        type: string
                                      credentialBundlePath:
                                        description: |-
                                          Write the credential bundle at this path in the projected volume.

                                          The credential bundle is a single file that contains multiple PEM blocks.
                                          The first PEM block is a PRIVATE KEY block, containing a PKCS#8 private
                                          key.

                                          The remaining blocks are CERTIFICATE blocks, containing the issued
                                          certificate chain from the signer (leaf and any intermediates).

                                          Using credentialBundlePath lets your Pod's application code make a single
                                          atomic read that retrieves a consistent key and certificate chain.  If you
                                          project them to separate files, your application code will need to
                                          additionally check that the leaf certificate was issued to the key.
                                        type: string
                                      keyPath:
                                        description: |-
                                          Write the key at this path in the projected volume.

                                          Most applications should use credentialBundlePath.  When using keyPath
                                          and certificateChainPath, your application needs to check that the key
                                          and leaf certificate are consistent, because it is possible to read the
                                          files mid-rotation.
                                        type: string
                                      keyType:
                                        description: |-
                                          The type of keypair Kubelet will generate for the pod.

                                          Valid values are "RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384",
                                          "ECDSAP521", and "ED25519".
                                        type: string
                                      maxExpirationSeconds:
                                        description: |-
                                          maxExpirationSeconds is the maximum lifetime permitted for the
                                          certificate.

                                          Kubelet copies this value verbatim into the PodCertificateRequests it
                                          generates for this projection.

                                          If omitted, kube-apiserver will set it to 86400(24 hours). kube-apiserver
                                          will reject values shorter than 3600 (1 hour).  The maximum allowable
                                          value is 7862400 (91 days).

                                          The signer implementation is then free to issue a certificate with any
                                          lifetime *shorter* than MaxExpirationSeconds, but no shorter than 3600
                                          seconds (1 hour).  This constraint is enforced by kube-apiserver.
                                          `kubernetes.io` signers will never issue certificates with a lifetime
                                          longer than 24 hours.
                                        format: int32
                                        type: integer
                                      signerName:
                                        description: Kubelet's generated CSRs will
                                          be addressed to this signer.
                                        type: string
                                      user:
                                        description: |-
                                          user is Optional: The owner UID of the created file.
                                          If specified, the item-level user field takes precedence over defaultUser.
                                          (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                        format: int64
                                        type: integer
                                      userAnnotations:
                                        additionalProperties:
                                          type: string
                                        description: |-
                                          userAnnotations allow pod authors to pass additional information to
                                          the signer implementation.  Kubernetes does not restrict or validate this
                                          metadata in any way.

                                          These values are copied verbatim into the `spec.unverifiedUserAnnotations` field of
                                          the PodCertificateRequest objects that Kubelet creates.

                                          Entries are subject to the same validation as object metadata annotations,
                                          with the addition that all keys must be domain-prefixed. No restrictions
                                          are placed on values, except an overall size limitation on the entire field.

                                          Signers should document the keys and values they support. Signers should
                                          deny requests that contain keys they do not recognize.
                                        type: object
                                    required:
                                    - keyType
                                    - signerName
                                    type: object
                                  secret:
                                    description: secret information about the secret
                                      data to project
                                    properties:
                                      items:
                                        description: |-
                                          items if unspecified, each key-value pair in the Data field of the referenced
                                          Secret will be projected into the volume as a file whose name is the
                                          key and content is the value. If specified, the listed keys will be
                                          projected into the specified paths, and unlisted keys will not be
                                          present. If a key is specified which is not present in the Secret,
                                          the volume setup will error unless it is marked optional. Paths must be
                                          relative and may not contain the '..' path or start with '..'.
                                        items:
                                          description: Maps a string key to a path
                                            within a volume.
                                          properties:
                                            key:
                                              description: key is the key to project.
                                              type: string
                                            mode:
                                              description: |-
                                                mode is Optional: mode bits used to set permissions on this file.
                                                Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                                YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                                If not specified, the volume defaultMode will be used.
                                                This might be in conflict with other options that affect the file
                                                mode, like fsGroup, and the result can be other mode bits set.
                                              format: int32
                                              type: integer
                                            path:
                                              description: |-
                                                path is the relative path of the file to map the key to.
                                                May not be an absolute path.
                                                May not contain the path element '..'.
                                                May not start with the string '..'.
                                              type: string
                                            user:
                                              description: |-
                                                user is Optional: The owner UID of the created file.
                                                If specified, the item-level user field takes precedence over defaultUser.
                                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                              format: int64
                                              type: integer
                                          required:
                                          - key
                                          - path
                                          type: object
                                        type: array
                                        x-kubernetes-list-type: atomic
                                      name:
                                        default: ""
                                        description: |-
                                          Name of the referent.
                                          This field is effectively required, but due to backwards compatibility is
                                          allowed to be empty. Instances of this type with an empty value here are
                                          almost certainly wrong.
                                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                        type: string
                                      optional:
                                        description: optional field specify whether
                                          the Secret or its key must be defined
                                        type: boolean
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  serviceAccountToken:
                                    description: serviceAccountToken is information
                                      about the serviceAccountToken data to project
                                    properties:
                                      audience:
                                        description: |-
                                          audience is the intended audience of the token. A recipient of a token
                                          must identify itself with an identifier specified in the audience of the
                                          token, and otherwise should reject the token. The audience defaults to the
                                          identifier of the apiserver.
                                        type: string
                                      expirationSeconds:
                                        description: |-
                                          expirationSeconds is the requested duration of validity of the service
                                          account token. As the token approaches expiration, the kubelet volume
                                          plugin will proactively rotate the service account token. The kubelet will
                                          start trying to rotate the token if the token is older than 80 percent of
                                          its time to live or if the token is older than 24 hours.Defaults to 1 hour
                                          and must be at least 10 minutes.
                                        format: int64
                                        type: integer
                                      path:
                                        description: |-
                                          path is the path relative to the mount point of the file to project the
                                          token into.
                                        type: string
                                      user:
                                        description: |-
                                          user is Optional: The owner UID of the created file.
                                          If specified, the item-level user field takes precedence over defaultUser.
                                          (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                        format: int64
                                        type: integer
                                    required:
                                    - path
                                    type: object
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                          type: object
                        quobyte:
                          description: |-
                            quobyte represents a Quobyte mount on the host that shares a pod's lifetime.
                            Deprecated: Quobyte is deprecated and the in-tree quobyte type is no longer supported.
                          properties:
                            group:
                              description: |-
                                group to map volume access to
                                Default is no group
                              type: string
                            readOnly:
                              description: |-
                                readOnly here will force the Quobyte volume to be mounted with read-only permissions.
                                Defaults to false.
                              type: boolean
                            registry:
                              description: |-
                                registry represents a single or multiple Quobyte Registry services
                                specified as a string as host:port pair (multiple entries are separated with commas)
                                which acts as the central registry for volumes
                              type: string
                            tenant:
                              description: |-
                                tenant owning the given Quobyte volume in the Backend
                                Used with dynamically provisioned Quobyte volumes, value is set by the plugin
                              type: string
                            user:
                              description: |-
                                user to map volume access to
                                Defaults to serivceaccount user
                              type: string
                            volume:
                              description: volume is a string that references an already
                                created Quobyte volume by name.
                              type: string
                          required:
                          - registry
                          - volume
                          type: object
                        rbd:
                          description: |-
                            rbd represents a Rados Block Device mount on the host that shares a pod's lifetime.
                            Deprecated: RBD is deprecated and the in-tree rbd type is no longer supported.
                          properties:
                            fsType:
                              description: |-
                                fsType is the filesystem type of the volume that you want to mount.
                                Tip: Ensure that the filesystem type is supported by the host operating system.
                                Examples: "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#rbd
                              type: string
                            image:
                              description: |-
                                image is the rados image name.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              type: string
                            keyring:
                              default: /etc/ceph/keyring
                              description: |-
                                keyring is the path to key ring for RBDUser.
                                Default is /etc/ceph/keyring.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              type: string
                            monitors:
                              description: |-
                                monitors is a collection of Ceph monitors.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            pool:
                              default: rbd
                              description: |-
                                pool is the rados pool name.
                                Default is rbd.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              type: string
                            readOnly:
                              description: |-
                                readOnly here will force the ReadOnly setting in VolumeMounts.
                                Defaults to false.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              type: boolean
                            secretRef:
                              description: |-
                                secretRef is name of the authentication secret for RBDUser. If provided
                                overrides keyring.
                                Default is nil.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            user:
                              default: admin
                              description: |-
                                user is the rados user name.
                                Default is admin.
                                More info: https://examples.k8s.io/volumes/rbd/README.md#how-to-use-it
                              type: string
                          required:
                          - image
                          - monitors
                          type: object
                        scaleIO:
                          description: |-
                            scaleIO represents a ScaleIO persistent volume attached and mounted on Kubernetes nodes.
                            Deprecated: ScaleIO is deprecated and the in-tree scaleIO type is no longer supported.
                          properties:
                            fsType:
                              default: xfs
                              description: |-
                                fsType is the filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs".
                                Default is "xfs".
                              type: string
                            gateway:
                              description: gateway is the host address of the ScaleIO
                                API Gateway.
                              type: string
                            protectionDomain:
                              description: protectionDomain is the name of the ScaleIO
                                Protection Domain for the configured storage.
                              type: string
                            readOnly:
                              description: |-
                                readOnly Defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                            secretRef:
                              description: |-
                                secretRef references to the secret for ScaleIO user and other
                                sensitive information. If this is not provided, Login operation will fail.
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            sslEnabled:
                              description: sslEnabled Flag enable/disable SSL communication
                                with Gateway, default false
                              type: boolean
                            storageMode:
                              default: ThinProvisioned
                              description: |-
                                storageMode indicates whether the storage for a volume should be ThickProvisioned or ThinProvisioned.
                                Default is ThinProvisioned.
                              type: string
                            storagePool:
                              description: storagePool is the ScaleIO Storage Pool
                                associated with the protection domain.
                              type: string
                            system:
                              description: system is the name of the storage system
                                as configured in ScaleIO.
                              type: string
                            volumeName:
                              description: |-
                                volumeName is the name of a volume already created in the ScaleIO system
                                that is associated with this volume source.
                              type: string
                          required:
                          - gateway
                          - secretRef
                          - system
                          type: object
                        secret:
                          description: |-
                            secret represents a secret that should populate this volume.
                            More info: https://kubernetes.io/docs/concepts/storage/volumes#secret
                          properties:
                            defaultMode:
                              description: |-
                                defaultMode is Optional: mode bits used to set permissions on created files by default.
                                Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                YAML accepts both octal and decimal values, JSON requires decimal values
                                for mode bits. Defaults to 0644.
                                Directories within the path are not affected by this setting.
                                This might be in conflict with other options that affect the file
                                mode, like fsGroup, and the result can be other mode bits set.
                              format: int32
                              type: integer
                            defaultUser:
                              description: |-
                                defaultUser is Optional: The owner UID of the created files by default.
                                The defaultUser field is only used as a fallback when the item-level user field is unset.
                                (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                              format: int64
                              type: integer
                            items:
                              description: |-
                                items If unspecified, each key-value pair in the Data field of the referenced
                                Secret will be projected into the volume as a file whose name is the
                                key and content is the value. If specified, the listed keys will be
                                projected into the specified paths, and unlisted keys will not be
                                present. If a key is specified which is not present in the Secret,
                                the volume setup will error unless it is marked optional. Paths must be
                                relative and may not contain the '..' path or start with '..'.
                              items:
                                description: Maps a string key to a path within a
                                  volume.
                                properties:
                                  key:
                                    description: key is the key to project.
                                    type: string
                                  mode:
                                    description: |-
                                      mode is Optional: mode bits used to set permissions on this file.
                                      Must be an octal value between 0000 and 0777 or a decimal value between 0 and 511.
                                      YAML accepts both octal and decimal values, JSON requires decimal values for mode bits.
                                      If not specified, the volume defaultMode will be used.
                                      This might be in conflict with other options that affect the file
                                      mode, like fsGroup, and the result can be other mode bits set.
                                    format: int32
                                    type: integer
                                  path:
                                    description: |-
                                      path is the relative path of the file to map the key to.
                                      May not be an absolute path.
                                      May not contain the path element '..'.
                                      May not start with the string '..'.
                                    type: string
                                  user:
                                    description: |-
                                      user is Optional: The owner UID of the created file.
                                      If specified, the item-level user field takes precedence over defaultUser.
                                      (Alpha) This field requires the AtomicWriteVolumeUserFields feature gate to be enabled.
                                    format: int64
                                    type: integer
                                required:
                                - key
                                - path
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            optional:
                              description: optional field specify whether the Secret
                                or its keys must be defined
                              type: boolean
                            secretName:
                              description: |-
                                secretName is the name of the secret in the pod's namespace to use.
                                More info: https://kubernetes.io/docs/concepts/storage/volumes#secret
                              type: string
                          type: object
                        storageos:
                          description: |-
                            storageOS represents a StorageOS volume attached and mounted on Kubernetes nodes.
                            Deprecated: StorageOS is deprecated and the in-tree storageos type is no longer supported.
                          properties:
                            fsType:
                              description: |-
                                fsType is the filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                              type: string
                            readOnly:
                              description: |-
                                readOnly defaults to false (read/write). ReadOnly here will force
                                the ReadOnly setting in VolumeMounts.
                              type: boolean
                            secretRef:
                              description: |-
                                secretRef specifies the secret to use for obtaining the StorageOS API
                                credentials.  If not specified, default values will be attempted.
                              properties:
                                name:
                                  default: ""
                                  description: |-
                                    Name of the referent.
                                    This field is effectively required, but due to backwards compatibility is
                                    allowed to be empty. Instances of this type with an empty value here are
                                    almost certainly wrong.
                                    More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                                  type: string
                              type: object
                              x-kubernetes-map-type: atomic
                            volumeName:
                              description: |-
                                volumeName is the human-readable name of the StorageOS volume.  Volume
                                names are only unique within a namespace.
                              type: string
                            volumeNamespace:
                              description: |-
                                volumeNamespace specifies the scope of the volume within StorageOS.  If no
                                namespace is specified then the Pod's namespace will be used.  This allows the
                                Kubernetes name scoping to be mirrored within StorageOS for tighter integration.
                                Set VolumeName to any name to override the default behaviour.
                                Set to "default" if you are not using namespaces within StorageOS.
                                Namespaces that do not pre-exist within StorageOS will be created.
                              type: string
                          type: object
                        vsphereVolume:
                          description: |-
                            vsphereVolume represents a vSphere volume attached and mounted on kubelets host machine.
                            Deprecated: VsphereVolume is deprecated. All operations for the in-tree vsphereVolume type
                            are redirected to the csi.vsphere.vmware.com CSI driver.
                          properties:
                            fsType:
                              description: |-
                                fsType is filesystem type to mount.
                                Must be a filesystem type supported by the host operating system.
                                Ex. "ext4", "xfs", "ntfs". Implicitly inferred to be "ext4" if unspecified.
                              type: string
                            storagePolicyID:
                              description: storagePolicyID is the storage Policy Based
                                Management (SPBM) profile ID associated with the StoragePolicyName.
                              type: string
                            storagePolicyName:
                              description: storagePolicyName is the storage Policy
                                Based Management (SPBM) profile name.
                              type: string
                            volumePath:
                              description: volumePath is the path that identifies
                                vSphere volume vmdk
                              type: string
                          required:
                          - volumePath
                          type: object
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                required:
                - container
                type: object
              injector:
                default: {}
                description: injector describes the webhook that adds the sidecar.
                properties:
                  checkInterval:
                    default: 1m
                    description: |-
                      checkInterval is how often a healthy injector is checked: at least 5s, or 0s for never.

                      A canary is made at most every 10 minutes.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at least 5s, such as 30s or 1m,
                        or 0s for no checks
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && (duration(self)
                        == duration('0s') || duration(self) >= duration('5s'))
                  dependsOn:
                    description: |-
                      dependsOn lists pods that the injector needs to start. No requirement refuses them.

                      cert-manager's are an example. They are still reported and healed.
                    items:
                      description: Dependency names pods that an injector needs in
                        order to start.
                      properties:
                        namespace:
                          description: namespace is the pods' namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        selector:
                          description: 'selector selects pods by label. Default: all.'
                          properties:
                            matchExpressions:
                              description: matchExpressions lists further terms on
                                labels.
                              items:
                                description: LabelSelectorRequirement is one term
                                  of a selector.
                                properties:
                                  key:
                                    description: key is the label to look at.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: operator is In, NotIn, Exists or
                                      DoesNotExist. NotIn also holds where the label
                                      is absent.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    maxLength: 12
                                    type: string
                                  values:
                                    description: values are compared with the label's
                                      value, for In and NotIn.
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
                                - message: 'In and NotIn need values: list some, or
                                    write Exists or DoesNotExist'
                                  rule: '!(self.operator in [''In'', ''NotIn'']) ||
                                    has(self.values) && size(self.values) > 0'
                                - message: 'Exists and DoesNotExist take no values:
                                    remove them, or write In or NotIn'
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
                              description: matchLabels lists labels that must be present
                                with exactly these values.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: write each key as a label key, such as app
                                  or example.com/tier
                                rule: self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  && k.indexOf('/') <= 253)
                          type: object
                          x-kubernetes-map-type: atomic
                      required:
                      - namespace
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  probe:
                    default: DryRun
                    description: |-
                      probe is DryRun, or Canary for injectors that serve only Kubernetes' own controllers.

                      It is how the controller learns that a replacement would get the sidecar. DryRun creates the pod in a
                      server-side dry run. Canary also has a ReplicaSet create a pod that never runs. Dapr's injector needs that.
                    enum:
                    - DryRun
                    - Canary
                    maxLength: 6
                    type: string
                  service:
                    description: |-
                      service is the injector's Service. Nothing is refused in its namespace.

                      That holds for every requirement. Its endpoints are watched, so that its return is noticed at once. Messages
                      name it.
                    properties:
                      name:
                        description: name is the Service's name.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: namespace is the Service's namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  webhookConfiguration:
                    description: |-
                      webhookConfiguration names the MutatingWebhookConfiguration. Set it for a webhook called by URL.

                      Such a webhook cannot be found from service.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                type: object
              namespaceSelector:
                description: 'namespaceSelector selects namespaces by label. Default:
                  all.'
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
                description: remediation is for running pods that lack their sidecar.
                properties:
                  compare:
                    description: |-
                      compare names values that must equal a new pod's, unless onOutdated is Ignore. A last * makes a name a
                      prefix.

                      The injector's trust bundle is an example.
                    properties:
                      annotations:
                        description: annotations names pod annotations.
                        items:
                          maxLength: 317
                          pattern: ^[A-Za-z0-9][-A-Za-z0-9_./]*[*]?$
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                      env:
                        description: |-
                          env names environment variables.

                          They may be of any container or init container. Only a literal value is compared, and none from valueFrom or
                          envFrom.
                        items:
                          maxLength: 128
                          pattern: ^[!-)+-<>-~]+[*]?$
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: set
                    type: object
                    x-kubernetes-validations:
                    - message: write a name in env or in annotations, or remove compare
                      rule: self.?env.orValue([]).size() + self.?annotations.orValue([]).size()
                        > 0
                  evictOwners:
                    description: |-
                      evictOwners lists operators' kinds whose pods may be evicted, one at a time. List a kind only if it
                      recreates an evicted pod and survives its loss.
                    items:
                      description: OwnerKind names a kind that controls pods directly.
                      properties:
                        apiGroup:
                          description: apiGroup is the group, without a version, such
                            as apps.kruise.io.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        kind:
                          description: kind is as in the pod's ownerReferences, such
                            as CloneSet.
                          maxLength: 63
                          pattern: ^[A-Za-z][-A-Za-z0-9]*$
                          type: string
                      required:
                      - apiGroup
                      - kind
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  localData:
                    default: Protect
                    description: |-
                      localData is for running pods with a disk-backed emptyDir or a generic ephemeral volume. Protect leaves them
                      running, and Discard replaces them.

                      The data in such a volume goes with the pod.
                    enum:
                    - Protect
                    - Discard
                    maxLength: 7
                    type: string
                  maxConcurrentWorkloads:
                    default: 10
                    description: maxConcurrentWorkloads limits the workloads healed
                      at once.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  maxPodsPerMinute:
                    default: 120
                    description: |-
                      maxPodsPerMinute limits the pods disrupted in any minute.

                      A restart counts all of the workload's pods.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  mode:
                    default: Report
                    description: |-
                      mode is Report (disrupt nothing), Evict, Restart, or Auto (whichever keeps the workload serving).

                      Evict evicts the pods within their disruption budget. Restart does what `kubectl rollout restart` does. No
                      mode acts without evidence that the replacement will have the sidecar.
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
                      onOptInChange says whether to Report or Heal pods that began to ask after their creation.

                      That happens when their namespace gets a label, for example. Report leaves them running. Heal replaces them.
                    enum:
                    - Report
                    - Heal
                    type: string
                  onOutdated:
                    default: Ignore
                    description: |-
                      onOutdated says whether to Ignore, Report or Heal sidecars that differ from a new pod's.

                      They differ in their image, or in a value that compare names. Ignore makes no probe for them, Report shows
                      them, and Heal also replaces them as mode says. It never affects admission.
                    enum:
                    - Ignore
                    - Report
                    - Heal
                    type: string
                  soakSeconds:
                    default: 30
                    description: |-
                      soakSeconds is how long a replacement must stay ready. 0 turns slow start off.

                      A replacement that does, without a restart, counts as a survivor. Slow start puts at most two ready pods
                      more at risk than it has survivors.
                    format: int32
                    maximum: 86400
                    minimum: 0
                    type: integer
                  windows:
                    description: |-
                      windows say when ready pods may be disrupted. Default: always.

                      An open Deny window wins, and once any Allow window exists, one must be open. Pods that are not ready are
                      healed at any time.
                    items:
                      description: Window is a recurring time in which ready pods
                        may, or may not, be disrupted.
                      properties:
                        duration:
                          description: |-
                            duration is how long it stays open: 1s to 8784h.

                            Write hours, minutes and seconds, such as 8h or 90m. A day is 24h.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration from 1s to 8784h in hours, minutes
                              and seconds, such as 8h or 1h30m; a day is 24h
                            rule: self.matches('^([0-9]{1,6}([.][0-9]+)?[hms]){1,3}$')
                              && duration(self) >= duration('1s') && duration(self)
                              <= duration('8784h')
                        kind:
                          description: kind is Allow or Deny. An open Deny window
                            wins, and once any Allow window exists, one must be open.
                          enum:
                          - Allow
                          - Deny
                          type: string
                        schedule:
                          description: |-
                            schedule is when it opens, as five cron fields: "0 22 * * MON-FRI". Sunday is 0 or SUN.

                            The fields are minute, hour, day of month, month and day of week. Neither @daily nor TZ= is accepted.
                          maxLength: 256
                          minLength: 1
                          type: string
                        timeZone:
                          description: 'timeZone is the IANA name of the schedule''s
                            zone, such as Europe/Berlin. Default: UTC.'
                          maxLength: 64
                          type: string
                      required:
                      - duration
                      - kind
                      - schedule
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              requiredAnyOf:
                description: |-
                  requiredAnyOf is for webhooks that add no container. One entry must match, and a last * makes a name a
                  prefix.
                items:
                  description: Mark is something that a webhook leaves on a pod. A
                    last * makes its name a prefix.
                  properties:
                    container:
                      description: container names a container or init container.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9*])?$
                      type: string
                    env:
                      description: |-
                        env names an environment variable.

                        One container or init container with it in env is enough. Its value is never read, and neither is envFrom.
                      maxLength: 128
                      pattern: ^[!-)+-<>-~]+[*]?$
                      type: string
                    volume:
                      description: volume names a volume.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9*])?$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: write exactly one of container, volume and env in each
                      entry
                    rule: '[has(self.container), has(self.volume), has(self.env)].exists_one(set,
                      set)'
                maxItems: 16
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              requiredContainer:
                description: requiredContainer is what an object that asks must have.
                  Write this or requiredAnyOf.
                properties:
                  name:
                    description: name is looked for in containers and initContainers.
                      Write this or namesExpression.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  namesExpression:
                    description: |-
                      namesExpression is CEL that lists the names that an object needs.

                      An empty list means that it does not ask. It may read what `when` may.
                    maxLength: 16384
                    minLength: 1
                    type: string
                  placeholderImage:
                    description: |-
                      placeholderImage makes a container with exactly this image count as absent, such as Istio's auto.

                      It is an image that the injector replaces. It cannot be used with inject.
                    maxLength: 255
                    pattern: ^[!-~]+$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: write exactly one of name and namesExpression
                  rule: has(self.name) != has(self.namesExpression)
              selector:
                description: 'selector selects objects by label. Default: all.'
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
              serviceAccountAnnotation:
                description: |-
                  serviceAccountAnnotation is how a pod's ServiceAccount asks. It needs admission.action Disabled.

                  An admission policy cannot see the account. Reports and healing still work. If annotation is set too, a pod
                  must have both.
                properties:
                  ignoreCase:
                    default: false
                    description: ignoreCase compares values in any letter case.
                    type: boolean
                  key:
                    description: key is the annotation's key, such as eks.amazonaws.com/role-arn.
                    maxLength: 317
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    type: string
                  values:
                    description: |-
                      values is like annotation.values.

                      It lists the values that ask. Without it, every value asks except the empty one and "false" in any letter
                      case.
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
              target:
                default: Pod
                description: |-
                  target is Pod, or Deployment for an injector that rewrites Deployments. It is immutable.

                  It is the kind of object that is checked. A Deployment's template must have the container.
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
                  when is CEL. Where it gives false, a missing sidecar is no violation.

                  Use it for opt-ins by label and for an injector's skip rules.

                  It may read: of namespaceObject.metadata, name, labels and annotations; of
                  object.metadata, namespace, labels and annotations; of the pod spec
                  (object.spec, or object.spec.template.spec for target Deployment),
                  hostNetwork, serviceAccountName, automountServiceAccountToken,
                  shareProcessNamespace, volumes[].name, and the name, image, restartPolicy and
                  env[].name of containers and initContainers. Empty fields are absent, so write
                  object.metadata.?labels[?'key'].orValue("").
                maxLength: 16384
                minLength: 1
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'this would refuse every pod in the cluster: say who asks with
                annotation, serviceAccountAnnotation, when, requiredContainer.namesExpression,
                or a selector or namespaceSelector that is not empty'
              rule: has(self.annotation) || has(self.serviceAccountAnnotation) ||
                has(self.when) || self.?requiredContainer.namesExpression.hasValue()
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
            - fieldPath: .admission.giveWayAfter
              message: 'target Deployment refuses the write, and never gives way:
                remove admission.giveWayAfter'
              rule: self.target != 'Deployment' || !has(self.admission.giveWayAfter)
                || !self.admission.giveWayAfter.matches('[1-9]')
            - fieldPath: .inject
              message: 'inject adds a container to pods: write target Pod, or remove
                inject'
              rule: '!has(self.inject) || self.target == ''Pod'''
            - fieldPath: .inject
              message: 'inject adds one fixed container: write requiredContainer.name
                in place of namesExpression'
              rule: '!has(self.inject) || !self.?requiredContainer.namesExpression.hasValue()'
            - fieldPath: .inject.container.name
              message: 'inject must add the required container: write the same name
                as in requiredContainer.name'
              rule: '!has(self.inject) || !self.?requiredContainer.name.hasValue()
                || self.inject.container.name == self.requiredContainer.name'
            - fieldPath: .inject
              message: 'inject adds a container and cannot fill in one that the pod
                declares: remove requiredContainer.placeholderImage, or inject'
              rule: '!has(self.inject) || !self.?requiredContainer.placeholderImage.hasValue()'
            - message: write exactly one of requiredContainer and requiredAnyOf
              rule: has(self.requiredContainer) != has(self.requiredAnyOf)
            - fieldPath: .inject
              message: 'inject adds one fixed container: write requiredContainer.name
                in place of requiredAnyOf'
              rule: '!has(self.inject) || !has(self.requiredAnyOf)'
            - fieldPath: .remediation.onOutdated
              message: 'a volume or an environment variable has no image to compare:
                write remediation.compare, or remediation.onOutdated Ignore'
              rule: '!has(self.requiredAnyOf) || self.remediation.onOutdated == ''Ignore''
                || has(self.remediation.compare) || self.requiredAnyOf.exists(mark,
                has(mark.container))'
            - fieldPath: .admission.action
              message: 'an admission policy cannot see a pod''s ServiceAccount: write
                admission.action Disabled'
              rule: '!has(self.serviceAccountAnnotation) || self.admission.action
                == ''Disabled'''
            - fieldPath: .serviceAccountAnnotation
              message: 'only a dry run of a pod has that pod''s ServiceAccount: write
                target Pod and injector.probe DryRun, and no inject'
              rule: '!has(self.serviceAccountAnnotation) || self.target == ''Pod''
                && self.injector.probe == ''DryRun'' && !has(self.inject)'
          status:
            default: {}
            description: status tells whether the requirement is in force, and what
              violates it.
            properties:
              admissionAction:
                description: |-
                  admissionAction is the action in effect now: Deny, Warn, Audit, or Disabled where there is no policy.

                  Under DenyOnceVerified it is Warn at first, and Deny once verified.
                enum:
                - DenyOnceVerified
                - Deny
                - Warn
                - Audit
                - Disabled
                type: string
              admissionDisabledNamespaces:
                description: |-
                  admissionDisabledNamespaces lists the first 100 namespaces labelled sidecarguard.io/admission=disabled.

                  Nothing is refused in those namespaces.
                items:
                  maxLength: 63
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              blockedWorkloads:
                description: blockedWorkloads counts workloads whose new pods are
                  refused.
                format: int32
                type: integer
              conditions:
                description: |-
                  conditions are Ready, Compliant, InjectorAvailable, Reconciling and Stalled.

                  Ready tells that the policy is in force, Compliant that nothing violates, and InjectorAvailable what probes
                  showed. The last two are for kstatus.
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
              controller:
                description: |-
                  controller describes the controller that wrote this status.

                  The command line finds the controller's Lease by it.
                properties:
                  commit:
                    description: commit is the Git commit, where it is known. It ends
                      in -dirty if the checkout had changes.
                    maxLength: 256
                    type: string
                  holdPlaces:
                    description: |-
                      holdPlaces tells the command doctor where to look for sidecarguard.io/do-not-heal in a large cluster.
                      Without it, doctor looks everywhere.
                    items:
                      description: HoldPlace is the objects of one kind.
                      properties:
                        apiVersion:
                          description: apiVersion is that of the kind.
                          maxLength: 317
                          type: string
                        kind:
                          description: kind is that of the objects.
                          maxLength: 317
                          type: string
                        namespace:
                          description: namespace is absent for all.
                          maxLength: 63
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  leaderElection:
                    description: leaderElection tells that it renews the Lease "sidecarguard"
                      there while it runs.
                    type: boolean
                  namespace:
                    description: namespace is the controller's own.
                    maxLength: 63
                    type: string
                  openReportsProblem:
                    description: openReportsProblem says why it cannot keep OpenReports
                      up to date under --openreports.
                    maxLength: 2048
                    type: string
                  version:
                    description: version is such as v1.2.3.
                    maxLength: 256
                    type: string
                type: object
              excludedNamespaces:
                description: |-
                  excludedNamespaces lists namespaces left out by name.

                  They are the controller's own, its --exclude-namespaces, and spec.excludeNamespaces.
                items:
                  maxLength: 63
                  type: string
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              giveWayAt:
                description: |-
                  giveWayAt is when the first blocked workload will be let through.

                  That holds if nothing changes.
                format: date-time
                type: string
              healingFailedAt:
                description: |-
                  healingFailedAt is when replacing ready pods last failed.

                  Slow start counts no earlier survivors.
                format: date-time
                type: string
              injector:
                description: injector says why the injector fails, and when certificates
                  expire.
                properties:
                  caBundleExpiresAt:
                    description: caBundleExpiresAt is when the caBundle of the injector's
                      webhook expires.
                    format: date-time
                    type: string
                  caBundleRenewBy:
                    description: caBundleRenewBy is when that caBundle is overdue
                      for renewal, and gets a warning.
                    format: date-time
                    type: string
                  cause:
                    description: |-
                      cause says why InjectorAvailable is False: WebhookMissing, NotMatched,
                      NoEndpoints, CertificateInvalid, TimedOut, WrongName, Intermittent or Skipped.
                    maxLength: 63
                    type: string
                  overdueCertificateExpiresAt:
                    description: |-
                      overdueCertificateExpiresAt is when the certificate that the webhook serves expires, or an issuer of it.
                      It is set only while that certificate is overdue for renewal.
                    format: date-time
                    type: string
                type: object
              lastDenySpec:
                description: |-
                  lastDenySpec is the latest spec that refused pods.

                  It is JSON, of a spec with Deny or a verified one. Until an edit is verified, a pod is refused only if it
                  violates both this spec and the new one.
                maxLength: 1048576
                type: string
              lastGoodSpec:
                description: |-
                  lastGoodSpec is the latest spec that became a policy.

                  It is JSON. It stays in force, and is repaired from here, while a later edit cannot be used.
                maxLength: 1048576
                type: string
              letThrough:
                description: |-
                  letThrough lists the first 20 workloads let through.

                  They are sorted by namespace and name.
                items:
                  description: LetThroughWorkload names a workload that a requirement
                    has given way to.
                  properties:
                    at:
                      description: at is when it last did.
                      format: date-time
                      type: string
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
                        workload's report or, for a skipped workload, the cause.
                      maxLength: 63
                      type: string
                  required:
                  - at
                  - kind
                  - name
                  - namespace
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              letThroughWorkloads:
                description: letThroughWorkloads counts workloads let through and
                  not yet compliant.
                format: int32
                type: integer
              neverRefused:
                description: |-
                  neverRefused lists exempt pods, as NAMESPACE or NAMESPACE/SELECTOR.

                  They are admitted whatever they lack: those that the API server calls, and what injectors need.
                items:
                  maxLength: 2048
                  type: string
                maxItems: 20000
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                default: -1
                description: observedGeneration is the generation that this status
                  describes, or -1 before the controller has seen any.
                format: int64
                type: integer
              outages:
                description: outages lists the injector's last 10 outages, oldest
                  first.
                items:
                  description: Outage is a time during which InjectorAvailable was
                    False.
                  properties:
                    affectedWorkloads:
                      description: |-
                        affectedWorkloads counts the workloads that were blocked or found without the sidecar, each once, up to
                        10,000.
                      format: int32
                      type: integer
                    beganUnwatched:
                      description: |-
                        beganUnwatched is true where the injector was already down when a controller began to watch it.
                        The outage then began at some time before start.
                      type: boolean
                    blockedWorkloads:
                      description: blockedWorkloads counts the workloads that could
                        not create pods.
                      format: int32
                      type: integer
                    cause:
                      description: cause is the first one found. Skipped is replaced
                        if a more exact cause is found later.
                      maxLength: 63
                      type: string
                    counted:
                      description: |-
                        counted has a hash of each affected workload, so that a new leader counts none twice.
                        It is dropped once the counts are final.
                      format: byte
                      maxLength: 131072
                      type: string
                    end:
                      description: end is when it ceased to be False. It is absent
                        while the outage lasts.
                      format: date-time
                      type: string
                    endedWorkloads:
                      description: endedWorkloads counts the affected workloads that
                        finished, were deleted or ceased to ask before that.
                      format: int32
                      type: integer
                    healedWorkloads:
                      description: |-
                        healedWorkloads counts the affected workloads that have become compliant since, by any means. A blocked Job
                        that gets its pod is one.
                      format: int32
                      type: integer
                    letThroughWorkloads:
                      description: letThroughWorkloads counts those of them that the
                        requirement gave way to.
                      format: int32
                      type: integer
                    start:
                      description: start is when InjectorAvailable became False.
                      format: date-time
                      type: string
                    uninjectedWorkloads:
                      description: |-
                        uninjectedWorkloads counts the workloads that were found without the sidecar, even if their pods are older
                        than the outage.
                      format: int32
                      type: integer
                    workloads:
                      description: |-
                        workloads names up to 20 affected workloads. Those that were let through are kept first, then Jobs and bare
                        pods that ran without the sidecar, then those that were blocked. A name stays after its workload has ended.
                      items:
                        description: AffectedWorkload is what an outage did to one
                          workload.
                        properties:
                          blocked:
                            description: blocked is true if it could not create pods.
                            type: boolean
                          ended:
                            description: ended is true if it finished, was deleted
                              or ceased to ask before that.
                            type: boolean
                          healed:
                            description: healed is true once it has become compliant.
                            type: boolean
                          kind:
                            description: kind of the workload.
                            maxLength: 253
                            type: string
                          letThrough:
                            description: letThrough is true if the requirement gave
                              way to it.
                            type: boolean
                          name:
                            description: name of the workload.
                            maxLength: 253
                            type: string
                          namespace:
                            description: namespace of the workload.
                            maxLength: 63
                            type: string
                          uninjected:
                            description: uninjected is true if it was found without
                              the sidecar.
                            type: boolean
                        required:
                        - kind
                        - name
                        - namespace
                        type: object
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - cause
                  - start
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              policyFrozen:
                description: |-
                  policyFrozen is true while the controller may not write the stored policy. That policy goes on as
                  admissionAction says, whatever the spec says, and cannot give way.
                type: boolean
              skipped:
                description: |-
                  skipped lists the first 20 skipped workloads.

                  They are sorted by namespace and name. Each reason is a cause, such as NotMatched.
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
                        workload's report or, for a skipped workload, the cause.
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
              skippedWorkloads:
                description: |-
                  skippedWorkloads counts workloads that a working injector would skip.

                  It serves others, but would skip their next pod.
                format: int32
                type: integer
              violatingPods:
                description: |-
                  violatingPods counts live pods that violate the requirement.

                  They lack the sidecar, run an outdated one, or have it under SidecarNotRequested.
                format: int32
                type: integer
              violatingWorkloads:
                description: |-
                  violatingWorkloads counts workloads that violate the requirement.

                  They lack the sidecar, run an outdated one, cannot create pods, have an unhealthy replacement, or are
                  SidecarNotRequested.
                format: int32
                type: integer
              violations:
                description: |-
                  violations lists the first 20 violating workloads.

                  They are sorted by namespace and name. `kubectl get sidecarreports -A` shows all.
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
                        workload's report or, for a skipped workload, the cause.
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
                description: workloads counts workloads that ask for the sidecar.
                  Jobs and bare pods count only while they violate.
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
