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
	host, port := w.Address()
	loopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	// Without a caBundle the API server uses its own roots, which we do not have. Outside
	// the cluster a Service's name means something else, and inside it loopback does.
	if len(w.ClientConfig.CABundle) == 0 || w.ClientConfig.Service != nil && !h.inCluster || loopback && h.inCluster {
		return nil
	}
	// Probes of the same webhook share one handshake, and those of others do not wait for it.
	key := strings.Join([]string{host, port, string(w.ClientConfig.CABundle)}, " ")
	_, invalid, _ := h.underWay.Do(key, func() (any, error) {
		if result, known := h.results.Get(key); known {
			invalid, _ := result.(error)
			return nil, invalid
		}
		reuse, invalid := handshake(ctx, host, port, w.ClientConfig.CABundle)
		h.results.Set(key, invalid, reuse)
		return nil, invalid
	})
	return invalid
}

// handshake returns for how long its answer holds, and why the certificate is not valid.
func handshake(ctx context.Context, host, port string, caBundle []byte) (reuse time.Duration, invalid error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(caBundle) {
		return handshakeReuse, errors.New("the caBundle holds no certificate")
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: host, MinVersion: tls.VersionTLS12}}
	connection, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
	if err == nil {
		_ = connection.Close()
	}
	invalid = invalidCertificate(err)
	if invalid == nil && ctx.Err() != nil {
		return unreachableReuse, nil
	}
	return handshakeReuse, invalid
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
