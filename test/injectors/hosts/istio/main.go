// Command istio serves Istio's own injection webhook without the rest of istiod.
package main

import (
	"flag"
	"log"
	"net/http"
	"os"

	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/config/mesh/meshwatcher"
	"istio.io/istio/pkg/filewatcher"
	"istio.io/istio/pkg/kube/inject"
	"istio.io/istio/pkg/kube/krt"
	"istio.io/istio/pkg/kube/multicluster"
)

func main() {
	// Istio's packages register flags of their own.
	flags := flag.NewFlagSet("istio", flag.ExitOnError)
	config := flags.String("config", "", "file with the key config of the ConfigMap istio-sidecar-injector")
	values := flags.String("values", "", "file with its key values")
	mesh := flags.String("mesh", "", "file with the mesh configuration, which is watched")
	certificate := flags.String("cert", "", "file with the serving certificate")
	key := flags.String("key", "", "file with its key")
	address := flags.String("address", "127.0.0.1:15017", "host:port to listen on")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.

	files, err := inject.NewFileWatcher(*config, *values)
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	webhook, err := inject.NewWebhook(inject.WebhookParameters{
		Watcher:      files,
		Mux:          mux,
		Revision:     "default",
		MultiCluster: multicluster.NewFakeController(),
		Env:          environment(*mesh),
	})
	if err != nil {
		log.Fatal(err)
	}
	webhook.Run(make(chan struct{}))
	log.Fatal(http.ListenAndServeTLS(*address, *certificate, *key, mux))
}

// environment follows the mesh configuration as istiod does.
func environment(meshFile string) *model.Environment {
	forever := make(chan struct{})
	options := krt.NewOptionsBuilder(forever, "", nil)
	source, err := meshwatcher.NewFileSource(filewatcher.NewWatcher(), meshFile, options)
	if err != nil {
		log.Fatal(err)
	}
	mesh := meshwatcher.NewCollection(options, source)
	mesh.AsCollection().WaitUntilSynced(forever)
	env := &model.Environment{Watcher: meshwatcher.ConfigAdapter(mesh)}
	// Without these, the webhook ignores the mesh's defaultConfig and the pod's proxy.istio.io/config.
	env.SetPushContext(&model.PushContext{ProxyConfigs: &model.ProxyConfigs{}})
	return env
}
