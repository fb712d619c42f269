# For the Prometheus operator, beside config/default. Without it, load alerts.yaml as a rule file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - monitor.yaml
