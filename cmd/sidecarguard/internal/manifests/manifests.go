// Package manifests is the command manifests, which prints what installs this version.
package manifests

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/sidecarguard/sidecarguard/config"
)

var (
	imageField = regexp.MustCompile(`(?m)\bimage: "sidecarguard:[^"]+"$`)
	// [registry[:port]/]path[:tag][@digest]
	imageReference = regexp.MustCompile(`^([\w.:\[\]-]+/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)
)

// WithImage returns the install manifests with another image for the controller.
func WithImage(image string) (string, error) {
	if !imageReference.MatchString(image) {
		return "", fmt.Errorf("--image %q is no image reference: write one like registry.example.com/sidecarguard:0.1.0", image)
	}
	manifests, err := config.InstallManifests()
	return imageField.ReplaceAllLiteralString(manifests, "image: "+strconv.Quote(image)), err
}
