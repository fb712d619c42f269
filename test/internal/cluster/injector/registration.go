package injector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Beside the injecting webhook, the configuration holds one that refuses a
// marked ConfigMap. A dry run of that shows whether an API server has loaded the
// configuration and can reach us, without touching pods or the counts.
const (
	injectPath  = "/inject"
	pingPath    = "/ping"
	pingLabel   = "injector.test/ping"
	pongMessage = "the injector answered"
)

func pong(context.Context, *request) (*response, error) { return refusal(pongMessage), nil }

func pingWebhook(name string) string { return "ping." + name + ".injector.test" }

func (i *Injector) register(ctx context.Context) error {
	config := i.Config()
	webhook := func(name, path, group, resource string, policy registrationv1.FailurePolicyType) registrationv1.MutatingWebhook {
		return registrationv1.MutatingWebhook{
			Name: name,
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      new("https://" + i.host.Address.String() + path),
				CABundle: i.host.Certificate,
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
			FailurePolicy:           &policy,
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}
	}

	name, policy := config.Name+".injector.test", cmp.Or(config.FailurePolicy, registrationv1.Ignore)
	inject := webhook(name, injectPath, "", "pods", policy)
	if config.Deployments {
		inject = webhook(name, injectPath, "apps", "deployments", policy)
		inject.Rules[0].Operations = append(inject.Rules[0].Operations, registrationv1.Update)
	}
	if len(config.Namespaces) > 0 {
		inject.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: config.Namespaces},
		}}
	}
	// A short time-out in other modes would let a busy machine stage outages of its own.
	if config.Mode == TimingOut {
		inject.TimeoutSeconds = new(int32(1))
	}
	ping := webhook(pingWebhook(config.Name), pingPath, "", "configmaps", registrationv1.Fail)
	ping.ObjectSelector = &metav1.LabelSelector{MatchLabels: pingLabels(config.Name, config.Mode)}

	configurations := i.host.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	wanted := &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: config.Name},
		Webhooks:   []registrationv1.MutatingWebhook{inject, ping},
	}
	if i.registered == "" {
		_, err := configurations.Create(ctx, wanted, metav1.CreateOptions{})
		if err == nil {
			i.registered = config.Mode
		}
		return err
	}
	if (i.registered == TimingOut) == (config.Mode == TimingOut) {
		return nil
	}
	live, err := configurations.Get(ctx, config.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	live.Webhooks = wanted.Webhooks
	if _, err := configurations.Update(ctx, live, metav1.UpdateOptions{}); err != nil {
		return err
	}
	i.registered = config.Mode
	return nil
}

// pingLabels differ with the time-out, so that a ping tells the two registrations apart.
func pingLabels(name string, mode Mode) map[string]string {
	return map[string]string{pingLabel: name, pingLabel + "-impatient": strconv.FormatBool(mode == TimingOut)}
}

func (i *Injector) unregister(ctx context.Context) error {
	err := i.host.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, i.Config().Name, metav1.DeleteOptions{})
	return client.IgnoreNotFound(err)
}

func (i *Injector) awaitAPIServers(ctx context.Context, mode Mode) error {
	name := i.Config().Name
	ping := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ping", Labels: pingLabels(name, i.registered)}}
	for _, server := range i.host.APIServers() {
		var answer error
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			_, answer = server.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, ping, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if answer == nil || mode == Unregistered {
				return answer == nil && mode == Unregistered, nil
			}
			reached := strings.Contains(answer.Error(), pongMessage)
			return strings.Contains(answer.Error(), pingWebhook(name)) && reached == (mode != Refusing), nil
		})
		if err != nil {
			return fmt.Errorf("the API server did not follow: %w", errors.Join(err, answer))
		}
	}
	if mode == Unregistered {
		i.registered = ""
	}
	return nil
}
