package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// growth compares what the controller spends on healing, for some work and for ten times as much.
func (b *bench) growth(ctx context.Context) error {
	small, large := b.growthFrom, 10*b.growthFrom
	// Without a budget the pods go one at a time, which costs most.
	few, many, err := b.costs(ctx, layout{workloads: 1, replicas: small}, layout{workloads: 1, replicas: large})
	if err != nil {
		return err
	}
	what, baseline := fmt.Sprintf("healing one Deployment of %d pods", large), fmt.Sprintf("%d pods", small)
	b.add(comparedBytes("bytes read in "+what, many.read, few.read, baseline, 15))
	b.add(compared("CPU for "+what, many.cpu, few.cpu, baseline, 15))

	const replicas = 2
	if few, many, err = b.costs(ctx, layout{small, replicas, 1}, layout{large, replicas, 1}); err != nil {
		return err
	}
	b.add(comparedBytes(fmt.Sprintf("bytes read per eviction, %d workloads with budgets in a namespace", large),
		many.read/int64(large*replicas), few.read/int64(small*replicas), fmt.Sprintf("%d workloads", small), 1.5))
	return nil
}

func (b *bench) costs(ctx context.Context, small, large layout) (few, many cost, err error) {
	if few, err = b.cost(ctx, small); err == nil {
		many, err = b.cost(ctx, large)
	}
	return few, many, err
}

func (b *bench) cost(ctx context.Context, l layout) (cost, error) {
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true})
	if err != nil {
		return cost{}, err
	}
	defer stop(c)
	s, err := openShop(ctx, c, l, injector.Skipping)
	if err := errors.Join(err, c.Client.Create(ctx, withService(requirement(v1alpha1.ActionAudit, v1alpha1.ModeReport)))); err != nil {
		return cost{}, err
	}
	return s.heal(ctx, v1alpha1.ModeAuto)
}

func comparedBytes(measure string, ours, theirs int64, baseline string, limit float64) row {
	ratio, kB := float64(ours)/float64(theirs), func(n int64) string { return fmt.Sprintf("%d kB", n/1000) }
	return row{
		measure: measure, figure: fmt.Sprintf("%.2f× (%s)", ratio, kB(ours)), baseline: baseline + " " + kB(theirs),
		target: fmt.Sprintf("at most %g×", limit), met: ratio <= limit,
	}
}
