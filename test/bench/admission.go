package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

const (
	admissionNamespace = "shop"
	createsPerTurn     = 25
	warmUpCreates      = 200
	idleTime           = 5 * time.Second
)

// contender is a control plane with one variant of admission.
type contender struct {
	setUp func(context.Context, *contender) error
	// excused has it create pods that only an exception lets in.
	excused bool

	*cluster.Cluster
	cleanUp   func()
	cpu       time.Duration
	latencies []time.Duration
}

func (b *bench) admission(ctx context.Context) error {
	for version := range strings.SplitSeq(b.admissionVersions, ",") {
		if err := b.admissionOn(ctx, version); err != nil {
			return fmt.Errorf("on %s: %w", version, err)
		}
	}
	return nil
}

func (b *bench) admissionOn(ctx context.Context, version string) error {
	none, twin := &contender{setUp: noPolicy}, &contender{setUp: noPolicy}
	hand, webhook := &contender{setUp: handWrittenPolicy}, &contender{setUp: minimalWebhook}
	ours, alone, nine := &contender{setUp: oneRequirement}, &contender{setUp: oneRequirementAlone}, &contender{setUp: allPresets}
	floor := &contender{setUp: constantPolicies}
	if err := b.compete(ctx, version, none, twin, hand, webhook, ours, alone, nine, floor); err != nil {
		return err
	}

	limits := map[string]struct{ one, nine float64 }{"1.37": {1.05, 1.15}, "1.34": {0.85, 2}}[version]
	cpu := version + " CPU per create, "
	b.add(compared(cpu+"one requirement", ours.cpu, hand.cpu, "hand-written policy", limits.one))
	b.add(compared(cpu+"one requirement, no self-restraint", alone.cpu, hand.cpu, "hand-written policy", 0))
	b.add(compared(cpu+"nine presets", nine.cpu, none.cpu, "no policy", limits.nine))
	b.add(compared(cpu+"their floor: policies that test nothing", floor.cpu, none.cpu, "no policy", 0))
	b.add(compared(cpu+"webhook (API server's share)", webhook.cpu, none.cpu, "no policy", 0))
	b.add(compared(cpu+"no policy again (noise)", twin.cpu, none.cpu, "no policy", 0))
	for _, p := range []float64{50, 99} {
		mine, theirs := percentile(ours.latencies, p), percentile(webhook.latencies, p)
		r := compared(fmt.Sprintf("%s create latency, p%g", version, p), mine, theirs, "webhook", 0)
		r.target, r.met = "lower", mine < theirs
		b.add(r)
	}
	return nil
}

// compete gives each variant a control plane of its own. They take short
// turns, so that all meet the same noise, and their heaps grow alike.
func (b *bench) compete(ctx context.Context, version string, all ...*contender) (err error) {
	for _, c := range all {
		c.Cluster, err = cluster.Start(ctx, cluster.Options{Version: version, Install: true, NoKubelet: true, NoControllerManager: true, NoAudit: true})
		if err != nil {
			return err
		}
		defer c.close()
		if err := fleet.Namespace(ctx, c.Cluster, admissionNamespace); err != nil {
			return err
		}
		if err := c.setUp(ctx, c); err != nil {
			return err
		}
	}
	return race(ctx, all, b.creates)
}

func (c *contender) close() {
	if c.cleanUp != nil {
		c.cleanUp()
	}
	stop(c.Cluster)
}

// race sets each contender's latencies, and its CPU time per create. What a
// server spends while idle is taken off, since it would pull every ratio towards 1.
func race(ctx context.Context, all []*contender, creates int) error {
	if err := takeTurns(ctx, all, warmUpCreates); err != nil {
		return err
	}
	busy, busyFor, err := spent(all, func() error { return takeTurns(ctx, all, creates) })
	if err != nil {
		return err
	}
	idle, idleFor, err := spent(all, func() error { return pass(ctx, idleTime) })
	if err != nil {
		return err
	}
	// The median leaves out a server that happened to collect garbage just then.
	rest := time.Duration(float64(percentile(idle, 50)) * float64(busyFor) / float64(idleFor))
	for i, c := range all {
		c.cpu, c.latencies = (busy[i]-rest)/time.Duration(creates), c.latencies[warmUpCreates:]
	}
	return nil
}

// spent returns the CPU time that each API server used during some work, and how long that took.
func spent(all []*contender, work func() error) ([]time.Duration, time.Duration, error) {
	used, began := make([]time.Duration, len(all)), time.Now()
	read := func() error {
		for i, c := range all {
			total, err := cpuTime(c.APIServer.Process().Pid())
			if err != nil {
				return err
			}
			used[i] = total - used[i]
		}
		return nil
	}
	for _, step := range []func() error{read, work, read} {
		if err := step(); err != nil {
			return nil, 0, err
		}
	}
	return used, time.Since(began), nil
}

func takeTurns(ctx context.Context, all []*contender, creates int) error {
	for left := creates; left > 0; left -= createsPerTurn {
		for _, i := range rand.Perm(len(all)) {
			for range min(left, createsPerTurn) {
				pod := all[i].pod()
				pod.Name = fmt.Sprintf("web-%d", len(all[i].latencies))
				began := time.Now()
				if err := all[i].Client.Create(ctx, pod); err != nil {
					return err
				}
				all[i].latencies = append(all[i].latencies, time.Since(began))
			}
		}
	}
	return nil
}

// askingPod asks for the benchmark's sidecar, and for that of no preset.
func askingPod() *corev1.Pod {
	template := fleet.Template("web", fleet.Annotation)
	template.Namespace, template.Name = admissionNamespace, "web"
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}
