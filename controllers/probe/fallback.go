package probe

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// canariesAfter names the requirements for which a canary must follow a dry run that ended in err.
func (p *run) canariesAfter(err error) (names []string) {
	switch {
	case p.pod == nil || p.Canaries == nil || p.request.Purpose == model.ToVerify || p.request.DryRunOnly:
		return nil
	case apiclient.RefusedByRule(err):
		names = p.withOutcome(v1alpha1.TargetPod, view(p.pod), cel.Violation)
		if len(names) == 0 { // any canary shows whether the rule is about the caller
			names = slices.DeleteFunc(p.request.Requirements(), func(name string) bool { return !p.requirements.IsActive(name) })
			return names[:min(1, len(names))]
		}
	case err == nil:
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(p.result.Lacking)), func(name string) bool { return !p.servesControllersOnly(name) })
	}
	if p.request.Purpose == model.ToCheck { // other injectors have checks of their own
		names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(p.request.Wants, name) })
	}
	return names
}

func (p *run) servesControllersOnly(requirement string) bool {
	return p.requirements.Get(requirement).Spec().Injector.Probe == v1alpha1.ProbeCanary
}

// useCanaries finds out from canaries what the pod would gain, after a dry run
// that came back uninjected or, with a refusal, did not come back at all.
func (p *run) useCanaries(ctx context.Context, names []string, refusal error) {
	// The injectors of expected's other sidecars serve a dry run, and would add them a second time.
	expected, resent := p.pod.DeepCopy(), p.pod.DeepCopy()
	var made *canary
	// The canaries of these could not ask for a sidecar.
	var silent []string
	for _, name := range names {
		r := p.requirements.Get(name)
		var err error
		if made, err = p.Canaries.get(ctx, r, p.request, p.pod, p.Services.Get(r).Since); err != nil {
			p.canaryFailed(err, refusal)
			return
		}
		if made.graft(expected); p.servesControllersOnly(name) {
			made.graft(resent)
		}
		if !made.gained(r) && !p.Canaries.asks(r, made, p.request.Namespace) {
			silent = append(silent, name)
		}
		p.result.Ended = made.seen
	}
	if refusal != nil {
		p.judgePod(expected)
		switch {
		case slices.ContainsFunc(silent, p.result.Lacks):
			p.result.Detail += "; and a canary cannot ask as this pod does, which is through its namespace or its ServiceAccount"
			fallthrough
		case !p.aboutCaller(ctx, refusal, made):
			// The refusal stands, and may be the injector's own. So a canary without the sidecar shows no outage.
			clear(p.result.Lacking)
			return
		}
		p.result.Outcome = model.Admitted
	}
	// The sidecars must pass Pod Security and quota in the workload's own namespace.
	if equality.Semantic.DeepEqual(resent.Spec, p.pod.Spec) {
		return
	}
	if err := p.admit(ctx, resent); err != nil && !sameRefusal(err, refusal, resent) {
		p.judgePod(expected)
		clear(p.result.Lacking)
		p.fail(err)
	}
}

func (p *run) canaryFailed(err, refusal error) {
	switch {
	case refusal == nil:
		p.fail(err)
		// It is a pod of ours, so its refusal says nothing of real ones either.
		if p.result.ByRule = p.result.Outcome == model.Refused; p.result.ByRule {
			clear(p.result.Present)
			clear(p.result.Lacking)
		}
	case errors.As(err, new(canaryRefusedError)) && strings.HasSuffix(refusal.Error(), strings.TrimPrefix(err.Error(), canaryRefusedPrefix)):
		// One rule refuses both, and is quoted already.
	default:
		p.result.Detail += "; and " + err.Error()
		if !apiclient.Refused(err) && !errors.As(err, new(canaryRefusedError)) {
			p.result.Outcome = model.Failed // the next canary may yet show that the rule is about the caller
		}
	}
}

// aboutCaller tells whether a refusal can be disregarded: Kubernetes' controller
// has created the canary's pod, and our dry run of that pod meets the same refusal.
func (p *run) aboutCaller(ctx context.Context, refusal error, made *canary) bool {
	_, ours := dryRun(ctx, p.Client, made.sent)
	if ours != nil && !apiclient.Refused(ours) {
		p.fail(ours)
	}
	return sameRefusal(refusal, ours, p.pod, made.sent)
}
