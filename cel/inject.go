package cel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Injection returns the MutatingAdmissionPolicy and binding that add
// spec.inject to exactly the pods that would otherwise violate, or nils.
func (r *Rule) Injection() (*admissionv1.MutatingAdmissionPolicy, *admissionv1.MutatingAdmissionPolicyBinding) {
	if r.patch == "" {
		return nil, nil
	}
	// A webhook may add the opt-in later, and only a policy that matched at first is run again.
	// So whatever a webhook can change is tested in the mutation.
	rest := r.namespaceTests()
	violates := all(r.matchCondition(r.exceptions.notExcusedYet()), rest.conjunction()).cel
	constraints := r.matchConstraints()
	constraints.ObjectSelector = &metav1.LabelSelector{}
	policy := &admissionv1.MutatingAdmissionPolicy{
		TypeMeta:   typeMeta("MutatingAdmissionPolicy"),
		ObjectMeta: r.objectMeta(),
		Spec: admissionv1.MutatingAdmissionPolicySpec{
			FailurePolicy:      new(admissionv1.Ignore),
			MatchConstraints:   constraints,
			MatchConditions:    []admissionv1.MatchCondition{{Name: "included", Expression: r.clauses.included.cel}},
			Variables:          rest.variables(),
			ReinvocationPolicy: admissionv1.IfNeededReinvocationPolicy,
			// An apply configuration would refuse a container with args, which is an atomic list.
			Mutations: []admissionv1.Mutation{{
				PatchType: admissionv1.PatchTypeJSONPatch,
				JSONPatch: &admissionv1.JSONPatch{Expression: not(violates) + " ? [] :\n" + r.patch},
			}},
		},
	}
	return policy, &admissionv1.MutatingAdmissionPolicyBinding{
		TypeMeta:   typeMeta("MutatingAdmissionPolicyBinding"),
		ObjectMeta: r.objectMeta(),
		Spec:       admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: policy.Name},
	}
}

// injectionPatch gives CEL for the list of JSON patches that add a sidecar.
func injectionPatch(inject *v1alpha1.Injection) (string, error) {
	if err := inject.Err(); err != nil {
		return "", fmt.Errorf("spec.inject: %w", err)
	}
	add := func(path, value string) string {
		return fmt.Sprintf(`[JSONPatch{op: "add", path: %s, value: %s}]`, quote(path), value)
	}
	unless := func(test, patch string) string { return fmt.Sprintf("(%s ? [] : %s)", test, patch) }
	container, err := objectLiteral(&inject.Container)
	if err != nil {
		return "", fmt.Errorf("spec.inject.container: %w", err)
	}
	patches := []string{add("/spec/containers/-", container)}
	if ptr.Deref(inject.Container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
		patches = []string{unless("has(object.spec.initContainers)", add("/spec/initContainers", "[]")), add("/spec/initContainers/0", container)}
	}
	if len(inject.Volumes) > 0 {
		patches = append(patches, unless("has(object.spec.volumes)", add("/spec/volumes", "[]")))
	}
	for i := range inject.Volumes {
		volume, err := objectLiteral(&inject.Volumes[i])
		if err != nil {
			return "", fmt.Errorf("spec.inject.volumes[%d]: %w", i, err)
		}
		taken := fmt.Sprintf("object.spec.?volumes.orValue([]).exists(v, v.name == %s)", quote(inject.Volumes[i].Name))
		patches = append(patches, unless(taken, add("/spec/volumes/-", volume)))
	}
	return strings.Join(patches, " +\n"), nil
}

// objectLiteral goes by an object's JSON form, so that no field can be forgotten.
func objectLiteral[T corev1.Container | corev1.Volume](object *T) (string, error) {
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	return literal(tree), err
}

// literal writes JSON as CEL. The members of a CEL literal must have one type, hence dyn().
func literal(value any) string {
	switch v := value.(type) {
	case string:
		return quote(v)
	case fields:
		return "{" + strings.Join(mapped(slices.Sorted(maps.Keys(v)), func(key string) string {
			return quote(key) + ": dyn(" + literal(v[key]) + ")"
		}), ", ") + "}"
	case []any:
		return "[" + strings.Join(mapped(v, func(item any) string { return "dyn(" + literal(item) + ")" }), ", ") + "]"
	case nil:
		return "null"
	default: // a whole number or a boolean
		return fmt.Sprint(v)
	}
}
