package invariants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// App is the value of fixture.AppLabel on the pods of a workload.
func App(workload string) string {
	return workload[:min(len(workload), validation.LabelValueMaxLength)]
}

// Checker follows one cluster from Start until Stop.
type Checker struct {
	cluster *cluster.Cluster
	since   time.Time
	pods    *podLog

	mu           sync.Mutex
	injections   []injection
	disturbances []disturbance
	renewals     map[string]renewals
}

// Start begins to follow the cluster's pods.
func Start(ctx context.Context, c *cluster.Cluster) (*Checker, error) {
	since := time.Now()
	pods, err := followPods(ctx, c.Clientset)
	if err != nil {
		return nil, err
	}
	return &Checker{cluster: c, since: since, pods: pods, renewals: map[string]renewals{}}, nil
}

// Stop ends the watch.
func (c *Checker) Stop() { c.pods.stop() }

// Listen has an injector tell the checker whenever it adds its sidecar. Only those calls count as evidence.
func (c *Checker) Listen(config *injector.Config) {
	key := config.Annotation
	// Refuse is the last that an injector consults before it injects.
	config.Refuse = func(pod *injector.Object) string {
		canary := pod.Namespace == cluster.Namespace
		if pod.DryRun || canary {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.injections = append(c.injections, injection{time.Now(), key, app{pod.Namespace, pod.Labels[fixture.AppLabel]}, canary})
		}
		return ""
	}
}

// Renews says that from now on an injector gives this edition, and that a pod with an earlier one is outdated.
func (c *Checker) Renews(container string, edition Edition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewals[container] = append(c.renewals[container], renewal{time.Now(), edition})
}

// Disturb says that the test itself takes or changes pods of a workload now, so that the controller is not blamed. No name means all.
func (c *Checker) Disturb(workload string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disturbances = append(c.disturbances, disturbance{time.Now(), workload})
}

// Conduct returns all that the controller has done wrong since Start. It may be asked at any moment.
func (c *Checker) Conduct(ctx context.Context) error {
	p, err := c.past()
	if err != nil {
		return err
	}
	now, err := c.snapshot(ctx)
	if err != nil {
		return err
	}
	var logs []string
	for _, replica := range c.cluster.Controllers() {
		logs = append(logs, replica.Logs())
	}
	return errors.Join(slices.Concat(p.disruptionFaults(), p.lastPodFaults(now), p.budgetFaults(now), p.leaks(logs...), c.crashes())...)
}

// Disruptions counts the evictions and restarts that the API server has accepted since Start.
func (c *Checker) Disruptions() (evictions, restarts int, err error) {
	p, err := c.past()
	for _, request := range p.requests.Writes().Succeeded() {
		if isEviction(request) {
			evictions++
		} else if isRestart(request) {
			restarts++
		}
	}
	return evictions, restarts, err
}

// Removed counts the pods of a namespace that anyone has removed since Start.
func (c *Checker) Removed(namespace string) (n int) {
	for _, l := range (past{changes: c.pods.all()}).lives() {
		if l.app.namespace == namespace && !l.ended.IsZero() {
			n++
		}
	}
	return n
}

// Settled returns all that is unfinished or stale now. A workload may be held only for the given reasons.
func (c *Checker) Settled(ctx context.Context, held ...string) error {
	now, err := c.snapshot(ctx)
	if err != nil {
		return err
	}
	return errors.Join(now.faults(onlyFor(held))...)
}

func (c *Checker) past() (past, error) {
	requests, err := c.cluster.Requests(c.since)
	c.mu.Lock()
	defer c.mu.Unlock()
	return past{
		requests: requests, injections: slices.Clone(c.injections), disturbances: slices.Clone(c.disturbances), renewals: maps.Clone(c.renewals), changes: c.pods.all(),
	}, err
}

func (c *Checker) snapshot(ctx context.Context) (*snapshot, error) {
	s := &snapshot{}
	for _, list := range []client.ObjectList{
		&s.namespaces, &s.requirements, &s.policies, &s.bindings, &s.budgets,
		&s.deployments, &s.replicaSets, &s.statefulSets, &s.daemonSets, &s.controllers, &s.jobs, &s.cronJobs,
		&s.nodes, &s.quotas, &s.pods, &s.reports,
	} {
		if err := c.cluster.Client.List(ctx, list); err != nil {
			return nil, fmt.Errorf("reading the cluster: %w", err)
		}
	}
	return s, nil
}

// crashes reads the logs too, since a reconciler's panic is recovered from.
func (c *Checker) crashes() (faults []error) {
	for _, replica := range c.cluster.Controllers() {
		log := replica.Logs()
		at := max(strings.Index(log, "DATA RACE"), strings.Index(log, "Observed a panic"), strings.Index(log, "\npanic: "))
		if at >= 0 || !replica.Running() && replica.ExitCode() > 0 {
			excerpt := ""
			if at >= 0 {
				excerpt = log[at:min(len(log), at+3500)]
			}
			faults = append(faults, fmt.Errorf("replica %d raced, panicked or ended by itself:\n%s", replica.Pid(), cmp.Or(excerpt, replica.Tail(60))))
		}
	}
	return faults
}
