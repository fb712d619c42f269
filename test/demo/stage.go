package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
)

// These repeat what the manifests say.
const (
	shop     = "shop"
	replicas = 5
	budget   = 4
)

// deployments gives the replicas of each of the shop's Deployments.
var deployments = map[string]int{"checkout": replicas, "search": 1}

const (
	podStartTime = 1500 * time.Millisecond
	pollInterval = 100 * time.Millisecond
	stepTimeout  = 90 * time.Second
)

// stage is a cluster with sidecarguard, an injector and a shop whose pods all have their sidecar.
type stage struct {
	*screen
	*cast

	cluster    *cluster.Cluster
	controller *cluster.Controller

	closeWebhook  func()
	injecting     atomic.Bool
	stopFollowing context.CancelFunc
	following     sync.WaitGroup
}

func (s *stage) open(ctx context.Context) (err error) {
	fmt.Fprintln(s.out, "\nStarting a local cluster, and installing sidecarguard with kubectl apply -k config/default ...")
	if s.cluster, err = cluster.Start(ctx, cluster.Options{Install: true, StartDelay: podStartTime, NoAudit: true, APIServerFlags: s.apiServerFlags}); err != nil {
		return err
	}
	if err := s.startController(ctx); err != nil {
		return err
	}
	if err := s.startInjector(ctx); err != nil {
		return err
	}
	if _, err := s.cluster.Kubectl(ctx, "apply", "-f", s.manifests+"shop.yaml"); err != nil {
		return err
	}
	if err := s.awaitShop(ctx); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Kubernetes %s is up. Its control plane and the injector's webhook are real; its nodes are simulated.\n", s.cluster.Version)
	return nil
}

func (s *stage) close() error {
	if s.stopFollowing != nil {
		s.stopFollowing()
		s.following.Wait()
	}
	if s.closeWebhook != nil {
		s.closeWebhook()
	}
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Stop()
}

func (s *stage) startController(ctx context.Context) (err error) {
	s.controller, err = s.cluster.StartController(ctx, cluster.ControllerOptions{LeaderElect: true})
	return err
}

// startInjector ties the webhook to its Deployment, so that kubectl scale takes it down and up.
func (s *stage) startInjector(ctx context.Context) error {
	if _, err := s.cluster.Kubectl(ctx, "apply", "-f", s.manifests+"injector.yaml"); err != nil {
		return err
	}
	setUp, err := s.install(ctx, s)
	if err != nil {
		return err
	}
	follow := func(ctx context.Context) {
		var deployment appsv1.Deployment
		if err := s.cluster.Client.Get(ctx, s.injector, &deployment); client.IgnoreNotFound(err) != nil {
			return
		}
		if up := deployment.Status.ReadyReplicas > 0; up != s.injecting.Load() && setUp(ctx, up) == nil {
			s.injecting.Store(up)
		}
	}
	background, cancel := context.WithCancel(ctx)
	s.stopFollowing = cancel
	s.following.Go(func() { wait.UntilWithContext(background, follow, pollInterval) })
	return s.awaitInjector(ctx, true)
}

func (s *stage) stopInjector(ctx context.Context) error {
	if err := s.kubectl(ctx, s.scaleInjector(0)); err != nil {
		return err
	}
	return s.awaitInjector(ctx, false)
}

// kubectl shows a command as the user would type it, runs it and shows what it printed.
func (s *stage) kubectl(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		s.command("kubectl " + command)
		// Quotes are for the user's shell, and hold no spaces.
		output, err := s.cluster.Kubectl(ctx, strings.Fields(strings.ReplaceAll(command, "'", ""))...)
		if err != nil {
			return err
		}
		s.print(output)
	}
	return nil
}

const exitFine, exitViolations = 0, 1

// sidecarguard is kubectl for the product's own command line, which must exit with the given code.
func (s *stage) sidecarguard(ctx context.Context, command string, code int) error {
	s.command("sidecarguard " + command)
	output, err := s.run(ctx, command, code)
	if err != nil {
		return err
	}
	for line := range strings.Lines(output) {
		// Tables keep their columns. Only messages are this long.
		if len(line) > proseWidth && !strings.Contains(line, "  ") {
			line = wrap(line)
		}
		s.print(line)
	}
	return nil
}

// run returns what the product's command line printed, without showing it.
func (s *stage) run(ctx context.Context, command string, code int) (string, error) {
	binary, err := binaries.Sidecarguard(ctx)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, binary, strings.Fields(command)...)
	cmd.Dir, cmd.Env = binaries.Root(), s.cluster.Env()
	output, err := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		return "", errors.Join(fmt.Errorf("sidecarguard %s exited with %d, not %d:\n%s", command, got, code, output), err)
	}
	return string(output), nil
}

// await polls until check passes, and otherwise fails with its last complaint.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	if wait.PollUntilContextTimeout(ctx, pollInterval, stepTimeout, true, func(context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	}) != nil {
		return fmt.Errorf("gave up waiting for %s: %w", what, errors.Join(last, ctx.Err()))
	}
	return nil
}

func (s *stage) awaitInjector(ctx context.Context, up bool) error {
	return await(ctx, "the injector", func(context.Context) error {
		if s.injecting.Load() != up {
			return errors.New("the webhook has not followed its Deployment")
		}
		return nil
	})
}

// census counts a workload's pods: ready with the sidecar, ready without it, and not ready.
type census struct{ injected, bare, unready int }

func (s *stage) count(ctx context.Context, app string) (census, error) {
	var pods corev1.PodList
	err := s.cluster.Client.List(ctx, &pods, client.InNamespace(shop), client.MatchingLabels{"app": app})
	var c census
	for i := range pods.Items {
		switch pod := &pods.Items[i]; {
		case !recorder.Ready(pod):
			c.unready++
		case kubelet.HasContainer(&pod.Spec, s.sidecar):
			c.injected++
		default:
			c.bare++
		}
	}
	return c, err
}

// awaitShop waits until every Deployment has its pods, all ready and with the sidecar.
func (s *stage) awaitShop(ctx context.Context) error {
	for app, wanted := range deployments {
		if err := s.awaitPods(ctx, app, census{injected: wanted}); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) awaitPods(ctx context.Context, app string, want census) error {
	return await(ctx, "the pods of "+app, func(ctx context.Context) error {
		got, err := s.count(ctx, app)
		if err == nil && got != want {
			err = fmt.Errorf("they are %+v, not %+v", got, want)
		}
		return err
	})
}
