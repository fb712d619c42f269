package requirement

import (
	"testing"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestOutagesKeepTheLastTenWithTheirFirstCause(t *testing.T) {
	var outages []v1alpha1.Outage
	now := time.Unix(0, 0)
	for range 12 {
		for _, cause := range []v1alpha1.Cause{"Skipped", "TimedOut", "NoEndpoints", "", ""} {
			outages, now = nextOutages(outages, cause, now), now.Add(time.Second)
		}
	}
	first := outages[0]
	if len(outages) != 10 || first.Start.Unix() != 10 || first.End.Unix() != 13 || first.Cause != "TimedOut" {
		t.Errorf("got %d outages, the first %+v", len(outages), first)
	}
}

func TestOutageCountsSurviveANewLeader(t *testing.T) {
	a, b, deleted, later := model.Ref{Name: "a"}, model.Ref{Name: "b"}, model.Ref{Name: "deleted"}, model.Ref{Name: "later"}
	outages := nextOutages(nil, "Skipped", time.Now())
	step := func(counts *tally, troubled map[model.Ref]string, want [3]int32) {
		t.Helper()
		o := &outages[0]
		counts.count(o, troubled, func(ref model.Ref) bool { return ref != deleted && troubled[ref] == "" })
		if got := [3]int32{o.BlockedWorkloads, o.UninjectedWorkloads, o.HealedWorkloads}; got != want {
			t.Fatalf("blocked, uninjected and healed are %v, want %v", got, want)
		}
	}
	var first, second tally
	step(&first, map[model.Ref]string{a: "CreationBlocked", b: "SidecarMissing", deleted: "SidecarMissing"}, [3]int32{1, 2, 0})
	outages = nextOutages(outages, "", time.Now())
	step(&first, map[model.Ref]string{b: "SidecarMissing", later: "SidecarMissing"}, [3]int32{1, 2, 1})
	step(&second, map[model.Ref]string{b: "SidecarMissing"}, [3]int32{1, 2, 1})
	step(&second, nil, [3]int32{1, 2, 2})
}
