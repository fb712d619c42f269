package requirement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

func TestOutagesKeepTheLastTenWithTheirFirstCause(t *testing.T) {
	var outages []v1alpha1.Outage
	now := time.Unix(0, 0)
	for range 12 {
		for _, cause := range []v1alpha1.Cause{"Skipped", "TimedOut", "NoEndpoints", "", ""} {
			outages, now = nextOutages(outages, cause, true, now), now.Add(time.Second)
		}
	}
	first := outages[0]
	if len(outages) != 10 || first.Start.Unix() != 10 || first.End.Unix() != 13 || first.Cause != "TimedOut" {
		t.Errorf("got %d outages, the first %+v", len(outages), first)
	}
}

// recorder has what is stored, and what a leader keeps in memory.
type recorder struct {
	outages []v1alpha1.Outage
	reports map[model.Ref]*v1alpha1.SidecarReportStatus
	counts  *report.Counts
}

func newRecorder() *recorder {
	return &recorder{reports: map[model.Ref]*v1alpha1.SidecarReportStatus{}, counts: report.NewCounts()}
}

func deployment(name string) model.Ref {
	return model.Ref{GroupKind: model.KindDeployment, Namespace: "shop", Name: name}
}

func job(name string) model.Ref {
	return model.Ref{GroupKind: model.KindJob, Namespace: "shop", Name: name}
}

const present, blocked, missing, letThrough, gone = v1alpha1.ReasonSidecarPresent, v1alpha1.ReasonCreationBlocked, v1alpha1.ReasonSidecarMissing, "LetThrough", ""

func (r *recorder) set(ref model.Ref, reason string) {
	result := v1alpha1.RequirementResult{Name: "guard", Reason: reason}
	if reason == letThrough {
		result.Reason, result.LetThrough = missing, &v1alpha1.LetThrough{Owners: []string{"uid"}}
	}
	r.reports[ref] = &v1alpha1.SidecarReportStatus{Requirements: []v1alpha1.RequirementResult{result}}
	if reason == present && ref.Transient() {
		r.counts.Mended(ref)
	}
	if reason == gone || reason == present && ref.Transient() {
		delete(r.reports, ref)
	}
	r.counts.Set(ref, r.reports[ref])
}

func (r *recorder) newLeader() {
	r.counts = report.NewCounts()
	for ref, status := range r.reports {
		r.counts.Set(ref, status)
	}
}

// write is one reconcile. It returns the latest outage.
func (r *recorder) write(cause v1alpha1.Cause) v1alpha1.Outage {
	wasOpen := isOpen(r.outages)
	r.outages = nextOutages(r.outages, cause, true, time.Now())
	countOutages(r.outages, wasOpen, func() standings { return standings{r.counts.Hits("guard"), r.counts.Compliant("guard")} })
	r.counts.ForgetHits("guard", time.Now().Add(time.Hour), time.Now().Add(time.Hour))
	return r.outages[len(r.outages)-1]
}

// countsOf gives affected, blocked, let through, uninjected, healed and ended.
func countsOf(o v1alpha1.Outage) [6]int32 {
	return [6]int32{o.AffectedWorkloads, o.BlockedWorkloads, o.LetThroughWorkloads, o.UninjectedWorkloads, o.HealedWorkloads, o.EndedWorkloads}
}

func TestTheRecordNamesWhatBefellEachWorkload(t *testing.T) {
	g, r := NewWithT(t), newRecorder()
	r.set(deployment("fine"), present)
	r.set(deployment("down"), blocked)
	r.set(deployment("deleted"), missing)
	r.set(job("waits"), blocked)
	g.Expect(countsOf(r.write("Skipped"))).To(Equal([6]int32{3, 2, 0, 1, 0, 0}))

	r.set(deployment("down"), letThrough)
	r.set(deployment("deleted"), gone)
	r.set(job("quick"), missing)
	r.set(job("quick"), gone)
	g.Expect(countsOf(r.write(""))).To(Equal([6]int32{4, 2, 1, 3, 0, 2}))

	r.newLeader()
	r.set(deployment("later"), missing)
	r.set(deployment("down"), present)
	r.set(job("waits"), present)
	outage := r.write("")
	g.Expect(countsOf(outage)).To(Equal([6]int32{4, 2, 1, 3, 2, 2}))
	g.Expect(outage.Counted).To(BeEmpty())
	g.Expect(outage.Workloads).To(Equal([]v1alpha1.AffectedWorkload{
		{Namespace: "shop", Kind: "Deployment", Name: "deleted", Uninjected: true, Ended: true},
		{Namespace: "shop", Kind: "Deployment", Name: "down", Blocked: true, LetThrough: true, Uninjected: true, Healed: true},
		{Namespace: "shop", Kind: "Job", Name: "quick", Uninjected: true, Ended: true},
		{Namespace: "shop", Kind: "Job", Name: "waits", Blocked: true, Healed: true},
	}))
}

func TestAnEarlierOutageGoesOnCountingWhoIsHealed(t *testing.T) {
	g, r := NewWithT(t), newRecorder()
	r.set(deployment("web"), missing)
	for range countingOutages + 1 {
		r.write("Skipped")
		r.write("")
	}
	r.set(deployment("web"), present)
	r.write("")
	g.Expect(r.outages[0]).To(And(HaveField("HealedWorkloads", int32(0)), HaveField("Counted", BeEmpty())))
	g.Expect(r.outages[1:]).To(HaveEach(HaveField("HealedWorkloads", int32(1))))
}

func TestAnOutageThatTheLastReleaseBeganKeepsItsCounts(t *testing.T) {
	g, r := NewWithT(t), newRecorder()
	r.outages = []v1alpha1.Outage{{Cause: "Skipped", BlockedWorkloads: 3, UninjectedWorkloads: 1, HealedWorkloads: 2}}
	r.set(deployment("web"), blocked)
	g.Expect(countsOf(r.write("Skipped"))).To(Equal([6]int32{3, 3, 0, 1, 2, 0}))
}

func TestTheRecordStaysWithinItsSchema(t *testing.T) {
	g, r := NewWithT(t), newRecorder()
	for n := range report.MaxHits + 10 {
		r.set(job(fmt.Sprint(n)), missing)
	}
	outage := r.write("Skipped")
	g.Expect(outage.AffectedWorkloads).To(BeEquivalentTo(report.MaxHits))
	g.Expect(outage.Workloads).To(HaveLen(20))
	g.Expect(len(outage.Counted) * 4 / 3).To(BeNumerically("<", 131072))
}

func TestChangesOfLeaderChangeNoCount(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		steady, changing := newRecorder(), newRecorder()
		hit := map[model.Ref]bool{}
		for round := range 20 {
			for range 10 {
				ref, reason := deployment(fmt.Sprint(random.IntN(60))), []string{present, blocked, missing, letThrough}[random.IntN(4)]
				steady.set(ref, reason)
				changing.set(ref, reason)
				if reason != present && round <= 10 {
					hit[ref] = true
				}
			}
			cause := map[bool]v1alpha1.Cause{true: "Skipped"}[round < 10]
			steady.write(cause)
			changing.write(cause)
			changing.newLeader()
		}
		for _, ref := range slices.Collect(maps.Keys(changing.reports)) {
			changing.set(ref, present)
			steady.set(ref, present)
		}
		got, g := countsOf(changing.write("")), NewWithT(t)
		g.Expect(got).To(Equal(countsOf(steady.write(""))), "seed %d", seed)
		g.Expect([]int32{got[0], got[4]}).To(HaveEach(BeEquivalentTo(len(hit))), "affected and healed, seed %d", seed)
	}
}

func TestOldViolatorsDoNotTakeAllTheNames(t *testing.T) {
	r := newRecorder()
	for n := range 25 {
		r.set(deployment(fmt.Sprint("old-", n)), missing)
	}
	r.write("Skipped")
	r.set(job("ran"), missing)
	r.set(deployment("web"), letThrough)
	r.set(deployment("waits"), blocked)
	NewWithT(t).Expect(r.write("Skipped").Workloads).To(And(HaveLen(20),
		ContainElements(HaveField("Name", "ran"), HaveField("Name", "web"), HaveField("Name", "waits"))))
}

func TestAnOutageEndsThoughNoWorkloadCanBeJudged(t *testing.T) {
	all := model.CompileRequirements([]*v1alpha1.SidecarRequirement{{Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Injector: v1alpha1.Injector{Service: &v1alpha1.ServiceReference{Namespace: "mesh", Name: "injector"}},
	}}}, cel.Scope{}, nil)
	g, status := NewWithT(t), &v1alpha1.SidecarRequirementStatus{}
	for _, down := range []bool{true, false} {
		f := facts{Requirement: all.Active[0], accountsForbidden: true, injector: model.Injector{Service: model.Service{NoEndpoints: down, Since: time.Now()}}}
		setInjector(status, f, true, time.Now())
		g.Expect(isOpen(status.Outages)).To(Equal(down))
	}
}
