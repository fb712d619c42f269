package apiclient

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// slowReader takes a second, and answers with the version that the object had when it was asked.
type slowReader struct {
	client.Reader
	version, requests atomic.Int64
}

func (r *slowReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	r.requests.Add(1)
	into.SetName(key.Name)
	into.SetResourceVersion(strconv.FormatInt(r.version.Load(), 10))
	time.Sleep(time.Second)
	return ctx.Err()
}

func TestPooledGetsShareRequestsAndNoneGetsAnAnswerFromBeforeItAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &slowReader{}
		pool := Pooling(server)
		var askers sync.WaitGroup
		for i := range int64(20) {
			server.version.Store(i)
			name := []string{"shop", "bank"}[i%2]
			askers.Go(func() {
				var got corev1.Namespace
				err := pool.Get(t.Context(), client.ObjectKey{Name: name}, &got)
				if version, _ := strconv.ParseInt(got.ResourceVersion, 10, 64); err != nil || got.Name != name || version < i {
					t.Errorf("asked for %s at version %d, and got %s at %d: %v", name, i, got.Name, version, err)
				}
			})
			time.Sleep(10 * time.Millisecond)
		}
		// Each name has its first request, and the one that all others wait for. One that ends at once may be followed by a third.
		if askers.Wait(); server.requests.Load() > 6 {
			t.Errorf("20 gets of two objects took %d requests", server.requests.Load())
		}
	})
}

func TestOneWhoGivesUpFailsNoOtherGet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, key := Pooling(&slowReader{}), client.ObjectKey{Name: "shop"}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		first := make(chan error)
		go func() { first <- pool.Get(impatient, key, &corev1.Namespace{}) }()
		synctest.Wait()
		if err := pool.Get(t.Context(), key, &corev1.Namespace{}); err != nil || !errors.Is(<-first, context.DeadlineExceeded) {
			t.Errorf("the second get failed with %v, or the first outlasted its context", err)
		}
	})
}
