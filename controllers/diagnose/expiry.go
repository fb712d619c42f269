package diagnose

import (
	"crypto/x509"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

const (
	// overdueShare of a lifetime is less than issuers leave when they renew: Datadog a
	// twelfth, Vault and Consul a tenth, Istio a fifth, cert-manager a third, Dapr half.
	overdueShare = 20
	// Dynatrace's operator renews at a fixed time instead, even its CA of a year: 12 hours before the end.
	// It looks every 3 hours and its webhook reloads every 6, so all is well with 3 hours left.
	dynatraceNotice = 2 * time.Hour
)

// Expiry is the end of a certificate. The zero value is no certificate.
type Expiry struct {
	End time.Time
	// RenewBy is when an issuer that renews by itself would have done so.
	RenewBy time.Time
}

// ExpiryOf is the one rule for when a certificate gets a warning.
func ExpiryOf(c *x509.Certificate) Expiry {
	notice := min(c.NotAfter.Sub(c.NotBefore)/overdueShare, v1alpha1.CABundleWarning)
	if slices.Contains(c.Issuer.Organization, "Dynatrace") && slices.Contains(c.Issuer.OrganizationalUnit, "OneAgent Webhook") {
		notice = min(notice, dynatraceNotice)
	}
	// A status keeps whole seconds, and a time that differed from it would be written again and again.
	return Expiry{End: c.NotAfter, RenewBy: c.NotAfter.Add(-notice).Truncate(time.Second)}
}

// Overdue tells whether the certificate should have been renewed by then.
func (e Expiry) Overdue(at time.Time) bool { return !e.End.IsZero() && !at.Before(e.RenewBy) }

// Sooner returns the one that is overdue first.
func (e Expiry) Sooner(other Expiry) Expiry {
	if e.End.IsZero() || !other.End.IsZero() && other.RenewBy.Before(e.RenewBy) {
		return other
	}
	return e
}

// ChainExpiry is that of the weakest link of the best chain, since any one chain will do for the API server.
func ChainExpiry(chains [][]*x509.Certificate) (best Expiry) {
	for _, chain := range chains {
		var weakest Expiry
		for _, c := range chain {
			weakest = weakest.Sooner(ExpiryOf(c))
		}
		if weakest.RenewBy.After(best.RenewBy) {
			best = weakest
		}
	}
	return best
}

// CABundleExpiry is that of the caBundle that is overdue first.
func CABundleExpiry(hooks []Webhook) (first Expiry) {
	for _, w := range hooks {
		first = first.Sooner(w.bundleExpiry())
	}
	return first
}

// bundleExpiry is that of the caBundle's last certificate, since a rotation leaves the old one in it.
func (w Webhook) bundleExpiry() (last Expiry) {
	certificates, _ := cert.ParseCertsPEM(w.ClientConfig.CABundle) // a handshake shows a bundle that cannot be read
	for _, c := range certificates {
		if c.NotAfter.After(last.End) {
			last = ExpiryOf(c)
		}
	}
	return last
}

// expiry is when the caBundle ends, or zero.
func (w Webhook) expiry() time.Time { return w.bundleExpiry().End }
