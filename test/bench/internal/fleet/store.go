package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// etcd takes at most this many writes in a transaction.
const batchSize = 128

// store writes objects to etcd as the API server would, by etcd's JSON gateway.
type store struct {
	ctx   context.Context
	url   string
	group *errgroup.Group
	batch []operation
}

type operation struct {
	Put keyValue `json:"requestPut"`
}

type keyValue struct {
	Key   []byte `json:"key"`
	Value []byte `json:"value"`
}

var encoder = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func newStore(ctx context.Context, etcdURL string) *store {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	return &store{ctx: ctx, url: etcdURL + "/v3/kv/txn", group: group}
}

func (s *store) working() bool { return s.ctx.Err() == nil }

// put returns the object's encoded size. Errors are left for close.
func (s *store) put(resource string, object client.Object) int {
	value, err := encode(object)
	if err != nil {
		s.group.Go(func() error { return err })
		return 0
	}
	key := path.Join("/registry", resource, object.GetNamespace(), object.GetName())
	if s.batch = append(s.batch, operation{keyValue{[]byte(key), value}}); len(s.batch) == batchSize {
		s.flush()
	}
	return len(value)
}

func encode(object client.Object) ([]byte, error) {
	kind, err := apiutil.GVKForObject(object, scheme.Scheme)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	return runtime.Encode(encoder, object)
}

func (s *store) flush() {
	batch := s.batch
	s.batch = nil
	s.group.Go(func() error { return s.send(batch) })
}

func (s *store) close() error {
	s.flush()
	return s.group.Wait()
}

func (s *store) send(batch []operation) error {
	body, err := json.Marshal(map[string][]operation{"success": batch})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd answered %s: %s", response.Status, answer)
	}
	return err
}
