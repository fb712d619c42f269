package dryrun

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
)

const (
	handshakeTimeout = 500 * time.Millisecond
	// One handshake serves the many probes of an outage. One that could not be made is not repeated as soon.
	handshakeReuse, unreachableReuse = time.Second, 10 * time.Second
)

// Handshakes tries webhooks' certificates. It sends no request.
type Handshakes struct {
	inCluster bool
	underWay  singleflight.Group
	results   *utilcache.Expiring
}

// NewHandshakes is told whether the controller runs in a pod of the cluster.
func NewHandshakes(inCluster bool) *Handshakes {
	return &Handshakes{inCluster: inCluster, results: utilcache.NewExpiring()}
}

// verify returns an error only for a certificate that was seen, and is not valid.
func (h *Handshakes) verify(ctx context.Context, w diagnose.Webhook) error {
	e, ok := endpointOf(w, h.inCluster)
	if !ok {
		return nil
	}
	// Probes of the same webhook share one handshake, and those of others do not wait for it.
	key := strings.Join([]string{e.host, e.port, e.caBundle}, " ")
	_, invalid, _ := h.underWay.Do(key, func() (any, error) {
		if result, known := h.results.Get(key); known {
			invalid, _ := result.(error)
			return nil, invalid
		}
		ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
		defer cancel()
		_, invalid := e.handshake(ctx)
		reuse := handshakeReuse
		if invalid == nil && ctx.Err() != nil {
			reuse = unreachableReuse
		}
		h.results.Set(key, invalid, reuse)
		return nil, invalid
	})
	return invalid
}

// endpoint is where a webhook is called, and whom the API server trusts there.
type endpoint struct{ host, port, caBundle string }

// endpointOf returns false where a handshake of ours would not be the API server's.
func endpointOf(w diagnose.Webhook, inCluster bool) (endpoint, bool) {
	host, port := w.Address()
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	// Without a caBundle the API server uses its own roots, which we do not have. Outside
	// the cluster a Service's name means something else, and inside it loopback does.
	if len(w.ClientConfig.CABundle) == 0 || w.ClientConfig.Service != nil && !inCluster || loopback && inCluster {
		return endpoint{}, false
	}
	return endpoint{host, port, string(w.ClientConfig.CABundle)}, true
}

// handshake returns when the served chain ends, and why it is not valid. Both are zero if no certificate was seen.
func (e endpoint) handshake(ctx context.Context) (expiry diagnose.Expiry, invalid error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(e.caBundle)) {
		return expiry, errors.New("the caBundle holds no certificate")
	}
	dialer := tls.Dialer{Config: &tls.Config{
		RootCAs: roots, ServerName: e.host, MinVersion: tls.VersionTLS12,
		// This runs after the usual verification, and also where the webhook goes on to want a client certificate.
		VerifyConnection: func(state tls.ConnectionState) error {
			expiry = diagnose.ChainExpiry(state.VerifiedChains)
			return nil
		},
	}}
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(e.host, e.port))
	if err == nil {
		_ = connection.Close()
	}
	// A warning must not end because the certificate has.
	if ended, ok := errors.AsType[x509.CertificateInvalidError](err); ok && ended.Reason == x509.Expired && ended.Cert.NotAfter.Before(time.Now()) {
		expiry = diagnose.ExpiryOf(ended.Cert)
	}
	return expiry, invalidCertificate(err)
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
