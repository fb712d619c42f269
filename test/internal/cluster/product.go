package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
)

// Where config/default installs the product.
const (
	Namespace      = "sidecarguard-system"
	ServiceAccount = "sidecarguard"
)

// Install applies config/default as a user would, and waits until both kinds are
// served. The simulated kubelet runs no containers: StartController is the real thing.
func (c *Cluster) Install(ctx context.Context) error {
	if _, err := c.Kubectl(ctx, "apply", "-k", "config/default"); err != nil {
		return err
	}
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		last = cmp.Or(
			c.Client.List(ctx, &v1alpha1.SidecarRequirementList{}, client.Limit(1)),
			c.Client.List(ctx, &v1alpha1.SidecarReportList{}, client.Limit(1)))
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the CRDs to be served: %w", cmp.Or(last, err))
	}
	return nil
}

// installHasItsPods is awaited so that these pods do not meet the first spec's webhooks and policies.
func (c *Cluster) installHasItsPods(ctx context.Context) error {
	var installed appsv1.Deployment
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: "sidecarguard"}, &installed); err != nil {
		return err
	}
	if has, wants := installed.Status.Replicas, *installed.Spec.Replicas; has != wants {
		return fmt.Errorf("the installed Deployment has %d of %d pods", has, wants)
	}
	return nil
}

// ControllerOptions shape one replica of the controller.
type ControllerOptions struct {
	// LeaderElect is off by default, so that a successor need not wait out a lease.
	LeaderElect bool
	// Kubeconfig defaults to one for the product's ServiceAccount at the first API server.
	Kubeconfig string
	// Program defaults to this checkout's build.
	Program string
	// Flags come after ours, and so override them.
	Flags []string
	// Env holds extra KEY=value pairs.
	Env []string
}

// Controller is one replica of `sidecarguard controller`.
type Controller struct {
	*process.Process

	// Both are a loopback host:port.
	HealthAddress, MetricsAddress string
}

// StartController runs a replica and waits until it says that it is ready.
func (c *Cluster) StartController(ctx context.Context, options ControllerOptions) (*Controller, error) {
	controller, err := c.LaunchController(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := controller.Await(ctx, controller.Ready); err != nil {
		controller.Kill()
		return nil, err
	}
	return controller, nil
}

// LaunchController runs a replica without waiting for it. With
// options.Kubeconfig set, it does not need the API server.
func (c *Cluster) LaunchController(ctx context.Context, options ControllerOptions) (*Controller, error) {
	binary, err := binaries.Sidecarguard(ctx)
	if err != nil {
		return nil, err
	}
	if options.Kubeconfig == "" {
		if options.Kubeconfig, err = c.APIServer.KubeconfigFor(ctx, Namespace, ServiceAccount); err != nil {
			return nil, err
		}
	}
	health, err := c.ports.Reserve()
	if err != nil {
		return nil, err
	}
	metrics, err := c.ports.Reserve()
	if err != nil {
		return nil, err
	}
	p, err := c.launch(fmt.Sprintf("sidecarguard-%d", health.Port()), options.Env, cmp.Or(options.Program, binary), slices.Concat([]string{
		"controller",
		"--kubeconfig=" + options.Kubeconfig,
		"--namespace=" + Namespace,
		fmt.Sprintf("--leader-elect=%t", options.LeaderElect),
		"--metrics-bind-address=" + metrics.String(),
		"--health-probe-bind-address=" + health.String(),
	}, options.Flags)...)
	if err != nil {
		return nil, err
	}
	controller := &Controller{Process: p, HealthAddress: health.String(), MetricsAddress: metrics.String()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllers = append(c.controllers, controller)
	return controller, nil
}

// Controllers lists every replica that was ever launched, oldest first.
func (c *Cluster) Controllers() []*Controller {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.controllers)
}

// Ready is nil while the readiness endpoint answers 200.
func (c *Controller) Ready(ctx context.Context) error {
	return answersOK(ctx, "http://"+c.HealthAddress+"/readyz")
}

// Healthy is nil while the liveness endpoint answers 200.
func (c *Controller) Healthy(ctx context.Context) error {
	return answersOK(ctx, "http://"+c.HealthAddress+"/healthz")
}

// Metrics scrapes a replica that was started with --metrics-secure=false.
func (c *Controller) Metrics(ctx context.Context) (string, error) {
	return fetch(ctx, "http://"+c.MetricsAddress+"/metrics")
}

// Gauge reads one of its metrics that has no labels.
func (c *Controller) Gauge(ctx context.Context, name string) (float64, error) {
	page, err := c.Metrics(ctx)
	_, rest, found := strings.Cut(page, "\n"+name+" ")
	if !found {
		return 0, cmp.Or(err, fmt.Errorf("there is no metric %s", name))
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(value, 64)
}
