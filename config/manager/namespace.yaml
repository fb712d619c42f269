# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/namespace.yaml
# No Pod Security level and no injector opt-out belongs here: injectors must
# see canary pods in this namespace as they see any other pod.
apiVersion: v1
kind: Namespace
metadata:
  name: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
