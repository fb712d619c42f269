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

// Request is a dry run, as the API server's own matchers take it.
type Request struct {
	attributes      admission.Attributes
	namespaceLabels map[string]string
}

// Creating is the creation of a pod.
func Creating(pod *corev1.Pod, namespaceLabels map[string]string) Request {
	v := corev1.SchemeGroupVersion
	return Request{admission.NewAttributesRecord(pod, nil, v.WithKind("Pod"), pod.Namespace, pod.Name, v.WithResource("pods"), "",
		admission.Create, &metav1.CreateOptions{}, true, &user.DefaultInfo{}), namespaceLabels}
}

// Updating is the write that sends a Deployment through its injector again.
func Updating(d *appsv1.Deployment, namespaceLabels map[string]string) Request {
	v := appsv1.SchemeGroupVersion
	return Request{admission.NewAttributesRecord(d, d, v.WithKind("Deployment"), d.Namespace, d.Name, v.WithResource("deployments"), "",
		admission.Update, &metav1.UpdateOptions{}, true, &user.DefaultInfo{}), namespaceLabels}
}

func (r Request) operation() string {
	return fmt.Sprintf("%s of %s", r.attributes.GetOperation(), r.attributes.GetResource().Resource)
}

// CoveredBy tells whether one of the webhook's rules takes the request. It needs no matchPolicy: pods and Deployments are served in one version.
func (r Request) CoveredBy(w Webhook) bool {
	return slices.ContainsFunc(w.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule, Attr: r.attributes}).Matches()
	})
}

// LeftOutBy says which selector or match condition keeps a webhook from being called, or
// returns "". That is not certain where a match condition errs, or reads the caller.
func (r Request) LeftOutBy(w Webhook) (why string, certain bool) {
	// We cannot evaluate what reads the caller, so that is taken to match.
	known := *w.MutatingWebhook
	known.MatchConditions = slices.DeleteFunc(slices.Clone(w.MatchConditions), func(c admissionv1.MatchCondition) bool {
		return strings.Contains(c.Expression, "userInfo") || strings.Contains(c.Expression, "authorizer")
	})
	known.FailurePolicy = new(admissionv1.Ignore)
	accessor := webhook.NewMutatingWebhookAccessor(w.Name, w.Configuration, &known)
	namespaces := namespace.Matcher{NamespaceLister: oneNamespace(r.namespaceLabels)}
	if matches, err := namespaces.MatchNamespaceSelector(accessor, r.attributes); err == nil && !matches {
		return fmt.Sprintf("the namespaceSelector of %s, %s, leaves out the namespace", w, text.Quote(metav1.FormatLabelSelector(w.NamespaceSelector))), true
	}
	if matches, err := new(object.Matcher).MatchObjectSelector(accessor, r.attributes); err == nil && !matches {
		return fmt.Sprintf("the objectSelector of %s, %s, leaves out the %s", w, text.Quote(metav1.FormatLabelSelector(w.ObjectSelector)), strings.ToLower(r.attributes.GetKind().Kind)), true
	}
	certain = len(known.MatchConditions) == len(w.MatchConditions)
	if len(known.MatchConditions) == 0 {
		return "", certain
	}
	versioned := &admission.VersionedAttributes{Attributes: r.attributes, VersionedKind: r.attributes.GetKind()}
	versioned.VersionedObject.Set(r.attributes.GetObject())
	if old := r.attributes.GetOldObject(); old != nil {
		versioned.VersionedOldObject.Set(old)
	}
	// A condition that errs here may read a default that only the API server fills in, so only a false one counts.
	result := accessor.GetCompiledMatcher(compiler()).Match(context.Background(), versioned, nil, nil)
	if result.FailedConditionName != "" {
		return fmt.Sprintf("match condition %s of %s is false", result.FailedConditionName, w), true
	}
	return "", certain && result.Matches
}

// mayCall tells that nothing is known to keep the webhook from being called.
func (r Request) mayCall(w Webhook) bool {
	if !r.CoveredBy(w) {
		return false
	}
	why, _ := r.LeftOutBy(w)
	return why == ""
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
