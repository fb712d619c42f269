package worlds

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// webhookTimeout is long enough for a busy machine, and short enough for an injector that hangs.
const webhookTimeout = 3

// network is how the API server reaches Services: its HTTPS proxy, which leads every connection to one server on loopback.
// So webhooks are registered by Service, as real ones are, and nothing dials a cluster IP.
type network struct {
	proxy, server *httptest.Server
	bundle        []byte
}

func newNetwork(w *world.World, handler http.Handler) (*network, error) {
	var names []string
	for _, n := range w.Namespaces {
		names = append(names, "*."+n.Name+".svc")
	}
	certificate, err := injector.NewCertificate(nil, 365*24*time.Hour, 364*24*time.Hour, names...)
	if err != nil {
		return nil, err
	}
	n := &network{server: httptest.NewUnstartedServer(handler), bundle: certificate.PEM()}
	n.server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.Certificate}, MinVersion: tls.VersionTLS12}
	n.server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	n.server.StartTLS()
	n.proxy = httptest.NewServer(http.HandlerFunc(n.tunnel))
	return n, nil
}

func (n *network) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := new(net.Dialer).DialContext(r.Context(), "tcp", n.server.Listener.Addr().String())
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer server.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer caller.Close()
	// Either side ends it, by going away.
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, caller); server.Close() }()
	_, _ = io.Copy(caller, server)
}

func (n *network) env() []string {
	return []string{"HTTPS_PROXY=" + n.proxy.URL, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"}
}

func (n *network) close() {
	n.server.CloseClientConnections()
	n.server.Close()
	n.proxy.Close()
}

func serviceOf(server *world.Workload) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: server.Namespace, Name: server.Name}, Spec: corev1.ServiceSpec{
		Selector: fixture.Selector(server.Name).MatchLabels, Ports: []corev1.ServicePort{{Name: "https", Port: 443}},
	}}
}

func (n *network) route(server *world.Workload) registrationv1.WebhookClientConfig {
	return registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: server.Namespace, Name: server.Name}, CABundle: n.bundle}
}

var podCreations = []registrationv1.RuleWithOperations{{
	Operations: []registrationv1.OperationType{registrationv1.Create},
	Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
}}

func allBut(namespaces ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: append(namespaces, metav1.NamespaceSystem)},
	}}
}

func (n *network) mutating(i *world.Injector, leftOut ...string) *registrationv1.MutatingWebhookConfiguration {
	webhook := registrationv1.MutatingWebhook{
		Name: i.Name + ".example.com", ClientConfig: n.route(i.Server), Rules: podCreations, NamespaceSelector: allBut(leftOut...),
		FailurePolicy: new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(webhookTimeout)),
	}
	switch asking := map[string]string{i.Key(): "true"}; i.OptIn {
	case world.ByLabel:
		webhook.ObjectSelector = &metav1.LabelSelector{MatchLabels: asking}
	case world.ByNamespace:
		webhook.NamespaceSelector.MatchLabels = asking
	case world.ByAnnotation:
	}
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: i.Name}, Webhooks: []registrationv1.MutatingWebhook{webhook}}
}

func (n *network) validating(v world.Validator) *registrationv1.ValidatingWebhookConfiguration {
	webhook := registrationv1.ValidatingWebhook{
		Name: "validator.example.com", ClientConfig: n.route(v.Server), Rules: podCreations, NamespaceSelector: allBut(v.Server.Namespace),
		FailurePolicy: new(registrationv1.Fail), SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}
	if v.GuardsItself {
		webhook.NamespaceSelector = allBut()
	}
	return &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: v.Server.Name}, Webhooks: []registrationv1.ValidatingWebhook{webhook}}
}

// ServeHTTP answers for a webhook's pods, while one is ready. Until the history begins, every webhook works.
func (s *side) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, _, _ := strings.Cut(r.Host, ".")
	server := s.world.Workload(name)
	if s.begun.Load() && (s.ready(server) == 0 || s.published != nil && !s.published(r.Context(), server)) {
		panic(http.ErrAbortHandler)
	}
	// A validator is an injector for which nobody asks.
	config := injector.Config{}
	if i := s.world.InjectorRunBy(server); i != nil {
		config = s.configOf(i)
	}
	injector.Handler(config).ServeHTTP(w, r)
}

func (s *side) configOf(i *world.Injector) injector.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.injectors[i]
	config := injector.Config{Annotation: i.Key(), Container: i.Name, Image: state.image(i), Native: i.Native, Resources: corev1.ResourceRequirements{Requests: cpu(world.SidecarCPU)}}
	if i.Privileged {
		config.SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN"}}}
	}
	switch fault := state.fault; {
	case fault == world.Hang:
		config.Mode = injector.TimingOut
	case fault == world.Skip:
		config.Mode = injector.Skipping
	case fault == world.Fail, fault == world.Flap && time.Now().Unix()%2 == 0, fault == world.BreakReplica && rand.IntN(2) == 0:
		config.Mode = injector.Erroring
	}
	missesRealPods := state.fault == world.MissRealPods
	config.Skip = func(pod *injector.Object) bool {
		return missesRealPods && !pod.DryRun || i.Picky && pod.User == "system:serviceaccount:"+cluster.Namespace+":"+cluster.ServiceAccount || s.bornBare(i, pod)
	}
	s.checker.Listen(&config)
	if trust := state.trust(i); trust != "" {
		config.Mutate = func(pod *injector.Object, sidecar *corev1.Container) { setValues(i, trust, pod, sidecar) }
	}
	return config
}

func setValues(i *world.Injector, trust string, pod *injector.Object, sidecar *corev1.Container) {
	set := func(end, value string) {
		if name := i.Trust.In.ValueName(i.Name, end); i.Trust.In == world.InEnv {
			sidecar.Env = append(sidecar.Env, corev1.EnvVar{Name: name, Value: value})
		} else {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, name, value)
		}
	}
	set(world.AnchorName, trust)
	switch i.Trust.Beside {
	case world.Nonce:
		set(world.StrayName, fmt.Sprint(world.Secret, rand.Uint64()))
	case world.PodName:
		set(world.StrayName, world.Secret+cmp.Or(pod.Name, pod.GenerateName))
	}
}

// renewed tells the judge what an injector gives from now on, unless its requirement ignores that. The side must be locked.
func (s *side) renewed(i *world.Injector) {
	if state := s.injectors[i]; cmp.Or(i.Requirement.Remediation.OnOutdated, v1alpha1.OutdatedIgnore) != v1alpha1.OutdatedIgnore {
		s.checker.Renews(i.Name, invariants.Edition{Image: state.image(i), Trust: state.trust(i)})
	}
}

// bornBare has each injector miss a workload's first pods.
func (s *side) bornBare(i *world.Injector, pod *injector.Object) bool {
	l := s.world.Workload(pod.Labels[fixture.AppLabel])
	if l == nil || pod.DryRun || s.begun.Load() && !l.Late {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.injectors[i].served[l]++
	return s.injectors[i].served[l] <= l.BornBare
}

// injectorState is what the history has done to an injector.
type injectorState struct {
	// fault is the outage that lasts, if any.
	fault              world.EventKind
	version, rotations int
	// crashes has, by image, how long a broken sidecar runs.
	crashes map[string]time.Duration
	served  map[*world.Workload]int32
}

func (s *injectorState) trust(i *world.Injector) string {
	if i.Trust.In == "" {
		return ""
	}
	return fmt.Sprintf("%s/trust-%d", world.Secret, s.rotations)
}

func (s *injectorState) image(i *world.Injector) string {
	return fmt.Sprintf("example.com/%s:%d", i.Name, s.version)
}
