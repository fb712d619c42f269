package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/cel"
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

// Same tells whether both have the same images for each of the requirements.
func (c CurrentImages) Same(other CurrentImages, requirements ...string) bool {
	return !slices.ContainsFunc(requirements, func(name string) bool { return !maps.EqualFunc(c[name], other[name], SameImage) })
}

// Within tells whether other has each of these containers, with the same image.
func (images Images) Within(other Images) bool {
	for name, image := range images {
		if running, found := other[name]; !found || !SameImage(image, running) {
			return false
		}
	}
	return true
}
