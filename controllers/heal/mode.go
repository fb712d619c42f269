package heal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// requestRecheck is how soon a foreign owner, which is not watched, is read again for a request.
const requestRecheck = 30 * time.Second

var leftOver = model.Because(v1alpha1.ReasonReportOnly,
	"A sidecar that is no longer asked for is only ever reported. To remove it, restart the workload. To keep it, restore the label or annotation that asked.")

// findRequest returns the latest request for healing that is in force, and has the workload decided again when one begins or ends.
func (d *decision) findRequest() (latest model.HealRequest) {
	requests := []model.HealRequest{model.ParseHealRequest(d.Namespace.Annotations.Get(v1alpha1.AnnotationHealRequestedAt))}
	switch {
	case d.Root != nil:
		requests = append(requests, d.Root.Request)
	case d.ownerOrders != nil:
		requests = append(requests, d.ownerOrders.Request)
	}
	for _, request := range requests {
		if from, until := request.Span(); !d.timer.Until(from) && d.timer.Until(until) {
			latest = max(latest, request)
		}
	}
	return latest
}

// modeOf is the mode under which a violation is healed. It has no pod where the Deployment itself violates.
func (f *facts) modeOf(pod *compliance.Pod, v compliance.Violation) v1alpha1.RemediationMode {
	var created model.Instant
	if pod != nil {
		created = pod.Created
	} else {
		created = f.Written()
	}
	switch r := v.Requirement; {
	case !r.Suspended && r.InvalidWindow == nil && f.request.Covers(created):
		return v1alpha1.ModeAuto
	case !v.Missing() && r.Spec().Remediation.OnOutdated != v1alpha1.OutdatedHeal:
		return v1alpha1.ModeReport
	default:
		return r.Mode()
	}
}

// mode is the strongest among the remaining violations.
func (c *candidate) mode() v1alpha1.RemediationMode {
	for _, mode := range []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeRestart} {
		if slices.ContainsFunc(c.violations, func(v violation) bool { return v.mode == mode }) {
			return mode
		}
	}
	return v1alpha1.ModeEvict
}

// ofMode lists, by name, the requirements that are healed under that mode.
func (c *candidate) ofMode() []*model.Requirement {
	mode := c.mode()
	return slices.DeleteFunc(c.violated(), func(r *model.Requirement) bool {
		return !slices.ContainsFunc(c.violations, func(v violation) bool { return v.Requirement == r && v.mode == mode })
	})
}

// healable tells that more than a report could come of a violation, were its mode another.
func (c *candidate) healable(v violation) bool {
	return c.owner != nil && (c.owner.Traits().Recreates || c.owner.Operator && v.Requirement.Evicts(c.owner.GroupKind))
}

// foreignOwnerRequest reads no owner on which a request could change nothing.
func foreignOwnerRequest(c *candidate) Needs {
	if !slices.ContainsFunc(c.violations, c.healable) {
		return Needs{}
	}
	return foreignOwnerOrders(c)
}

func onlyReported(c *candidate, v violation) objection {
	r := v.Requirement
	switch {
	case v.mode != v1alpha1.ModeReport:
		return none
	case r.Suspended:
		return because("SidecarRequirement %s heals nothing while its latest edit cannot be used. See its Ready condition, and correct it.", r.Name)
	case r.InvalidWindow != nil:
		return because("SidecarRequirement %s heals nothing while its remediation.windows cannot be used. See its Ready condition, and correct them.", r.Name)
	case !c.healable(v):
		return because("SidecarRequirement %s only reports. Replace the pods once the injector works.", r.Name)
	}
	reports, setting := "only reports", "remediation.mode to Auto"
	if !v.Missing() && r.Spec().Remediation.OnOutdated != v1alpha1.OutdatedHeal {
		reports, setting = "only reports outdated sidecars", "remediation.onOutdated to Heal"
		if r.Mode() == v1alpha1.ModeReport {
			setting += " and its remediation.mode to Auto"
		}
	}
	if c.request != 0 {
		reports += ", and these pods are newer than the request to heal"
	}
	o := because("SidecarRequirement %s %s. To heal this workload, run `%s`. To heal all, set the requirement's %s.", r.Name, reports, healCommand(c.Ref), setting)
	if c.Root == nil {
		return o.until(c.Now.Add(requestRecheck))
	}
	return o
}

func healCommand(workload model.Ref) string {
	kind := strings.ToLower(workload.Kind)
	if !model.IsOwnerKind(workload.GroupKind) {
		kind = strings.ToLower(workload.GroupKind.String())
	}
	return text.Clean(fmt.Sprintf("sidecarguard heal %s/%s -n %s", kind, workload.Name, workload.Namespace))
}
