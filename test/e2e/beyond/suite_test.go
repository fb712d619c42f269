package beyond_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestBeyondGuarding(t *testing.T) { fixture.Run(t, "beyond guarding") }

var env = fixture.NewSuite(cluster.Options{Install: true})

var _ = BeforeEach(env.EnsureController)
