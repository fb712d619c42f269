package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
)

const (
	getPods          = "-n shop get pods"
	getReports       = "-n shop get sidecarreports"
	replacePods      = "-n shop delete pods -l app=checkout"
	applyRequirement = "apply -f " + standInRequirement
	runWithoutOptIn  = "-n shop run debug --image=example.com/shell"
	status           = "status -n shop"
)

// story checks each thing that it claims, and fails where one does not happen.
func (s *stage) story(ctx context.Context) error {
	for _, part := range []func(context.Context) error{s.outage, s.guard, s.restart} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	fmt.Fprintln(s.out, "To try it yourself: make playground")
	return nil
}

func (s *stage) guard(ctx context.Context) error {
	pods, err := recorder.Start(ctx, s.cluster.Clientset, shop, labels.Set{"app": "checkout"})
	if err != nil {
		return err
	}
	defer pods.Stop()
	if err := s.require(ctx); err != nil {
		return err
	}
	if err := s.refuse(ctx); err != nil {
		return err
	}
	if err := s.report(ctx, pods); err != nil {
		return err
	}
	return s.heal(ctx, pods)
}

func (s *stage) outage(ctx context.Context) error {
	s.chapter(ctx, "All is well")
	s.say("The shop's pods ask for the sidecar %s by an annotation, and %s injects it: 2/2 containers. "+
		"A disruption budget keeps %d of checkout's %d pods ready.", s.sidecar, s.webhook, budget, replicas)
	if err := s.kubectl(ctx, getPods); err != nil {
		return err
	}

	s.chapter(ctx, "The injector goes down, and pods start without their sidecar")
	if err := s.stopInjector(ctx); err != nil {
		return err
	}
	s.say("Meanwhile checkout's pods are replaced, as when nodes are recycled.")
	if _, err := s.cluster.Kubectl(ctx, strings.Fields(replacePods)...); err != nil {
		return err
	}
	if err := s.awaitPods(ctx, "checkout", census{bare: replicas}); err != nil {
		return err
	}
	if err := s.kubectl(ctx, getPods); err != nil {
		return err
	}
	s.say("The webhook fails open, so they run 1/1: no sidecar, no error, and nothing that would ever fix them. " +
		"A scan finds them. It only reads, and needs nothing installed; for well-known injectors it needs no file either.")
	return s.sidecarguard(ctx, s.scan, exitViolations)
}

func (s *stage) require(ctx context.Context) error {
	s.chapter(ctx, "Declare that the sidecar is required")
	if err := s.declare(ctx, s); err != nil {
		return err
	}
	return s.kubectl(ctx, s.awaitReady())
}

func (s *stage) refuse(ctx context.Context) error {
	s.chapter(ctx, "New pods that lack the sidecar are refused")
	s.command("kubectl " + s.runViolator())
	output, err := s.cluster.Kubectl(ctx, strings.Fields(s.runViolator())...)
	if err == nil {
		return errors.New("a pod that asks for the sidecar was admitted without it")
	}
	if !strings.Contains(output, s.policy()) {
		return err
	}
	s.print(s.style(red, wrap(output)))
	s.say("The API server does this by itself: sidecarguard has no webhook that could be down. Pods that do not ask are not affected.")
	return s.kubectl(ctx, runWithoutOptIn)
}

func (s *stage) report(ctx context.Context, pods *recorder.Recorder) error {
	s.chapter(ctx, "Running pods that lack it are reported, and left running")
	if err := s.awaitReport(ctx, "checkout", v1alpha1.ConditionHealing, v1alpha1.ReasonInjectorUnavailable); err != nil {
		return err
	}
	if err := s.awaitReport(ctx, "search", v1alpha1.ConditionCompliant, v1alpha1.ReasonSidecarPresent); err != nil {
		return err
	}
	if err := s.awaitRequirement(ctx, v1alpha1.ReasonViolationsFound, v1alpha1.ReasonNotInjecting); err != nil {
		return err
	}
	s.say("Replacing them now would gain nothing, and checkout's report says so.")
	if err := s.sidecarguard(ctx, status, exitViolations); err != nil {
		return err
	}

	s.chapter(ctx, "The injector returns, and they are healed")
	history, err := pods.History(ctx)
	if err == nil && len(history.Removed) > 0 {
		err = fmt.Errorf("pods %v were removed while the injector was down", history.Removed)
	}
	return err
}

func (s *stage) heal(ctx context.Context, pods *recorder.Recorder) error {
	if err := s.kubectl(ctx, s.scaleInjector(1)); err != nil {
		return err
	}
	began := time.Now()
	s.say("Before each eviction, %s proves that the replacement will get its sidecar.", s.evidence)
	fmt.Fprintln(s.out)
	if err := s.showProgress(ctx, began); err != nil {
		return err
	}
	took := time.Since(began)
	if err := s.awaitReport(ctx, "checkout", v1alpha1.ConditionCompliant, v1alpha1.ReasonSidecarPresent); err != nil {
		return err
	}
	if err := s.awaitRequirement(ctx, v1alpha1.ReasonAllCompliant, v1alpha1.ReasonInjecting); err != nil {
		return err
	}
	history, err := pods.History(ctx)
	if err != nil {
		return err
	}
	if history.LeastReady < budget || len(history.Evicted) != replicas {
		return fmt.Errorf("healing took %d evictions and left %d pods ready at its worst", len(history.Evicted), history.LeastReady)
	}
	if err := s.kubectl(ctx, getPods, getReports); err != nil {
		return err
	}
	if err := s.sidecarguard(ctx, status, exitFine); err != nil {
		return err
	}
	s.conclude("%d pods healed in %.0f s, with never fewer than %d ready. None was touched while the injector was down.",
		len(history.Evicted), took.Seconds(), history.LeastReady)
	return nil
}

// showProgress prints a line for each pod that is healed.
func (s *stage) showProgress(ctx context.Context, began time.Time) error {
	shown := -1
	return await(ctx, "checkout to heal", func(ctx context.Context) error {
		c, err := s.count(ctx, "checkout")
		if err != nil {
			return err
		}
		if c.injected > shown && c.injected <= replicas {
			shown = c.injected
			bar := s.style(green, strings.Repeat("■ ", shown)) + s.style(red, strings.Repeat("□ ", replicas-shown))
			s.print(fmt.Sprintf("%5.1f s   %s  %d of %d with %s", time.Since(began).Seconds(), bar, shown, replicas, s.sidecar))
		}
		if c != (census{injected: replicas}) {
			return fmt.Errorf("its pods are %+v", c)
		}
		return nil
	})
}

func (s *stage) awaitReport(ctx context.Context, deployment, kind, reason string) error {
	var report v1alpha1.SidecarReport
	return await(ctx, "the report on "+deployment, func(ctx context.Context) error {
		if err := s.cluster.Client.Get(ctx, client.ObjectKey{Namespace: shop, Name: "deployment-" + deployment}, &report); err != nil {
			return err
		}
		return hasReason(report.Status.Conditions, kind, reason)
	})
}

func (s *stage) awaitRequirement(ctx context.Context, compliance, injection string) error {
	return s.awaitRequirementThat(ctx, func(r *v1alpha1.SidecarRequirement) error {
		return errors.Join(
			hasReason(r.Status.Conditions, v1alpha1.ConditionCompliant, compliance),
			hasReason(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable, injection))
	})
}

func (s *stage) awaitRequirementThat(ctx context.Context, check func(*v1alpha1.SidecarRequirement) error) error {
	return await(ctx, "the requirement's status", func(ctx context.Context) error {
		var requirement v1alpha1.SidecarRequirement
		if err := s.cluster.Client.Get(ctx, client.ObjectKey{Name: s.requirement}, &requirement); err != nil {
			return err
		}
		return check(&requirement)
	})
}

func hasReason(conditions []metav1.Condition, kind, reason string) error {
	switch c := meta.FindStatusCondition(conditions, kind); {
	case c == nil:
		return fmt.Errorf("there is no %s condition", kind)
	case c.Reason != reason:
		return fmt.Errorf("%s is %s, not %s: %s", kind, c.Reason, reason, c.Message)
	}
	return nil
}
