// Command otel serves the OpenTelemetry operator's own pod webhook, with its defaults and without its controllers.
package main

import (
	"errors"
	"flag"
	"log"

	"github.com/go-logr/logr/funcr"
	"github.com/open-telemetry/opentelemetry-operator/apis/v1alpha1"
	"github.com/open-telemetry/opentelemetry-operator/apis/v1beta1"
	"github.com/open-telemetry/opentelemetry-operator/internal/config"
	"github.com/open-telemetry/opentelemetry-operator/internal/instrumentation"
	"github.com/open-telemetry/opentelemetry-operator/internal/webhook/podmutation"
	"github.com/open-telemetry/opentelemetry-operator/pkg/sidecar"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func main() {
	var serving webhook.Options
	flag.StringVar(&serving.CertDir, "cert-dir", "", "folder with tls.crt and tls.key")
	flag.StringVar(&serving.Host, "host", "127.0.0.1", "address to listen on")
	flag.IntVar(&serving.Port, "port", webhook.DefaultPort, "port to listen on")
	flag.Parse()

	logger := funcr.New(func(name, line string) { log.Println(name, line) }, funcr.Options{})
	ctrl.SetLogger(logger)
	if err := errors.Join(v1alpha1.AddToScheme(scheme.Scheme), v1beta1.AddToScheme(scheme.Scheme)); err != nil {
		log.Fatal(err)
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(serving),
	})
	if err != nil {
		log.Fatal(err)
	}
	settings, client := config.New(), manager.GetClient()
	// The operator turns this on from Kubernetes 1.29.
	settings.Internal.NativeSidecarSupport = true
	manager.GetWebhookServer().Register("/mutate-v1-pod", &webhook.Admission{
		Handler: podmutation.NewWebhookHandler(settings, logger, admission.NewDecoder(scheme.Scheme), client, []podmutation.PodMutator{
			sidecar.NewMutator(logger, settings, client),
			instrumentation.NewMutator(logger, client, manager.GetEventRecorder("opentelemetry-operator"), settings),
		}),
	})
	log.Fatal(manager.Start(ctrl.SetupSignalHandler()))
}
