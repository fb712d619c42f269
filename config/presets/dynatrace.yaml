# Dynatrace: pods in the namespaces of a DynaKube need dynatrace-operator.
#
# Follows dynatrace-operator at commit 70d37e5e. Tests do not run that code.
# The controller's dry run can make the webhook record Events, and copy its Secrets into the namespace.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: dynatrace
spec:
  # The operator sets this label.
  namespaceSelector:
    matchExpressions:
    - {key: dynakube.internal.dynatrace.com/instance, operator: Exists}
  requiredContainer:
    name: dynatrace-operator
  when: |
    // The pod opts out as a whole, or of both features that add the container.
    ![['dynatrace.com/inject'], ['oneagent.dynatrace.com/inject', 'metadata-enrichment.dynatrace.com/inject']].exists(keys,
      keys.all(key, object.metadata.?annotations[?key].orValue('') in ['false', 'False', 'FALSE', 'f', 'F', '0'])) &&
    // The same annotation on the DynaKube cannot be seen. Add the names that it excludes to the empty list.
    object.spec.containers.exists(c, !(c.name in []) &&
      object.metadata.?annotations[?('container.inject.dynatrace.com/' + c.name)].orValue('') != 'false') &&
    // OpenShift's debug pods.
    !['debug.openshift.io/source-container', 'debug.openshift.io/source-resource'].all(key,
      object.metadata.?annotations[?key].hasValue()) &&
    // The webhook ran, and no feature of the DynaKube applies.
    object.metadata.?annotations[?'dynakube.dynatrace.com/reason'].orValue('') != 'NoMutationNeeded'
  # A requirement cannot see the DynaKube. Keep Warn if you have any of these pods, which count as violations:
  # - Every pod, under a DynaKube that only configures OTLP export.
  # - During an outage, pods that the DynaKube's settings would have left unchanged. Nothing marks them then.
  # - A pod whose containers the DynaKube all excludes, by container.inject.dynatrace.com/<name>: "false" on itself.
  #   Deny refuses it, and its workload keeps DenyOnceVerified from being verified. Put the same annotation on the pod,
  #   or list those names in `when`: change `c.name in []` to `c.name in ['backup']`, say.
  admission:
    action: Warn
  injector:
    service:
      namespace: dynatrace
      name: dynatrace-webhook
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: the agent's certificates and endpoints, which are mounted from Secrets.
      env: [DT_NETWORK_ZONE]
