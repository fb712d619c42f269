package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// narrowed gives the webhook of a healthy fleet a selector that matches one workload.
func (b *bench) narrowed(ctx context.Context) error {
	const window = time.Minute
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoKubelet: true, NoControllerManager: true})
	if err != nil {
		return err
	}
	defer stop(c)
	if err := (&fleet.Fleet{Asks: func(int) bool { return true }, Bare: func(int) bool { return false }}).Grow(ctx, c, b.broken); err != nil {
		return err
	}
	if _, err := c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation}); err != nil {
		return err
	}
	r := requirement(v1alpha1.ActionDeny, v1alpha1.ModeAuto)
	r.Spec.Injector.WebhookConfiguration = guard
	if _, err := enforce(ctx, c, r); err != nil {
		return err
	}
	if err := awaitReports(ctx, c, b.broken); err != nil {
		return err
	}

	_, kept := fleet.Name(0)
	narrow := fmt.Appendf(nil, `[{"op":"replace","path":"/webhooks/0/objectSelector","value":{"matchLabels":{%q:%q}}}]`, fleet.AppLabel, kept)
	began, skipped := time.Now(), b.broken-1
	if _, err := c.Clientset.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(ctx, guard, types.JSONPatchType, narrow, metav1.PatchOptions{}); err != nil {
		return err
	}
	if err := awaitRequirement(ctx, c, guard, "counts them", func(r *v1alpha1.SidecarRequirement) bool { return int(r.Status.SkippedWorkloads) == skipped }); err != nil {
		return err
	}
	counted := time.Since(began)
	if err := await(ctx, "every report says so", time.Second, func() bool {
		var reports v1alpha1.SidecarReportList
		return c.Client.List(ctx, &reports) == nil && skipped == len(slices.DeleteFunc(reports.Items, func(report v1alpha1.SidecarReport) bool {
			return !meta.IsStatusConditionFalse(report.Status.Conditions, v1alpha1.ConditionNextPod)
		}))
	}); err != nil {
		return err
	}
	reported := time.Since(began)
	waitErr := pass(ctx, window-reported)
	requests, err := c.Requests(began)
	what, probes := fmt.Sprintf(", after a webhook comes to miss %d of %d workloads", skipped, b.broken), len(requests.DryRuns())
	b.add(row{measure: "time to skippedWorkloads" + what, figure: short(counted), target: "3 s", met: counted <= 3*time.Second})
	b.add(row{measure: "time to every report" + what, figure: short(reported), target: "60 s", met: reported <= window})
	b.add(row{measure: "probes in the minute" + what, figure: fmt.Sprint(probes), target: "10", met: probes <= 10})
	return errors.Join(waitErr, err)
}
