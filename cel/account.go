package cel

import (
	"errors"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

var errAccountUnknown = errors.New("the ServiceAccount is not known")

// ReadsAccount tells whether the rule has serviceAccountAnnotation.
func (r *Rule) ReadsAccount() bool { return r.spec.ServiceAccountAnnotation != nil }

// ServiceAccount names the pod's account.
func (o Object) ServiceAccount() string { return o.spec.serviceAccountName }

// WithAccount tells the input the annotations of its pod's ServiceAccount, in place of what its namespace says.
func (in *Input) WithAccount(annotations Pairs) *Input {
	in.account, in.accountKnown = annotations, true
	return in
}

// accountTest is CEL in which the account is the object. No policy holds it.
func accountTest(spec *v1alpha1.SidecarRequirementSpec) expression {
	if a := spec.ServiceAccountAnnotation; a != nil {
		return expression{cel: valueAsks(a.AsAnnotation(), valueOf(ofObject, "annotations", a.Key))}
	}
	return expression{}
}

func accountAsks(test *program, in *Input) (bool, error) {
	if !in.accountKnown {
		return false, errAccountUnknown
	}
	metadata := metadataFields("name", in.subject.ServiceAccount(), Pairs{}, in.account)
	return holdsFor(test, &Input{activation: activation{object: fields{"metadata": metadata}}})
}
