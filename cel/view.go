package cel

import (
	"maps"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// view shows a part of an object to CEL as a map. It builds only what is looked up, so judging a pod
// grows neither with its namespace's labels nor with its containers' variables.
type view struct{ source }

type source interface {
	// find gives nil for a key that is absent. Empty values are, as the API server leaves them out.
	find(key string) ref.Val
	// keys has all that may be present.
	keys() []string
}

var _ traits.Mapper = view{}

func (v view) Find(key ref.Val) (ref.Val, bool) {
	name, ok := key.(types.String)
	if !ok {
		return nil, false
	}
	value := v.find(string(name))
	return value, value != nil
}

func (v view) Get(key ref.Val) ref.Val {
	if value, found := v.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (v view) Contains(key ref.Val) ref.Val {
	_, found := v.Find(key)
	return types.Bool(found)
}

func (v view) whole() traits.Mapper {
	all := map[ref.Val]ref.Val{}
	for _, key := range v.keys() {
		if value := v.find(key); value != nil {
			all[types.String(key)] = value
		}
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, all)
}

func (view) Type() ref.Type                                { return types.MapType }
func (v view) Size() ref.Val                               { return v.whole().Size() }
func (v view) Iterator() traits.Iterator                   { return v.whole().Iterator() }
func (v view) Equal(other ref.Val) ref.Val                 { return v.whole().Equal(other) }
func (v view) ConvertToType(t ref.Type) ref.Val            { return v.whole().ConvertToType(t) }
func (v view) ConvertToNative(t reflect.Type) (any, error) { return v.whole().ConvertToNative(t) }
func (v view) Value() any                                  { return v.whole().Value() }

// pairsSource notes what is read of labels or annotations, unless read is nil.
type pairsSource struct {
	pairs Pairs
	read  *keysRead
}

func (s *pairsSource) find(key string) ref.Val {
	s.read.note(key)
	if value, found := s.pairs.Lookup(key); found {
		return types.String(value)
	}
	return nil
}

func (s *pairsSource) keys() []string {
	s.read.noteAll()
	return mapped(s.pairs.sorted, func(p pair) string { return p.key })
}

// specField is a readable field of a pod's spec.
type specField struct {
	value func(*podSpec) ref.Val
	same  func(a, b *podSpec) bool
}

func comparableField[T comparable](get func(*podSpec) T, value func(T) ref.Val) specField {
	return specField{func(s *podSpec) ref.Val { return value(get(s)) }, func(a, b *podSpec) bool { return get(a) == get(b) }}
}

func flagField(get func(*podSpec) *bool) specField {
	value := func(s *podSpec) ref.Val {
		if flag := get(s); flag != nil {
			return types.Bool(*flag)
		}
		return nil
	}
	return specField{value, func(a, b *podSpec) bool { return value(a) == value(b) }}
}

func containersField(get func(*podSpec) []container, always bool) specField {
	return specField{
		func(s *podSpec) ref.Val {
			all := get(s)
			if len(all) == 0 && !always {
				return nil
			}
			list := make([]ref.Val, len(all))
			for i := range all {
				list[i] = view{&all[i]}
			}
			return types.NewRefValList(types.DefaultTypeAdapter, list)
		},
		func(a, b *podSpec) bool { return slices.Equal(get(a), get(b)) },
	}
}

var specFields = map[string]specField{
	"containers":                   containersField(func(s *podSpec) []container { return s.containers }, true),
	"initContainers":               containersField(func(s *podSpec) []container { return s.initContainers }, false),
	"volumes":                      comparableField(func(s *podSpec) nameList { return s.volumes }, nameList.value),
	"serviceAccountName":           comparableField(func(s *podSpec) string { return s.serviceAccountName }, textValue),
	"automountServiceAccountToken": flagField(func(s *podSpec) *bool { return s.automountServiceAccountToken }),
	"shareProcessNamespace":        flagField(func(s *podSpec) *bool { return s.shareProcessNamespace }),
	"hostNetwork": flagField(func(s *podSpec) *bool {
		if s.hostNetwork {
			return &s.hostNetwork
		}
		return nil
	}),
}

// specSource notes which fields of a spec are read.
type specSource struct {
	spec *podSpec
	read *keysRead
}

func (s *specSource) find(key string) ref.Val {
	field, known := specFields[key]
	if !known {
		return nil
	}
	s.read.note(key)
	return field.value(s.spec)
}

func (*specSource) keys() []string { return slices.Collect(maps.Keys(specFields)) }

func (c *container) find(key string) ref.Val {
	switch key {
	case "name":
		return types.String(c.name)
	case "image":
		return textValue(c.image)
	case "restartPolicy":
		return textValue(c.restartPolicy)
	case "env":
		return c.env.value()
	}
	return nil
}

func (*container) keys() []string { return []string{"name", "image", "restartPolicy", "env"} }

func textValue(text string) ref.Val {
	if text == "" {
		return nil
	}
	return types.String(text)
}

func (l nameList) value() ref.Val {
	if l == "" {
		return nil
	}
	return types.NewDynamicList(types.DefaultTypeAdapter, mapped(l.split(), func(name string) fields { return fields{"name": name} }))
}
