// Package config embeds the manifests of this folder in the binary, so that
// the command line and a kustomize install read the same files.
package config

import "embed"

// Presets holds presets/NAME.yaml: one SidecarRequirement per injector.
//
//go:embed presets/*.yaml
var Presets embed.FS

// CRDs holds crd/sidecarguard.io_PLURAL.yaml for both kinds.
//
//go:embed crd/sidecarguard.io_*.yaml
var CRDs embed.FS
