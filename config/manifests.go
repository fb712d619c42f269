package config

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

//go:embed manager/namespace.yaml manager/manager.yaml crd/sidecarguard.io_*.yaml rbac/*.yaml
var install embed.FS

const crdFiles = "crd/*.yaml"

// CRDManifests returns the CustomResourceDefinitions, as a YAML stream.
func CRDManifests() (string, error) { return concatenate(crdFiles) }

// InstallManifests returns the objects of config/default, as a YAML stream that
// can be applied from top to bottom.
func InstallManifests() (string, error) {
	return concatenate("manager/namespace.yaml", crdFiles, "rbac/*.yaml", "manager/manager.yaml")
}

// ControllerManifests returns the controller's Namespace and Deployment, and what comes with them.
func ControllerManifests() (string, error) {
	return concatenate("manager/namespace.yaml", "manager/manager.yaml")
}

func concatenate(patterns ...string) (string, error) {
	var stream strings.Builder
	for _, pattern := range patterns {
		names, err := fs.Glob(install, pattern)
		if err != nil {
			return "", err
		}
		for _, name := range names {
			if path.Base(name) == "kustomization.yaml" {
				continue
			}
			text, err := install.ReadFile(name)
			if err != nil {
				return "", err
			}
			// What comes before the first document is a note to contributors.
			_, documents, found := strings.Cut(string(text), "---\n")
			if !found {
				return "", fmt.Errorf("config/%s holds no document", name)
			}
			stream.WriteString("---\n" + documents)
		}
	}
	return stream.String(), nil
}
