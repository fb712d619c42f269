package diagnose

import (
	"cmp"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

var intermittent = map[model.Contradiction]string{
	model.NoContradiction: "The injector injects some pods and not others. Check each of its replicas.",
	model.PodsUninjected:  "Probes get the sidecar, but a real pod was just created without it. " + model.ContradictionNextStep,
	model.PodsRefused:     "Probes get the sidecar, but real pods are refused because they lack it. " + model.ContradictionNextStep,
}

// OfInjector says why an injector is not available. It has no cause unless that is known.
func OfInjector(spec v1alpha1.Injector, i model.Injector) model.Diagnosis {
	switch d, down := ofService(spec.Service, i.Service); {
	case down && i.Down():
		return d
	case i.Intermittent:
		return model.Diagnosis{Cause: v1alpha1.CauseIntermittent, Message: intermittent[i.Contradiction]}
	case !i.NotInjecting, i.Forbidden:
		return model.Diagnosis{}
	case i.ByRule:
		return because(v1alpha1.CauseSkipped,
			"Canaries do not get the sidecar. The injector is down, or does not serve the controller's namespace. Dry runs cannot tell, since they are refused: %s.", text.Quote(i.Detail))
	}
	d := cmp.Or(i.Diagnosis, because(v1alpha1.CauseSkipped, "The injector is down, or skips the workloads that were tried; its log may say which."))
	d.Message = "New pods would not get the sidecar. " + d.Message
	return d
}
