// Package diagnose says why a pod came back without its sidecar, and what to do
// about that. It is pure, and claims no more than it is shown.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Evidence is all that is known of one probe that did not get the sidecar.
type Evidence struct {
	Now      time.Time
	Injector v1alpha1.Injector
	Service  model.Service
	// Configurations are all of the cluster's. They say nothing unless Readable.
	Configurations []*admissionv1.MutatingWebhookConfiguration
	Readable       bool

	Request Request
	Took    time.Duration
	// CallError is the API server's, where a webhook that fails closed could not be called.
	CallError string
	// Missing names what the pod lacks, and Gained the containers that it got and that nothing else explains.
	Missing, Gained []string
	// Handshake returns why a webhook's certificate does not verify. It returns nil if it could not be tried.
	Handshake func(Webhook) error
}

// Diagnose returns the first cause that the evidence shows. Its message names no
// workload, so that it stays the same while workloads take turns.
func Diagnose(e Evidence) model.Diagnosis {
	if d, down := ofService(e.Injector.Service, e.Service); down {
		return d
	}
	var called []Webhook
	if e.Readable {
		var d model.Diagnosis
		if called, d = e.match(); len(called) == 0 {
			return d
		}
	}
	for _, test := range []func([]Webhook) (model.Diagnosis, bool){e.expired, e.timedOut, e.unverified, e.wrongName} {
		if d, found := test(called); found {
			return d
		}
	}
	return e.skipped(called)
}

func because(cause v1alpha1.Cause, format string, args ...any) model.Diagnosis {
	return model.Diagnosis{Cause: cause, Message: text.Clip(fmt.Sprintf(format, args...), 1200)}
}

// ofService is what a Service shows by itself.
func ofService(ref *v1alpha1.ServiceReference, service model.Service) (d model.Diagnosis, down bool) {
	switch {
	case ref == nil:
	case service.Missing:
		return because(v1alpha1.CauseNoEndpoints, "Service %s/%s does not exist. Install the injector, or correct spec.injector.service.", ref.Namespace, ref.Name), true
	case service.NoEndpoints:
		return because(v1alpha1.CauseNoEndpoints, "Service %s/%s has no ready endpoints. Find out why the injector's pods are not ready.", ref.Namespace, ref.Name), true
	}
	return d, false
}

// identified tells whether the webhooks that Webhooks finds are known to be the injector's.
func (e Evidence) identified() bool {
	return e.Readable && identifies(e.Injector)
}

func identifies(injector v1alpha1.Injector) bool {
	return injector.Service != nil || injector.WebhookConfiguration != ""
}

// match returns the webhooks that may have been called or, if there are none, why not.
func (e Evidence) match() (called []Webhook, d model.Diagnosis) {
	hooks := Webhooks(e.Injector, e.Configurations)
	if !e.identified() {
		hooks = AllWebhooks(e.Configurations)
	}
	covering := slices.DeleteFunc(slices.Clone(hooks), func(w Webhook) bool { return !e.Request.CoveredBy(w) })
	switch {
	case len(covering) > 0:
	case !e.identified():
		return nil, because(v1alpha1.CauseWebhookMissing, "No MutatingWebhookConfiguration has a rule for %s. Install the injector's webhook configuration again.", e.Request.operation())
	case len(hooks) > 0:
		return nil, because(v1alpha1.CauseNotMatched, "The rules of %s leave out %s. Restore its rules.", hooks[0], e.Request.operation())
	case e.Injector.WebhookConfiguration != "":
		return nil, because(v1alpha1.CauseWebhookMissing,
			"MutatingWebhookConfiguration %s does not exist, or has no webhook. Install it again, or correct spec.injector.webhookConfiguration.", e.Injector.WebhookConfiguration)
	default:
		service := e.Injector.Service
		return nil, because(v1alpha1.CauseWebhookMissing,
			"No MutatingWebhookConfiguration leads to Service %s/%s. Install it again or, if the webhook is called by URL, set spec.injector.webhookConfiguration.", service.Namespace, service.Name)
	}
	var reasons []string
	for _, w := range covering {
		if why, _ := e.Request.LeftOutBy(w); why != "" {
			reasons = append(reasons, why)
		} else {
			called = append(called, w)
		}
	}
	return called, because(v1alpha1.CauseNotMatched, "No webhook is called: %s. Correct the webhook, or the labels that it reads. If the pod needs no sidecar, narrow the requirement.",
		strings.Join(reasons[:min(len(reasons), 4)], "; "))
}

func (e Evidence) expired(called []Webhook) (model.Diagnosis, bool) {
	for _, w := range called {
		if end := w.expiry(); e.identified() && !end.IsZero() && end.Before(e.Now) {
			return because(v1alpha1.CauseCertificateInvalid, "The caBundle of %s expired at %s. Renew the injector's certificate and the caBundle.", w, end.UTC().Format(time.RFC3339)), true
		}
	}
	return model.Diagnosis{}, false
}

func (e Evidence) timedOut(called []Webhook) (model.Diagnosis, bool) {
	const next = "Check the injector's load, and that firewalls and NetworkPolicies let the API server reach it."
	for _, w := range called {
		if timeout := w.Timeout(); e.Took >= timeout {
			return because(v1alpha1.CauseTimedOut, "The dry run took %s, the whole timeout of %s. %s", timeout, w, next), true
		}
	}
	return model.Diagnosis{}, false
}

func (e Evidence) wrongName([]Webhook) (model.Diagnosis, bool) {
	return because(v1alpha1.CauseWrongName, "The pod gains container %s, but not %s. If that is the sidecar, correct the name in the requirement. If it is another injector's, read this injector's log.",
		text.List(e.Gained), text.List(e.Missing)), len(e.Gained) > 0 && e.CallError == ""
}

func (e Evidence) unverified(called []Webhook) (model.Diagnosis, bool) {
	if !e.identified() || e.Handshake == nil {
		return model.Diagnosis{}, false
	}
	for _, w := range called {
		if err := e.Handshake(w); err != nil {
			return because(v1alpha1.CauseCertificateInvalid, "The certificate of %s does not verify against its caBundle: %s. Put the CA that signed it into the caBundle, or have the injector issue a new certificate.",
				w, text.Quote(err.Error())), true
		}
	}
	return model.Diagnosis{}, false
}

func (e Evidence) skipped(called []Webhook) model.Diagnosis {
	switch {
	case e.CallError != "":
		return because(v1alpha1.CauseSkipped, "A webhook cannot be called: %s. Check that it is running.", text.Quote(e.CallError))
	case e.identified():
		return because(v1alpha1.CauseSkipped, "The API server probably called %s, which added nothing or failed. Read the injector's log; if that shows no call, the API server's log says why.", called[0])
	case e.Readable:
		return because(v1alpha1.CauseSkipped, "The injector added nothing, or was not reached; its log may say which. Set spec.injector.service or spec.injector.webhookConfiguration to learn more.")
	}
	return because(v1alpha1.CauseSkipped, "The injector added nothing, or was not reached; its log may say which. Let the controller list and watch MutatingWebhookConfigurations to learn more.")
}

var intermittent = map[model.Contradiction]string{
	model.NoContradiction: "The injector injects some pods and not others. Check each of its replicas.",
	model.PodsUninjected:  "Probes get the sidecar, but a real pod was just created without it. " + model.ContradictionNextStep,
	model.PodsRefused:     "Probes get the sidecar, but real pods are refused because they lack it. " + model.ContradictionNextStep,
}

// OfInjector says why an injector is not available. It has no cause unless that is known.
func OfInjector(spec v1alpha1.Injector, i model.Injector) model.Diagnosis {
	switch d, down := ofService(spec.Service, i.Service); {
	case down && i.Down():
		return d
	case i.Intermittent:
		return model.Diagnosis{Cause: v1alpha1.CauseIntermittent, Message: intermittent[i.Contradiction]}
	case !i.NotInjecting, i.Forbidden:
		return model.Diagnosis{}
	case i.ByRule:
		return because(v1alpha1.CauseSkipped,
			"Canaries do not get the sidecar. The injector is down, or does not serve the controller's namespace. Dry runs cannot tell, since they are refused: %s.", text.Quote(i.Detail))
	}
	d := cmp.Or(i.Diagnosis, because(v1alpha1.CauseSkipped, "The injector is down, or skips the workloads that were tried; its log may say which."))
	d.Message = "New pods would not get the sidecar. " + d.Message
	return d
}
