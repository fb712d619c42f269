// Package upstream runs sidecar injectors' own code on the local cluster, each
// behind a Service and the webhook configuration that its project ships.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	discoveryapply "k8s.io/client-go/applyconfigurations/discovery/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
)

// APIServerFlag puts cluster IPs on loopback, so that the API server reaches a Service without a node.
const APIServerFlag = "--service-cluster-ip-range=127.77.0.0/16"

// FirstTag is the tag of the images that an injector adds until it is upgraded.
const FirstTag = "1.0.0"

// Project is what sets one injector apart. Its program is in test/injectors/hosts, under its Name.
type Project struct {
	Name string
	// Presets guard it.
	Presets []string
	Service types.NamespacedName
	// Ask makes a pod ask, in a namespace that has been given to Serve.
	Ask func(pod *corev1.PodTemplateSpec)
	// Served tells whether a pod has all that Ask asks for.
	Served func(pod *corev1.PodSpec) bool
	// AddsNoContainer tells that no image can be outdated, and AsksByAccount that no pod can be refused.
	AddsNoContainer, AsksByAccount bool

	// port is the project's alone, since some hosts listen on every address.
	port int32
	// install applies what the project needs in a cluster, and returns its webhook configuration.
	install func(context.Context, *Injector) (*registrationv1.MutatingWebhookConfiguration, error)
	// command gives the host's environment and arguments.
	command func(context.Context, *Injector) (env, args []string, err error)
	// serve does to a namespace what its owner would. It may be nil.
	serve func(ctx context.Context, i *Injector, namespace string) error
	// shipped gives the project's own Deployment, and the Service of its webhook. It may be nil.
	shipped func(context.Context, *Injector) (*appsv1.Deployment, *corev1.Service, error)
}

// Projects lists every injector that can be run.
var Projects = []*Project{Dapr, Istio, OpenTelemetry, EKS, Azure}

// Injector is one project, installed in one cluster. It is not for concurrent use.
type Injector struct {
	*Project

	// Env holds extra KEY=value pairs for the next Start.
	Env []string
	// flags are extra arguments for it.
	flags []string

	cluster       *cluster.Cluster
	dir, ip, tag  string
	configuration *registrationv1.MutatingWebhookConfiguration
	registered    bool
	host          *process.Process
}

// Install prepares an injector, which is neither running nor registered.
// The cluster must have been started in a sandbox, with APIServerFlag.
func Install(ctx context.Context, c *cluster.Cluster, project *Project) (*Injector, error) {
	if !sandbox.Entered() {
		return nil, errors.New("real injectors listen on every interface, so they run only in a sandbox")
	}
	i := &Injector{Project: project, cluster: c, dir: filepath.Join(c.Dir, project.Name), tag: FirstTag}
	if _, err := os.Stat(i.built("host")); err != nil {
		return nil, fmt.Errorf("%w: run make .bin/injectors/%s/host", err, i.Name)
	}
	for _, step := range []func(context.Context) error{i.createService, i.configure, i.createSampleNamespace} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("installing %s: %w", i.Name, err)
		}
	}
	return i, nil
}

func (i *Injector) createService(ctx context.Context) error {
	if err := i.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: i.Service.Namespace}}); err != nil {
		return err
	}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.Service.Namespace, Name: i.Service.Name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: i.port}}},
	}
	if err := i.create(ctx, service); err != nil {
		return err
	}
	if err := i.cluster.Client.Get(ctx, i.Service, service); err != nil {
		return err
	}
	if i.ip = service.Spec.ClusterIP; !net.ParseIP(i.ip).IsLoopback() {
		return fmt.Errorf("cluster IP %s is not on loopback: start the API server with %s", i.ip, APIServerFlag)
	}
	return nil
}

// configure does what a certificate manager would, and changes nothing else in the project's webhooks but their Service.
func (i *Injector) configure(ctx context.Context) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(i.Service.Name+"."+i.Service.Namespace+".svc", nil, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(i.dir, 0o700), i.write(certificateFile, certificate), i.write(keyFile, key)); err != nil {
		return err
	}
	if i.configuration, err = i.install(ctx, i); err != nil {
		return err
	}
	for n := range i.configuration.Webhooks {
		to := &i.configuration.Webhooks[n].ClientConfig
		to.CABundle = certificate
		to.Service.Namespace, to.Service.Name, to.Service.Port = i.Service.Namespace, i.Service.Name, &i.port
	}
	return nil
}

// Start runs the injector and marks its endpoint ready. If it is registered, pods are served on return.
func (i *Injector) Start(ctx context.Context) error {
	if err := i.Launch(ctx); err != nil {
		return err
	}
	if err := i.awaitAPIServer(ctx); err != nil {
		return err
	}
	return i.setEndpointReady(ctx, true)
}

// Launch only runs the injector, for a cluster in which something else may refuse every pod.
func (i *Injector) Launch(ctx context.Context) error {
	if i.Running() {
		return fmt.Errorf("%s is running already", i.Name)
	}
	env, args, err := i.command(ctx, i)
	if err != nil {
		return err
	}
	env = slices.Concat([]string{"KUBECONFIG=" + i.cluster.Kubeconfig}, env, i.Env)
	if i.host, err = process.Start(i.path("log"), env, i.built("host"), append(args, i.flags...)...); err != nil {
		return err
	}
	return i.host.Await(ctx, func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", i.address())
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// Stop ends the injector as a crash would. Its webhook configuration stays.
func (i *Injector) Stop(ctx context.Context) error {
	i.Close()
	return i.setEndpointReady(ctx, false)
}

// Close ends the process, and needs no cluster.
func (i *Injector) Close() {
	if i.host != nil {
		i.host.Kill()
	}
}

// Upgrade restarts the injector so that it adds images of another tag to pods of these namespaces.
func (i *Injector) Upgrade(ctx context.Context, tag string, namespaces ...string) error {
	if err := i.Stop(ctx); err != nil {
		return err
	}
	i.tag = tag
	for _, namespace := range namespaces {
		if err := i.Serve(ctx, namespace); err != nil {
			return err
		}
	}
	return i.Start(ctx)
}

// Running tells whether the injector's process is alive.
func (i *Injector) Running() bool { return i.host != nil && i.host.Running() }

// Tail is the end of the injector's log.
func (i *Injector) Tail(lines int) string {
	if i.host == nil {
		return ""
	}
	return i.host.Tail(lines)
}

// Endpoints may not be on loopback. This address is reserved for documentation, and the API server dials the cluster IP.
func (i *Injector) setEndpointReady(ctx context.Context, ready bool) error {
	slice := discoveryapply.EndpointSlice(i.Service.Name, i.Service.Namespace).
		WithLabels(map[string]string{"kubernetes.io/service-name": i.Service.Name}).
		WithAddressType("IPv4").
		WithPorts(discoveryapply.EndpointPort().WithName("https").WithPort(i.port)).
		WithEndpoints(discoveryapply.Endpoint().WithAddresses("192.0.2.1").WithConditions(discoveryapply.EndpointConditions().WithReady(ready)))
	return i.cluster.Client.Apply(ctx, slice, client.FieldOwner(i.Name), client.ForceOwnership)
}

func (i *Injector) create(ctx context.Context, object client.Object) error {
	return client.IgnoreAlreadyExists(i.cluster.Client.Create(ctx, object))
}

func (i *Injector) address() string { return net.JoinHostPort(i.ip, strconv.Itoa(int(i.port))) }

// The names that controller-runtime's webhook server looks for.
const certificateFile, keyFile = "tls.crt", "tls.key"

func (i *Injector) path(name string) string { return filepath.Join(i.dir, name) }

// write replaces a file at once, since a host may be reading it.
func (i *Injector) write(name string, content []byte) error {
	if err := os.WriteFile(i.path(name+".new"), content, 0o600); err != nil {
		return err
	}
	return os.Rename(i.path(name+".new"), i.path(name))
}

// built is a path to what make has built: the host, or a file of the project's module.
func (i *Injector) built(name string) string {
	return filepath.Join(binaries.Root(), ".bin", "injectors", i.Name, name)
}
