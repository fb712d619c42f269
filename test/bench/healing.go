package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	policyinformers "k8s.io/client-go/informers/policy/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

const shopReplicas, shopBudget = 5, 4

// layout is the size of a shop. A budget of 0 is none.
type layout struct{ workloads, replicas, budget int }

// cost is the time that a heal takes, and what the controller spends on it.
type cost struct {
	took, cpu time.Duration
	read      int64
}

var injectorService = types.NamespacedName{Namespace: "injector", Name: "injector"}

// shop is a namespace of Deployments that ask, run by the real controllers.
type shop struct {
	*cluster.Cluster
	layout
	injector    *injector.Injector
	census      *census
	deployments []*appsv1.Deployment
}

func openShop(ctx context.Context, c *cluster.Cluster, l layout, mode injector.Mode) (s *shop, err error) {
	const namespace = "shop"
	s = &shop{Cluster: c, layout: l}
	if err := errors.Join(fleet.Namespace(ctx, c, namespace), fleet.Namespace(ctx, c, injectorService.Namespace)); err != nil {
		return nil, err
	}
	if s.injector, err = c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation, Mode: mode, Service: injectorService}); err != nil {
		return nil, err
	}
	if s.census, err = takeCensus(ctx, c, namespace); err != nil {
		return nil, err
	}
	for i := range l.workloads {
		_, name := fleet.Name(i)
		deployment := fleet.Deployment(namespace, name, fleet.Annotation, int32(l.replicas))
		budget := &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: fleet.Selector(name), MinAvailable: new(intstr.FromInt(l.budget))},
		}
		if err = c.Client.Create(ctx, deployment); err == nil && l.budget > 0 {
			err = c.Client.Create(ctx, budget)
		}
		if err != nil {
			return nil, err
		}
		s.deployments = append(s.deployments, deployment)
	}
	return s, s.census.await(ctx, l.workloads*l.replicas, mode == injector.Up)
}

func withService(r *v1alpha1.SidecarRequirement) *v1alpha1.SidecarRequirement {
	r.Spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: injectorService.Namespace, Name: injectorService.Name}
	return r
}

// inBareShop runs a scenario on a fleet without the sidecar, under a requirement.
func (b *bench) inBareShop(ctx context.Context, r *v1alpha1.SidecarRequirement, run func(*shop) error) error {
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true, StartDelay: b.boot})
	if err != nil {
		return err
	}
	defer stop(c)
	s, err := openShop(ctx, c, layout{b.workloads, shopReplicas, shopBudget}, injector.Skipping)
	if err != nil {
		return err
	}
	if err := c.Client.Create(ctx, withService(r)); err != nil {
		return err
	}
	return run(s)
}

// slowStart compares a heal under the defaults with the least that their pace allows: a minute for each full share of pods after the first.
func (b *bench) slowStart(ctx context.Context) error {
	r := requirement(v1alpha1.ActionAudit, v1alpha1.ModeReport)
	r.Spec.Remediation = v1alpha1.Remediation{}
	return b.inBareShop(ctx, r, func(s *shop) error {
		healed, err := s.heal(ctx, v1alpha1.ModeAuto)
		if err != nil {
			return err
		}
		pods := b.workloads * shopReplicas
		paced := time.Duration(max(1, (pods-1)/int(r.Spec.Remediation.MaxPodsPerMinute))) * time.Minute
		what := fmt.Sprintf("%d pods in %d workloads, with the default soak and pace", pods, b.workloads)
		b.add(compared("healing "+what, healed.took, paced, "maxPodsPerMinute alone", 1.5))
		b.add(row{measure: "the controller's own CPU meanwhile", figure: short(healed.cpu)})
		broken := s.census.below(shopBudget)
		b.add(row{measure: "budgets broken, " + what, figure: fmt.Sprint(broken), target: "none", met: broken == 0})
		return nil
	})
}

func (b *bench) healing(ctx context.Context) error {
	return b.inBareShop(ctx, requirement(v1alpha1.ActionAudit, v1alpha1.ModeReport), func(s *shop) error { return b.healAndRoll(ctx, s) })
}

// healAndRoll alternates: a heal, then a plain rollout past a skipping injector,
// which is the baseline and leaves the pods bare for the next heal.
func (b *bench) healAndRoll(ctx context.Context, s *shop) error {
	for _, target := range []struct {
		mode  v1alpha1.RemediationMode
		ratio float64
	}{{v1alpha1.ModeAuto, 1.4}, {v1alpha1.ModeRestart, 1.5}} {
		mode := target.mode
		healed, err := s.heal(ctx, mode)
		if err != nil {
			return fmt.Errorf("healing by %s: %w", mode, err)
		}
		broken := s.census.below(shopBudget)
		rolled, err := s.rollBare(ctx)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("%d pods in %d workloads, %s", b.workloads*shopReplicas, b.workloads, mode)
		b.add(compared("healing "+what, healed.took, rolled, "plain rollout", target.ratio))
		b.add(row{measure: "the controller's own CPU meanwhile", figure: short(healed.cpu)})
		b.add(row{measure: "budgets broken, " + what, figure: fmt.Sprint(broken), target: "none", met: broken == 0})
		if mode != v1alpha1.ModeAuto {
			continue
		}
		evicted, err := s.replaceAll(ctx, false, func() error { return s.evictAll(ctx) })
		if err != nil {
			return err
		}
		b.add(compared("the same evictions alone, with no controller", evicted, rolled, "plain rollout", 0))
	}
	return nil
}

// evictAll is Kubernetes' own share of Auto: each workload's pods are evicted one by one, with no probe, read or report.
func (s *shop) evictAll(ctx context.Context) error {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	informer := policyinformers.NewPodDisruptionBudgetInformer(s.Clientset, s.deployments[0].Namespace, 0, nil)
	go informer.RunWithContext(ctx)
	budgets := policylisters.NewPodDisruptionBudgetLister(informer.GetIndexer())
	// A refused eviction costs the API server as much as one that is made.
	allowsOne := func(d *appsv1.Deployment) bool {
		budget, err := budgets.PodDisruptionBudgets(d.Namespace).Get(d.Name)
		return err == nil && budget.Status.DisruptionsAllowed > 0
	}
	var group errgroup.Group
	for _, d := range s.deployments {
		group.Go(func() error {
			var evicted string
			return await(ctx, "every pod of "+d.Name+" is evicted", 100*time.Millisecond, func() bool {
				next, whole := s.census.nextOld(d.Name, s.replicas)
				if whole && next != "" && next != evicted && allowsOne(d) && s.evict(ctx, d.Namespace, next) == nil {
					evicted = next
				}
				return whole && next == ""
			})
		})
	}
	return group.Wait()
}

// evict leaves out client-go's own wait after a budget's refusal, which is 10 s.
func (s *shop) evict(ctx context.Context, namespace, pod string) error {
	return s.Clientset.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(pod).SubResource("eviction").
		MaxRetries(0).Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod}}).Do(ctx).Error()
}

// heal measures from the injector's return until every pod is ready with its sidecar.
func (s *shop) heal(ctx context.Context, mode v1alpha1.RemediationMode) (cost, error) {
	err := errors.Join(
		s.Client.DeleteAllOf(ctx, &v1alpha1.SidecarReport{}, client.InNamespace(s.deployments[0].Namespace)),
		s.injector.SetMode(ctx, injector.Refusing),
		setMode(ctx, s.Cluster, mode))
	if err != nil {
		return cost{}, err
	}
	controller, err := s.StartController(ctx, cluster.ControllerOptions{})
	if err != nil {
		return cost{}, err
	}
	defer controller.Kill()
	if err := errors.Join(awaitRequirement(ctx, s.Cluster, guard, "is ready", isReady), awaitReports(ctx, s.Cluster, s.workloads)); err != nil {
		return cost{}, err
	}
	var before cost
	took, err := s.replaceAll(ctx, true, func() (err error) {
		before, err = costSoFar(controller.Pid())
		return errors.Join(err, s.injector.SetMode(ctx, injector.Up))
	})
	if err != nil {
		return cost{}, err
	}
	after, err := costSoFar(controller.Pid())
	return cost{took, after.cpu - before.cpu, after.read - before.read}, errors.Join(err, awaitRequirement(ctx, s.Cluster, guard, "is met", counts(s.workloads, 0)))
}

func costSoFar(pid int) (cost, error) {
	cpu, cpuErr := cpuTime(pid)
	read, readErr := bytesRead(pid)
	return cost{cpu: cpu, read: read}, errors.Join(cpuErr, readErr)
}

func (s *shop) rollBare(ctx context.Context) (time.Duration, error) {
	if err := s.injector.SetMode(ctx, injector.Skipping); err != nil {
		return 0, err
	}
	return s.replaceAll(ctx, false, func() error { return patchAll(ctx, s.Cluster, s.deployments, rolloutRestart()) })
}

func (s *shop) replaceAll(ctx context.Context, injected bool, begin func() error) (time.Duration, error) {
	if err := awaitRest(ctx, s.ControllerManager.Pid()); err != nil {
		return 0, err
	}
	s.census.mark()
	began := time.Now()
	if err := begin(); err != nil {
		return 0, err
	}
	err := s.census.await(ctx, s.workloads*s.replicas, injected)
	return time.Since(began), err
}
