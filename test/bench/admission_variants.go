package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

const handWritten = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: hand-written}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  validations:
  - expression: >-
      object.metadata.?annotations[?%q].orValue("") != "true" ||
      object.spec.containers.exists(c, c.name == %q)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: hand-written}
spec: {policyName: hand-written, validationActions: [Deny]}
`

const constantPolicy = `---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: constant-%[1]d}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions: %[2]s
  validations: [{expression: %[3]q}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: constant-%[1]d}
spec: {policyName: constant-%[1]d, validationActions: [Deny]}
`

const webhookConfiguration = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: minimal}
webhooks:
- name: minimal.example.com
  clientConfig: {url: "https://%s/", caBundle: %s}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  sideEffects: None
  admissionReviewVersions: [v1]
`

func apply(ctx context.Context, c *cluster.Cluster, format string, args ...any) error {
	_, err := c.KubectlWithInput(ctx, fmt.Sprintf(format, args...), "apply", "-f", "-")
	return err
}

// noPolicy keeps the CRDs, so that every API server has the same kinds to serve.
func noPolicy(ctx context.Context, c *contender) error {
	_, err := c.Kubectl(ctx, "delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", "sidecarguard.self-restraint")
	return err
}

func handWrittenPolicy(ctx context.Context, c *contender) error {
	if err := errors.Join(noPolicy(ctx, c), apply(ctx, c.Cluster, handWritten, fleet.Annotation, fleet.Sidecar)); err != nil {
		return err
	}
	return awaitRefusal(ctx, c.Cluster, admissionNamespace, fleet.Annotation)
}

func minimalWebhook(ctx context.Context, c *contender) error {
	address, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	certificateFile, keyFile := filepath.Join(c.Dir, "webhook.crt"), filepath.Join(c.Dir, "webhook.key")
	if err := errors.Join(err, os.WriteFile(certificateFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		return err
	}
	server, err := startBaseline(c.Cluster, nil, "webhook", address, certificateFile, keyFile, fleet.Annotation, fleet.Sidecar)
	if err != nil {
		return err
	}
	c.cleanUp = server.Kill
	if err := errors.Join(noPolicy(ctx, c), apply(ctx, c.Cluster, webhookConfiguration, address, base64.StdEncoding.EncodeToString(certificate))); err != nil {
		return err
	}
	return awaitRefusal(ctx, c.Cluster, admissionNamespace, fleet.Annotation)
}

// oneRequirement is the default install, whose self-restraint policy also sees every pod.
func oneRequirement(ctx context.Context, c *contender) error {
	return leavePolicies(ctx, c, fleet.Annotation, requirement(v1alpha1.ActionDeny, v1alpha1.ModeReport))
}

func oneRequirementAlone(ctx context.Context, c *contender) error {
	return errors.Join(noPolicy(ctx, c), oneRequirement(ctx, c))
}

func allPresets(ctx context.Context, c *contender) error {
	all, err := presets()
	if err != nil {
		return err
	}
	for _, r := range all {
		r.Spec.Admission.Action = v1alpha1.ActionDeny
	}
	return leavePolicies(ctx, c, "dapr.io/enabled", all...)
}

// constantPolicies is the least that Kubernetes charges for the nine presets, whatever their CEL. A selector or
// the resource can rule out only two. Three read a pod's annotation, which takes a match condition. Four
// read the namespace too, which takes a validation. The self-restraint policy stays, as it does beside them.
func constantPolicies(ctx context.Context, c *contender) error {
	var all strings.Builder
	for i := range 3 {
		fmt.Fprintf(&all, constantPolicy, i, `[{name: never, expression: "false"}]`, "true")
	}
	// The API server loads them in order, and the last refuses dry runs to show that it has.
	for i, validation := range []string{"true", "true", "true", "!request.dryRun"} {
		fmt.Fprintf(&all, constantPolicy, 3+i, "[]", validation)
	}
	if err := apply(ctx, c.Cluster, "%s", &all); err != nil {
		return err
	}
	return awaitRefusal(ctx, c.Cluster, admissionNamespace, fleet.Annotation)
}

// leavePolicies stops the controller once it has written them: its watch of pods is no part of admission.
func leavePolicies(ctx context.Context, c *contender, refusedKey string, requirements ...*v1alpha1.SidecarRequirement) error {
	controller, err := enforce(ctx, c.Cluster, requirements...)
	if err != nil {
		return err
	}
	controller.Kill()
	return awaitRefusal(ctx, c.Cluster, admissionNamespace, refusedKey)
}

// awaitRefusal shows that a variant is in force, so that none is fast for doing nothing.
func awaitRefusal(ctx context.Context, c *cluster.Cluster, namespace, key string) error {
	return await(ctx, "a violator is refused", 50*time.Millisecond, func() bool {
		pod := askingPod()
		pod.Namespace, pod.Annotations = namespace, map[string]string{key: "true"}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}}
		err := c.Client.Create(ctx, pod, client.DryRunAll)
		return err != nil && strings.Contains(err.Error(), "denied")
	})
}
