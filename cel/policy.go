package cel

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// PolicyPrefix and a requirement's name make the name of its policy and of its binding.
const PolicyPrefix = "sidecarguard-"

// Policy returns the rule's ValidatingAdmissionPolicy, without owners and with
// every default spelled out, so that it equals what the API server stores.
// It admits the exempt pods, and those of the owners with the UIDs in letThrough.
func (r *Rule) Policy(exempt Exemptions, letThrough ...string) *admissionv1.ValidatingAdmissionPolicy {
	mayRefuse := r.mayRefuse()
	rest := r.namespaceTests(noSparingLabel())
	if r.last != nil {
		rest = append(rest, term{"refusedBefore", r.last.violation()})
	}
	rest = append(rest, r.notSpared(exempt, letThrough)...)
	conditions := []admissionv1.MatchCondition{{Name: "may-violate", Expression: mayRefuse.cel}}
	optIn := r.namespaceOptIn()
	if optIn != nil {
		// Most pods would pay for the match condition, and then pass it.
		others := slices.DeleteFunc(rest, func(t term) bool { return slices.Contains(optIn, t) })
		conditions, rest = nil, slices.Concat(optIn, terms{{"mayViolate", mayRefuse}}, others)
	}
	parts, message := r.computedMessage(optIn)
	validation := admissionv1.Validation{
		Expression:        not(rest.conjunction().cel),
		Message:           r.staticMessage(),
		MessageExpression: message,
		Reason:            new(metav1.StatusReasonForbidden),
	}
	// With the emergency label in the selector too, it stops all of the CEL from running.
	constraints := r.matchConstraints(notIn(v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled))
	return &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta:   typeMeta("ValidatingAdmissionPolicy"),
		ObjectMeta: r.objectMeta(),
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy:    new(admissionv1.Ignore),
			MatchConstraints: constraints,
			MatchConditions:  conditions,
			Variables:        append(rest, parts...).variables(),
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

// matchCondition holds every test that needs no namespace, the likeliest to be false first, but no
// user's CEL before the exclusions. It is one condition because the API server evaluates all that it is given.
func (r *Rule) matchCondition(more ...expression) expression {
	c := &r.clauses
	if r.ReadsAccount() {
		return expression{cel: "false"} // without the account, every pod would seem to ask
	}
	var tests []expression
	for _, t := range []expression{c.asks, c.mayAsk, c.selected, c.included, c.lacks, c.when} {
		if !t.readsNamespace {
			tests = append(tests, t)
		}
	}
	return all(append(tests, more...)...)
}

// mayRefuse is the match condition of the validating policy: it also lets probes and exceptions through.
func (r *Rule) mayRefuse() expression {
	probe := "request.?dryRun.orValue(false) && " + entry(ofObject, "annotations", v1alpha1.AnnotationProbe) + ".hasValue()"
	return r.matchCondition(expression{cel: not(probe)}, r.exceptions.notExcused(r.spec))
}

// namespaceTests returns the tests that the match condition cannot make, with those that are given.
func (r *Rule) namespaceTests(more ...expression) terms {
	c := &r.clauses
	tests := slices.DeleteFunc(terms{{"", c.namespaceSelected}, {"", c.asks}, {"lacks", c.lacks}, {"when", c.when}, {"", all(more...)}},
		func(t term) bool { return t.cel == "" || !t.readsNamespace })
	if r.spec.Target == v1alpha1.TargetDeployment {
		// A Deployment that already violates must stay writable, or it could be
		// neither scaled, mended nor deleted. exists() rebinds the name object.
		before := all(c.asks, c.selected, c.lacks, c.when).cel
		tests = append(tests, term{"newly", expression{cel: fmt.Sprintf("request.operation != \"UPDATE\" || ![oldObject].exists(object,\n%s)", before)}})
	}
	return tests
}

// namespaceOptIn returns the tests that rule out a pod that asks for nothing, if they need the namespace. It returns
// nil where a selector or the match condition can rule it out. That choice decides no verdict: every violator passes them.
func (r *Rule) namespaceOptIn() terms {
	c := &r.clauses
	ofPodAlone := func(e expression) bool { return e.cel != "" && !e.readsNamespace }
	// No user's CEL runs in these namespaces, not even for the message.
	included := term{"", outside(r.excluded)}
	switch {
	case r.ReadsAccount(), slices.ContainsFunc(slices.Concat(selectorTerms(r.spec.Selector), selectorTerms(r.spec.NamespaceSelector)), needsLabel):
	case c.asks.readsNamespace:
		return terms{{"", c.asks}, included}
	case slices.ContainsFunc([]expression{c.asks, c.names, c.when}, ofPodAlone):
	case c.names.readsNamespace:
		return terms{included, {"needs", expression{cel: "size(" + c.names.cel + ") > 0"}}}
	case c.when.readsNamespace:
		return terms{included, {"when", c.when}}
	}
	return nil
}

func needsLabel(term metav1.LabelSelectorRequirement) bool {
	return term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists
}

func notIn(key string, values ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: values}
}

// fastPath returns the terms of a selector that are likely to rule out most objects. The API server
// parses a policy's selectors anew for each write of any resource, so the others cost more than they save.
func (r *Rule) fastPath(selector *v1alpha1.LabelSelector) []metav1.LabelSelectorRequirement {
	c := &r.clauses
	selectedAsks := all(c.asks, c.names, c.when).cel == ""
	return slices.DeleteFunc(selectorTerms(selector), func(term metav1.LabelSelectorRequirement) bool {
		return !selectedAsks && !needsLabel(term)
	})
}

// matchConstraints repeats, as selectors, part of what the CEL decides. They
// only save time: a platform may overwrite them.
func (r *Rule) matchConstraints(more ...metav1.LabelSelectorRequirement) *admissionv1.MatchResources {
	// Matching a pod's UPDATE would make a violator's finalizer impossible to remove.
	group, resource, operations := "", "pods", []admissionv1.OperationType{admissionv1.Create}
	if r.spec.Target == v1alpha1.TargetDeployment {
		group, resource, operations = "apps", "deployments", append(operations, admissionv1.Update)
	}
	return &admissionv1.MatchResources{
		MatchPolicy:       new(admissionv1.Equivalent),
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: append(r.fastPath(r.spec.NamespaceSelector), more...)},
		ObjectSelector:    &metav1.LabelSelector{MatchExpressions: r.fastPath(r.spec.Selector)},
		ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: operations,
			Rule: admissionv1.Rule{
				APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource},
				Scope: new(admissionv1.NamespacedScope),
			},
		}}},
	}
}

// term is a part of a policy's validation, or of a mutation.
type term struct {
	// variable names it, if it holds a user's CEL. A variable has a cost limit of its own, as each step has in process,
	// and draws no type-check warning. Our own CEL is inlined, since each variable costs every request time.
	variable string
	expression
}

type terms []term

// use gives the CEL that stands for the term.
func (t term) use() expression {
	if t.variable == "" {
		return t.expression
	}
	return expression{cel: "variables." + t.variable}
}

func (ts terms) conjunction() expression { return all(mapped(ts, term.use)...) }

func (ts terms) variables() (variables []admissionv1.Variable) {
	for _, t := range ts {
		if t.variable != "" {
			variables = append(variables, admissionv1.Variable{Name: t.variable, Expression: t.cel})
		}
	}
	return variables
}
