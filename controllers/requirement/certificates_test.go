package requirement

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestSetCertificates(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	// Each is overdue in its last two hours.
	ends := func(hours int) diagnose.Expiry {
		end := now.Add(time.Duration(hours) * time.Hour)
		return diagnose.Expiry{End: end, RenewBy: end.Add(-2 * time.Hour)}
	}
	overdue := func(hours int) dryrun.Served { return dryrun.Served{Expiry: ends(hours), Overdue: true} }
	var none diagnose.Expiry
	for name, c := range map[string]struct {
		caBundle diagnose.Expiry
		served   dryrun.Served
		was, is  diagnose.Expiry
		reasons  []string
	}{
		"both are on time":              {ends(9), dryrun.Served{Expiry: ends(3)}, none, none, nil},
		"the served one is overdue":     {ends(9), overdue(1), none, ends(1), []string{"CertificateExpires"}},
		"both are overdue":              {ends(2), overdue(1), none, ends(1), []string{"CABundleExpires", "CertificateExpires"}},
		"the CA is what is served":      {ends(1), overdue(1), none, none, []string{"CABundleExpires"}},
		"an old reading":                {ends(9), dryrun.Served{Expiry: ends(1)}, none, none, nil},
		"a renewal":                     {ends(9), dryrun.Served{Expiry: ends(8)}, ends(1), none, nil},
		"a new leader has yet to look":  {ends(9), dryrun.Served{Pending: true}, ends(1), ends(1), []string{"CertificateExpires"}},
		"a replica that lasts longer":   {ends(9), overdue(2), ends(1), ends(1), []string{"CertificateExpires"}},
		"a replica that ends sooner":    {ends(9), overdue(1), ends(2), ends(1), []string{"CertificateExpires"}},
		"the one on record has expired": {ends(9), overdue(1), ends(-1), ends(1), []string{"CertificateExpires"}},
	} {
		g := NewWithT(t)
		status := v1alpha1.InjectorStatus{OverdueCertificateExpiresAt: model.Timestamp(c.was.End)}
		message := setCertificates(&status, certificates{c.caBundle, c.served}, "", now)
		g.Expect(model.TimeOf(status.OverdueCertificateExpiresAt)).To(Equal(c.is.End), name)
		var reasons []string
		for _, warning := range status.Overdue(now) {
			reasons = append(reasons, warning.Reason)
			g.Expect(message).To(ContainSubstring(warning.Message), name)
		}
		g.Expect(reasons).To(Equal(c.reasons), name)
		g.Expect(strings.Count(message, "valid only until")).To(Equal(len(reasons)), name)
	}
}
