package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// cast is the injector that the demo is played against. Its names repeat what its manifests say.
type cast struct {
	// manifests is the folder with shop.yaml and injector.yaml.
	manifests string
	// injector names both its Deployment and its Service.
	injector                         types.NamespacedName
	requirement, annotation, sidecar string
	// webhook and evidence are words for the story, and scan is a command in it.
	webhook, evidence, scan string
	// sandboxed is for an injector that listens on every interface.
	sandboxed      bool
	apiServerFlags []string

	// install registers the webhook, which is down until its switch is used.
	install func(context.Context, *stage) (webhookSwitch, error)
	// declare shows and applies the requirement.
	declare func(context.Context, *stage) error
}

type webhookSwitch func(ctx context.Context, up bool) error

// casts goes by the variable INJECTOR.
var casts = map[string]*cast{"": standIn, "dapr": dapr}

const standInRequirement = "test/demo/manifests/requirement.yaml"

var standIn = &cast{
	manifests:   "test/demo/manifests/",
	injector:    types.NamespacedName{Namespace: "mesh", Name: "injector"},
	requirement: "mesh", annotation: "example.com/inject", sidecar: "proxy",
	webhook: "a webhook", evidence: "a dry run", scan: "scan -f " + standInRequirement,

	install: func(ctx context.Context, s *stage) (webhookSwitch, error) {
		webhook, err := s.cluster.StartInjector(ctx, injector.Config{
			Name: "mesh", Mode: injector.Refusing, Service: s.injector, Annotation: s.annotation, Container: s.sidecar, Image: "example.com/proxy:1",
			// The port closes a moment after the scale-down, which commands that are pasted together would outrun.
			Skip: func(*injector.Object) bool {
				var deployment appsv1.Deployment
				return s.cluster.Client.Get(ctx, s.injector, &deployment) == nil && *deployment.Spec.Replicas == 0
			},
		})
		return func(ctx context.Context, up bool) error {
			if up {
				return webhook.SetMode(ctx, injector.Up)
			}
			return webhook.SetMode(ctx, injector.Refusing)
		}, err
	},
	declare: func(ctx context.Context, s *stage) error {
		manifest, err := os.ReadFile(filepath.Join(binaries.Root(), standInRequirement))
		if err != nil {
			return err
		}
		s.command("cat " + standInRequirement)
		s.print(string(manifest))
		return s.kubectl(ctx, applyRequirement)
	},
}

var dapr = &cast{
	manifests:   "test/demo/manifests/dapr/",
	injector:    upstream.Dapr.Service,
	requirement: "dapr", annotation: "dapr.io/enabled", sidecar: "daprd",
	webhook: "Dapr's own injector", evidence: "a canary pod that never runs", scan: "scan",
	sandboxed: true, apiServerFlags: []string{upstream.APIServerFlag},

	install: func(ctx context.Context, s *stage) (webhookSwitch, error) {
		webhook, err := upstream.Install(ctx, s.cluster, upstream.Dapr)
		if err != nil {
			return nil, err
		}
		s.closeWebhook = webhook.Close
		return func(ctx context.Context, up bool) error {
			if err := webhook.Stop(ctx); err != nil || !up {
				return err
			}
			return webhook.Start(ctx)
		}, webhook.Register(ctx)
	},
	declare: func(ctx context.Context, s *stage) error {
		const preset = "preset dapr --action Deny --mode Auto"
		s.say("Dapr has a preset, so there is nothing to write.")
		s.command("sidecarguard " + preset + " | kubectl apply -f -")
		manifest, err := s.run(ctx, preset, exitFine)
		if err != nil {
			return err
		}
		output, err := s.cluster.KubectlWithInput(ctx, manifest, "apply", "-f", "-")
		s.print(output)
		return err
	},
}

func (c *cast) scaleInjector(replicas int) string {
	return fmt.Sprintf("-n %s scale deployment %s --replicas=%d", c.injector.Namespace, c.injector.Name, replicas)
}

func (c *cast) runViolator() string {
	return "-n shop run cart --image=example.com/cart --annotations=" + c.annotation + "=true"
}

func (c *cast) policy() string { return "sidecarguard-" + c.requirement }

func (c *cast) awaitReady() string {
	return "wait --for=condition=Ready sidecarrequirement/" + c.requirement
}
