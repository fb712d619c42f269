package worlds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// stuckAfter outlasts the scheduler's back-off, and giving way.
const stuckAfter = 15 * time.Second

const wakes = "it wakes"

// night is one world in which `plan --cold-start` is asked, and every pod is then really recreated.
type night struct {
	*side

	cold *world.ColdStart
	// cli runs the commands. The controller runs only while its Deployment has a ready pod.
	cli        *guard
	controller *cluster.Controller
	// proposal names the requirements that are not installed yet.
	proposal []string
	// printed is the latest answer, as text.
	printed      string
	needsChanges bool
}

func TestColdStarts(t *testing.T) {
	var woke, freed atomic.Uint64
	t.Cleanup(func() {
		fmt.Printf("Of %d worlds, %d woke as they were, and %d needed changes.\n", *worlds, woke.Load(), freed.Load())
		if *worlds >= 50 && min(woke.Load(), freed.Load()) < *worlds/5 {
			t.Error("too few worlds of one kind")
		}
	})
	for number := *seed; number < *seed+*worlds; number++ {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			program, err := binaries.Sidecarguard(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			n := &night{cold: world.NewColdStart(number)}
			n.side = newSide(n.cold.World)
			n.cli, n.published = &guard{side: n.side, program: program}, n.hasEndpoint
			ctx, cancel := context.WithCancel(t.Context())
			settingUp <- struct{}{}
			err = n.setUp(ctx)
			<-settingUp
			outcome := ""
			if err == nil {
				outcome, err = n.play(ctx)
			}
			if err == nil {
				if n.needsChanges {
					freed.Add(1)
				} else if outcome == wakes {
					woke.Add(1)
				}
				fmt.Printf("World %d passed, with sidecarguard %s: %s.\n", number, n.cold.Guard, outcome)
			} else {
				fmt.Printf("\nWorld %d FAILED. `make cold-starts SEED=%[1]d WORLDS=1` plays it again.\n%s\n%s\n%v\n\n", number, n.cold, n.printed, err)
				t.Fail()
			}
			cancel()
			if err := n.stop(); err != nil {
				t.Error(err)
			}
		})
	}
}

func (n *night) setUp(ctx context.Context) error {
	if err := n.start(ctx); err != nil {
		return err
	}
	return n.populate(ctx)
}

func (n *night) play(ctx context.Context) (outcome string, err error) {
	forecast, err := n.evening(ctx)
	if err != nil {
		return "", err
	}
	if err := errors.Join(n.recreate(ctx), n.expectStuck(ctx, forecast), n.expectUninjected(forecast)); err != nil || forecast.Wakes == "Yes" {
		return wakes, err
	}
	outcome = fmt.Sprintf("%d workloads stay down", len(forecast.Blocked.Names()))
	if len(forecast.Cycles) == 0 {
		return outcome + ", which no injector serves", onlyUnserved(forecast, forecast)
	}
	n.needsChanges = true
	if _, err := command.PastePatches(ctx, n.Env(), n.printed); err != nil {
		return "", err
	}
	after, err := n.ask(ctx)
	if err != nil {
		return "", err
	}
	outcome += fmt.Sprintf(", and %d after the changes for %d cycles", len(after.Blocked.Names()), len(forecast.Cycles))
	if left := len(after.Blocked.Names()); left != forecast.BlockedAfterChanges {
		return "", fmt.Errorf("the changes should leave %d workloads waiting, and leave %d", forecast.BlockedAfterChanges, left)
	}
	return outcome, errors.Join(onlyUnserved(after, forecast), n.expectStuck(ctx, after))
}

// evening registers the world's webhooks among running pods, and asks.
func (n *night) evening(ctx context.Context) (forecast command.ColdStart, err error) {
	switch n.cold.Guard {
	case world.Installed:
		err = n.install(ctx)
	case world.Proposed:
		err = n.propose()
	case world.NotInstalled:
	}
	if err != nil {
		return forecast, err
	}
	n.register(ctx)
	stage.Hold(ctx, 2*time.Second) // The API server loads them.
	// The controller's checks go round the workloads, and the answer may rest on what they have yet to show.
	err = pollEvery(ctx, 5*time.Second, 3*time.Minute, func() (err error) {
		if forecast, err = n.ask(ctx); err == nil && forecast.Wakes == "Unknown" {
			err = errors.New("the answer is not known")
		}
		return err
	})
	if err != nil {
		return forecast, err
	}
	stage.Hold(ctx, time.Second) // The reports follow the requirement's status.
	if n.cold.Guard == world.Proposed {
		n.proposal, err = nil, n.install(ctx)
	}
	return forecast, errors.Join(err, n.err())
}

func (n *night) propose() error {
	for _, i := range n.world.Injectors {
		r := requirementOf(i)
		r.APIVersion, r.Kind = v1alpha1.GroupVersion.String(), "SidecarRequirement"
		data, err := json.Marshal(r)
		if err != nil {
			return err
		}
		file := filepath.Join(n.Dir, i.Name+".json")
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return err
		}
		n.proposal = append(n.proposal, "-f", file)
	}
	return nil
}

// install waits for each requirement to be verified, or to say what keeps it from that.
func (n *night) install(ctx context.Context) (err error) {
	if err := n.Install(ctx); err != nil {
		return err
	}
	if err := poll(ctx, time.Minute, func() error { return n.runController(ctx) }); err != nil {
		return err
	}
	for _, i := range n.world.Injectors {
		n.create(ctx, requirementOf(i))
	}
	began := time.Now()
	for _, i := range n.world.Injectors {
		n.try(ctx, func() error {
			r := requirementOf(i)
			if err := n.Client.Get(ctx, client.ObjectKeyFromObject(r), r); err != nil {
				return err
			}
			ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
			if ready == nil || ready.Status != metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonVerifying && time.Since(began) < 2*stuckAfter {
				return fmt.Errorf("requirement %s is not in force: %v", r.Name, ready)
			}
			return nil
		})
	}
	return nil
}

func (n *night) runController(ctx context.Context) (err error) {
	pods, _ := n.pods.Pods(cluster.Namespace).List(labels.Everything()) // Listing a cache cannot fail.
	if !slices.ContainsFunc(pods, recorder.Ready) {
		return errors.New("the controller has no ready pod")
	}
	if n.controller == nil {
		n.controller, err = n.LaunchController(ctx, cluster.ControllerOptions{})
	}
	return err
}

// register gives each configuration the world's own webhooks.
func (n *night) register(ctx context.Context) {
	// Three injectors and a validator that hang stay within a request's deadline.
	const timeout = int32(8)
	webhooksOf := func(server *world.Workload, base registrationv1.MutatingWebhook) (all []registrationv1.MutatingWebhook) {
		for _, w := range n.cold.Webhooks {
			if w.Server != server {
				continue
			}
			hook := *base.DeepCopy()
			hook.Name, hook.TimeoutSeconds, hook.FailurePolicy = fmt.Sprintf("%s.%d.example.com", server.Name, len(all)), new(timeout), new(registrationv1.Ignore)
			if w.FailsClosed {
				hook.FailurePolicy = new(registrationv1.Fail)
			}
			hook.NamespaceSelector.MatchExpressions, hook.ObjectSelector.MatchExpressions = w.Namespaces, w.Objects
			hook.Rules[0].APIGroups, hook.Rules[0].Resources = []string{"*"}, w.Resources
			if w.Condition != "" {
				hook.MatchConditions = []registrationv1.MatchCondition{{Name: "condition", Expression: w.Condition}}
			}
			all = append(all, hook)
		}
		return all
	}
	for _, i := range n.world.Injectors {
		configuration := n.network.mutating(i)
		n.update(ctx, configuration, func() { configuration.Webhooks = webhooksOf(i.Server, configuration.Webhooks[0]) })
	}
	for _, v := range n.world.Validators {
		configuration := n.network.validating(v)
		n.update(ctx, configuration, func() {
			base := configuration.Webhooks[0]
			base.Rules[0].Operations = []registrationv1.OperationType{registrationv1.Create, registrationv1.Update}
			configuration.Webhooks = nil
			for _, w := range webhooksOf(v.Server, registrationv1.MutatingWebhook{Rules: base.Rules, NamespaceSelector: base.NamespaceSelector, ObjectSelector: base.ObjectSelector}) {
				base.Name, base.TimeoutSeconds, base.FailurePolicy, base.Rules = w.Name, w.TimeoutSeconds, w.FailurePolicy, w.Rules
				base.NamespaceSelector, base.ObjectSelector, base.MatchConditions = w.NamespaceSelector, w.ObjectSelector, w.MatchConditions
				configuration.Webhooks = append(configuration.Webhooks, base)
			}
		})
	}
}

// ask also checks that the exit code and the first line go with the JSON.
func (n *night) ask(ctx context.Context) (forecast command.ColdStart, err error) {
	args := append([]string{"plan", "--cold-start"}, n.proposal...)
	printed, _ := n.cli.run(ctx, args...)
	n.printed = string(printed)
	printed, err = n.cli.run(ctx, append(args, "-o", "json")...)
	code := 0
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		code, err = exit.ExitCode(), fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	if unread := json.Unmarshal(printed, &forecast); unread != nil {
		return forecast, errors.Join(err, unread)
	}
	if code != slices.Index([]string{"Yes", "No", "Unknown"}, forecast.Wakes) || (forecast.Wakes == "No") != strings.HasPrefix(n.printed, "The cluster would not wake") {
		return forecast, fmt.Errorf("the answer %s has the exit code %d", forecast.Wakes, code)
	}
	return forecast, nil
}

// recreate takes every pod away while nothing can replace one, and the webhooks' first, for an operator is not frozen.
func (n *night) recreate(ctx context.Context) error {
	if n.controller != nil {
		n.controller.Kill()
		n.controller = nil
	}
	if err := n.ControllerManager.Freeze(); err != nil {
		return err
	}
	n.begun.Store(true)
	old, _ := n.pods.List(labels.Everything()) // Listing a cache cannot fail.
	for _, operated := range []bool{false, true} {
		pods := slices.DeleteFunc(slices.Clone(old), func(pod *corev1.Pod) bool {
			return operated != (metav1.GetControllerOf(pod).Kind == string(world.PodSet))
		})
		for _, pod := range pods {
			n.delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(0))
		}
		n.try(ctx, func() error {
			for _, pod := range pods {
				if left, err := n.pods.Pods(pod.Namespace).Get(pod.Name); err == nil && left.UID == pod.UID {
					return fmt.Errorf("pod %s is still there", pod.Name)
				}
			}
			return nil
		})
	}
	return errors.Join(n.ControllerManager.Thaw(), n.err())
}

func (n *night) hasEndpoint(ctx context.Context, server *world.Workload) bool {
	var list discoveryv1.EndpointSliceList
	_ = n.Client.List(ctx, &list, client.InNamespace(server.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: server.Name}) // An error is no endpoint.
	for _, slice := range list.Items {
		for _, e := range slice.Endpoints {
			if slices.ContainsFunc(n.podsOf(server), func(pod *corev1.Pod) bool { return pod.UID == e.TargetRef.UID && *e.Conditions.Ready }) {
				return true
			}
		}
	}
	return false
}

// down names the workloads that have no ready pod. It also ends every back-off, which would only make the test slower.
func (n *night) down(ctx context.Context) (names []string) {
	_, _ = n.Kubectl(ctx, "annotate", "--overwrite", "--all", "--all-namespaces", "replicasets,replicationcontrollers,statefulsets,daemonsets,services",
		fmt.Sprint("example.com/retry=", time.Now().UnixNano())) // The next try makes up for one that fails.
	n.Kubelet.Requeue(everyPod)
	for _, l := range n.world.Workloads {
		if n.ready(l) == 0 {
			names = append(names, l.Name)
		}
	}
	if n.cold.Guard != world.NotInstalled && n.runController(ctx) != nil {
		names = append(names, "sidecarguard")
	}
	slices.Sort(names)
	return names
}

// expectStuck waits for all others to start, and then for as long as any of these could take.
func (n *night) expectStuck(ctx context.Context, forecast command.ColdStart) error {
	expected := forecast.Blocked.Names()
	for _, i := range n.world.Injectors {
		// Its pods are admitted, and never become ready.
		if i.Needs != nil && slices.Contains(expected, i.Needs.Name) {
			expected = append(expected, i.Server.Name)
		}
	}
	// A controller that is only proposed is in no list of workloads.
	if n.cold.Guard == world.Proposed && slices.ContainsFunc(forecast.Controller, func(f command.Finding) bool { return f.Reason == "NeverStarts" }) {
		expected = append(expected, "sidecarguard")
	}
	expected = slices.Compact(slices.Sorted(slices.Values(expected)))
	check := func() error {
		if down := n.down(ctx); !slices.Equal(down, expected) {
			return fmt.Errorf("these workloads should stay down: %v\nthese are down:                  %v", expected, down)
		}
		return nil
	}
	err := pollEvery(ctx, 2*time.Second, 2*time.Minute, check)
	for end := time.Now().Add(stuckAfter); err == nil && len(expected) > 0 && time.Now().Before(end); err = check() {
		stage.Hold(ctx, 3*time.Second)
	}
	return err
}

// expectUninjected fails for a pod that lacks a sidecar, of which nothing was said. Without a requirement, nobody is known to ask.
func (n *night) expectUninjected(forecast command.ColdStart) (err error) {
	for _, l := range n.world.Workloads {
		for _, name := range l.Asks {
			named := slices.DeleteFunc(slices.Clone(forecast.Uninjected), func(f command.Finding) bool { return f.Requirement != name })
			bare := slices.ContainsFunc(n.podsOf(l), func(pod *corev1.Pod) bool { return recorder.Ready(pod) && !kubelet.HasContainer(&pod.Spec, name) })
			if bare && n.cold.Guard != world.NotInstalled && !slices.Contains(named.Names(), l.Name) {
				err = errors.Join(err, fmt.Errorf("%s has started without the sidecar of %s", l.Name, name))
			}
		}
	}
	return err
}

// onlyUnserved accepts no endless wait but that of a pod which its injector left out already, and for which no change is suggested.
func onlyUnserved(now, first command.ColdStart) error {
	unserved := slices.DeleteFunc(slices.Clone(first.Blocked), func(f command.Finding) bool { return f.Service != "" })
	for _, f := range now.Blocked {
		for _, w := range f.Workloads {
			if f.Service != "" || !slices.Contains(unserved.Names(), w.Name) {
				return fmt.Errorf("no change was suggested that frees %s: %s", w.Name, f.Message)
			}
		}
	}
	return nil
}
