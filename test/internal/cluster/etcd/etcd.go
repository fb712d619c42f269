// Package etcd writes objects as the API server would store them, for what its API is too slow for or does not allow.
package etcd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// MostEntries is how many one Write takes.
const MostEntries = 128

// ErrChanged means that an object is no longer at its resource version.
var ErrChanged = errors.New("the object has changed in etcd")

// Entry is an object, ready to be written.
type Entry struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`

	revision string
}

// transaction is a request to etcd's JSON gateway.
type transaction struct {
	Compare []comparison `json:"compare,omitempty"`
	Success []operation  `json:"success"`
}

type comparison struct {
	Key      []byte `json:"key"`
	Target   string `json:"target"`
	Revision string `json:"modRevision"`
}

type operation struct {
	Put Entry `json:"requestPut"`
}

var encoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// Encode makes an object's entry. If the object has a resource version, it replaces only that version.
func Encode(resource string, object client.Object) (Entry, error) {
	kind, err := apiutil.GVKForObject(object, scheme.Scheme)
	if err != nil {
		return Entry{}, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	value, err := runtime.Encode(encoder, object)
	key := path.Join("/registry", resource, object.GetNamespace(), object.GetName())
	return Entry{Key: []byte(key), Value: value, revision: object.GetResourceVersion()}, err
}

// Write stores all the entries, or none.
func Write(ctx context.Context, url string, entries ...Entry) error {
	var t transaction
	for _, entry := range entries {
		t.Success = append(t.Success, operation{entry})
		if entry.revision != "" {
			t.Compare = append(t.Compare, comparison{entry.Key, "MOD", entry.revision})
		}
	}
	body, err := json.Marshal(t)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v3/kv/txn", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s: %s", response.Status, body)
	}
	var answer struct{ Succeeded bool }
	if err := json.Unmarshal(body, &answer); err != nil || answer.Succeeded {
		return err
	}
	return ErrChanged
}
