package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/config"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
)

const (
	// guard names the requirement that pods ask for by fleet.Annotation.
	guard = "bench"
	// patience bounds every wait. Kubernetes' own back-off takes minutes, and so does healing at the default pace.
	patience = 20 * time.Minute
)

// requirement has its pace limits lifted.
func requirement(action v1alpha1.AdmissionAction, mode v1alpha1.RemediationMode) *v1alpha1.SidecarRequirement {
	return &v1alpha1.SidecarRequirement{
		ObjectMeta: metav1.ObjectMeta{Name: guard},
		Spec: v1alpha1.SidecarRequirementSpec{
			Annotation:        &v1alpha1.AnnotationOptIn{Key: fleet.Annotation},
			RequiredContainer: v1alpha1.RequiredContainer{Name: fleet.Sidecar},
			Admission:         v1alpha1.Admission{Action: action},
			Remediation:       v1alpha1.Remediation{Mode: mode, MaxConcurrentWorkloads: 1000, MaxPodsPerMinute: 100000, SoakSeconds: new(int32(0))},
		},
	}
}

// presets lists the nine with which the figures of docs/performance.md are taken.
func presets() ([]*v1alpha1.SidecarRequirement, error) {
	names := []string{"consul", "dapr", "istio", "jaeger", "kuma", "linkerd", "otel-instrumentation", "otel-sidecar", "vault"}
	all := make([]*v1alpha1.SidecarRequirement, len(names))
	var err error
	for i, name := range names {
		text, readErr := config.Presets.ReadFile("presets/" + name + ".yaml")
		err = errors.Join(err, readErr, yaml.Unmarshal(text, &all[i]))
	}
	return all, err
}

// enforce creates requirements, and returns a running controller once they are all Ready.
func enforce(ctx context.Context, c *cluster.Cluster, requirements ...*v1alpha1.SidecarRequirement) (*cluster.Controller, error) {
	return enforceBy(ctx, c, cluster.ControllerOptions{}, requirements...)
}

func enforceBy(ctx context.Context, c *cluster.Cluster, options cluster.ControllerOptions, requirements ...*v1alpha1.SidecarRequirement) (*cluster.Controller, error) {
	for _, r := range requirements {
		if err := c.Client.Create(ctx, r); err != nil {
			return nil, err
		}
	}
	controller, err := c.StartController(ctx, options)
	for _, r := range requirements {
		if err == nil {
			err = awaitRequirement(ctx, c, r.Name, "is ready", isReady)
		}
	}
	return controller, err
}

func isReady(r *v1alpha1.SidecarRequirement) bool {
	return r.Status.ObservedGeneration == r.Generation && meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionReady)
}

// counts holds once a requirement's status has these numbers of workloads.
func counts(asking, violating int) func(*v1alpha1.SidecarRequirement) bool {
	return func(r *v1alpha1.SidecarRequirement) bool {
		return int(r.Status.Workloads) == asking && int(r.Status.ViolatingWorkloads) == violating
	}
}

// awaitRequirement watches, since polling would cost the API server time that is being measured.
func awaitRequirement(ctx context.Context, c *cluster.Cluster, name, what string, holds func(*v1alpha1.SidecarRequirement) bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var last v1alpha1.SidecarRequirementStatus
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		// A watch without a resource version may never start on 1.34, while other kinds are written.
		var now v1alpha1.SidecarRequirement
		if c.Client.Get(ctx, client.ObjectKey{Name: name}, &now) != nil {
			continue // a restarted API server takes a moment to serve the kind
		}
		last = now.Status
		if holds(&now) {
			return nil
		}
		w, err := c.Client.Watch(ctx, &v1alpha1.SidecarRequirementList{}, client.MatchingFields{"metadata.name": name},
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: now.ResourceVersion}})
		if err != nil {
			continue
		}
		for event := range w.ResultChan() {
			if r, ok := event.Object.(*v1alpha1.SidecarRequirement); ok {
				last = r.Status
				if holds(r) {
					w.Stop()
					return nil
				}
			}
		}
	}
	return fmt.Errorf("waiting until requirement %s %s: %w; its conditions are %v", name, what, ctx.Err(), last.Conditions)
}

func setMode(ctx context.Context, c *cluster.Cluster, mode v1alpha1.RemediationMode) error {
	r := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: guard}}
	return c.Client.Patch(ctx, r, merge(`{"spec":{"remediation":{"mode":%q}}}`, mode))
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// rolloutRestart does what `kubectl rollout restart` does.
func rolloutRestart() client.Patch {
	return merge(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().Format(time.RFC3339Nano))
}

func patchAll(ctx context.Context, c *cluster.Cluster, deployments []*appsv1.Deployment, patch client.Patch) error {
	for _, d := range deployments {
		if err := c.Client.Patch(ctx, d, patch); err != nil {
			return err
		}
	}
	return nil
}

func await(ctx context.Context, what string, interval time.Duration, holds func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		return fmt.Errorf("waiting until %s: %w", what, err)
	}
	return nil
}

// pass lets time go by, where that is what is measured.
func pass(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// startBaseline runs the program of test/bench/baseline, which make puts beside this one.
func startBaseline(c *cluster.Cluster, env []string, args ...string) (*process.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath(filepath.Join(filepath.Dir(self), "baseline"))
	if err != nil {
		return nil, fmt.Errorf("%w: `make bench` builds it", err)
	}
	return process.Start(filepath.Join(c.Dir, fmt.Sprintf("baseline-%d.log", time.Now().UnixNano())), env, program, args...)
}

func stop(c *cluster.Cluster) {
	if err := c.Stop(); err != nil {
		progress("cleaning up: %v", err)
	}
}

// eightAtOnce is the pace of a command's dry runs.
func eightAtOnce(ctx context.Context, count int, do func(int) error) error {
	errs := make([]error, count)
	workqueue.ParallelizeUntil(ctx, 8, count, func(i int) { errs[i] = do(i) })
	return errors.Join(errors.Join(errs...), ctx.Err())
}

// dryRuns times a bare dry run of the pod of each of a fleet's workloads.
func dryRuns(ctx context.Context, c *cluster.Cluster, f *fleet.Fleet) (time.Duration, error) {
	began := time.Now()
	err := eightAtOnce(ctx, f.Apps, func(app int) error {
		namespace, name := fleet.Name(app)
		template := fleet.Template(name, f.KeyOf(app))
		template.Namespace, template.GenerateName = namespace, name+"-"
		return c.Client.Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, client.DryRunAll)
	})
	return time.Since(began), err
}
