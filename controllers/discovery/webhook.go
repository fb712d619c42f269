package discovery

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/cel"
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

// PodWebhooks lists the webhooks that take new pods, in the order of their calls, each with its presets among these.
func PodWebhooks(configurations []*admissionv1.MutatingWebhookConfiguration, presets []*cel.Rule) (webhooks []*Webhook) {
	for _, hook := range where(diagnose.AllWebhooks(configurations), diagnose.Creating(&corev1.Pod{}, nil).CoveredBy) {
		w := &Webhook{Webhook: hook}
		for _, preset := range presets {
			known, service := knownAs[preset.Name()], preset.Spec().Injector.Service
			if service != nil && service.Name == w.service() || known != nil && (known.MatchString(w.Name) || known.MatchString(w.service())) {
				w.Presets = append(w.Presets, preset.Name())
			}
		}
		webhooks = append(webhooks, w)
	}
	return webhooks
}

// Matching lists the webhooks that may be called for a pod. It takes the pod before admission and, unless
// that is nil, after it, since one webhook may add the label that a later one selects.
func Matching(webhooks []*Webhook, in *cel.Namespace, sent, admitted *corev1.Pod) []*Webhook {
	labels := maps.Collect(in.Labels.All())
	matches := func(w *Webhook, pod *corev1.Pod) bool {
		why, _ := diagnose.Creating(pod, labels).LeftOutBy(w.Webhook)
		return why == ""
	}
	return where(webhooks, func(w *Webhook) bool { return matches(w, sent) || admitted != nil && matches(w, admitted) })
}

// FailsOpen tells whether a pod is admitted as it is when the webhook cannot be called.
func (w *Webhook) FailsOpen() bool {
	return ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore
}

func (w *Webhook) service() string {
	return ptr.Deref(w.ClientConfig.Service, admissionv1.ServiceReference{}).Name
}

// handler is the same for webhooks that call the same code, as where an injector registers once for each way of asking.
func (w *Webhook) handler() string {
	if s := w.ClientConfig.Service; s != nil {
		return s.Namespace + "/" + s.Name + ptr.Deref(s.Path, "")
	}
	return ptr.Deref(w.ClientConfig.URL, "")
}

var (
	word = regexp.MustCompile(`[a-z0-9]{3,}`)
	// commonWords are in the names of many injectors, and of what many add.
	commonWords = strings.Fields("admission agent com config container dev init inject injector k8s kubernetes mutating net org pod pods proxy sidecar svc system token volume webhook")
)

// namedLike tells whether the webhook and the mark have a word of their own in common.
func (w *Webhook) namedLike(m Mark) bool {
	own := word.FindAllString(strings.ToLower(w.Configuration+" "+w.Name+" "+w.service()), -1)
	return slices.ContainsFunc(word.FindAllString(strings.ToLower(m.Name), -1), func(s string) bool {
		return slices.Contains(own, s) && !slices.Contains(commonWords, s)
	})
}

// Names names each webhook.
func Names(webhooks []*Webhook) []string {
	return mapped(webhooks, func(w *Webhook) string { return w.Name })
}
