package cluster

import (
	"context"
	"fmt"
	"regexp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
)

// Webhook is a mutating webhook that takes new pods.
type Webhook struct {
	diagnose.Webhook
	// Presets names those that are known to be for it.
	Presets []string
}

// knownAs tells an injector by its webhook's name or its Service's, where a release may give the Service another name than the preset has.
var knownAs = map[string]*regexp.Regexp{
	"azure-workload-identity": regexp.MustCompile(`^mutation\.azure-workload-identity\.io$`),
	"consul":                  regexp.MustCompile(`-connect-injector\.consul\.hashicorp\.com$`),
	"dapr":                    regexp.MustCompile(`^sidecar-injector\.dapr\.io$`),
	"datadog":                 regexp.MustCompile(`^datadog\.webhook\.`),
	"dynatrace":               regexp.MustCompile(`^webhook\.pod\.dynatrace\.com$`),
	"eks-pod-identity":        regexp.MustCompile(`^(pod-identity-webhook|iam-for-pods)\.amazonaws\.com$`),
	"gcs-fuse":                regexp.MustCompile(`^gcsfuse-sidecar-injector\.csi\.storage\.gke\.io$`),
	"istio":                   regexp.MustCompile(`(^|\.)sidecar-injector\.istio\.io$`),
	"kuma":                    regexp.MustCompile(`kuma-injector\.kuma\.io$`),
	"linkerd":                 regexp.MustCompile(`^linkerd-proxy-injector\.linkerd\.io$`),
	"otel-instrumentation":    regexp.MustCompile(`opentelemetry-operator-webhook`),
	"otel-sidecar":            regexp.MustCompile(`opentelemetry-operator-webhook`),
	"vault":                   regexp.MustCompile(`^vault\.hashicorp\.com$`),
}

// ListWebhooks lists all MutatingWebhookConfigurations.
func ListWebhooks(ctx context.Context, reader client.Reader) ([]*admissionv1.MutatingWebhookConfiguration, error) {
	var webhooks []*admissionv1.MutatingWebhookConfiguration
	err := apiclient.Each(ctx, reader, &admissionv1.MutatingWebhookConfigurationList{}, func(c *admissionv1.MutatingWebhookConfiguration) {
		webhooks = append(webhooks, c)
	})
	return webhooks, err
}

// PodWebhooks lists the mutating webhooks that take new pods, in the order in which they are called.
func PodWebhooks(ctx context.Context, reader client.Reader, presets []*cel.Rule) ([]*Webhook, error) {
	configurations, err := ListWebhooks(ctx, reader)
	if err != nil {
		return nil, fmt.Errorf("listing MutatingWebhookConfigurations: %w", err)
	}
	return WithPresets(configurations, presets), nil
}

// WithPresets lists the webhooks that take new pods, in the order of their calls, each with its presets among these.
func WithPresets(configurations []*admissionv1.MutatingWebhookConfiguration, presets []*cel.Rule) (webhooks []*Webhook) {
	newPod := diagnose.Creating(&corev1.Pod{}, nil)
	for _, hook := range diagnose.AllWebhooks(configurations) {
		if !newPod.CoveredBy(hook) {
			continue
		}
		w := &Webhook{Webhook: hook}
		for _, preset := range presets {
			known, service := knownAs[preset.Name()], preset.Spec().Injector.Service
			if service != nil && service.Name == w.ServiceName() || known != nil && (known.MatchString(w.Name) || known.MatchString(w.ServiceName())) {
				w.Presets = append(w.Presets, preset.Name())
			}
		}
		webhooks = append(webhooks, w)
	}
	return webhooks
}

// ServiceName is empty for a webhook that is called by its URL.
func (w *Webhook) ServiceName() string {
	return ptr.Deref(w.ClientConfig.Service, admissionv1.ServiceReference{}).Name
}

// Handler is the same for webhooks that call the same code, as where an injector registers once for each way of asking.
func (w *Webhook) Handler() string {
	if s := w.ClientConfig.Service; s != nil {
		return s.Namespace + "/" + s.Name + ptr.Deref(s.Path, "")
	}
	return ptr.Deref(w.ClientConfig.URL, "")
}

// WebhookNames names each webhook.
func WebhookNames(webhooks []*Webhook) (names []string) {
	for _, w := range webhooks {
		names = append(names, w.Name)
	}
	return names
}
