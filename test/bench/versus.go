package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// calledService is a webhook that no object meets. Its pods are exempt from every policy.
const calledService = `---
apiVersion: v1
kind: Service
metadata: {name: webhook-%[1]d, namespace: default}
spec: {selector: {app.kubernetes.io/name: webhook, app.kubernetes.io/instance: webhook-%[1]d}, ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: %[2]sWebhookConfiguration
metadata: {name: webhook-%[1]d}
webhooks:
- name: webhook.example.com
  clientConfig: {service: {namespace: default, name: webhook-%[1]d}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
  sideEffects: None
  admissionReviewVersions: [v1]
`

const calledServices = 10

// versus compares the policies of two builds, as an ordinary cluster has them: under the default action, with some webhooks.
func (b *bench) versus(ctx context.Context) error {
	one := func() ([]*v1alpha1.SidecarRequirement, error) {
		return []*v1alpha1.SidecarRequirement{requirement(v1alpha1.ActionDeny, v1alpha1.ModeReport)}, nil
	}
	for version := range strings.SplitSeq(b.admissionVersions, ",") {
		oneNow, oneBefore := byDefault("", fleet.Annotation, one), byDefault(b.before, fleet.Annotation, one)
		nineNow, nineBefore := byDefault("", "dapr.io/enabled", presets), byDefault(b.before, "dapr.io/enabled", presets)
		twin := byDefault(b.before, "dapr.io/enabled", presets)
		if err := b.compete(ctx, version, oneNow, oneBefore, nineNow, nineBefore, twin); err != nil {
			return fmt.Errorf("on %s: %w", version, err)
		}
		cpu := version + " CPU per create, "
		b.add(compared(cpu+"one requirement", oneNow.cpu, oneBefore.cpu, "the other build", 1.05))
		b.add(compared(cpu+"nine presets", nineNow.cpu, nineBefore.cpu, "the other build", 1.05))
		b.add(compared(cpu+"the other build again (noise)", twin.cpu, nineBefore.cpu, "the other build", 0))
	}
	return nil
}

// byDefault has a program write the policies. They begin under Deny, since what has refused needs no verification.
func byDefault(program, refusedKey string, requirements func() ([]*v1alpha1.SidecarRequirement, error)) *contender {
	return &contender{setUp: func(ctx context.Context, c *contender) error {
		var webhooks strings.Builder
		for i := range calledServices {
			fmt.Fprintf(&webhooks, calledService, i, []string{"Mutating", "Validating"}[i%2])
		}
		all, err := requirements()
		if err := errors.Join(err, apply(ctx, c.Cluster, "%s", &webhooks)); err != nil {
			return err
		}
		controller, err := c.StartController(ctx, cluster.ControllerOptions{Program: program})
		if err != nil {
			return err
		}
		defer controller.Kill()
		for _, r := range all {
			r.Spec.Admission.Action = v1alpha1.ActionDeny
			err = errors.Join(err, c.Client.Create(ctx, r))
		}
		toDefault := client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"admission": {"action": "DenyOnceVerified"}}}`))
		for _, r := range all {
			err = errors.Join(err, awaitRequirement(ctx, c.Cluster, r.Name, "is ready", isReady), c.Client.Patch(ctx, r, toDefault))
		}
		for _, r := range all {
			err = errors.Join(err, awaitRequirement(ctx, c.Cluster, r.Name, "is ready", isReady))
		}
		return errors.Join(err, awaitRefusal(ctx, c.Cluster, admissionNamespace, refusedKey))
	}}
}
