apiVersion: v2
name: sidecarguard
description: Keeps pods from running without the sidecar that they asked for. The controller and its CRDs.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [sidecar, injection, admission]
