package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// namespaces creates one a second, with a Deployment that is healed, and deletes it ten seconds later.
func (b *bench) namespaces(ctx context.Context) error {
	// client-go drops the Events that it remembers once in each eventSweep, so only whole such periods compare.
	const lifetime, leakKiB, eventSweep = 10, 50, 6 * time.Minute
	if b.churnTime < 2*eventSweep+time.Minute {
		return errors.New("-churn-time must be at least 13m")
	}
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true})
	if err != nil {
		return err
	}
	defer stop(c)
	trap := &ambush{}
	trap.reset()
	if _, err := c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation, Skip: trap.skip}); err != nil {
		return err
	}
	controller, err := enforceBy(ctx, c, cluster.ControllerOptions{Flags: []string{"--metrics-secure=false"}}, requirement(v1alpha1.ActionAudit, v1alpha1.ModeAuto))
	if err != nil {
		return err
	}
	name := func(i int) string { return fmt.Sprint("preview-", i) }
	began, tick, periods := time.Now(), time.Tick(time.Second), map[int][]float64{}
	for i := 0; time.Since(began) < b.churnTime; i++ {
		<-tick
		trap.arm(name(i))
		err := errors.Join(fleet.Namespace(ctx, c, name(i)), c.Client.Create(ctx, fleet.Deployment(name(i), name(i), fleet.Annotation, 2)),
			client.IgnoreNotFound(c.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name(i - lifetime)}})))
		heap, heapErr := controller.Gauge(ctx, "go_gc_heap_live_bytes")
		if err := errors.Join(err, heapErr); err != nil {
			return err
		}
		period := int(time.Since(began) / eventSweep)
		if periods[period] = append(periods[period], heap/1024); i%60 == 0 {
			progress("  %d namespaces: %.0f KiB", i, heap/1024)
		}
	}
	// The first period fills what is remembered. The least of many readings leaves out work under way.
	earlier, later := slices.Min(periods[1]), slices.Min(periods[2])
	growth := 100 * (later - earlier) / float64(len(periods[1]))
	b.add(row{
		measure: "live heap after 12 minutes of namespaces that come and go", figure: fmt.Sprintf("%+.0f KiB for each 100 (%.1f MiB)", growth, later/1024),
		baseline: fmt.Sprintf("after 6 minutes, %.1f MiB", earlier/1024), target: fmt.Sprintf("at most %d KiB", leakKiB), met: growth <= leakKiB,
	})
	return nil
}
