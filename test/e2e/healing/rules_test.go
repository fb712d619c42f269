package healing

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// here is a match condition for this namespace alone.
func (s *scene) here() string { return fmt.Sprintf("request.namespace == %q", s.Name) }

// everywhere is one for a rule of the whole cluster. It takes in this spec's canaries, and no other spec's pods.
func (s *scene) everywhere() string {
	return fmt.Sprintf("%s || has(object.metadata.annotations) && %q in object.metadata.annotations", s.here(), s.Key)
}

// houseRule is the name of the spec's policy or webhook.
func (s *scene) houseRule() string { return "house." + s.Name + ".example.com" }

func onCreate(resource string) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
	}
}

// validatingPolicy denies the pods in scope for which an expression is false, once the API server has loaded it.
func (s *scene) validatingPolicy(scope, expression string) {
	GinkgoHelper()
	meta := metav1.ObjectMeta{Name: s.houseRule()}
	env.CreateForSpec(s.ctx, &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: onCreate("pods")}}},
		MatchConditions:  []registrationv1.MatchCondition{{Name: "scope", Expression: scope}},
		Validations:      []registrationv1.Validation{{Expression: expression, Message: "not in this house"}},
	}})
	env.CreateForSpec(s.ctx, &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}})
}

// validatingWebhook denies the requests in scope for which deny has a status, once the API server has loaded it.
func (s *scene) validatingWebhook(resource, scope string, deny func(*admissionv1.AdmissionRequest) *metav1.Status) {
	GinkgoHelper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
			http.Error(w, "expected an AdmissionReview", http.StatusBadRequest)
			return
		}
		denial := deny(review.Request)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: denial == nil, Result: denial}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) //nolint:errchkjson // a broken answer fails the spec
	}))
	DeferCleanup(server.Close)
	env.CreateForSpec(s.ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.houseRule()},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: s.houseRule(), AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			MatchConditions: []registrationv1.MatchCondition{{Name: "scope", Expression: scope}},
			Rules:           []registrationv1.RuleWithOperations{onCreate(resource)},
		}},
	})
}
