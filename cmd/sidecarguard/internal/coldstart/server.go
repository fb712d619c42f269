package coldstart

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// server is what answers some webhooks: a Service, or a URL.
type server struct {
	index   int
	service types.NamespacedName
	url     string
	hooks   []*hook
	// managed tells that it runs beside a provider's API server, and injects that it is an injector's.
	managed, injects bool
	// absent tells that its Service does not exist, so that a call fails at once.
	absent bool

	// It answers once one of its backends has started, and all that it needs. Without a backend, it is taken to answer.
	backends []*workload
	needs    []need
	// ready are its pods now.
	ready []*model.Pod
	// lost says why it never answers, and doubt why it may not.
	lost  string
	doubt *Finding
}

// need is a workload without which a server does not answer.
type need struct {
	*workload
	// how stands between the Service and the workload, in a sentence.
	how   string
	doubt *Finding
}

func (s *server) inCluster() bool { return s.service.Name != "" }

func (s *server) serviceName() string {
	if !s.inCluster() {
		return ""
	}
	return s.service.String()
}

// address is its Service or its URL.
func (s *server) address() string { return s.serviceName() + s.url }

func (s *server) String() string {
	if s.inCluster() {
		return "Service " + s.address()
	}
	return s.url
}

// originOf leaves out the path, which may hold a secret.
func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "a URL"
	}
	return u.Scheme + "://" + u.Host
}

var (
	loopback  = []string{"localhost", "127.0.0.1", "::1"}
	providers = regexp.MustCompile(`\.(gke\.io|amazonaws\.com|k8s\.aws)$`)
)

// isManaged tells the webhooks that GKE and EKS run beside the API server. They start with it, and nobody else can change them.
func isManaged(w diagnose.Webhook) bool {
	host, _ := w.Address()
	return slices.Contains(loopback, host) && providers.MatchString(w.Name)
}

func (s *scene) doubtServer(server *server, reason Reason, format string) {
	server.doubt = s.doubts.add(Finding{Reason: reason, Service: server.serviceName(), Webhooks: namesOf(server.hooks...), Message: fmt.Sprintf(format, server)})
}

// findBackends works out what must start for a server to answer.
func (s *scene) findBackends(server *server) {
	service := s.services[server.service]
	switch {
	case server.managed:
		s.doubts.add(Finding{Reason: ByURL, Webhooks: namesOf(server.hooks...), Message: fmt.Sprintf(
			"Your provider's webhooks are called at %s, beside the API server. They are taken to start with it.", server)})
	case !server.inCluster():
		s.doubtServer(server, ByURL, "Webhooks are called at %s. The API does not show what answers there, or what that waits for.")
	case apierrors.IsNotFound(service.err):
		server.absent, server.lost = true, "does not exist. Create it, or delete the webhook if its program was uninstalled"
	case service.err != nil:
		s.doubtServer(server, UnknownPods, "You may not get %s, so its pods are not known.")
	case len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName:
		s.doubtServer(server, UnknownPods, "%s selects no pods, so what answers there is not known.")
	default:
		s.selectBackends(server, &service.Service)
	}
}

func (s *scene) selectBackends(server *server, service *corev1.Service) {
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	publish := s.endpointsRequest(service, s.namespaceLabels(service.Namespace))
	for _, w := range s.workloads {
		if w.Namespace != service.Namespace {
			continue
		}
		pods := podsOf(w.stored, selector)
		if len(pods) == 0 && !selector.Matches(labels.Set(w.pod.Labels)) {
			continue
		}
		server.backends, server.ready = append(server.backends, w), append(server.ready, pods...)
		w.addKeys(service.Spec.Selector)
		for _, h := range s.hooks {
			s.addCall(w, h, false, publish)
		}
	}
	server.ready = slices.DeleteFunc(server.ready, func(pod *model.Pod) bool { return !pod.Ready })

	var bare []*model.Pod
	for _, w := range s.unmanaged {
		if w.Ref.Namespace == service.Namespace {
			bare = append(bare, podsOf(w, selector)...)
		}
	}
	switch {
	case len(server.backends) > 0 && !slices.ContainsFunc(server.backends, func(w *workload) bool { return !w.stored.IsOperator() }):
		s.doubtServer(server, UnknownPods, "An operator creates the pods behind %s. The API does not show which pods are the operator's own.")
	case len(server.backends) > 0 && len(server.ready) == 0:
		s.doubtServer(server, NotReady, "%s has no ready pod now, so a new one may not become ready either.")
	case len(server.backends) > 0:
	case s.gap() != nil:
		s.doubtServer(server, UnknownPods, "%s selects none of the workloads that you may list.")
	case slices.ContainsFunc(bare, func(pod *model.Pod) bool { return pod.Controller != nil }):
		s.doubtServer(server, UnknownPods, "%s selects static pods, or others of which it is not known whether they come back.")
	case len(bare) > 0:
		server.lost = "selects only pods that no controller would create again. Run them as a Deployment"
	default:
		server.lost = "selects no workload that wants a pod. Scale its workload up, or delete the webhook if its program was uninstalled"
	}
}
