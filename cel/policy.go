package cel

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// PolicyPrefix and a requirement's name make the name of its policy and of its binding.
const PolicyPrefix = "sidecarguard-"

// Policy returns the rule's ValidatingAdmissionPolicy, without owners and with
// every default spelled out, so that it equals what the API server stores.
// Nothing is refused in injectorNamespaces: those of every requirement's injector.service.
// Nor are the injectors' own pods.
func (r *Rule) Policy(injectorNamespaces []string, injectors ...InjectorPods) *admissionv1.ValidatingAdmissionPolicy {
	spared := sortedSet(injectorNamespaces)
	variables, violates := r.namespaceTests(all(r.clauses.notManaged, namespaceLabelIsNot(v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)))
	if r.last != nil {
		variables = append(variables, admissionv1.Variable{Name: "refusedBefore", Expression: r.last.violation().cel})
		violates += " && variables.refusedBefore"
	}
	validation := admissionv1.Validation{
		Expression: not(violates),
		Message:    r.staticMessage(),
		Reason:     new(metav1.StatusReasonForbidden),
	}
	if parts, message := r.computedMessage(); message != "" {
		variables, validation.MessageExpression = append(variables, parts...), message
	}
	return &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta:   typeMeta("ValidatingAdmissionPolicy"),
		ObjectMeta: r.objectMeta(),
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy:    new(admissionv1.Ignore),
			MatchConstraints: r.matchConstraints(spared, notIn(v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)),
			MatchConditions:  []admissionv1.MatchCondition{{Name: "may-violate", Expression: r.mayRefuse(spared, injectors...).cel}},
			Variables:        variables,
			Validations:      []admissionv1.Validation{validation},
		},
	}
}

// Binding returns the binding that puts the policy in force, or nil where admission is Disabled.
func (r *Rule) Binding() *admissionv1.ValidatingAdmissionPolicyBinding {
	action := r.Action()
	if action == v1alpha1.ActionDisabled {
		return nil
	}
	return &admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta:   typeMeta("ValidatingAdmissionPolicyBinding"),
		ObjectMeta: r.objectMeta(),
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        PolicyPrefix + r.name,
			ValidationActions: []admissionv1.ValidationAction{admissionv1.ValidationAction(action)},
		},
	}
}

func typeMeta(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: kind}
}

// objectMeta copies nothing from the requirement: a GitOps tool would prune
// children that carry its tracking label.
func (r *Rule) objectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: PolicyPrefix + r.name, Labels: map[string]string{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy}}
}

// matchCondition holds every test that needs no namespace, likeliest to end it
// first. It is one condition because the API server evaluates all that it is
// given, and most pods end here because going on to variables costs far more.
func (r *Rule) matchCondition(more ...expression) expression {
	c := &r.clauses
	if r.ReadsAccount() {
		return expression{cel: "false"} // without the account, every pod would seem to ask
	}
	var tests []expression
	for _, t := range []expression{c.asks, c.mayAsk, c.selected, c.lacks, c.when, c.included} {
		if !t.readsNamespace {
			tests = append(tests, t)
		}
	}
	return all(append(tests, more...)...)
}

// mayRefuse is the match condition of the validating policy: it also lets probes, injectors and exceptions through.
func (r *Rule) mayRefuse(spared []string, injectors ...InjectorPods) expression {
	var notSpared expression
	if len(spared) > 0 {
		notSpared.cel = not("request.namespace in " + list(spared))
	}
	for _, pods := range injectors {
		if !slices.Contains(spared, pods.namespace) && !slices.Contains(r.excluded, pods.namespace) {
			notSpared = all(notSpared, expression{cel: not(pods.test(r.spec.Target))})
		}
	}
	probe := "request.?dryRun.orValue(false) && " + entry(ofObject, "annotations", v1alpha1.AnnotationProbe) + ".hasValue()"
	return r.matchCondition(notSpared, expression{cel: not(probe)}, r.exceptions.notExcused(r.spec))
}

// namespaceTests returns the tests that the match condition cannot make, and
// their conjunction. guarded is the last of them.
func (r *Rule) namespaceTests(guarded expression) ([]admissionv1.Variable, string) {
	c := &r.clauses
	var variables []admissionv1.Variable
	var terms []string
	add := func(name string, test expression) {
		if test.cel != "" && test.readsNamespace {
			variables = append(variables, admissionv1.Variable{Name: name, Expression: test.cel})
			terms = append(terms, "variables."+name)
		}
	}
	add("namespaceSelected", c.namespaceSelected)
	add("asks", c.asks)
	add("lacks", c.lacks)
	add("when", c.when)
	add("guarded", guarded)
	if r.spec.Target == v1alpha1.TargetDeployment {
		// A Deployment that already violates must stay writable, or it could be
		// neither scaled, mended nor deleted. exists() rebinds the name object.
		before := all(c.asks, c.selected, c.lacks, c.when).cel
		add("newly", expression{cel: fmt.Sprintf("request.operation != \"UPDATE\" || ![oldObject].exists(object,\n%s)", before), readsNamespace: true})
	}
	return variables, strings.Join(terms, " && ")
}

func notIn(key string, values ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: values}
}

// matchConstraints repeats, as selectors, part of what the CEL decides. They
// only save time: a platform may overwrite them.
func (r *Rule) matchConstraints(spared []string, more ...metav1.LabelSelectorRequirement) *admissionv1.MatchResources {
	notManaged := mapped(aksLabels, func(l pair) metav1.LabelSelectorRequirement { return notIn(l.key, l.value) })
	namespaces := slices.Concat(selectorTerms(r.spec.NamespaceSelector), notManaged, more)
	if names := sortedSet(r.excluded, spared); len(names) > 0 {
		namespaces = append(namespaces, notIn(corev1.LabelMetadataName, names...))
	}
	// Matching a pod's UPDATE would make a violator's finalizer impossible to remove.
	group, resource, operations := "", "pods", []admissionv1.OperationType{admissionv1.Create}
	if r.spec.Target == v1alpha1.TargetDeployment {
		group, resource, operations = "apps", "deployments", append(operations, admissionv1.Update)
	}
	return &admissionv1.MatchResources{
		MatchPolicy:       new(admissionv1.Equivalent),
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: namespaces},
		ObjectSelector:    &metav1.LabelSelector{MatchExpressions: selectorTerms(r.spec.Selector)},
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: operations,
			Rule: admissionv1.Rule{
				APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource},
				Scope: new(admissionv1.NamespacedScope),
			},
		}}},
	}
}
