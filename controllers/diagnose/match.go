package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/namespace"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/object"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

var compiler = sync.OnceValue(func() plugincel.ConditionCompiler {
	return plugincel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
})

// Request is a write, as the API server's own matchers take it. It is not for concurrent use.
type Request struct {
	attributes      *admission.VersionedAttributes
	namespaceLabels map[string]string
}

// NewRequest takes a caller without a name to be unknown.
func NewRequest(attributes admission.Attributes, namespaceLabels map[string]string) Request {
	versioned := &admission.VersionedAttributes{Attributes: attributes, VersionedKind: attributes.GetKind()}
	versioned.VersionedObject.Set(attributes.GetObject())
	if old := attributes.GetOldObject(); old != nil {
		versioned.VersionedOldObject.Set(old)
	}
	return Request{versioned, namespaceLabels}
}

// Creating is a dry run of the creation of a pod.
func Creating(pod *corev1.Pod, namespaceLabels map[string]string) Request {
	v := corev1.SchemeGroupVersion
	return NewRequest(admission.NewAttributesRecord(pod, nil, v.WithKind("Pod"), pod.Namespace, pod.Name, v.WithResource("pods"), "",
		admission.Create, &metav1.CreateOptions{}, true, &user.DefaultInfo{}), namespaceLabels)
}

// Updating is a dry run of the write that sends a Deployment through its injector again.
func Updating(d *appsv1.Deployment, namespaceLabels map[string]string) Request {
	v := appsv1.SchemeGroupVersion
	return NewRequest(admission.NewAttributesRecord(d, d, v.WithKind("Deployment"), d.Namespace, d.Name, v.WithResource("deployments"), "",
		admission.Update, &metav1.UpdateOptions{}, true, &user.DefaultInfo{}), namespaceLabels)
}

func (r Request) operation() string {
	return fmt.Sprintf("%s of %s", r.attributes.GetOperation(), r.attributes.GetResource().Resource)
}

// CoveredBy tells whether one of the webhook's rules takes the request. It needs no matchPolicy: each kind that is asked about is served in one version.
func (r Request) CoveredBy(w Webhook) bool {
	return slices.ContainsFunc(w.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule, Attr: r.attributes}).Matches()
	})
}

// Matcher is a webhook whose selectors and match conditions are compiled once, for many requests.
type Matcher struct {
	Webhook
	// Each lacks the conditions that cannot be evaluated for such a caller. Those are taken to match.
	knownCaller, unknownCaller webhook.WebhookAccessor
}

// NewMatcher compiles nothing until it is needed.
func NewMatcher(w Webhook) *Matcher {
	without := func(variables ...string) webhook.WebhookAccessor {
		known := *w.MutatingWebhook
		known.MatchConditions = slices.DeleteFunc(slices.Clone(w.MatchConditions), func(c admissionv1.MatchCondition) bool {
			return slices.ContainsFunc(variables, func(name string) bool { return strings.Contains(c.Expression, name) })
		})
		known.FailurePolicy = new(admissionv1.Ignore)
		return webhook.NewMutatingWebhookAccessor(w.Name, w.Configuration, &known)
	}
	return &Matcher{w, without("authorizer"), without("authorizer", "userInfo")}
}

// leftOut says what keeps a webhook from being called. The zero value is nothing.
type leftOut struct {
	byNamespace, byObject bool
	byCondition           string
}

// evaluate leaves the rules aside. A match is not certain where a condition errs, or cannot be evaluated.
func (m *Matcher) evaluate(r Request) (why leftOut, certain bool) {
	accessor := m.knownCaller
	if r.attributes.GetUserInfo().GetName() == "" {
		accessor = m.unknownCaller
	}
	namespaces := namespace.Matcher{NamespaceLister: oneNamespace(r.namespaceLabels)}
	if matches, err := namespaces.MatchNamespaceSelector(accessor, r.attributes); err == nil && !matches {
		return leftOut{byNamespace: true}, true
	}
	if matches, err := new(object.Matcher).MatchObjectSelector(accessor, r.attributes); err == nil && !matches {
		return leftOut{byObject: true}, true
	}
	certain = len(accessor.GetMatchConditions()) == len(m.MatchConditions)
	if len(accessor.GetMatchConditions()) == 0 {
		return leftOut{}, certain
	}
	// A condition that errs here may read a default that only the API server fills in, so only a false one counts.
	result := accessor.GetCompiledMatcher(compiler()).Match(context.Background(), r.attributes, nil, nil)
	return leftOut{byCondition: result.FailedConditionName}, result.FailedConditionName != "" || certain && result.Matches
}

// Takes tells whether the webhook may be called for a request, and whether that answer is certain.
func (m *Matcher) Takes(r Request) (may, certain bool) {
	if !r.CoveredBy(m.Webhook) {
		return false, true
	}
	why, certain := m.evaluate(r)
	return why == leftOut{}, certain
}

// LeftOutBy says which selector or match condition keeps a webhook from being called, or
// returns "". That is not certain where a match condition errs, or reads the caller.
func (r Request) LeftOutBy(w Webhook) (why string, certain bool) {
	by, certain := NewMatcher(w).evaluate(r)
	switch {
	case by.byNamespace:
		why = fmt.Sprintf("the namespaceSelector of %s, %s, leaves out the namespace", w, text.Quote(metav1.FormatLabelSelector(w.NamespaceSelector)))
	case by.byObject:
		why = fmt.Sprintf("the objectSelector of %s, %s, leaves out the %s", w, text.Quote(metav1.FormatLabelSelector(w.ObjectSelector)), strings.ToLower(r.attributes.GetKind().Kind))
	case by.byCondition != "":
		why = fmt.Sprintf("match condition %s of %s is false", by.byCondition, w)
	}
	return why, certain
}

// mayCall tells that nothing is known to keep the webhook from being called.
func (r Request) mayCall(w Webhook) bool {
	may, _ := NewMatcher(w).Takes(r)
	return may
}

// CanaryStandsFor tells whether what a canary gains can say anything of a pod, which is given in each form that a webhook may see.
// It cannot where the injector's webhooks leave the pod out. Where those are not known, they are among the ones that the canary meets.
func CanaryStandsFor(injector v1alpha1.Injector, configurations []*admissionv1.MutatingWebhookConfiguration, canary Request, pod ...Request) bool {
	hooks := Webhooks(injector, configurations)
	if len(hooks) == 0 {
		hooks = slices.DeleteFunc(AllWebhooks(configurations), func(w Webhook) bool { return !canary.mayCall(w) })
	}
	return len(hooks) == 0 || slices.ContainsFunc(hooks, func(w Webhook) bool {
		return slices.ContainsFunc(pod, func(form Request) bool { return form.mayCall(w) })
	})
}

// oneNamespace lists just the request's namespace, by its labels.
type oneNamespace map[string]string

func (n oneNamespace) Get(name string) (*corev1.Namespace, error) {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: n}}, nil
}

func (oneNamespace) List(labels.Selector) ([]*corev1.Namespace, error) { return nil, nil }
