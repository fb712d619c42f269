---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: sidecarreports.sidecarguard.io
spec:
  group: sidecarguard.io
  names:
    categories:
    - sidecarguard
    kind: SidecarReport
    listKind: SidecarReportList
    plural: sidecarreports
    shortNames:
    - srep
    singular: sidecarreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Compliant")].status
      name: Compliant
      type: string
    - jsonPath: .status.conditions[?(@.type=="Compliant")].reason
      name: Reason
      type: string
    - jsonPath: .status.violatingPods
      name: Violating
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Healing")].reason
      name: Healing
      type: string
    - jsonPath: .status.conditions[?(@.type=="NextPod")].reason
      name: NextPod
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Healing")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SidecarReport tells whether one workload has the sidecars that it asks for,
          and what is being done if not. Only the controller writes it. Deleting it
          resets the workload's back-off.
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
          status:
            description: status is the whole report.
            properties:
              conditions:
                description: |-
                  conditions are Compliant, Healing and NextPod.

                  Healing is present while Compliant is False, and NextPod while the injector would skip the workload.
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
              healRequestedAt:
                description: |-
                  healRequestedAt is the request to heal that Healing takes into account.

                  It is the time in sidecarguard.io/heal-requested-at, and is set only while the workload is not compliant.
                format: date-time
                type: string
              healing:
                description: |-
                  healing records what was done.

                  A new template, or deleting the report, resets failures, notBefore, restartReverted and keptImages.
                properties:
                  attempts:
                    description: attempts lists the latest 10 disruptions, oldest
                      first. Each is written here before it is made.
                    items:
                      description: HealingAttempt is one disruption and what came
                        of it.
                      properties:
                        action:
                          description: action is Evict, Restart, or Reinject for the
                            write that heals target Deployment.
                          maxLength: 63
                          type: string
                        alsoGains:
                          description: alsoGains names the other requirements whose
                            sidecar the replacements gain.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                        disruptedPods:
                          description: disruptedPods is what the attempt counts towards
                            maxPodsPerMinute.
                          format: int32
                          type: integer
                        expectedAvailable:
                          description: expectedAvailable is how many pods are available
                            with their sidecar once an eviction has worked.
                          format: int32
                          type: integer
                        finishedAt:
                          description: finishedAt is when its outcome was known.
                          format: date-time
                          type: string
                        generation:
                          description: generation is the workload's generation after
                            a restart. It is set once that is known to have been made.
                          format: int64
                          type: integer
                        imagesHash:
                          description: imagesHash identifies the images that an attempt
                            on outdated sidecars aims for.
                          maxLength: 63
                          type: string
                        message:
                          description: message says why an attempt failed or was abandoned.
                          maxLength: 1024
                          type: string
                        nodes:
                          description: nodes lists where a DaemonSet's evicted pods
                            ran, and so where their replacements will.
                          items:
                            maxLength: 253
                            type: string
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: atomic
                        outcome:
                          description: |-
                            outcome is Pending, Healed, Failed, or Abandoned where the disruption did
                            not happen or something else overtook it. Healed turns into Failed if a replacement does not last.
                          maxLength: 63
                          type: string
                        pods:
                          description: pods lists the pods that were evicted.
                          items:
                            description: PodReference names one incarnation of a pod.
                            properties:
                              name:
                                description: name of the pod.
                                maxLength: 253
                                type: string
                              uid:
                                description: uid of the pod.
                                maxLength: 63
                                type: string
                            required:
                            - name
                            - uid
                            type: object
                          maxItems: 50
                          type: array
                          x-kubernetes-list-type: atomic
                        quotaCharge:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: quotaCharge is what the replacements need of
                            the namespace's ResourceQuotas.
                          maxProperties: 100
                          type: object
                        remainingViolators:
                          description: |-
                            remainingViolators is how many pods still lacked the sidecar after an eviction. More than that
                            afterwards means that a replacement came up without the sidecar.
                          format: int32
                          type: integer
                        replacedPods:
                          description: replacedPods is how many of those have a replacement
                            that has been seen ready.
                          format: int32
                          type: integer
                        requirements:
                          description: requirements names the requirements whose mode
                            allowed the attempt.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                        shares:
                          description: |-
                            shares names what the workload may have in common with others, which wait for this attempt:
                            its PodDisruptionBudgets, its top owner, and the nodes whose room its replacements count on.
                          items:
                            maxLength: 512
                            type: string
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                        soakingSince:
                          description: |-
                            soakingSince is when its latest replacement became ready, while any has yet
                            to stay ready for remediation.soakSeconds.
                          format: date-time
                          type: string
                        startedAt:
                          description: startedAt is when the disruption was decided.
                          format: date-time
                          type: string
                        takenBack:
                          description: takenBack is true for a restart that could
                            not finish, and is undone.
                          type: boolean
                        unready:
                          description: unready is true where only pods that were not
                            ready were disrupted.
                          type: boolean
                        values:
                          description: values lists the first 20 compared values that
                            it aims for.
                          items:
                            description: OutdatedValue is an environment variable
                              or an annotation whose value, in some pod, is not the
                              one that a new pod would get.
                            properties:
                              container:
                                description: container has the environment variable.
                                  It is empty for an annotation.
                                maxLength: 63
                                type: string
                              contradictedBy:
                                description: |-
                                  contradictedBy is a pod that was admitted after that, and yet has another value.
                                  While it runs, no pod is replaced for this value.
                                maxLength: 253
                                type: string
                              currentHash:
                                description: currentHash is a hash of the value that
                                  a probe got, after the version of that hash.
                                maxLength: 63
                                type: string
                              formerHash:
                                description: formerHash is of the value that probes
                                  got before, where that is known.
                                maxLength: 63
                                type: string
                              name:
                                description: name of the environment variable or the
                                  annotation.
                                maxLength: 317
                                type: string
                              since:
                                description: since is when a probe first got the current
                                  value.
                                format: date-time
                                type: string
                            required:
                            - currentHash
                            - name
                            - since
                            type: object
                          maxItems: 20
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - action
                      - outcome
                      - requirements
                      - startedAt
                      type: object
                    maxItems: 10
                    type: array
                    x-kubernetes-list-type: atomic
                  failures:
                    description: failures counts the attempts that failed in a row.
                    format: int32
                    type: integer
                  keptImages:
                    description: |-
                      keptImages lists the images that a replacement got although the probe had
                      shown another. Pods that run them are not replaced again for that image.
                    items:
                      description: OutdatedContainer is a sidecar that runs another
                        image than a new pod would get.
                      properties:
                        currentImage:
                          description: currentImage is the image that a probe got.
                          maxLength: 1024
                          type: string
                        name:
                          description: name of the container.
                          maxLength: 253
                          type: string
                        runningImage:
                          description: runningImage is the image that pods run.
                          maxLength: 1024
                          type: string
                      required:
                      - currentImage
                      - name
                      - runningImage
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                  notBefore:
                    description: notBefore is the end of the back-off after the latest
                      failure.
                    format: date-time
                    type: string
                  replacements:
                    description: replacements lists up to 100 of the latest pods that
                      took the place of disrupted ones, oldest first.
                    items:
                      description: Replacement is a pod that took the place of a disrupted
                        one, and has been seen ready.
                      properties:
                        disruptedAt:
                          description: disruptedAt is the startedAt of its attempt.
                          format: date-time
                          type: string
                        name:
                          description: name of the pod.
                          maxLength: 253
                          type: string
                        readySince:
                          description: |-
                            readySince is when its node said that it had become ready, in seconds since 1970.
                            A later value in the pod's status shows that it was not ready in between.
                          format: int64
                          type: integer
                        requirements:
                          description: requirements names those whose sidecar it gained.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                        restarts:
                          description: restarts is how often its containers had restarted
                            by then.
                          format: int32
                          type: integer
                        seenReadyAt:
                          description: seenReadyAt is when the controller saw it become
                            ready, by its own clock. It is unset while the pod is
                            down.
                          format: date-time
                          type: string
                        setbacks:
                          description: |-
                            setbacks counts how often it has stopped being ready or restarted since. Each doubles the time that it must last to be well again.
                            It is 0 for an unhealthy pod that has only taken the place of one that failed.
                          format: int32
                          type: integer
                        state:
                          description: state is Soaking, Unhealthy, or else Survived.
                          maxLength: 63
                          type: string
                        uid:
                          description: uid of the pod.
                          maxLength: 63
                          type: string
                        unstaked:
                          description: |-
                            unstaked is true where it replaced a pod that was not ready, or someone removed it in its soak.
                            It is then no survivor, and fails no attempt. It is only watched, as is the pod that follows it.
                          type: boolean
                      required:
                      - disruptedAt
                      - name
                      - requirements
                      - state
                      - uid
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  restartReverted:
                    description: restartReverted is true once something undid a restart.
                      No other is tried.
                    type: boolean
                  slowStart:
                    description: slowStart has the workload's survivors under each
                      requirement.
                    items:
                      description: SurvivorCount is how many of a workload's replacements
                        have lasted through the soak with one sidecar.
                      properties:
                        requirement:
                          description: requirement is the name of the SidecarRequirement.
                          maxLength: 63
                          type: string
                        sidecarHash:
                          description: sidecarHash identifies the sidecar's images,
                            and the compared values that pods gain. Survivors say
                            nothing of others.
                          maxLength: 63
                          type: string
                        since:
                          description: since is when the count began. An outage or
                            a failure after that voids it.
                          format: date-time
                          type: string
                        survivedAt:
                          description: survivedAt is when it last grew.
                          format: date-time
                          type: string
                        survivors:
                          description: survivors is the count.
                          format: int32
                          type: integer
                      required:
                      - requirement
                      - sidecarHash
                      - since
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - requirement
                    x-kubernetes-list-type: map
                  templateHash:
                    description: |-
                      templateHash identifies the pod template that failures, notBefore,
                      restartReverted and keptImages apply to. A new template resets them.
                    maxLength: 63
                    type: string
                type: object
              requirements:
                description: requirements has a result for each requirement whose
                  sidecar the workload asks for.
                items:
                  description: RequirementResult is how a workload stands with one
                    requirement.
                  properties:
                    giveWayAt:
                      description: giveWayAt is when a blocked workload will be let
                        through, if nothing changes.
                      format: date-time
                      type: string
                    letThrough:
                      description: letThrough is set from when the requirement gives
                        way until the workload is compliant.
                      properties:
                        at:
                          description: at is when it last did.
                          format: date-time
                          type: string
                        owners:
                          description: |-
                            owners lists the UIDs of the owners whose pods are admitted without the sidecar
                            now. It is empty again once the workload has its pods, or injection works.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - at
                      type: object
                    missingContainers:
                      description: |-
                        missingContainers lists the first 20 names that are required and absent. Under requiredAnyOf
                        it has one entry, which names the choices, such as "volume a or b".
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: name of the SidecarRequirement.
                      maxLength: 63
                      type: string
                    nextPod:
                      description: |-
                        nextPod is the reason that the NextPod condition would have for this requirement alone.
                        It is set only while this requirement's injector would skip the workload.
                      maxLength: 63
                      type: string
                    nextPodCause:
                      description: nextPodCause says why it would, such as NotMatched.
                      maxLength: 63
                      type: string
                    optInChangedAfter:
                      description: |-
                        optInChangedAfter is set where the namespace or a ServiceAccount began to ask only after some
                        pods were admitted. It is when the newest of those pods was created.
                      format: date-time
                      type: string
                    outdatedContainers:
                      description: outdatedContainers lists the first 20 sidecars
                        whose image is not the one that a new pod would get.
                      items:
                        description: OutdatedContainer is a sidecar that runs another
                          image than a new pod would get.
                        properties:
                          currentImage:
                            description: currentImage is the image that a probe got.
                            maxLength: 1024
                            type: string
                          name:
                            description: name of the container.
                            maxLength: 253
                            type: string
                          runningImage:
                            description: runningImage is the image that pods run.
                            maxLength: 1024
                            type: string
                        required:
                        - currentImage
                        - name
                        - runningImage
                        type: object
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    outdatedValues:
                      description: outdatedValues lists the first 20 of what remediation.compare
                        names and a new pod would get otherwise.
                      items:
                        description: OutdatedValue is an environment variable or an
                          annotation whose value, in some pod, is not the one that
                          a new pod would get.
                        properties:
                          container:
                            description: container has the environment variable. It
                              is empty for an annotation.
                            maxLength: 63
                            type: string
                          contradictedBy:
                            description: |-
                              contradictedBy is a pod that was admitted after that, and yet has another value.
                              While it runs, no pod is replaced for this value.
                            maxLength: 253
                            type: string
                          currentHash:
                            description: currentHash is a hash of the value that a
                              probe got, after the version of that hash.
                            maxLength: 63
                            type: string
                          formerHash:
                            description: formerHash is of the value that probes got
                              before, where that is known.
                            maxLength: 63
                            type: string
                          name:
                            description: name of the environment variable or the annotation.
                            maxLength: 317
                            type: string
                          since:
                            description: since is when a probe first got the current
                              value.
                            format: date-time
                            type: string
                        required:
                        - currentHash
                        - name
                        - since
                        type: object
                      maxItems: 20
                      type: array
                      x-kubernetes-list-type: atomic
                    pods:
                      description: pods names the first 10 of them.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: reason is the reason that the Compliant condition
                        would have for this requirement alone.
                      maxLength: 63
                      type: string
                    replacementUnhealthy:
                      description: |-
                        replacementUnhealthy is true while a pod that healing took has no replacement that serves.
                        It is set even where reason shows something else.
                      type: boolean
                    violatingPods:
                      description: violatingPods counts the live pods that violate
                        this requirement.
                      format: int32
                      type: integer
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              violatingPods:
                description: violatingPods counts live pods that violate any requirement.
                format: int32
                type: integer
              wantedPods:
                description: wantedPods is how many pods an operator's workload had
                  before they were drained or refused.
                format: int32
                type: integer
              workload:
                description: workload is what this report is about.
                properties:
                  apiVersion:
                    description: apiVersion of the workload.
                    maxLength: 317
                    type: string
                  kind:
                    description: kind of the workload.
                    maxLength: 253
                    type: string
                  name:
                    description: name of the workload.
                    maxLength: 253
                    type: string
                  operator:
                    description: operator is true where the workload is of an operator's
                      kind, and controls its pods directly.
                    type: boolean
                required:
                - apiVersion
                - kind
                - name
                type: object
            required:
            - workload
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
