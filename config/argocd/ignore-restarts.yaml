# A merge patch for workloads whose pod template has null or empty annotations in
# Git. Argo CD takes a restart of those for drift, and self-heal may undo it.
# It replaces these keys: where you have them already, add the expression to yours.
data:
  resource.customizations.ignoreDifferences.apps_Deployment: |
    jqPathExpressions:
      - .spec.template.metadata.annotations | select((. // {} | keys) - ["kubectl.kubernetes.io/restartedAt"] == [])
  resource.customizations.ignoreDifferences.apps_StatefulSet: |
    jqPathExpressions:
      - .spec.template.metadata.annotations | select((. // {} | keys) - ["kubectl.kubernetes.io/restartedAt"] == [])
  resource.customizations.ignoreDifferences.apps_DaemonSet: |
    jqPathExpressions:
      - .spec.template.metadata.annotations | select((. // {} | keys) - ["kubectl.kubernetes.io/restartedAt"] == [])
