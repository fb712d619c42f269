package scan

import (
	"path/filepath"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
)

// savedNamespaces finds the Namespace that was saved nearest to an object.
// Dumps of several clusters may each have one of that name.
type savedNamespaces map[namespaceKey]*savedNamespace

type namespaceKey struct {
	name string
	scope
}

// scope is a document, a file, a folder or, as the zero value, all files.
type scope struct {
	path     string
	document int
}

type savedNamespace struct {
	namespace *cel.Namespace
	at        files.Position
	// rival is the place of one in the same scope that differs from it.
	rival *files.Position
}

// uncontested gives nil where none was saved, or two that differ.
func (s *savedNamespace) uncontested() *cel.Namespace {
	if s == nil || s.rival != nil {
		return nil
	}
	return s.namespace
}

// scopesOf lists the scopes around a place, narrowest first.
func scopesOf(at files.Position) []scope {
	scopes := []scope{{at.File, at.Document}}
	for path := filepath.Clean(at.File); path != filepath.Dir(path); path = filepath.Dir(path) {
		scopes = append(scopes, scope{path: path})
	}
	return append(scopes, scope{})
}

// add tells whether an equal Namespace came first among all files.
func (n savedNamespaces) add(namespace *cel.Namespace, at files.Position) (repeated bool) {
	for _, s := range scopesOf(at) {
		key := namespaceKey{namespace.Name, s}
		first := n[key]
		repeated = first != nil && first.namespace.Labels.Equal(namespace.Labels) && first.namespace.Annotations.Equal(namespace.Annotations)
		if first == nil {
			n[key] = &savedNamespace{namespace: namespace, at: at}
		} else if !repeated && first.rival == nil {
			first.rival = &at
		}
	}
	return repeated
}

func (n savedNamespaces) nearest(name string, at files.Position) *savedNamespace {
	for _, s := range scopesOf(at) {
		if found := n[namespaceKey{name, s}]; found != nil {
			return found
		}
	}
	return nil
}
