package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
)

// churnPerViolator is how many other pods are disturbed for each violator.
const churnPerViolator = 4

// ambush has the injector skip one pod of each chosen workload. The clock
// starts there, a little before the pod exists.
type ambush struct {
	mu                sync.Mutex
	armed             map[string]bool
	skipped, answered map[string]time.Time
}

func (a *ambush) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.armed, a.skipped, a.answered = map[string]bool{}, map[string]time.Time{}, map[string]time.Time{}
}

func (a *ambush) arm(app string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.armed[app] = true
}

func (a *ambush) skip(pod *injector.Object) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	app := pod.Labels[fleet.AppLabel]
	if pod.DryRun || !a.armed[app] {
		return false
	}
	a.armed[app], a.skipped[app] = false, time.Now()
	return true
}

// answer keeps the first response to a workload's violator.
func (a *ambush) answer(app string, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if skipped, ok := a.skipped[app]; ok && at.After(skipped) && a.answered[app].IsZero() {
		a.answered[app] = at
	}
}

func (a *ambush) delays() (delays []time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, app := range slices.Sorted(maps.Keys(a.answered)) {
		delays = append(delays, a.answered[app].Sub(a.skipped[app]))
	}
	return delays
}

// reactions are the delays from a violator to its report, and to its eviction.
type reactions struct{ reported, evicted []time.Duration }

func (b *bench) reaction(ctx context.Context) error {
	ours, err := b.reactionsOf(ctx, "")
	if err != nil {
		return err
	}
	var first reactions
	if b.first != "" {
		first, err = b.reactionsOf(ctx, b.first)
	}
	b.addDelays("is in its report", ours.reported, first.reported, 100*time.Millisecond)
	b.addDelays("is evicted", ours.evicted, first.evicted, 350*time.Millisecond)
	return err
}

func (b *bench) addDelays(what string, ours, first []time.Duration, limit time.Duration) {
	spread := func(delays []time.Duration) string {
		return fmt.Sprintf("p99 %s (p50 %s, most %s)", short(percentile(delays, 99)), short(percentile(delays, 50)), short(slices.Max(delays)))
	}
	r := row{
		measure: fmt.Sprintf("until a violator %s, %d pods", what, b.churnPods), figure: spread(ours),
		target: "p99 at most " + limit.String(), met: percentile(ours, 99) <= limit,
	}
	if len(first) > 0 {
		r.baseline = "the first release " + spread(first)
	}
	b.add(r)
}

// reactionsOf gives each program a cluster of its own.
func (b *bench) reactionsOf(ctx context.Context, program string) (found reactions, _ error) {
	// Every other workload asks, and the rest beyond the victims churn.
	victims, apps := 2*b.violators, b.churnPods/fleet.Replicas
	if apps < 2*victims {
		return found, fmt.Errorf("%d violators need -churn-pods=%d or more", b.violators, 2*victims*fleet.Replicas)
	}
	c, err := cluster.Start(ctx, cluster.Options{
		Version: b.version, Install: true, NoKubelet: true, NoControllerManager: true,
		// The fleet's own nodes send no heartbeats.
		ControllerManagerFlags: []string{"--controllers=*,-node-lifecycle-controller"},
	})
	if err != nil {
		return found, err
	}
	defer stop(c)
	f, trap := &fleet.Fleet{Asks: halfAsk, Bare: func(int) bool { return false }}, &ambush{}
	if err := f.Grow(ctx, c, apps); err != nil {
		return found, err
	}
	nodes, err := kubelet.Start(ctx, c.Clientset, 3, 0)
	if err != nil {
		return found, err
	}
	defer nodes.Stop()
	if err := guardFleet(ctx, c, f, trap, program); err != nil {
		return found, err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var changes atomic.Int64
	began := time.Now()
	group.Go(func() error { return churn(ctx, c, victims, apps, churnPerViolator*b.pace, &changes) })
	group.Go(func() (err error) {
		defer cancel()
		if found.evicted, err = b.timeEvictions(ctx, c, f, trap); err == nil {
			found.reported, err = b.timeReports(ctx, c, trap)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return found, err
	}
	progress("  %.0f pods flapped or were replaced a second meanwhile", float64(changes.Load())/time.Since(began).Seconds())
	return found, nil
}

func guardFleet(ctx context.Context, c *cluster.Cluster, f *fleet.Fleet, trap *ambush, program string) error {
	if _, err := c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation, Skip: trap.skip}); err != nil {
		return err
	}
	requirements, err := presets()
	if err := errors.Join(err, c.StartControllerManager(ctx)); err != nil {
		return err
	}
	for _, r := range requirements {
		r.Spec.Admission.Action = v1alpha1.ActionDeny // the first release has no DenyOnceVerified
	}
	// Under Deny no violator could appear.
	if _, err := enforceBy(ctx, c, cluster.ControllerOptions{Program: program}, append(requirements, requirement(v1alpha1.ActionAudit, v1alpha1.ModeAuto))...); err != nil {
		return err
	}
	return errors.Join(awaitReports(ctx, c, f.Asking), awaitRest(ctx, c.ControllerManager.Pid()))
}

func (b *bench) timeEvictions(ctx context.Context, c *cluster.Cluster, f *fleet.Fleet, trap *ambush) ([]time.Duration, error) {
	began := time.Now()
	delays, err := b.spring(ctx, c, trap, "is evicted", func() {
		requests, _ := c.Requests(began) // without the log, the wait runs out
		for _, eviction := range requests.Writes().On("pods/eviction").Succeeded() {
			// Pods are named service-NNNNN-HASH-SUFFIX.
			trap.answer(strings.Join(strings.Split(eviction.Name, "-")[:2], "-"), eviction.Time)
		}
	})
	if err != nil {
		return nil, err
	}
	return delays, awaitRequirement(ctx, c, guard, "is met", counts(f.Asking, 0))
}

func (b *bench) timeReports(ctx context.Context, c *cluster.Cluster, trap *ambush) ([]time.Duration, error) {
	if err := errors.Join(setMode(ctx, c, v1alpha1.ModeReport), awaitRequirement(ctx, c, guard, "only reports", func(r *v1alpha1.SidecarRequirement) bool {
		return isReady(r) && r.Spec.Remediation.Mode == v1alpha1.ModeReport
	})); err != nil {
		return nil, err
	}
	w, err := c.Client.Watch(ctx, &v1alpha1.SidecarReportList{})
	if err != nil {
		return nil, err
	}
	defer w.Stop()
	go func() {
		for event := range w.ResultChan() {
			if r, ok := event.Object.(*v1alpha1.SidecarReport); ok && meta.IsStatusConditionFalse(r.Status.Conditions, v1alpha1.ConditionCompliant) {
				trap.answer(r.Status.Workload.Name, time.Now())
			}
		}
	}()
	return b.spring(ctx, c, trap, "is in its report", func() {})
}

// spring has a pod of each victim replaced by a bare one, and calls collect until all are answered.
func (b *bench) spring(ctx context.Context, c *cluster.Cluster, trap *ambush, what string, collect func()) ([]time.Duration, error) {
	trap.reset()
	ticker := time.NewTicker(time.Second / time.Duration(b.pace))
	defer ticker.Stop()
	for i := range b.violators {
		<-ticker.C
		_, name := fleet.Name(2 * i)
		trap.arm(name)
		if err := replacePod(ctx, c, 2*i); err != nil {
			return nil, err
		}
	}
	err := await(ctx, "every violator "+what, time.Second, func() bool {
		collect()
		return len(trap.delays()) == b.violators
	})
	return trap.delays(), err
}
