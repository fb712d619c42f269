package invariants

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// Judge compares a world that has sidecarguard with the same world without it.
type Judge struct {
	World *world.World
	// With and Without follow clusters that have AuditPods.
	With, Without *Checker
	// Began is when the history began.
	Began time.Time
}

// Moment is what the world's player knows at one time.
type Moment struct {
	Time time.Time
	// Wanted has the number of pods of each workload that exists.
	Wanted map[string]int32
	// Led tells that one leader has been able to work since the moment before.
	Led bool
	// Down names the injectors that serve no pod, and NoPods those among them that have no ready pod.
	Down, NoPods []string
	// Faulty names those that the history has in any outage, also one that spares some pods.
	Faulty []string
	// Status is what `sidecarguard status` said, if it was asked then.
	Status *Status
}

// trial is the evidence as it stands.
type trial struct {
	world         *world.World
	began         time.Time
	moments       []Moment
	with, without records
}

func (j *Judge) trial(moments []Moment) (*trial, error) {
	t := &trial{world: j.World, began: j.Began, moments: moments}
	for checker, into := range map[*Checker]*records{j.With: &t.with, j.Without: &t.without} {
		p, err := checker.past()
		if err != nil {
			return nil, err
		}
		creations, err := checker.cluster.PodCreations()
		if err != nil {
			return nil, err
		}
		*into = recordsOf(p, creations)
	}
	return t, nil
}

// History returns all that has gone wrong on the way: an outage, a lost pod, a green status, or a disruption against the rules.
func (j *Judge) History(ctx context.Context, moments []Moment) error {
	t, err := j.trial(moments)
	if err != nil {
		return err
	}
	return errors.Join(
		under("Worse off", t.harm()...),
		under("Green", t.greenFaults()...),
		under("Misconduct", append(t.mandateFaults(), j.With.Conduct(ctx))...))
}

// Done returns what is amiss once the injectors work: a workload with fewer ready pods than without
// sidecarguard, and a violator that is held for no true reason. A back-off is one only where mayBackOff.
func (j *Judge) Done(ctx context.Context, now Moment, mayBackOff bool) error {
	t, err := j.trial([]Moment{now})
	if err != nil {
		return err
	}
	s, err := j.With.snapshot(ctx)
	if err != nil {
		return err
	}
	v := &verdict{trial: t, snapshot: s, now: now, mayBackOff: mayBackOff}
	return errors.Join(under("Worse off", t.shortfalls(now)...), under("Not done", v.unfinishedBusiness()...))
}

// Rest is how long the controller must write nothing once all is done.
const Rest = 10 * time.Second

// Quiet returns what the controller has done in the last Rest, but for its lease, its canaries and the dry runs that are due:
// a check of each injector every 5 s, and a repeated probe for each workload that is held.
func (j *Judge) Quiet(ctx context.Context) error {
	var reports v1alpha1.SidecarReportList
	requests, err := j.With.cluster.Requests(time.Now().Add(-Rest))
	if err := errors.Join(err, j.With.cluster.Client.List(ctx, &reports)); err != nil {
		return err
	}
	due := 4 * len(j.World.Injectors)
	for i := range reports.Items {
		if meta.IsStatusConditionFalse(reports.Items[i].Status.Conditions, v1alpha1.ConditionCompliant) {
			due += 3
		}
	}
	return under("Not quiet", noise(requests, due))
}

func noise(requests cluster.Requests, dryRunsDue int) error {
	requests = requests.Where(func(r cluster.Request) bool {
		return r.Namespace != cluster.Namespace && r.Resource != "selfsubjectaccessreviews"
	})
	if writes := requests.Writes(); len(writes) > 0 {
		return fmt.Errorf("all is done, and the controller still writes: %v", writes)
	}
	if dryRuns := requests.DryRuns(); len(dryRuns) > dryRunsDue {
		return fmt.Errorf("all is done, and the controller made %d dry runs in %s: %v", len(dryRuns), Rest, dryRuns)
	}
	return nil
}

// under puts the name of a rule before each fault.
func under(rule string, faults ...error) error {
	var named []error
	for _, fault := range faults {
		if joined, ok := fault.(interface{ Unwrap() []error }); ok {
			named = append(named, under(rule, joined.Unwrap()...))
		} else if fault != nil {
			named = append(named, fmt.Errorf("%s: %w", rule, fault))
		}
	}
	return errors.Join(named...)
}

// second is a time of the history, as it is printed.
func (t *trial) second(at time.Time) string { return fmt.Sprintf("%.0fs", at.Sub(t.began).Seconds()) }

// specs returns every spec that a workload has been under.
func (t *trial) specs(l *world.Workload) (specs []v1alpha1.SidecarRequirementSpec) {
	for _, i := range t.injectorsOf(l) {
		specs = append(specs, t.world.Specs(i)...)
	}
	return specs
}

func (t *trial) injectorsOf(l *world.Workload) []*world.Injector {
	return slices.DeleteFunc(slices.Clone(t.world.Injectors), func(i *world.Injector) bool {
		return !slices.Contains(l.Asks, i.Name) && !slices.ContainsFunc(t.world.History, func(e world.Event) bool {
			return e.Kind == world.BeginAsking && e.Workload == l && e.Injector == i
		})
	})
}

func (t *trial) underDeny(l *world.Workload) bool {
	return slices.ContainsFunc(t.specs(l), func(s v1alpha1.SidecarRequirementSpec) bool { return s.Admission.Action == v1alpha1.ActionDeny })
}

// lasting calls found for each moment at which something has held, under one leader, for longer than a limit. It stops once that returns true.
func (t *trial) lasting(limit time.Duration, holds func(Moment) bool, found func(since time.Time, m Moment) bool) {
	var since time.Time
	for _, m := range t.moments {
		switch {
		case !m.Led || !holds(m):
			since = time.Time{}
		case since.IsZero():
			since = m.Time
		case m.Time.Sub(since) > limit && found(since, m):
			return
		}
	}
}
