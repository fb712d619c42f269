package status

import (
	"fmt"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func certificateWarnings(injector v1alpha1.InjectorStatus, now time.Time) (warnings []Warning) {
	if end := injector.CABundleExpiresAt; end != nil && end.Sub(now) < v1alpha1.CABundleWarning {
		warnings = append(warnings, Warning{"CABundleExpires", fmt.Sprintf("The caBundle of the injector's webhook is valid only until %s. Renew the injector's certificate and the caBundle.",
			end.UTC().Format(time.RFC3339))})
	}
	return warnings
}
