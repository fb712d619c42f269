package v1alpha1

import "strings"

// Build says which sidecarguard a program is.
type Build struct {
	// version is such as v1.2.3.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Version string `json:"version,omitempty"`

	// commit is the Git commit, where it is known. It ends in -dirty if the checkout had changes.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Commit string `json:"commit,omitempty"`
}

// Holder is a replica's identity in the Lease. It ends in the build, so that a cluster with no requirement shows that too.
func (b Build) Holder(replica string) string { return replica + "@" + b.Version + "@" + b.Commit }

// BuildOfHolder reads what Holder wrote. It is zero for any other identity.
func BuildOfHolder(identity string) Build {
	_, build, _ := strings.Cut(identity, "@")
	version, commit, _ := strings.Cut(build, "@")
	return Build{Version: version, Commit: commit}
}
