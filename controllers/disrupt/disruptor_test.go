package disrupt_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/disrupt"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestAnEvictionThatIsRefusedWith429(t *testing.T) {
	const budget = `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"TooManyRequests","code":429,"details":{"retryAfterSeconds":10,"causes":[{"reason":"DisruptionBudget"}]}}`
	for name, c := range map[string]struct {
		retryAfter, contentType, body string
		wait                          time.Duration
	}{
		"waits as long as flow control asks": {"7", "text/plain", "Too many requests, please try again later.", 7 * time.Second},
		"waits a second if it does not say":  {"", "text/plain", "Too many requests, please try again later.", time.Second},
		"is an error where a budget refuses": {"10", "application/json", budget, 0},
	} {
		t.Run(name, func(t *testing.T) {
			requests := 0
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requests++
				w.Header().Set("Retry-After", c.retryAfter)
				w.Header().Set("Content-Type", c.contentType)
				w.WriteHeader(http.StatusTooManyRequests)
				_, _ = w.Write([]byte(c.body))
			}))
			disruptor := disrupt.Disruptor{Policy: policyv1.NewForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()}
			applied := disruptor.Apply(t.Context(), &model.Workload{Ref: model.Ref{Namespace: "shop"}},
				&v1alpha1.HealingAttempt{Action: v1alpha1.HealingEvict, Pods: []v1alpha1.PodReference{{Name: "a"}, {Name: "b"}}})
			server.Close()
			if requests != 1 || applied.RetryAfter != c.wait || (applied.Error == nil) != (c.wait > 0) || applied.Count > 0 || applied.Uncertain {
				t.Errorf("%d requests gave %+v, want one and a wait of %s", requests, applied, c.wait)
			}
		})
	}
}

// slowServer accepts each request after so long.
type slowServer time.Duration

func (s slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	select {
	case <-time.After(time.Duration(s)):
		return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func TestASlowGroupEndsBeforeAnEvictionIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		defer cancel()
		config := &rest.Config{Host: "http://localhost", QPS: -1, Transport: slowServer(1500 * time.Millisecond)}
		disruptor := disrupt.Disruptor{Policy: policyv1.NewForConfigOrDie(config).RESTClient()}
		applied := disruptor.Apply(ctx, &model.Workload{Ref: model.Ref{Namespace: "shop"}},
			&v1alpha1.HealingAttempt{Action: v1alpha1.HealingEvict, Pods: slices.Repeat([]v1alpha1.PodReference{{Name: "a"}}, 6)})
		if want := (model.Applied{Count: 4}); applied != want {
			t.Errorf("got %+v, want %+v", applied, want)
		}
	})
}
