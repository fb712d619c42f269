package fleet

import (
	"context"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/etcd"
)

// store writes new objects to etcd, in batches.
type store struct {
	ctx   context.Context
	url   string
	group *errgroup.Group
	batch []etcd.Entry
}

func newStore(ctx context.Context, etcdURL string) *store {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2)
	return &store{ctx: ctx, url: etcdURL, group: group}
}

func (s *store) working() bool { return s.ctx.Err() == nil }

// put returns the object's encoded size. Errors are left for close.
func (s *store) put(resource string, object client.Object) int {
	entry, err := etcd.Encode(resource, object)
	if err != nil {
		s.group.Go(func() error { return err })
		return 0
	}
	if s.batch = append(s.batch, entry); len(s.batch) == etcd.MostEntries {
		s.flush()
	}
	return len(entry.Value)
}

func (s *store) flush() {
	batch := s.batch
	s.batch = nil
	s.group.Go(func() error { return etcd.Write(s.ctx, s.url, batch...) })
}

func (s *store) close() error {
	s.flush()
	return s.group.Wait()
}
