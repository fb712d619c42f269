package status

import (
	"fmt"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Warning is something that is no failure yet, but should not stay as it is.
type Warning struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Warnings lists a requirement's, for status and doctor.
func Warnings(r *v1alpha1.SidecarRequirement, now time.Time) []Warning {
	var warnings []Warning
	if names := r.Status.AdmissionDisabledNamespaces; len(names) > 0 {
		warnings = append(warnings, Warning{"EmergencyLabel", fmt.Sprintf("Nothing is refused in namespace %s, because of the emergency label. Once the emergency is over: kubectl label namespace NAME %s-",
			terminal.Some(names, 10), v1alpha1.LabelAdmission)})
	}
	if end := r.Status.Injector.CABundleExpiresAt; end != nil && end.Sub(now) < v1alpha1.CABundleWarning {
		warnings = append(warnings, Warning{"CABundleExpires", fmt.Sprintf("The caBundle of the injector's webhook is valid only until %s. Renew the injector's certificate and the caBundle.",
			end.UTC().Format(time.RFC3339))})
	}
	if problem := r.Status.Controller.OpenReportsProblem; problem != "" {
		warnings = append(warnings, Warning{"OpenReportsFailing", problem})
	}
	return warnings
}
