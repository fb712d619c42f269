apiVersion: v2
name: sidecarguard-presets
description: SidecarRequirements for well-known injectors, and your own. Install the chart sidecarguard first.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [sidecar, injection, admission]
