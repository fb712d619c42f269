# EKS pod identity: pods whose ServiceAccount names an IAM role need its token volume.
#
# Follows amazon-eks-pod-identity-webhook 0.6.17. Tests run that version's own code.
# A pod without the token may fall back to its node's role. The webhook fails open, and also skips a pod whose
# ServiceAccount it has not seen yet. Such pods can be reported and healed, but not refused.
#
# kube-system is excluded by default, and the cluster autoscaler and the EBS driver usually run there.
# To cover them, take it out of --exclude-namespaces, for the controller and for scan.
#
# It cannot see Pod Identity associations, which are held in AWS. A pod whose account has an association and no
# annotation does not ask. A pod that has either volume is compliant, even if it should have the other.
# Nor can it see roles that a self-hosted webhook takes from a ConfigMap, or whether a role can be assumed.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: eks-pod-identity
spec:
  serviceAccountAnnotation:
    key: eks.amazonaws.com/role-arn
  selector:
    matchExpressions:
    - {key: eks.amazonaws.com/skip-pod-identity-webhook, operator: DoesNotExist}
  requiredAnyOf:
  - volume: aws-iam-token
  # A Pod Identity association wins over the annotation.
  - volume: eks-pod-identity-token
  # An admission policy cannot see the ServiceAccount, so no pod is refused, and --action is an error.
  admission:
    action: Disabled
  injector:
    # On EKS the webhook runs in the control plane, and has no Service.
    # If you run the webhook yourself, add `service`.
    webhookConfiguration: pod-identity-webhook
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      # Not compared: the role of a Pod Identity association, which is not in the pod.
      env: [AWS_ROLE_ARN]
