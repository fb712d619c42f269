package dryrun

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// A dry run that took this long has met a webhook that hangs. A canary then
// ties up one of the few workers of Kubernetes' ReplicaSet controller, so
// only one is made at a time. The webhook that hangs may not be the injector.
const hangingAfter = 3 * time.Second

// followWithCanaries makes the canaries that the dry run calls for.
func (p *Probe) followWithCanaries(ctx context.Context) {
	canaries := p.canariesAfter(p.Err)
	if len(canaries) == 0 {
		return
	}
	if p.took > hangingAfter {
		if !p.runner.slowCanary.TryLock() {
			p.Result.CanaryOmitted = true
			return
		}
		defer p.runner.slowCanary.Unlock()
	}
	p.Result.Canary, p.canaries = true, map[string]*canary{}
	p.useCanaries(ctx, canaries, p.Err)
	p.hashValues()
	p.count(v1alpha1.ProbeCanary, canaries...)
}

// canariesAfter names the requirements for which a canary must follow a dry run that ended in err.
func (p *Probe) canariesAfter(err error) (names []string) {
	switch {
	case p.Sent == nil || p.request.Purpose == model.ToVerify || p.request.DryRunOnly:
		return nil
	case apiclient.RefusedByRule(err):
		names = p.withOutcome(v1alpha1.TargetPod, view(p.Sent), cel.Violation)
		if len(names) == 0 { // any canary shows whether the rule is about the caller
			names = slices.DeleteFunc(p.request.Requirements(), func(name string) bool { return !p.requirements.IsActive(name) })
			return names[:min(1, len(names))]
		}
	case err == nil:
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(p.Result.Lacking)), func(name string) bool { return !p.servesControllersOnly(name) || !p.canaryStandsIn(name) })
	}
	if p.request.OfInjector() { // other injectors have checks of their own
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(p.request.Wants, name) })
	}
	return names
}

func (p *Probe) servesControllersOnly(requirement string) bool {
	return p.requirements.Get(requirement).Spec().Injector.Probe == v1alpha1.ProbeCanary
}

// canaryStandsIn is false for a pod that the injector's webhook leaves out, though it may well serve a canary.
func (p *Probe) canaryStandsIn(requirement string) bool {
	r, ours := p.requirements.Get(requirement), p.runner.Cache.Namespace(p.runner.Canaries.namespace)
	if ours == nil {
		return true
	}
	canary := podOf(&canarySet(r, ours.Name, optIn(r, p.Sent, p.request.Namespace), "").Spec.Template, ours.Name)
	labels := maps.Collect(p.request.Namespace.Labels.All())
	// An earlier webhook may add the label that the injector's selects by.
	return diagnose.CanaryStandsFor(r.Spec().Injector, p.runner.Webhooks.All(), diagnose.Creating(canary, maps.Collect(ours.Labels.All())),
		diagnose.Creating(p.Sent, labels), diagnose.Creating(cmp.Or(p.Admitted, p.Sent), labels))
}

// useCanaries finds out from canaries what the pod would gain, after a dry run
// that came back uninjected or, with a refusal, did not come back at all.
func (p *Probe) useCanaries(ctx context.Context, names []string, refusal error) {
	// expected gets all that the canaries gained. resent gets only what a dry run cannot, or its injector would add it twice.
	expected, resent := p.Sent.DeepCopy(), p.Sent.DeepCopy()
	var made *canary
	// The canaries of these could not ask for a sidecar.
	var couldNotAsk []string
	for _, name := range names {
		r := p.requirements.Get(name)
		var err error
		made, err = p.runner.Canaries.get(ctx, r, p.request, p.Sent, p.runner.Services.Get(r).Since)
		if err != nil {
			p.canaryFailed(err, refusal)
			return
		}
		if refusal == nil || p.canaryStandsIn(name) {
			made.graft(expected)
			if p.servesControllersOnly(name) {
				made.graft(resent)
			}
		}
		if !made.gained(r) && !p.runner.Canaries.asks(r, made, p.request.Namespace) {
			couldNotAsk = append(couldNotAsk, name)
		}
		p.Result.Ended, p.canaries[name] = made.seen, made
		p.Result.CanaryBorrowed = p.Result.CanaryBorrowed || made.began.Before(p.Result.Began) || !made.asksAs(optIn(r, p.Sent, p.request.Namespace))
	}
	if refusal != nil {
		p.judgePod(expected)
		switch {
		case slices.ContainsFunc(couldNotAsk, p.Result.Lacks):
			p.Result.Detail += "; and a canary cannot ask as this pod does, which is through its namespace or its ServiceAccount"
			fallthrough
		case !p.aboutCaller(ctx, refusal, made):
			// The refusal stands, and may be the injector's own. So a canary without the sidecar shows no outage.
			clear(p.Result.Lacking)
			return
		}
		p.Result.Outcome = model.Admitted
	}
	// The sidecars must pass Pod Security and quota in the workload's own namespace.
	if equality.Semantic.DeepEqual(resent.Spec, p.Sent.Spec) {
		return
	}
	if err := p.admit(ctx, resent); err != nil && !sameRefusal(err, refusal, resent) {
		p.judgePod(expected)
		clear(p.Result.Lacking)
		p.fail(err)
	}
}

func (p *Probe) canaryFailed(err, refusal error) {
	switch {
	case refusal == nil:
		p.fail(err)
		// It is a pod of ours, so its refusal says nothing of real ones either.
		p.Result.ByRule = p.Result.Outcome == model.Refused
		if p.Result.ByRule {
			clear(p.Result.Present)
			clear(p.Result.Lacking)
		}
	case errors.As(err, new(canaryRefusedError)) && strings.HasSuffix(refusal.Error(), strings.TrimPrefix(err.Error(), canaryRefusedPrefix)):
		// One rule refuses both, and is quoted already.
	default:
		p.Result.Detail += "; and " + err.Error()
		if !apiclient.Refused(err) && !errors.As(err, new(canaryRefusedError)) {
			p.Result.Outcome = model.Failed // the next canary may yet show that the rule is about the caller
		}
	}
}

// aboutCaller tells whether a refusal can be disregarded: Kubernetes' controller
// has created the canary's pod, and our dry run of that pod meets the same refusal.
func (p *Probe) aboutCaller(ctx context.Context, refusal error, made *canary) bool {
	_, ours := Create(ctx, p.runner.Client, made.sent)
	if ours != nil && !apiclient.Refused(ours) {
		p.fail(ours)
	}
	return sameRefusal(refusal, ours, p.Sent, made.sent)
}
