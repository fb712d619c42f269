apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - role.yaml
  - readers.yaml
  - self-restraint.yaml
