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
	const lifetime, leakKiB = 10, 50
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
	var heaps []float64
	for tick, end := time.Tick(time.Second), time.Now().Add(b.churnTime); time.Now().Before(end); <-tick {
		i := len(heaps)
		trap.arm(name(i))
		err := errors.Join(fleet.Namespace(ctx, c, name(i)), c.Client.Create(ctx, fleet.Deployment(name(i), name(i), fleet.Annotation, 2)),
			client.IgnoreNotFound(c.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name(i - lifetime)}})))
		heap, heapErr := controller.Gauge(ctx, "go_gc_heap_live_bytes")
		if err := errors.Join(err, heapErr); err != nil {
			return err
		}
		if heaps = append(heaps, heap/1024); len(heaps)%60 == 0 {
			progress("  %d namespaces: %.0f KiB", len(heaps), heap/1024)
		}
	}
	// What is remembered for some minutes has filled up by the last third. The least of many readings leaves out work under way.
	part := len(heaps) / 6
	if part == 0 {
		return errors.New("-churn-time is too short for a reading")
	}
	earlier, later := slices.Min(heaps[4*part:5*part]), slices.Min(heaps[5*part:6*part])
	growth := 100 * (later - earlier) / float64(part)
	b.add(row{
		measure: fmt.Sprintf("live heap after %d namespaces came and went", len(heaps)), figure: fmt.Sprintf("%+.0f KiB for each 100 (%.1f MiB)", growth, later/1024),
		baseline: fmt.Sprintf("after %d, %.1f MiB", 4*part, earlier/1024), target: fmt.Sprintf("at most %d KiB", leakKiB), met: growth <= leakKiB,
	})
	return nil
}
