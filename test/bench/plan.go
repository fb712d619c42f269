package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// plan times the whole command against a bare dry run of each workload's pod, in turns.
func (b *bench) plan(ctx context.Context) error {
	const namespace, workloads, rounds = "shop", 1000, 3
	program, err := binaries.Sidecarguard(ctx)
	if err != nil {
		return err
	}
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true, NoKubelet: true, NoControllerManager: true})
	if err != nil {
		return err
	}
	defer stop(c)
	_, err = c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation})
	if err := errors.Join(err, fleet.Namespace(ctx, c, namespace), c.Client.Create(ctx, requirement(v1alpha1.ActionDeny, v1alpha1.ModeAuto))); err != nil {
		return err
	}
	name := func(i int) string { return fmt.Sprint("app-", i) }
	err = eightAtOnce(ctx, workloads, func(i int) error {
		return c.Client.Create(ctx, fleet.Deployment(namespace, name(i), fleet.Annotation, 0))
	})
	var ours, theirs []time.Duration
	for round := 0; round < rounds && err == nil; round++ {
		began := time.Now()
		err = eightAtOnce(ctx, workloads, func(i int) error {
			template := fleet.Template(name(i), fleet.Annotation)
			template.Namespace, template.GenerateName = namespace, name(i)+"-"
			return c.Client.Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, client.DryRunAll)
		})
		theirs, began = append(theirs, time.Since(began)), time.Now()
		out, planErr := exec.CommandContext(ctx, program, "plan", "--kubeconfig", c.Kubeconfig, "-o", "json").Output()
		ours = append(ours, time.Since(began))
		if injected := bytes.Count(out, []byte(`"nextPod": "Injected"`)); injected != workloads {
			planErr = errors.Join(planErr, fmt.Errorf("plan found %d of %d workloads injected", injected, workloads))
		}
		err = errors.Join(err, planErr)
	}
	if err == nil {
		b.add(compared(fmt.Sprintf("plan, %d workloads", workloads), percentile(ours, 50), percentile(theirs, 50), "their dry runs alone", 2))
	}
	return err
}

// eightAtOnce is the pace of plan's own dry runs.
func eightAtOnce(ctx context.Context, count int, do func(int) error) error {
	errs := make([]error, count)
	workqueue.ParallelizeUntil(ctx, 8, count, func(i int) { errs[i] = do(i) })
	return errors.Join(errors.Join(errs...), ctx.Err())
}
