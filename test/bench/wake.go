package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
)

// wake times plan --cold-start and doctor against kubectl's listing of the same objects, which any other checker needs too.
func (b *bench) wake(ctx context.Context) error {
	program, err := binaries.Sidecarguard(ctx)
	if err != nil {
		return err
	}
	c, err := cluster.Start(ctx, cluster.Options{Version: b.version, Install: true, NoAudit: true, NoKubelet: true, NoControllerManager: true})
	if err != nil {
		return err
	}
	defer stop(c)
	f := &fleet.Fleet{Asks: halfAsk, Bare: func(int) bool { return false }}
	commands := []struct {
		name, prints string
		words        []string
	}{
		{"kubectl get", "pod/", []string{filepath.Join(c.BinDir, "kubectl"), "get", "-A", "-o", "name", "pods,namespaces,deployments,replicasets,mutatingwebhookconfigurations"}},
		{"plan --cold-start", "They end every wait", []string{program, "plan", "--cold-start"}},
		{"doctor", "ColdStartCycle", []string{program, "doctor"}},
	}
	for i, pods := range []int{1000, 10000} {
		if err = f.Grow(ctx, c, pods/fleet.Replicas); err == nil && i == 0 {
			err = errors.Join(tangle(ctx, c), c.Client.Create(ctx, requirement(v1alpha1.ActionWarn, v1alpha1.ModeReport)))
		}
		took := make([][]time.Duration, len(commands))
		for round := 0; round < 3 && err == nil; round++ {
			for n, command := range commands {
				run, began := exec.CommandContext(ctx, command.words[0], command.words[1:]...), time.Now()
				run.Env = c.Env()
				printed, _ := run.CombinedOutput() // A cycle makes it exit with 1.
				if took[n] = append(took[n], time.Since(began)); !bytes.Contains(printed, []byte(command.prints)) {
					err = fmt.Errorf("%s printed: %.2000s", command.name, printed)
				}
			}
		}
		if err != nil {
			return err
		}
		for n, command := range commands[1:] {
			b.add(compared(fmt.Sprintf("%s, %d pods", command.name, pods), percentile(took[n+1], 50), percentile(took[0], 50), commands[0].name, 0.5))
		}
	}
	return nil
}

// tangle makes the first Deployment of five namespaces the server of four webhooks each, one of which fails closed for the other four.
func tangle(ctx context.Context, c *cluster.Cluster) (err error) {
	for server := range 5 {
		namespace, name := fleet.Name(server * 20)
		configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}}
		for n, policy := range []registrationv1.FailurePolicyType{registrationv1.Fail, registrationv1.Ignore, registrationv1.Ignore, registrationv1.Ignore} {
			configuration.Webhooks = append(configuration.Webhooks, registrationv1.MutatingWebhook{
				Name: fmt.Sprint("hook-", n, ".example.com"), FailurePolicy: &policy, TimeoutSeconds: new(int32(1)),
				ClientConfig: registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: namespace, Name: name}},
				SideEffects:  new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
				Rules: []registrationv1.RuleWithOperations{{
					Operations: []registrationv1.OperationType{registrationv1.Create},
					Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
				}},
				MatchConditions: []registrationv1.MatchCondition{{Name: "others", Expression: fmt.Sprintf("object.metadata.namespace != %q", namespace)}},
			})
		}
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.ServiceSpec{
			Selector: fleet.Selector(name).MatchLabels, ClusterIP: corev1.ClusterIPNone,
		}}
		err = errors.Join(err, c.Client.Create(ctx, service), c.Client.Create(ctx, configuration))
	}
	return err
}
