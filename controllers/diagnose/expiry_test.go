package diagnose

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"
)

const (
	day  = 24 * time.Hour
	year = 365 * day
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func lasting(lifetime, left time.Duration) *x509.Certificate {
	return &x509.Certificate{NotBefore: noon.Add(left - lifetime), NotAfter: noon.Add(left)}
}

func TestOnlyALateRenewalIsOverdue(t *testing.T) {
	dynatrace := pkix.Name{Organization: []string{"Dynatrace"}, OrganizationalUnit: []string{"OneAgent Webhook"}}
	for name, c := range map[string]struct {
		issuer pkix.Name
		// With onTime left its issuer may not have renewed it yet. With late left it has failed to.
		lifetime, onTime, late time.Duration
	}{
		"Dynatrace's CA":           {dynatrace, year, 9 * time.Hour, 2 * time.Hour},
		"Dynatrace's certificate":  {dynatrace, 7 * day, 3 * time.Hour, 2 * time.Hour},
		"a CA of its own staff":    {pkix.Name{Organization: dynatrace.Organization}, year, 8 * day, 7 * day},
		"Vault's and Consul's":     {pkix.Name{}, day, day / 10, 72 * time.Minute},
		"Datadog's":                {pkix.Name{}, year, 30 * day, 7 * day},
		"cert-manager's":           {pkix.Name{}, 90 * day, 30 * day, 108 * time.Hour},
		"cert-manager's shortest":  {pkix.Name{}, time.Hour, 20 * time.Minute, 3 * time.Minute},
		"a CA that nobody renews":  {pkix.Name{}, 10 * year, 7*day + time.Second, 7 * day},
		"one that has run its day": {pkix.Name{}, day, day, -time.Hour},
	} {
		for left, want := range map[time.Duration]bool{c.onTime: false, c.late: true} {
			certificate := lasting(c.lifetime, left)
			certificate.Issuer = c.issuer
			if got := ExpiryOf(certificate).Overdue(noon); got != want {
				t.Errorf("%s with %s left: overdue is %t", name, left, got)
			}
		}
	}
	if (Expiry{}).Overdue(noon) {
		t.Error("no certificate is overdue")
	}
}

func TestRenewByFitsAStatus(t *testing.T) {
	if renewBy := ExpiryOf(lasting(day+time.Second, day)).RenewBy; renewBy.Nanosecond() != 0 {
		t.Errorf("%s is no whole second", renewBy)
	}
}

func TestChainExpiry(t *testing.T) {
	leaf, oldCA, newCA := lasting(day, 10*time.Hour), lasting(year, 5*day), lasting(year, year)
	for name, c := range map[string]struct {
		chains [][]*x509.Certificate
		want   *x509.Certificate
	}{
		"the leaf":                            {[][]*x509.Certificate{{leaf, newCA}}, leaf},
		"an overdue issuer, which ends later": {[][]*x509.Certificate{{leaf, oldCA, newCA}}, oldCA},
		"an issuer that was signed again":     {[][]*x509.Certificate{{leaf, oldCA}, {leaf, newCA}}, leaf},
	} {
		if got := ChainExpiry(c.chains); got != ExpiryOf(c.want) {
			t.Errorf("%s: got %v, want %v", name, got, ExpiryOf(c.want))
		}
	}
}
