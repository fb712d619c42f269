package files

import "fmt"

// limits keep time in line with the input, and memory apart from it.
// docs/cli.md states them.
type limits struct {
	// file leaves room for 150,000 pods of 50 KB each, saved as UTF-16.
	file int64
	// object is well above what an API server stores, even when indented.
	object int
	// whole is the size up to which a YAML document is parsed in one piece.
	whole int
	depth int
	// anchored bounds the text that is kept because later items may refer to its anchors.
	anchored int
	// expansion bounds how many times its own size a file's aliases may make it.
	expansion int
}

var defaultLimits = limits{file: 16 << 30, object: 8 << 20, whole: 1 << 20, depth: 200, anchored: 16 << 20, expansion: 100}

func (l limits) errFile() error {
	return fmt.Errorf("larger than the limit of %d GiB for one file: save one namespace at a time", l.file>>30)
}

func (l limits) errObject() error {
	return fmt.Errorf("larger than the limit of %d MiB for one object", l.object>>20)
}

func (l limits) errDepth() error {
	return fmt.Errorf("nested deeper than the limit of %d levels", l.depth)
}

func (l limits) errAnchored() error {
	return fmt.Errorf("the items that define anchors exceed the limit of %d MiB for one List", l.anchored>>20)
}

func (l limits) errExpansion() error {
	return fmt.Errorf("aliases expand beyond the limit of %d MiB for one object, or %d times the file's size", 2*l.object>>20, l.expansion)
}
