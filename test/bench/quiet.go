package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// writes counts, in the audit log, what the controller sends while nothing is wrong.
func (b *bench) writes(ctx context.Context) error {
	// aftermath is longer than any wait of the controller's before it writes.
	const workloads, aftermath = 20, 5 * time.Second
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, StartDelay: 200 * time.Millisecond})
	if err != nil {
		return err
	}
	defer stop(c)
	s, err := openShop(ctx, c, layout{workloads, shopReplicas, shopBudget}, injector.Up)
	if err != nil {
		return err
	}
	if _, err := enforce(ctx, c, withService(requirement(v1alpha1.ActionDeny, v1alpha1.ModeAuto))); err != nil {
		return err
	}
	if err := errors.Join(awaitReports(ctx, c, workloads), awaitRequirement(ctx, c, guard, "is met", counts(workloads, 0))); err != nil {
		return err
	}

	began := time.Now()
	for _, replicas := range []int{2 * shopReplicas, 0, shopReplicas} {
		if err := patchAll(ctx, c, s.deployments, merge(`{"spec":{"replicas":%d}}`, replicas)); err != nil {
			return err
		}
		if err := s.census.await(ctx, workloads*replicas, true); err != nil {
			return err
		}
	}
	if _, err := s.replaceAll(ctx, true, func() error { return patchAll(ctx, c, s.deployments, rolloutRestart()) }); err != nil {
		return err
	}
	if err := pass(ctx, aftermath); err != nil {
		return err
	}
	requests, err := c.Requests(began)
	if err != nil {
		return err
	}
	writes, what := requests.Writes(), fmt.Sprintf(" while %d compliant workloads scale and roll", workloads)
	for _, write := range writes {
		progress("  wrote: %s", write)
	}
	b.add(row{measure: "writes" + what, figure: fmt.Sprint(len(writes)), target: "none", met: len(writes) == 0})
	b.add(row{measure: "dry runs" + what, figure: fmt.Sprint(len(requests.DryRuns()))})
	return nil
}

func (b *bench) probes(ctx context.Context) error {
	const few = 10
	baseline, err := b.countProbes(ctx, few)
	if err != nil {
		return err
	}
	probes, err := b.countProbes(ctx, b.broken)
	if err != nil {
		return err
	}
	b.add(row{
		measure: fmt.Sprintf("probes in an outage's first %s, %d broken workloads", b.window, b.broken), figure: fmt.Sprint(probes),
		// The window's end can fall on either side of a probe.
		baseline: fmt.Sprintf("%d workloads: %d", few, baseline), target: "the same, ±1", met: max(probes-baseline, baseline-probes) <= 1,
	})
	return nil
}

func (b *bench) countProbes(ctx context.Context, workloads int) (int, error) {
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoKubelet: true, NoControllerManager: true})
	if err != nil {
		return 0, err
	}
	defer stop(c)
	every := func(int) bool { return true }
	if err := (&fleet.Fleet{Asks: every, Bare: every}).Grow(ctx, c, workloads); err != nil {
		return 0, err
	}
	if _, err := c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation, Mode: injector.Refusing}); err != nil {
		return 0, err
	}
	if _, err := enforce(ctx, c, requirement(v1alpha1.ActionDeny, v1alpha1.ModeAuto)); err != nil {
		return 0, err
	}
	dryRuns := func() cluster.Requests {
		var requests cluster.Requests
		requests, err = c.Requests(time.Time{})
		return requests.DryRuns().On("pods")
	}
	if waitErr := await(ctx, "the first probe", 100*time.Millisecond, func() bool { return len(dryRuns()) > 0 || err != nil }); waitErr != nil || err != nil {
		return 0, errors.Join(waitErr, err)
	}
	end := dryRuns()[0].Time.Add(b.window)
	// A request is logged once it has been answered.
	if err := errors.Join(pass(ctx, time.Until(end)+time.Second), awaitReports(ctx, c, workloads)); err != nil {
		return 0, err
	}
	probes := dryRuns().Where(func(r cluster.Request) bool { return r.Time.Before(end) })
	return len(probes), err
}
