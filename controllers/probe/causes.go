package probe

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	handshakeTimeout = 500 * time.Millisecond
	// One handshake serves the many probes of an outage. One that could not be made is not repeated as soon.
	handshakeReuse, unreachableReuse = time.Second, 10 * time.Second
)

// findCauses says why each sidecar that the request is about is lacking. took is the time of the dry run.
func (p *run) findCauses(ctx context.Context, took time.Duration) {
	for _, name := range p.request.Requirements() {
		if !p.result.Lacks(name) || !p.requirements.IsActive(name) || p.result.ByRule {
			continue
		}
		r := p.requirements.Get(name)
		request, known := p.asRequest(r)
		if !known || r.Spec().Inject != nil { // which has no webhook
			continue
		}
		e := diagnose.Evidence{
			Now: time.Now(), Injector: r.Spec().Injector, Service: p.Services.Get(r),
			Configurations: p.Webhooks.All(), Readable: p.Webhooks.Known(),
			Request: request, Took: took, CallError: p.result.Detail, Missing: p.result.Lacking[name], Gained: p.unexplained(r),
			Handshake: func(w diagnose.Webhook) error { return p.Handshakes.verify(ctx, w) },
		}
		if p.result.Causes == nil {
			p.result.Causes = map[string]model.Diagnosis{}
		}
		p.result.Causes[name] = diagnose.Diagnose(e)
	}
}

func (p *run) asRequest(r *model.Requirement) (request diagnose.Request, known bool) {
	labels := maps.Collect(p.request.Namespace.Labels.All())
	if r.Spec().Target == v1alpha1.TargetDeployment {
		if deployment, ok := p.owner.Object.(*appsv1.Deployment); ok {
			return diagnose.Updating(deployment, labels), true
		}
	} else if p.pod != nil {
		return diagnose.Creating(p.pod, labels), true
	}
	return request, false
}

// unexplained names the containers that the probe gained, less those that are known to be another injector's:
// what another requirement asks for, and what a running pod has beside this requirement's sidecar.
func (p *run) unexplained(r *model.Requirement) []string {
	if p.request.Owner.Template == nil || r.Rule().AnyOf() { // whose webhook need add no container
		return nil
	}
	gained := maps.Clone(p.result.Containers)
	for name := range p.request.Owner.Template.Images() {
		delete(gained, name)
	}
	for _, images := range p.result.Present {
		maps.DeleteFunc(gained, func(name, _ string) bool { _, required := images[name]; return required })
	}
	if w := p.Cache.Workload(p.request.Workload); w != nil && len(gained) > 0 {
		for _, set := range w.Sets {
			for _, pod := range set.Pods {
				has := func(name string) bool { _, found := pod.View.Image(name); return found }
				if every(p.result.Lacking[r.Name], has) {
					maps.DeleteFunc(gained, func(name, _ string) bool { return has(name) })
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(gained))
}

// Handshakes tries webhooks' certificates. It sends no request.
type Handshakes struct {
	inCluster bool
	mu        sync.Mutex
	results   *utilcache.Expiring
}

// NewHandshakes is told whether the controller runs in a pod of the cluster.
func NewHandshakes(inCluster bool) *Handshakes {
	return &Handshakes{inCluster: inCluster, results: utilcache.NewExpiring()}
}

// verify returns an error only for a certificate that was seen, and is not valid.
func (h *Handshakes) verify(ctx context.Context, w diagnose.Webhook) error {
	host, port := w.Address()
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	// Without a caBundle the API server uses its own roots, which we do not have. Outside
	// the cluster a Service's name means something else, and inside it loopback does.
	if len(w.ClientConfig.CABundle) == 0 || w.ClientConfig.Service != nil && !h.inCluster || loopback && h.inCluster {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	key := [...]string{host, port, string(w.ClientConfig.CABundle)}
	if result, known := h.results.Get(key); known {
		invalid, _ := result.(error)
		return invalid
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(w.ClientConfig.CABundle) {
		return errors.New("the caBundle holds no certificate")
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12}}
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	if err == nil {
		_ = connection.Close()
	}
	invalid, reuse := invalidCertificate(err), handshakeReuse
	if invalid == nil && ctx.Err() != nil {
		reuse = unreachableReuse
	}
	h.results.Set(key, invalid, reuse)
	return invalid
}

func invalidCertificate(err error) error {
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return nil
	}
	// Its own words give the present time, and so would be a new message each second.
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](failure.Err); ok && invalid.Reason == x509.Expired {
		return errors.New("it has expired, or is not valid yet")
	}
	return failure.Err
}
