package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// memoryTargets holds MiB by pods.
var memoryTargets = map[int]float64{10000: 60, 150000: 180}

// cniAllowance is how much more memory a CNI's annotations may take.
const cniAllowance = 1.1

// starts gathers the cold starts of one program.
type starts struct {
	times []time.Duration
	cpu   []time.Duration
	// mib is the highest peak, and fileMiB what the program's own file took in that run.
	mib, fileMiB float64
}

func (s *starts) record(took time.Duration, pid int) error {
	cpu, err := cpuTime(pid)
	if err != nil {
		return err
	}
	s.times, s.cpu = append(s.times, took), append(s.cpu, cpu)
	return s.recordPeak(pid)
}

func (s *starts) recordPeak(pid int) error {
	mib, err := peakMiB(pid)
	if err == nil && mib > s.mib {
		s.mib = mib
		s.fileMiB, err = readMiB(fmt.Sprintf("/proc/%d/status", pid), "RssFile")
	}
	return err
}

const noStreaming = "no streaming"

// listing is one way to get the pods, with its results at one size.
type listing struct {
	name               string
	env                []string
	ours, first, plain starts
}

func halfAsk(app int) bool { return app%2 == 0 }

func (b *bench) memory(ctx context.Context) error        { return b.memoryOf(ctx, false) }
func (b *bench) memoryWithCNI(ctx context.Context) error { return b.memoryOf(ctx, true) }

// largeCluster is for a fleet that only the API server sees.
func largeCluster(version string) cluster.Options {
	return cluster.Options{
		Version: version, Install: true, NoKubelet: true, NoControllerManager: true, NoAudit: true,
		// Without a limit the API server's garbage alone would take gigabytes.
		APIServerEnv: []string{"GOMEMLIMIT=9GiB"},
		// A compaction would make the API server begin a long list again.
		APIServerFlags: []string{"--etcd-compaction-interval=0"},
	}
}

func (b *bench) memoryOf(ctx context.Context, cni bool) error {
	c, err := cluster.Start(ctx, largeCluster(b.version))
	if err != nil {
		return err
	}
	defer stop(c)
	requirements, err := presets()
	if err != nil {
		return err
	}
	// Under Deny, the prototype of a violator would be refused.
	controller, err := enforce(ctx, c, append(requirements, requirement(v1alpha1.ActionAudit, v1alpha1.ModeReport))...)
	if err != nil {
		return err
	}
	controller.Kill()

	f := &fleet.Fleet{Asks: halfAsk, Bare: func(app int) bool { return app%100 == 0 }, CNI: cni}
	with, allowance := "", 1.0
	if cni {
		with, allowance = " with CNI annotations", cniAllowance
	}
	ours, plain := &curve{name: "sidecarguard" + with, ours: true, dashed: cni}, &curve{name: "plain pod cache" + with, dashed: cni}
	without := slices.IndexFunc(b.curves, func(c *curve) bool { return c.ours })
	b.curves = append(b.curves, plain, ours)
	results := map[int][]*listing{}
	for _, pods := range b.sizes {
		if err := f.Grow(ctx, c, pods/fleet.Replicas); err != nil {
			return err
		}
		progress("  loaded %d pods of %d bytes", pods, f.PodBytes())
		if results[pods], err = b.coldStarts(ctx, c, f); err != nil {
			return fmt.Errorf("at %d pods: %w", pods, err)
		}
		for _, l := range results[pods] {
			b.addListing(fmt.Sprintf("%d pods%s, %s", pods, with, l.name), l, allowance*memoryTargets[pods], startTarget(pods, l))
			ours.raise(pods, l.ours.mib)
			plain.raise(pods, l.plain.mib)
		}
		if without >= 0 && memoryTargets[pods] > 0 {
			b.addCostOfCNI(pods, ours.mib[pods], b.curves[without].mib[pods])
		}
	}
	// Growth is judged from 10,000 pods where it can be: below that, fixed costs would flatter it.
	from, to := b.sizes[0], slices.Max(b.sizes)
	if to > 10000 && results[10000] != nil {
		from = 10000
	}
	if to > from {
		b.addGrowth(fmt.Sprintf("%d to %d pods%s", from, to, with), results[from], results[to], float64(to)/float64(from))
	}
	return nil
}

// startTarget is the most that a cold start may take against the baseline's, or 0.
func startTarget(pods int, l *listing) float64 {
	switch {
	case pods == 10000 && l.name == noStreaming:
		return 1.2
	case pods == 10000:
		return 1.5
	case pods == 150000:
		return 0.9
	}
	return 0
}

func (b *bench) addCostOfCNI(pods int, with, without float64) {
	b.add(row{
		measure: fmt.Sprintf("cost of CNI annotations in peak memory, %d pods", pods), figure: fmt.Sprintf("%.2f× (%.0f MiB)", with/without, with),
		baseline: fmt.Sprintf("without them %.0f MiB", without), target: fmt.Sprintf("at most %g×", cniAllowance), met: with/without <= cniAllowance,
	})
}

func (b *bench) addListing(what string, l *listing, limit, ratio float64) {
	r := row{measure: "peak memory, " + what, figure: fmt.Sprintf("%.0f MiB (%.0f its binary)", l.ours.mib, l.ours.fileMiB), baseline: fmt.Sprintf("plain cache %.0f MiB", l.plain.mib)}
	if limit > 0 {
		r.target, r.met = fmt.Sprintf("at most %.0f MiB", limit), l.ours.mib <= limit
	}
	b.add(r)
	b.add(compared("cold start, "+what, percentile(l.ours.times, 50), percentile(l.plain.times, 50), "plain cache", ratio))
	b.add(compared("cold start's CPU, "+what, percentile(l.ours.cpu, 50), percentile(l.plain.cpu, 50), "plain cache", 0))
	if len(l.first.times) > 0 {
		first := compared("cold start of the first release, "+what, percentile(l.first.times, 50), percentile(l.plain.times, 50), "plain cache", 0)
		first.figure += fmt.Sprintf(", %.0f MiB", l.first.mib)
		b.add(first)
	}
}

func (b *bench) addGrowth(what string, small, large []*listing, factor float64) {
	for i, l := range large {
		memory, took := l.ours.mib/small[i].ours.mib, float64(percentile(l.ours.times, 50))/float64(percentile(small[i].ours.times, 50))
		b.add(row{
			measure: "growth, " + what + ", " + l.name, figure: fmt.Sprintf("%.1f× memory, %.1f× time", memory, took),
			target: fmt.Sprintf("at most %g×", factor), met: max(memory, took) <= factor,
		})
	}
}

func (b *bench) coldStarts(ctx context.Context, c *cluster.Cluster, f *fleet.Fleet) ([]*listing, error) {
	kubeconfig, err := c.APIServer.KubeconfigFor(ctx, cluster.Namespace, cluster.ServiceAccount)
	if err != nil {
		return nil, err
	}
	listings := []*listing{
		{name: "streaming", env: []string{"KUBE_FEATURE_WatchListClient=true"}},
		{name: noStreaming, env: []string{"KUBE_FEATURE_WatchListClient=false"}},
	}
	// The first start writes the reports and warms the API server. Its memory counts, its time does not.
	var first starts
	if err := startOurs(ctx, c, f, cluster.ControllerOptions{Kubeconfig: kubeconfig, Env: listings[0].env}, &first); err != nil {
		return nil, err
	}
	listings[0].ours.mib, listings[0].ours.fileMiB = first.mib, first.fileMiB
	progress("  first start: %s, %.0f MiB", short(first.times[0]), first.mib)
	for range b.rounds {
		for _, l := range listings {
			if err := startOurs(ctx, c, f, cluster.ControllerOptions{Kubeconfig: kubeconfig, Env: l.env}, &l.ours); err != nil {
				return nil, err
			}
			if err := startPlain(ctx, c, kubeconfig, l); err != nil {
				return nil, err
			}
		}
	}
	if b.first == "" || f.CNI {
		return listings, nil
	}
	// Each release rewrites the other's policies and reports, so they do not take turns, and the first start does not count.
	options := cluster.ControllerOptions{Kubeconfig: kubeconfig, Program: b.first}
	err = startOurs(ctx, c, f, options, &starts{})
	for round := 0; round < b.rounds*len(listings) && err == nil; round++ {
		l := listings[round%len(listings)]
		options.Env = l.env
		err = startOurs(ctx, c, f, options, &l.first)
	}
	return listings, err
}

// startOurs times a start until the requirement's status has the right counts,
// and reads the peak once every report is written and the controller has come to rest.
func startOurs(ctx context.Context, c *cluster.Cluster, f *fleet.Fleet, options cluster.ControllerOptions, into *starts) error {
	r := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: guard}}
	if err := c.Client.Status().Patch(ctx, r, merge(`{"status":{"workloads":0,"violatingWorkloads":0}}`)); err != nil {
		return err
	}
	if err := awaitRequirement(ctx, c, guard, "has lost its counts", counts(0, 0)); err != nil {
		return err
	}
	began := time.Now()
	controller, err := c.LaunchController(ctx, options)
	if err != nil {
		return err
	}
	defer controller.Kill()
	if err := awaitRequirement(ctx, c, guard, "counts every workload", counts(f.Asking, f.Violating)); err != nil {
		return fmt.Errorf("%w\n%s", err, controller.Tail(10))
	}
	if err := into.record(time.Since(began), controller.Pid()); err != nil {
		return err
	}
	if err := awaitRest(ctx, controller.Pid()); err != nil {
		return err
	}
	if err := awaitReports(ctx, c, f.Asking); err != nil {
		return err
	}
	return into.recordPeak(controller.Pid())
}

// awaitRest waits until a process uses no more than 2% of a core.
func awaitRest(ctx context.Context, pid int) error {
	last := -time.Second
	return await(ctx, "the load has ended", 500*time.Millisecond, func() bool {
		now, _ := cpuTime(pid) // a process that has ended is at rest, and fails the next step
		used := now - last
		last = now
		return used <= 10*time.Millisecond
	})
}

func awaitReports(ctx context.Context, c *cluster.Cluster, n int) error {
	return await(ctx, "every report is written", time.Second, func() bool {
		reports := &metav1.PartialObjectMetadataList{}
		reports.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("SidecarReportList"))
		return c.Client.List(ctx, reports) == nil && len(reports.Items) == n
	})
}

func startPlain(ctx context.Context, c *cluster.Cluster, kubeconfig string, l *listing) error {
	began := time.Now()
	p, err := startBaseline(c, l.env, "cache", kubeconfig)
	if err != nil {
		return err
	}
	defer p.Kill()
	err = await(ctx, "the plain cache has synced", 5*time.Millisecond, func() bool { return !p.Running() || strings.Contains(p.Logs(), "synced\n") })
	if err == nil {
		err = l.plain.record(time.Since(began), p.Pid())
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.Tail(10))
	}
	return nil
}
