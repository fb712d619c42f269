package requirement

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// Source is what a command's flags say about the requirements to use in place of a cluster's.
type Source struct {
	Presets, Paths []string
	// Recursive also reads the subfolders of Paths.
	Recursive bool
	Stdin     io.Reader

	// Excluded and ControllerNamespace are the namespaces that every rule leaves out.
	Excluded            []string
	ControllerNamespace string
	// ExcludedGiven tells that Excluded is not the default.
	ExcludedGiven bool

	// TakesFrom tells that the command has --from, for which -f is easily mistaken.
	TakesFrom bool

	once   sync.Once
	loaded *Set
	err    error
}

// Named tells whether the flags name any requirement.
func (s *Source) Named() bool { return len(s.Presets)+len(s.Paths) > 0 }

// PresetsInUse lists all presets where no requirement is named.
func (s *Source) PresetsInUse() []string {
	if !s.Named() {
		return PresetNames()
	}
	return s.Presets
}

// Load compiles the requirements that are named, or else all presets. It does so once, since standard input cannot be read again.
func (s *Source) Load(ctx context.Context) (*Set, error) {
	s.once.Do(func() { s.loaded, s.err = s.load(ctx) })
	return s.loaded, s.err
}

func (s *Source) load(ctx context.Context) (*Set, error) {
	if err := kube.CheckNamespace("--exclude-namespaces", s.Excluded...); err != nil {
		return nil, err
	}
	set := NewSet(cel.Scope{ControllerNamespace: s.ControllerNamespace, ExcludedNamespaces: s.Excluded})
	for _, name := range s.PresetsInUse() {
		if err := set.AddPreset(ctx, name); err != nil {
			return nil, err
		}
	}
	if len(s.Paths) == 0 {
		return set, nil
	}
	from, err := files.Open(ctx, s.Paths, s.Recursive, s.Stdin)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	err = set.AddFiles(ctx, from)
	if errors.Is(err, errNone) && s.TakesFrom {
		err = fmt.Errorf("%w; for the pods or workloads in a file, write --from instead of -f", err)
	}
	return set, err
}
