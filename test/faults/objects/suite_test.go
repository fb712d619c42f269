// Package objects changes objects under the controller, and makes them as many and as large as they can be.
package objects

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestObjects(t *testing.T) { fixture.Run(t, "Objects") }

var (
	env     = fixture.NewSuite(cluster.Options{Install: true, StartDelay: 500 * time.Millisecond})
	s       *stage.Stage
	replica *stage.Replica
)

var _ = BeforeEach(func(ctx context.Context) {
	s = stage.New(ctx, env)
	replica = s.Join(ctx)
})
