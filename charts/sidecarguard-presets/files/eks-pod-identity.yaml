# EKS pod identity: pods whose ServiceAccount names an IAM role need its token volume.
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
  # An admission policy cannot see the ServiceAccount, so nothing is refused.
  admission:
    action: Disabled
  injector:
    # On EKS the webhook runs in the control plane, and has no Service.
    webhookConfiguration: pod-identity-webhook
  remediation:
    mode: Report
    # Only under onOutdated: Report or Heal.
    compare:
      env: [AWS_ROLE_ARN]
