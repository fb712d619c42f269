package cel

import (
	"maps"
	"reflect"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// pairsMap shows Pairs to CEL without copying them, so that judging a pod does
// not grow with its namespace's metadata. Only a use of the whole map copies it.
type pairsMap struct{ pairs Pairs }

var _ traits.Mapper = (*pairsMap)(nil)

func (m *pairsMap) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		if value, found := m.pairs.Lookup(string(name)); found {
			return types.String(value), true
		}
	}
	return nil, false
}

func (m *pairsMap) Get(key ref.Val) ref.Val {
	if value, found := m.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (m *pairsMap) Contains(key ref.Val) ref.Val {
	_, found := m.Find(key)
	return types.Bool(found)
}

func (m *pairsMap) Size() ref.Val { return types.Int(len(m.pairs.sorted)) }
func (*pairsMap) Type() ref.Type  { return types.MapType }

func (m *pairsMap) whole() traits.Mapper {
	return types.NewStringStringMap(types.DefaultTypeAdapter, maps.Collect(m.pairs.All()))
}

func (m *pairsMap) Iterator() traits.Iterator                   { return m.whole().Iterator() }
func (m *pairsMap) Equal(other ref.Val) ref.Val                 { return m.whole().Equal(other) }
func (m *pairsMap) ConvertToType(t ref.Type) ref.Val            { return m.whole().ConvertToType(t) }
func (m *pairsMap) ConvertToNative(t reflect.Type) (any, error) { return m.whole().ConvertToNative(t) }
func (m *pairsMap) Value() any                                  { return m.whole().Value() }
