package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

const (
	// A command is to take these shares of its peer's time and memory. At the smallest size both only start and connect.
	timeShare, memoryShare, leastForTargets = 0.5, 0.25, 1000
	// dryRunShare is for those that make a dry run of each workload.
	dryRunShare = 2
	// steadyGrowth is how much longer a command that need not grow with the cluster may take in the largest than in the smallest.
	steadyGrowth = 2

	dryRunsAlone  = "the dry runs alone"
	workloadKinds = "namespaces,serviceaccounts,pods,deployments,replicasets,replicationcontrollers,statefulsets,daemonsets,jobs,cronjobs"
)

// commandBench times the commands in one cluster as it grows.
type commandBench struct {
	*bench
	*cluster.Cluster
	fleet   *fleet.Fleet
	program string
	// smallest has the time of each command in the smallest cluster.
	smallest map[string]time.Duration
}

func (b *bench) commands(ctx context.Context) error {
	program, err := binaries.Sidecarguard(ctx)
	if err != nil {
		return err
	}
	c, err := cluster.Start(ctx, largeCluster(b.version))
	if err != nil {
		return err
	}
	defer stop(c)
	s := &commandBench{
		bench: b, Cluster: c, program: program, smallest: map[string]time.Duration{},
		fleet: &fleet.Fleet{Asks: halfAsk, Bare: func(app int) bool { return app%50 == 0 }, Varied: true, CNI: true},
	}
	// The fleet's violators are copies of one that must come before the injector.
	if err := s.fleet.Grow(ctx, c, 0); err != nil {
		return err
	}
	_, err = c.StartInjector(ctx, injector.Config{Name: guard, Annotation: fleet.Annotation})
	if err := errors.Join(err, c.Client.Create(ctx, requirement(v1alpha1.ActionWarn, v1alpha1.ModeReport))); err != nil {
		return err
	}
	for _, workloads := range b.commandSizes {
		if err := s.atSize(ctx, workloads); err != nil {
			return fmt.Errorf("at %d workloads: %w", workloads, err)
		}
	}
	return s.manyLabels(ctx)
}

func (s *commandBench) atSize(ctx context.Context, workloads int) error {
	if err := s.fleet.Grow(ctx, s.Cluster, workloads); err != nil {
		return err
	}
	controller, err := s.StartController(ctx, cluster.ControllerOptions{LeaderElect: true})
	if err != nil {
		return err
	}
	defer func() { _ = controller.Stop() }() // which frees the lease for the next
	err = errors.Join(awaitRequirement(ctx, s.Cluster, guard, "counts every workload", counts(s.fleet.Asking, s.fleet.Violating)),
		awaitRest(ctx, controller.Pid()), awaitReports(ctx, s.Cluster, s.fleet.Asking))
	progress("  %d workloads have %d pods", workloads, s.fleet.Pods)
	for _, step := range []func(context.Context) error{s.onCluster, s.onFiles} {
		if err == nil {
			err = step(ctx)
		}
	}
	return err
}

func (s *commandBench) onCluster(ctx context.Context) error {
	namespace, name := fleet.Name(0)
	all, err := s.run(ctx, "pod/", "kubectl", "get", "-A", "-o", "name", workloadKinds)
	reports, reportsErr := s.run(ctx, "sidecarreport", "kubectl", "get", "-A", "-o", "name", "sidecarrequirements,sidecarreports")
	one, oneErr := s.run(ctx, "pod/", "kubectl", "get", "-o", "name", "-n", namespace, "-l", fleet.AppLabel+"="+name, "deployments,replicasets,pods")
	dry, dryErr := dryRuns(ctx, s.Cluster, s.fleet)
	if err := errors.Join(err, reportsErr, oneErr, dryErr); err != nil {
		return err
	}
	// Holds are read from every object, which kubectl would have to fetch too.
	withReports := usage{all.took + reports.took, max(all.mib, reports.mib)}
	listed := peer{"kubectl get", all, timeShare, memoryShare}
	probed := peer{dryRunsAlone, usage{dry, all.mib}, dryRunShare, memoryShare}
	violators := fmt.Sprintf(`"violatingWorkloads": %d,`, s.fleet.Violating)
	err = errors.Join(
		s.compare(ctx, "scan", listed, violators, "scan", "--installed", "-o", "json"),
		s.compare(ctx, "plan", probed, `"nextPod": "Injected"`, "plan", "-o", "json"),
		s.compare(ctx, "discover", probed, fleet.Sidecar, "discover"),
		s.compare(ctx, "status -A", peer{"kubectl get", withReports, timeShare, memoryShare}, "SidecarMissing", "status", "-A"),
		s.compareSteady(ctx, "explain", peer{name: "kubectl get", usage: one}, "lacks", "explain", "-n", namespace, "deployment/"+name),
	)
	// The cycle comes last, since its webhooks fail closed.
	cycle := tangle()
	for _, object := range cycle {
		err = errors.Join(err, s.Client.Create(ctx, object))
	}
	err = errors.Join(err,
		s.compare(ctx, "plan --cold-start", listed, "They end every wait", "plan", "--cold-start"),
		s.compareSteady(ctx, "doctor", listed, "ColdStartCycle", "doctor"))
	for _, object := range cycle {
		err = errors.Join(err, s.Client.Delete(ctx, object))
	}
	return err
}

// peer is what a command is compared with. A share of 0 sets no target.
type peer struct {
	name string
	usage
	timeShare, memoryShare float64
}

// compare adds the rows of one command, which must print what is given.
func (s *commandBench) compare(ctx context.Context, name string, with peer, prints string, words ...string) error {
	_, err := s.measure(ctx, name, with, prints, words)
	return err
}

// compareSteady also compares the command with itself in the smallest cluster.
func (s *commandBench) compareSteady(ctx context.Context, name string, with peer, prints string, words ...string) error {
	ours, err := s.measure(ctx, name, with, prints, words)
	if small, known := s.smallest[name]; err == nil && known {
		s.add(compared(fmt.Sprintf("growth of %s, %d workloads", name, s.fleet.Apps), ours.took, small, fmt.Sprint(s.commandSizes[0], " workloads"), steadyGrowth))
	} else {
		s.smallest[name] = ours.took
	}
	return err
}

func (s *commandBench) measure(ctx context.Context, name string, with peer, prints string, words []string) (usage, error) {
	ours, err := s.run(ctx, prints, s.program, words...)
	if err != nil {
		return ours, err
	}
	if s.fleet.Apps < leastForTargets {
		with.timeShare, with.memoryShare = 0, 0
	}
	what := fmt.Sprintf("%s, %d workloads", name, s.fleet.Apps)
	s.add(compared(what, ours.took, with.took, with.name, with.timeShare))
	if with.name == dryRunsAlone { // they are no process of their own
		with.name = "kubectl get"
	}
	memory := row{measure: "memory of " + what, figure: fmt.Sprintf("%.2f× (%.0f MiB)", ours.mib/with.mib, ours.mib), baseline: fmt.Sprintf("%s %.0f MiB", with.name, with.mib)}
	if with.memoryShare > 0 {
		memory.target, memory.met = fmt.Sprintf("at most %g×", with.memoryShare), ours.mib/with.mib <= with.memoryShare
	}
	s.add(memory)
	return ours, nil
}

// tangle is five Deployments, each the server of four webhooks, one of which fails closed for the other four.
func tangle() (objects []client.Object) {
	for server := range 5 {
		name := fmt.Sprint("hooks-", server)
		meta := metav1.ObjectMeta{Namespace: "default", Name: name}
		configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}}
		for n, policy := range []registrationv1.FailurePolicyType{registrationv1.Fail, registrationv1.Ignore, registrationv1.Ignore, registrationv1.Ignore} {
			configuration.Webhooks = append(configuration.Webhooks, registrationv1.MutatingWebhook{
				Name: fmt.Sprint("hook-", n, ".example.com"), FailurePolicy: &policy, TimeoutSeconds: new(int32(1)),
				ClientConfig: registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: meta.Namespace, Name: name}},
				SideEffects:  new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
				Rules: []registrationv1.RuleWithOperations{{
					Operations: []registrationv1.OperationType{registrationv1.Create},
					Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
				}},
				MatchConditions: []registrationv1.MatchCondition{{Name: "others", Expression: fmt.Sprintf("object.metadata.labels[%q] != %q", fleet.AppLabel, name)}},
			})
		}
		objects = append(objects, fleet.Deployment(meta.Namespace, name, "", 1), configuration,
			&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: fleet.Selector(name).MatchLabels, ClusterIP: corev1.ClusterIPNone}})
	}
	return objects
}
