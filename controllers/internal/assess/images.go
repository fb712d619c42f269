package assess

import (
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

// Images holds images by container name.
type Images map[string]string

// CurrentImages holds, by requirement, the sidecars that a workload's next pod would get.
type CurrentImages map[string]Images

// ImagesOf picks the named containers' images from an object.
func ImagesOf(object cel.Object, names []string) Images {
	images := make(Images, len(names))
	for _, name := range names {
		if image, ok := object.Image(name); ok {
			images[name] = image
		}
	}
	return images
}

// Outdated lists those of the named containers that run another image than the current one.
func Outdated(object cel.Object, names []string, current Images) []v1alpha1.OutdatedContainer {
	const longest = 1024
	var outdated []v1alpha1.OutdatedContainer
	for _, name := range names {
		running, _ := object.Image(name)
		if image, known := current[name]; known && !SameImage(running, image) {
			outdated = append(outdated, v1alpha1.OutdatedContainer{
				Name: name, RunningImage: text.Clip(running, longest), CurrentImage: text.Clip(image, longest),
			})
		}
	}
	return outdated
}

// SameImage compares digests where both references have one, and the rest where
// one has none: a webhook that pins a tag to its digest changes no image.
func SameImage(a, b string) bool {
	nameA, digestA, _ := strings.Cut(a, "@")
	nameB, digestB, _ := strings.Cut(b, "@")
	if digestA != "" && digestB != "" {
		return digestA == digestB
	}
	return nameA == nameB
}
