package injector

import (
	"math/rand/v2"
	"net/netip"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// Mode is the injector's state of health.
type Mode string

// Every mode but Up leaves pods bare, as long as the webhook fails open.
const (
	Up Mode = "Up"
	// Refusing closes the port. It is the one mode without a ready endpoint.
	Refusing Mode = "Refusing"
	// TimingOut accepts calls and never answers. Each then takes a second.
	TimingOut Mode = "TimingOut"
	// Erroring answers 500.
	Erroring Mode = "Erroring"
	// Unregistered deletes the webhook's configuration.
	Unregistered Mode = "Unregistered"
	// Skipping admits everything unchanged.
	Skipping Mode = "Skipping"
)

// Outages are the modes in which nothing is injected.
var Outages = []Mode{Refusing, TimingOut, Erroring, Unregistered, Skipping}

// Config describes an injector. Name is required, and so is Annotation or Asks.
type Config struct {
	// Name names the webhook, and must be unique in the cluster.
	Name string
	// Mode is the one to start in. It defaults to Up.
	Mode Mode
	// Deployments makes it rewrite Deployments that ask, on create and update, instead of pods.
	Deployments bool
	// Namespaces limits the webhook. A canary is seen only if the controller's is among them.
	Namespaces []string
	// FailurePolicy defaults to Ignore.
	FailurePolicy admissionregistrationv1.FailurePolicyType
	// Service, in a namespace that exists, is created with an EndpointSlice that follows the mode.
	Service types.NamespacedName

	// The fields below can be changed by Update.

	// Annotation asks with any value but empty and "false".
	Annotation string
	// InheritFromNamespace lets the namespace decide where the annotation is absent or empty.
	InheritFromNamespace bool
	// Asks replaces the annotation, for label opt-ins.
	Asks func(object *Object, namespace *corev1.Namespace) bool
	// OnlyControllers skips every request that is not from kube-system's ServiceAccounts, as Dapr does.
	OnlyControllers bool
	// Skip admits an object that asks without the sidecar.
	Skip func(*Object) bool
	// Refuse denies an object that asks, where it returns a message.
	Refuse func(*Object) string

	// Container defaults to DefaultContainer, and Image to DefaultImage.
	Container, Image string
	// Volume or Env, if set, is added in place of the container. Env goes into the first container.
	Volume, Env string
	// ImageFor, if set, chooses the image for each object.
	ImageFor func(*Object) string
	// Mutate, if set, may change the container that is added, and add to the annotations of a pod.
	Mutate func(pod *Object, sidecar *corev1.Container)
	// Stamps is an annotation that it sets to "true" on what it injects.
	Stamps string
	// Upgrades replaces a sidecar that is already there, as Jaeger's operator does.
	Upgrades bool
	// Native injects an init container with restartPolicy Always, and RunsOnce a plain one.
	Native, RunsOnce bool
	Resources        corev1.ResourceRequirements
	SecurityContext  *corev1.SecurityContext
}

// ByChance is a Skip that leaves out a share of all calls, as where some of an injector's replicas are broken.
func ByChance(share float64, seed int64) func(*Object) bool {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return func(*Object) bool {
		mu.Lock()
		defer mu.Unlock()
		return random.Float64() < share
	}
}

// What an injector adds unless it is told otherwise.
const (
	DefaultContainer = "sidecar"
	DefaultImage     = "example.com/sidecar:1"
)

// Object is the pod or Deployment under review.
type Object struct {
	metav1.ObjectMeta

	// Spec is the pod's, or that of the Deployment's template.
	Spec   *corev1.PodSpec
	User   string
	DryRun bool
}

// Host is what an injector needs from its cluster.
type Host struct {
	Client kubernetes.Interface
	// APIServers has a client for each running server, since each loads webhooks by itself.
	APIServers func() []kubernetes.Interface
	Address    netip.AddrPort
	// Certificate and Key are PEM. The certificate is followed by its issuer's.
	Certificate, Key []byte
}

// Counts are the reviews that reached the injector.
type Counts struct {
	// Calls includes DryRuns.
	Calls, DryRuns int
	// Injected leaves dry runs out.
	Injected int
}
