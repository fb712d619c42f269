package apiclient

import (
	"errors"
	"regexp"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// The API server gives one status code to many causes, and a webhook chooses
// its own. So these go by its words, and no other package does.

// Denied tells an authoriser's refusal from that of admission.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) && says(err, " cannot ") && says(err, " in API group ")
}

// WebhookUnreachable tells that a webhook that fails closed could not be called.
func WebhookUnreachable(err error) bool { return says(err, "failed calling webhook") }

// RefusedByRule tells that an admission policy or a webhook refused the request.
func RefusedByRule(err error) bool {
	return says(err, "denied the request") || says(err, "denied request")
}

// Refused tells that admission or validation refused the request, or an authoriser did.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) || RefusedByRule(err)
}

// InvalidFields returns what the API server's own validation found wrong with an object, or "".
func InvalidFields(err error) string {
	if !apierrors.IsInvalid(err) || RefusedByRule(err) {
		return ""
	}
	_, fields, _ := strings.Cut(err.Error(), " is invalid: ")
	return fields
}

// Stale tells that a write was based on a cache that is behind.
func Stale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// NotStored tells that an error proves that a write did not take effect.
func NotStored(err error) bool {
	var status apierrors.APIStatus
	return RefusedByRule(err) || WebhookUnreachable(err) ||
		errors.As(err, &status) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err) && status.Status().Code < 500
}

// Passing tells that a write was not stored for a cause that is gone by the next try.
func Passing(err error) bool {
	return !RefusedByRule(err) && !WebhookUnreachable(err) && (apierrors.IsConflict(err) || apierrors.IsNotFound(err))
}

// Throttled returns how long the API server's flow control has asked to wait, or zero if the error is not its refusal.
func Throttled(err error) time.Duration {
	if !apierrors.IsTooManyRequests(err) || RefusedByRule(err) || apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
		return 0
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return time.Duration(max(1, seconds)) * time.Second
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// RetryLimiter paces a controller's retries after errors. The default grows to
// 16 minutes, which would outlast the outage that caused them.
func RetryLimiter[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](50*time.Millisecond, 10*time.Second)
}

// NoServiceAccount tells that a pod was refused since its ServiceAccount does not exist.
func NoServiceAccount(err error) bool { return says(err, "error looking up service account") }

var refuser = regexp.MustCompile(`webhook "[\w.-]+"|ValidatingAdmissionPolicy '[\w.-]+'|quota: [\w.-]+|PodSecurity "[\w.:-]+"|service account [\w./-]+`)

// Refuser names the webhook, policy, quota or account that an error's text blames, or is empty.
// Unlike the rest of that text, it quotes nothing of the pod.
func Refuser(message string) string { return refuser.FindString(message) }
