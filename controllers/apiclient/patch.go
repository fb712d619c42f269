package apiclient

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// These are the only writes that the controller makes to an owner. Each is
// pinned to its UID, and so cannot reach a namesake.

type metadataPatch struct {
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	// A nil value removes the annotation.
	Annotations map[string]*string `json:"annotations,omitempty"`
}

type ownerPatch struct {
	Metadata metadataPatch `json:"metadata"`
	Spec     struct {
		Template struct {
			Metadata metadataPatch `json:"metadata"`
		} `json:"template"`
	} `json:"spec,omitzero"`
}

func (p ownerPatch) Type() types.PatchType              { return types.MergePatchType }
func (p ownerPatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }

// Annotate sets one annotation on an owner's own metadata.
func Annotate(owner *model.Owner, key, value string) client.Patch {
	return ownerPatch{Metadata: metadataPatch{UID: owner.UID, Annotations: map[string]*string{key: &value}}}
}

// Restart does what `kubectl rollout restart` does, unless the owner has changed since it was read.
// With the stamp that it had before, or "" for none, it takes a restart back.
func Restart(owner *model.Owner, stamp string) client.Patch {
	p := ownerPatch{Metadata: metadataPatch{UID: owner.UID, ResourceVersion: owner.ResourceVersion}}
	p.Spec.Template.Metadata.Annotations = map[string]*string{model.AnnotationRestartedAt: &stamp}
	if stamp == "" {
		p.Spec.Template.Metadata.Annotations[model.AnnotationRestartedAt] = nil
	}
	return p
}
