package cluster

import (
	"fmt"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// WhyAdmitted follows "admits it, since".
func WhyAdmitted(r *model.Requirement, admission model.Admission, namespace *cel.Namespace) string {
	switch admission {
	case model.AdmitsByLabel:
		return "the namespace is labelled " + namespace.SparingLabel()
	case model.AdmitsStandalone:
		return "nobody would create this pod again after a refusal"
	case model.AdmitsExempt:
		return "it never refuses what an injector needs or the API server calls"
	case model.AdmitsLetThrough:
		return "it has given way to this workload"
	case model.AdmitsOnceExempt:
		return "its status.neverRefused takes this pod in"
	case model.AdmitsUnverified:
		return "it is not verified"
	case model.AdmitsWithoutPolicy:
		return "it has no policy in force"
	default:
		return fmt.Sprintf("its action is %s", r.Rule().Action())
	}
}
