package policy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// errNoRight marks a write of a policy or binding that the account may not make.
var errNoRight = errors.New("no right")

// writeError names a write that failed. RBAC's refusal of an apply that creates has no words to go by.
func writeError(doing, kind, name string, err error) error {
	if apierrors.IsForbidden(err) && !apiclient.RefusedByRule(err) {
		err = fmt.Errorf("%w: %w", errNoRight, err)
	}
	return fmt.Errorf("%s %s %s: %w", doing, kind, name, err)
}

// rejectionMessage says why a requirement's policy is not as it should be.
func rejectionMessage(requirement string, err error) string {
	cause := strings.TrimSuffix(text.Clip(err.Error(), 2048), ": ") + "."
	if errors.Is(err, errNoRight) {
		return fmt.Sprintf("The controller's account may not write its policy. Add %s to the chart's value rbac.requirements, or grant what config/rbac/role.yaml does. The cause: %s", requirement, cause)
	}
	return "The API server refused it: " + cause
}

func rightTo(verb, resource, name string) apiclient.Right {
	return apiclient.Right{Verb: verb, Group: admissionv1.GroupName, Resource: resource, Name: name}
}

// certainty is what is known of the right to write a requirement's policy.
type certainty int

const (
	unknown certainty = iota
	confirmed
	doubted
)

func (st *state) policyRight() apiclient.Right {
	return rightTo("update", "validatingadmissionpolicies", cel.PolicyPrefix+st.name)
}

// doubtRight keeps the requirement rejected until the right is back, even if its policy then needs no write.
func (s *Syncer) doubtRight(st *state) {
	if st.right != doubted {
		st.right = doubted
		s.access.Forget(st.policyRight(), "")
	}
}

// confirmRight finds out, once in a term, whether a policy that needs no write now could be written.
// Otherwise the first sign of a lost right would be a policy that cannot give way in an outage.
func (s *Syncer) confirmRight(ctx context.Context, st *state) error {
	right := st.policyRight()
	if !s.policies.ours(right.Name) {
		st.right = confirmed // the write will tell
	}
	if st.right == unknown {
		// The chart grants get by the same names. A review is a write, and a new leader makes none while all is well.
		policy := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: s.policies.kind}}
		switch err := s.client.Get(ctx, client.ObjectKey{Name: right.Name}, policy); {
		case apierrors.IsForbidden(err):
			st.right = doubted
		case client.IgnoreNotFound(err) != nil:
			return fmt.Errorf("reading %s %s: %w", s.policies.kind, right.Name, err)
		}
	}
	if st.right == doubted {
		granted, err := s.access.Has(ctx, right, "")
		if err != nil {
			return err
		}
		if !granted {
			return fmt.Errorf("%w: %w", errNoRight, apierrors.NewForbidden(admissionv1.Resource(right.Resource), right.Name, errors.New("the account cannot update it")))
		}
	}
	st.right = confirmed
	return nil
}
