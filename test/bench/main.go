// Command bench measures sidecarguard on the local cluster, each figure beside
// its baseline from the same run. It exits with 1 if a target is missed, and
// with 2 if it could not measure. It needs Linux, for /proc.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// bench holds the settings of a run, and its results.
type bench struct {
	table

	version                  string
	admissionVersions        string
	creates, rounds          int
	sizes, commandSizes      sizes
	churnPods, violators     int
	workloads, broken        int
	growthFrom, pace         int
	fleet, requirements      int
	outageTime, window, boot time.Duration
	injectorLag, churnTime   time.Duration
	reserveGiB               int
	chart, before, first     string

	curves []*curve
}

func main() {
	b := &bench{sizes: sizes{1000, 10000, 50000, 150000}, commandSizes: sizes{10, 1500, 15000}}
	flag.StringVar(&b.version, "k8s", "1.37", "Kubernetes `version`, except for admission, exceptions and versus")
	flag.StringVar(&b.admissionVersions, "admission-k8s", "1.37,1.34", "admission, exceptions, versus: Kubernetes `versions`")
	flag.IntVar(&b.creates, "creates", 4000, "admission, exceptions, versus: pods created under each variant")
	flag.StringVar(&b.before, "before", "", "versus: another build of sidecarguard, such as the last release's `program`; without it, this build again")
	flag.StringVar(&b.first, "first", "", "memory, reaction: the first release's `program`, to measure beside this one")
	flag.Var(&b.sizes, "pods", "memory, cni: cluster `sizes`")
	flag.IntVar(&b.rounds, "rounds", 3, "memory, cni: starts of each variant; commands: runs of each, within five seconds")
	flag.StringVar(&b.chart, "chart", "", "memory, cni: write an SVG of memory against pods to this `file`")
	flag.IntVar(&b.churnPods, "churn-pods", 10000, "reaction: cluster size")
	flag.IntVar(&b.violators, "violators", 200, "reaction: violators for each figure")
	flag.IntVar(&b.pace, "pace", 5, "reaction: violators a second, with four times as many other changes")
	flag.IntVar(&b.workloads, "workloads", 200, "healing, slowstart: workloads of five pods")
	flag.DurationVar(&b.boot, "pod-start", time.Second, "healing, slowstart: time that a pod takes to get ready")
	flag.IntVar(&b.growthFrom, "growth-from", 30, "growth: pods, and then workloads, to compare with ten times as many")
	flag.IntVar(&b.broken, "broken", 1000, "probes: broken workloads to compare with 10; narrowed: workloads")
	flag.DurationVar(&b.window, "window", 30*time.Second, "probes: time for which they are counted")
	flag.DurationVar(&b.outageTime, "outage", 200*time.Second, "outage: its length")
	flag.IntVar(&b.fleet, "fleet", 1000, "restart, verify: workloads")
	flag.DurationVar(&b.injectorLag, "injector-lag", time.Minute, "restart: time by which the injector comes last")
	flag.IntVar(&b.requirements, "requirements", 100, "verify: requirements")
	flag.DurationVar(&b.churnTime, "churn-time", 15*time.Minute, "namespaces: time for which they come and go")
	flag.Var(&b.commandSizes, "sizes", "commands: `numbers` of workloads")
	flag.IntVar(&b.reserveGiB, "reserve", 6, "stop if the machine has fewer `GiB` of memory available")
	flag.Usage = printUsage
	flag.Parse()

	// The harness's watches complain whenever a scenario stops an API server.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, strings.Split(cmp.Or(strings.Join(flag.Args(), ","), "all"), ","))
	stop()
	b.print(os.Stdout)
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	case b.misses() > 0:
		os.Exit(1)
	}
}

// run goes on after a scenario has failed, and leaves a row that says so.
func (b *bench) run(ctx context.Context, names []string) error {
	for _, name := range names {
		if name != "all" && !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			return fmt.Errorf("there is no scenario %q: -help lists them", name)
		}
	}
	if min(b.creates, b.rounds, b.churnPods, b.violators, b.workloads, b.broken, b.growthFrom, b.pace, b.fleet, b.requirements) < 1 {
		return errors.New("every count must be at least 1")
	}
	var errs []error
	for _, s := range scenarios {
		if ctx.Err() != nil || !slices.Contains(names, s.name) && !slices.Contains(names, "all") {
			continue
		}
		progress("%s: %s", s.name, s.measures)
		guarded, release := keepFree(ctx, b.reserveGiB)
		if err := s.run(b, guarded); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, errors.Join(context.Cause(guarded), err)))
			b.add(row{measure: s.name, figure: "did not finish", target: "a result", met: false})
		}
		release()
	}
	if b.chart != "" && len(b.curves) > 0 {
		errs = append(errs, os.WriteFile(b.chart, drawChart(b.curves), 0o644))
	}
	return errors.Join(errs...)
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// sizes is a flag that holds numbers of pods or workloads, in rising order.
type sizes []int

func (s *sizes) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(*s)), "[]"), " ", ",")
}

func (s *sizes) Set(text string) error {
	*s = nil
	for field := range strings.SplitSeq(text, ",") {
		n, err := strconv.Atoi(field)
		if err != nil || n < 10 || n%10 != 0 {
			return fmt.Errorf("%q is not a positive multiple of 10", field)
		}
		*s = append(*s, n)
	}
	slices.Sort(*s)
	*s = slices.Compact(*s)
	return nil
}
