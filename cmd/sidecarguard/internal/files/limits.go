package files

import (
	"errors"
	"fmt"
)

// limits keep time in line with the input, and memory apart from it.
// docs/cli.md states them.
type limits struct {
	// file leaves room for 150,000 pods of 50 KB each, saved as UTF-16.
	file int64
	// object is well above what an API server stores, even when indented.
	object int
	// whole is the size up to which a YAML document is parsed in one piece.
	whole int
	// sharedAnchors bounds a List whose items share anchors, since it is parsed in one piece.
	sharedAnchors int
}

var defaultLimits = limits{file: 16 << 30, object: 8 << 20, whole: 1 << 20, sharedAnchors: 16 << 20}

const (
	// maxDepth is the limit of the YAML and JSON libraries.
	maxDepth = 10_000
	// maxExpansion bounds how many times its own size a piece's aliases may make it.
	maxExpansion = 100
)

var (
	errDepth         = fmt.Errorf("nested deeper than the limit of %d levels", maxDepth)
	errAliasedValues = errors.New("aliases expand beyond the number of values that kubectl allows in one document: use fewer, or split the document")
)

// expanded is the most that aliases may make of a piece of this size.
func (l limits) expanded(size int) int { return min(maxExpansion*size, size+2*l.object) }

func (l limits) errFile() error {
	return fmt.Errorf("larger than the limit of %d GiB for one file: save one namespace at a time", l.file>>30)
}

func (l limits) errObject() error {
	return fmt.Errorf("larger than the limit of %d MiB for one object", l.object>>20)
}

func (l limits) errSharedAnchors() error {
	return fmt.Errorf("an alias here has no anchor in its own item, and a List whose items share anchors has a limit of %d MiB: write the aliases out, or split the List", l.sharedAnchors>>20)
}

func (l limits) errExpansion() error {
	return fmt.Errorf("aliases expand beyond the limit of %d MiB for one document, or %d times its size", 2*l.object>>20, maxExpansion)
}
