apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - sidecarguard.io_sidecarrequirements.yaml
  - sidecarguard.io_sidecarreports.yaml
