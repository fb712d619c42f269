package cluster

import (
	"reflect"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Packed is a pod, a Custom or an object of one of model.Kinds, in a tenth of its memory. The zero value is none.
type Packed struct {
	of      reflect.Type
	encoded []byte
}

// message is what Kubernetes' own types implement.
type message interface {
	client.Object
	Marshal() ([]byte, error)
	Unmarshal(encoded []byte) error
}

// Pack drops the object's managed fields.
func Pack(object client.Object) Packed {
	object.SetManagedFields(nil)
	encoded, err := object.(message).Marshal() //nolint:forcetypeassert // it is one of those types
	utilruntime.Must(err)                      // which hold nothing that cannot be encoded
	return Packed{reflect.TypeOf(object).Elem(), encoded}
}

// Empty tells that there is no object.
func (p Packed) Empty() bool { return p.of == nil }

// Unpack returns a copy of the object, or nil.
func (p Packed) Unpack() client.Object {
	if p.Empty() {
		return nil
	}
	object, _ := reflect.TypeAssert[message](reflect.New(p.of))
	utilruntime.Must(object.Unmarshal(p.encoded))
	return object
}
