package discover

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
)

const (
	dapr, eks, azure = "sidecar-injector.dapr.io", "pod-identity-webhook.amazonaws.com", "mutation.azure-workload-identity.io"
	asksDapr, role   = "dapr.io/enabled=true", "eks.amazonaws.com/role-arn=a"
)

var daprd, awsToken = Mark{Container, "daprd"}, Mark{Volume, "aws-iam-token"}

func shipped(t *testing.T) []*cel.Rule {
	t.Helper()
	presets, err := new(requirement.Source).Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return presets.Rules()
}

func enabled(_ app, pod *corev1.Pod) bool { return pod.Annotations["dapr.io/enabled"] != "" }

// Azure's webhook matches just the pods that gain all this, and so looks like the source of whatever has no telling name.
func TestWebhooksOnTheSamePods(t *testing.T) {
	presets, socket := shipped(t), Mark{Volume, "socket"}
	withRole := func(a app, _ *corev1.Pod) bool { return a.accountAnnotations != "" }
	webhooks, samples := dryRuns([]hook{
		{name: azure, selector: "azure.workload.identity/use=true", adds: adding(always, Mark{Volume, "azure-identity-token"})},
		{name: dapr, adds: adding(enabled, daprd, Mark{Variable, "APP_PROTOCOL"})},
		{name: eks, adds: adding(withRole, awsToken, Mark{Variable, "AWS_REGION"})},
		{name: "log-shipper", adds: adding(withRole, shipper, socket)},
	}, []app{{name: "web", annotations: asksDapr, labels: "azure.workload.identity/use=true", accountAnnotations: role}, {name: "db"}}, presets...)
	samples[0].OwnMounts = []mount{{socket, shipper}}
	NewWithT(t).Expect(mapped(analyze(webhooks, samples, presets).Findings, func(f *Finding) string { return fmt.Sprint(f.Adds) })).To(Equal([]string{
		"[volume azure-identity-token]", "[container daprd environment variable APP_PROTOCOL]",
		"[volume aws-iam-token environment variable AWS_REGION]", "[container shipper volume socket]",
	}))
}

func TestAVolumeThatTheApplicationMountsIsNobodysOwn(t *testing.T) {
	own, shared := Mark{Volume, "own"}, Mark{Volume, "shared"}
	NewWithT(t).Expect(ownMounts(&corev1.PodSpec{
		InitContainers: []corev1.Container{{Name: shipper.Name, VolumeMounts: []corev1.VolumeMount{{Name: own.Name}, {Name: shared.Name}, {Name: "declared"}}}},
		Containers:     []corev1.Container{{Name: "app", VolumeMounts: []corev1.VolumeMount{{Name: shared.Name}}}},
	}, Marks{shipper, own, shared})).To(Equal([]mount{{own, shipper}}))
}

func TestWhatAPresetAddsToTheDryRuns(t *testing.T) {
	presets := shipped(t)
	for name, c := range map[string]struct {
		hook        hook
		app         app
		accountRead bool
		drafts      int
		// says is the only note, and doubts tells that no pod is listed and the exit is not 0.
		says   string
		doubts bool
	}{
		"it sees the pod ask":          {hook: hook{name: dapr, adds: adding(enabled, daprd)}, app: app{annotations: asksDapr}},
		"it does not":                  {hook: hook{name: dapr, adds: adding(enabled, daprd)}, app: app{annotations: "dapr.io/enabled=yes"}, drafts: 1, says: "preset dapr does not see ask"},
		"the account asks":             {hook: hook{name: eks, adds: adding(always, awsToken)}, app: app{accountAnnotations: role}, accountRead: true},
		"the account does not":         {hook: hook{name: eks, adds: adding(always, awsToken)}, accountRead: true, drafts: 1, says: "preset eks-pod-identity does not see ask"},
		"the account was not read":     {hook: hook{name: eks, adds: adding(always, awsToken)}},
		"nobody asks an idle webhook":  {hook: hook{name: dapr, adds: idle.adds}},
		"a pod asks an idle webhook":   {hook: hook{name: dapr, adds: idle.adds}, app: app{name: "web", annotations: asksDapr}, says: "reports 1 running pod: shop/web.", doubts: true},
		"its account asks an idle one": {hook: hook{name: eks, adds: idle.adds}, app: app{accountAnnotations: role}, accountRead: true, says: "reports 1 running pod", doubts: true},
	} {
		g := NewWithT(t)
		webhooks, samples := dryRuns([]hook{c.hook}, []app{c.app}, presets...)
		webhooks[0].FailurePolicy, samples[0].AccountRead = new(admissionv1.Ignore), c.accountRead
		r := analyze(webhooks, samples, presets)
		g.Expect(r.makeDrafts("")).To(HaveLen(c.drafts), name)
		g.Expect(r.Incomplete() != nil).To(Equal(c.doubts), name)
		if c.says == "" {
			g.Expect(r.gaps()).To(BeEmpty(), name)
		} else {
			g.Expect(r.gaps()).To(ConsistOf(ContainSubstring(c.says)), name)
		}
	}
}

func TestAPresetIsNamedWithTheServiceAtHand(t *testing.T) {
	presets := shipped(t)
	for want, service := range map[string]*admissionv1.ServiceReference{
		"preset istio": {Namespace: "istio-system", Name: "istiod"},
		"preset istio --injector-service istiod-canary": {Namespace: "istio-system", Name: "istiod-canary"},
		"preset istio --injector-namespace mesh":        {Namespace: "mesh", Name: "istiod"},
		"preset eks-pod-identity":                       {Namespace: "eks", Name: "pod-identity-webhook"},
		"preset dapr":                                   nil,
	} {
		webhooks, _ := dryRuns([]hook{idle}, nil)
		webhooks[0].ClientConfig.Service = service
		words := strings.Fields(want)
		NewWithT(t).Expect(presetCommand(&Finding{Webhooks: webhooks}, named(presets, words[1:2])[0])).To(Equal(words))
	}
}
