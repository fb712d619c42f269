package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// verify applies many requirements at once under the default action, each with an opt-in of its own, to a healthy fleet.
func (b *bench) verify(ctx context.Context) error {
	c, err := cluster.Start(ctx, largeCluster(b.version))
	if err != nil {
		return err
	}
	defer stop(c)
	name := func(i int) string { return guard + "-" + strconv.Itoa(i%b.requirements) }
	key := func(i int) string { return "example.com/" + name(i) }
	f := &fleet.Fleet{Asks: func(int) bool { return true }, Bare: func(int) bool { return false }, Key: key, Varied: true}
	if err := f.Grow(ctx, c, b.fleet); err != nil {
		return err
	}
	if _, err := c.StartInjector(ctx, injector.Config{Name: guard, Asks: func(*injector.Object, *corev1.Namespace) bool { return true }}); err != nil {
		return err
	}
	controller, err := c.StartController(ctx, cluster.ControllerOptions{})
	if err != nil {
		return err
	}
	began := time.Now()
	for i := 0; i < b.requirements && err == nil; i++ {
		r := requirement(v1alpha1.ActionDenyOnceVerified, v1alpha1.ModeReport)
		r.Name, r.Spec.Annotation.Key = name(i), key(i)
		err = c.Client.Create(ctx, r)
	}
	for i := 0; i < b.requirements && err == nil; i++ {
		err = awaitRequirement(ctx, c, name(i), "is verified", isRefusing)
	}
	took := time.Since(began)
	cpu, cpuErr := cpuTime(controller.Pid())
	if err := errors.Join(err, cpuErr, awaitRest(ctx, controller.Pid())); err != nil {
		return err
	}
	alone, err := dryRuns(ctx, c, f)
	if err != nil {
		return err
	}
	b.add(compared(fmt.Sprintf("verifying %d requirements with %d workloads", b.requirements, b.fleet), took, alone, "their dry runs alone", 2))
	b.add(row{measure: "the controller's own CPU meanwhile", figure: short(cpu)})
	return nil
}

func isRefusing(r *v1alpha1.SidecarRequirement) bool {
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
	return isReady(r) && ready.Reason == v1alpha1.ReasonEnforcing && r.Status.AdmissionAction == v1alpha1.ActionDeny
}
