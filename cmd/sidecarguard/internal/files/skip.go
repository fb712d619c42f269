package files

import (
	"encoding/json"
	"strings"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Skip is something in a dump that was not read.
type Skip struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	// Count is that of the values or logs in the file, where only those were skipped.
	Count int `json:"count,omitempty"`
	// Error is the first fault of a file that is Damaged or NotParsed.
	Error string `json:"error,omitempty"`
}

// Reason says why something was skipped.
type Reason string

// The reasons.
const (
	Subfolder      Reason = "subfolder"
	OtherExtension Reason = "other-extension"
	NotParsed      Reason = "not-yaml-or-json"
	NotKubernetes  Reason = "not-kubernetes"
	ContainerLogs  Reason = "container-logs"
	// Damaged is the only one that leaves a doubt: what could not be read may hold objects that matter.
	Damaged Reason = "damaged"
)

func faulty(path string, reason Reason, fault error) Skip {
	const maxErrorBytes = 1024
	return Skip{Path: path, Reason: reason, Error: text.Clip(fault.Error(), len(path)+maxErrorBytes)}
}

// Skipped lists what was not read. It is complete after a pass over all kinds.
func (s *Set) Skipped() []Skip {
	skipped := append([]Skip(nil), s.skipped...)
	for _, f := range s.files {
		switch {
		case f.damaged:
			skipped = append(skipped, faulty(f.name, Damaged, f.fault))
		case f.fault != nil:
			skipped = append(skipped, faulty(f.name, NotParsed, f.fault))
		case f.foreign > 0:
			skipped = append(skipped, Skip{Path: f.name, Reason: NotKubernetes, Count: f.foreign})
		}
		if f.logs > 0 {
			skipped = append(skipped, Skip{Path: f.name, Reason: ContainerLogs, Count: f.logs})
		}
	}
	return skipped
}

// isStoredPod knows a pod that a collector saved as Go's client gave it, which is without apiVersion and kind.
func isStoredPod(data []byte, h header) bool {
	if h.Kind != "" || h.APIVersion != "" || h.Metadata.ResourceVersion == "" {
		return false
	}
	var shape struct {
		Spec   struct{ Containers json.RawMessage }
		Status struct{ Phase string }
	}
	return json.Unmarshal(data, &shape) == nil && shape.Spec.Containers != nil && shape.Status.Phase != ""
}

// isForeign tells a value that lacks a valid kind and apiVersion since it is
// something else from one of our objects that has lost them.
func isForeign(data []byte, h header) bool {
	if data[0] != '{' {
		return true
	}
	var shape struct {
		Spec struct{ Containers, Template json.RawMessage }
	}
	_ = json.Unmarshal(data, &shape) // a spec of another form is not ours
	_, isOurKind := readKinds[strings.TrimSuffix(h.Kind, "List")]
	switch {
	case isOurKind || h.Kind == "List" || shape.Spec.Containers != nil || shape.Spec.Template != nil:
		return false
	case h.Kind != "":
		return h.APIVersion == ""
	}
	return !h.isOurAPIVersion()
}
