package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// restart stops and starts a fleet twice: with its injector up and no guard, and then guarded, with the injector last.
func (b *bench) restart(ctx context.Context) error {
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true})
	if err != nil {
		return err
	}
	defer stop(c)
	s, err := openShop(ctx, c, layout{workloads: b.fleet, replicas: 2}, injector.Up)
	if err != nil {
		return err
	}
	plain, err := s.plainStart(ctx)
	if err != nil {
		return fmt.Errorf("with no guard: %w", err)
	}
	r := withService(requirement(v1alpha1.ActionDenyOnceVerified, v1alpha1.ModeReport))
	controller, err := enforce(ctx, c, r)
	if err != nil {
		return err
	}
	if err := errors.Join(awaitRequirement(ctx, c, guard, "is verified", isRefusing), awaitReports(ctx, c, b.fleet)); err != nil {
		return err
	}
	controller.Kill()
	guarded, err := s.guardedStart(ctx, b.injectorLag)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("pods for %d workloads that started %g s before their injector", b.fleet, b.injectorLag.Seconds())
	b.add(compared(what, guarded.took, plain, "with the injector up and no guard", 1.2))
	b.add(row{measure: "the controller's own CPU meanwhile", figure: short(guarded.cpu)})
	return nil
}

// plainStart is timed from the first pod, which leaves out the controller manager's own start.
func (s *shop) plainStart(ctx context.Context) (time.Duration, error) {
	if err := s.shutDown(ctx); err != nil {
		return 0, err
	}
	if err := s.StartControllerManager(ctx); err != nil {
		return 0, err
	}
	first, last, err := s.census.awaitCreated(ctx, s.workloads*s.replicas)
	return last.Sub(first), errors.Join(err, s.census.await(ctx, s.workloads*s.replicas, true))
}

func (s *shop) guardedStart(ctx context.Context, lag time.Duration) (cost, error) {
	if err := errors.Join(s.shutDown(ctx), s.injector.SetMode(ctx, injector.Refusing)); err != nil {
		return cost{}, err
	}
	controller, err := s.LaunchController(ctx, cluster.ControllerOptions{})
	if err := errors.Join(err, s.StartControllerManager(ctx), pass(ctx, lag)); err != nil {
		return cost{}, err
	}
	before, beforeErr := costSoFar(controller.Pid())
	returned := time.Now()
	if err := errors.Join(beforeErr, s.injector.SetMode(ctx, injector.Up)); err != nil {
		return cost{}, err
	}
	_, last, err := s.census.awaitCreated(ctx, s.workloads*s.replicas)
	after, afterErr := costSoFar(controller.Pid())
	// That wait ends only if every pod has its sidecar.
	return cost{took: last.Sub(returned), cpu: after.cpu - before.cpu}, errors.Join(err, afterErr, s.census.await(ctx, s.workloads*s.replicas, true))
}

// shutDown leaves the workloads without pods, and nothing that would create one.
func (s *shop) shutDown(ctx context.Context) error {
	if err := awaitRest(ctx, s.ControllerManager.Pid()); err != nil {
		return err
	}
	s.ControllerManager.Kill()
	if err := s.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.deployments[0].Namespace), client.GracePeriodSeconds(0)); err != nil {
		return err
	}
	return s.census.await(ctx, 0, true)
}
