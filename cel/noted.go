package cel

import (
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// Covers tells whether every verdict given on the input so far holds for another
// object of its namespace too, since that differs only in annotation values that no expression read.
func (in *Input) Covers(other Object) bool {
	return in.subject.Labels.Equal(other.Labels) && in.subject.spec.equal(other.spec) && (in.annotations == nil) == (other.Annotations.sorted == nil) &&
		slices.EqualFunc(in.subject.Annotations.sorted, other.Annotations.sorted, func(a, b pair) bool {
			return a.key == b.key && (a.value == b.value || !in.annotations.readAll && !in.annotations.read[a.key])
		})
}

// notedMap is a CEL map that notes which of its values are read. Its other methods show only keys.
type notedMap struct {
	traits.Mapper
	read    map[string]bool
	readAll bool
}

func (m *notedMap) Find(key ref.Val) (ref.Val, bool) {
	value, found := m.Mapper.Find(key)
	if found {
		m.note(key)
	}
	return value, found
}

func (m *notedMap) Get(key ref.Val) ref.Val {
	m.note(key)
	return m.Mapper.Get(key)
}

func (m *notedMap) note(key ref.Val) {
	if name, ok := key.(types.String); ok {
		if m.read == nil {
			m.read = map[string]bool{}
		}
		m.read[string(name)] = true
	}
}

func (m *notedMap) whole() traits.Mapper {
	m.readAll = true
	return m.Mapper
}

func (m *notedMap) Equal(other ref.Val) ref.Val                 { return m.whole().Equal(other) }
func (m *notedMap) ConvertToType(t ref.Type) ref.Val            { return m.whole().ConvertToType(t) }
func (m *notedMap) ConvertToNative(t reflect.Type) (any, error) { return m.whole().ConvertToNative(t) }
func (m *notedMap) Value() any                                  { return m.whole().Value() }
