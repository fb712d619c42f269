package files

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
)

// Skip is something in a dump that was not read.
type Skip struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	// Count is that of the values or logs in the file, where only those were skipped.
	Count int `json:"count,omitempty"`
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
)

// Skipped lists what was not read. It is complete after a pass over all kinds.
func (s *Set) Skipped() []Skip {
	skipped := append([]Skip(nil), s.skipped...)
	for _, f := range s.files {
		switch {
		case f.unparsed:
			skipped = append(skipped, Skip{Path: f.name, Reason: NotParsed})
		case f.foreign > 0:
			skipped = append(skipped, Skip{f.name, NotKubernetes, f.foreign})
		}
		if f.logs > 0 {
			skipped = append(skipped, Skip{f.name, ContainerLogs, f.logs})
		}
	}
	return skipped
}

// signOfObjects matches a key that no pod and no List lacks, or a zero byte, behind which anything may be.
var signOfObjects = regexp.MustCompile(`(apiVersion|kind|containers)["']?\s*:|\x00`)

// skipIfForeign drops the error of a file in a dump's folder that holds no Kubernetes objects. A damaged file of objects keeps it.
func (f *file) skipIfForeign(ctx context.Context, cause error) error {
	if cause == nil || !f.mayBeForeign || ctx.Err() != nil {
		return cause
	}
	r, err := f.open()
	if err != nil {
		return cause
	}
	defer func() { _ = r.Close() }()
	// MatchReader takes a failed read for the end of the file, so the reader is asked again.
	text := bufio.NewReader(asText(r))
	if signOfObjects.MatchReader(text) {
		return cause
	}
	if _, err := text.ReadByte(); !errors.Is(err, io.EOF) {
		return cause
	}
	f.unparsed = true
	return nil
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
