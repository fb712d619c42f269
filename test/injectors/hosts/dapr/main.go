// Command dapr serves Dapr's own injector with a given certificate, so that no Sentry is needed.
// It listens on every interface. Dapr's own variables, such as SIDECAR_IMAGE, configure it.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"log"
	"os"

	daprclient "github.com/dapr/dapr/pkg/client/clientset/versioned"
	"github.com/dapr/dapr/pkg/healthz"
	"github.com/dapr/dapr/pkg/injector/service"
	"github.com/spiffe/go-spiffe/v2/spiffeid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	certificate := flag.String("cert", "", "file with the serving certificate")
	key := flag.String("key", "", "file with its key")
	anchors := flag.String("trust-anchors", "", "file with the trust anchors, which is read for each pod")
	port := flag.Int("port", 0, "port to listen on")
	flag.Parse()

	ctx := context.Background()
	rest := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	rest.QPS = -1
	kube, config := kubernetes.NewForConfigOrDie(rest), must(service.GetConfig())
	injector := must(service.NewInjector(service.Options{
		Port:                    *port,
		Config:                  config,
		KubeClient:              kube,
		DaprClient:              daprclient.NewForConfigOrDie(rest),
		Healthz:                 healthz.New(),
		AuthUIDs:                must(service.AllowedControllersServiceAccountUID(ctx, config, kube)),
		ControlPlaneNamespace:   config.Namespace,
		ControlPlaneTrustDomain: config.ControlPlaneTrustDomain,
	}))
	serving := &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(*certificate, *key))}}
	sentry := spiffeid.RequireFromString("spiffe://cluster.local/ns/dapr-system/dapr-sentry")
	trustAnchors := func(context.Context) ([]byte, error) { return os.ReadFile(*anchors) }
	log.Fatal(injector.Run(ctx, serving, sentry, trustAnchors))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
