package workload

import (
	"slices"
	"testing"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestEachWorkloadThatWaitsIsCalledInItsTurn(t *testing.T) {
	var called []string
	line := turns{call: func(ref model.Ref) { called = append(called, ref.Name) }}
	for i, step := range []struct {
		name          string
		writes, takes bool
		called        []string
	}{
		{"b", true, false, nil},
		{"c", true, false, nil},
		{"b", true, false, nil},
		{"other", false, false, nil},
		{"a", true, true, []string{"b"}},
		{"a", true, false, []string{"b"}},
		{"b", false, false, []string{"b", "c"}}, // it has nothing to write any more
		{"c", true, true, []string{"b", "c", "a"}},
		{"a", true, true, []string{"b", "c", "a"}},
		{"b", true, true, []string{"b", "c", "a"}},
	} {
		if i == 0 && !line.take(model.Ref{Name: "a"}) {
			t.Fatal("the first had to wait")
		}
		ref := model.Ref{Name: step.name}
		took := step.writes && line.take(ref)
		if line.leave(ref); took != step.takes || !slices.Equal(called, step.called) {
			t.Fatalf("step %d: it had its turn: %t; called so far: %v; want %+v", i, took, called, step)
		}
	}
}
