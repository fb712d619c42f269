package status

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func certificateWarnings(injector v1alpha1.InjectorStatus, now time.Time) (warnings []Warning) {
	for _, overdue := range injector.Overdue(now) {
		warnings = append(warnings, Warning{overdue.Reason, overdue.Message})
	}
	return warnings
}
