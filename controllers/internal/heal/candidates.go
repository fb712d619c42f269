package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

const karpenterDoNotDisrupt = "karpenter.sh/do-not-disrupt"

// candidate is a direct owner with violators that may be healed, or a Deployment to reinject.
type candidate struct {
	question  model.ProbeRequest
	violators []violator
}

// violator holds the violations that may be acted on. Its pod is nil where the Deployment itself violates.
type violator struct {
	*compliance.Pod
	violations []compliance.Violation
}

// triage sorts violators into candidates, and those left alone whatever a probe would show.
type triage struct {
	*compliance.Workload
	now        time.Time
	candidates []candidate
	left       []verdict
	// reportOnly counts only where no requirement authorises anything.
	reportOnly verdict
	authorised bool
	requeueAt  time.Time
}

func newTriage(a *compliance.Workload, now time.Time) *triage {
	t := &triage{Workload: a, now: now}
	if violations := t.actionable(a.Violations, nil); len(violations) > 0 {
		t.add(a.Root, true, []violator{{violations: violations}})
	}
	for _, set := range a.Sets {
		var violators []violator
		for _, pod := range a.Pods {
			if pod.Owner != set.Owner {
				continue
			}
			if violations := t.actionable(pod.Violations, pod); len(violations) > 0 {
				violators = append(violators, violator{pod, violations})
			}
		}
		if len(violators) > 0 {
			t.add(set.Owner, false, violators)
		}
	}
	if !t.authorised && t.reportOnly.holds() {
		t.left = append(t.left, t.reportOnly)
	}
	return t
}

func (t *triage) leave(v verdict) {
	if !slices.ContainsFunc(t.left, func(known verdict) bool { return known.reason == v.reason }) {
		t.left = append(t.left, v)
	}
}

func (t *triage) actionable(violations []compliance.Violation, pod *compliance.Pod) (kept []compliance.Violation) {
	for _, f := range violations {
		if v := t.unauthorised(f); v.holds() {
			if !t.reportOnly.holds() {
				t.reportOnly = v
			}
			continue
		}
		t.authorised = true
		if v := t.untouchable(pod); v.holds() {
			t.leave(v)
			return nil
		}
		if f.AskedLater && f.Requirement.Spec().Remediation.OnOptInChange != v1alpha1.OptInChangeHeal {
			t.leave(because(v1alpha1.ReasonOptInChanged,
				"%s began to ask for the sidecar only after it was admitted, and a change of opt-in restarts nothing. Restart the workload when it suits you, or set remediation.onOptInChange to Heal in SidecarRequirement %s.",
				t.subject(pod), f.Requirement.Name))
			continue
		}
		kept = append(kept, f)
	}
	return kept
}

func (t *triage) subject(pod *compliance.Pod) string {
	if pod == nil {
		return t.String()
	}
	return "Pod " + pod.Name
}

func (t *triage) unauthorised(f compliance.Violation) verdict {
	switch r := f.Requirement; {
	case r.Suspended:
		return because(v1alpha1.ReasonReportOnly,
			"SidecarRequirement %s heals nothing while its latest edit cannot be used. See its Ready condition, and correct it.", r.Name)
	case r.Mode() == v1alpha1.ModeReport:
		return because(v1alpha1.ReasonReportOnly,
			"SidecarRequirement %s only reports. Replace the pods once the injector works, or set its remediation.mode to Auto.", r.Name)
	case !f.Missing() && r.Spec().Remediation.OnOutdated != v1alpha1.OutdatedHeal:
		return because(v1alpha1.ReasonReportOnly,
			"SidecarRequirement %s only reports outdated sidecars. Restart the workload, or set its remediation.onOutdated to Heal.", r.Name)
	}
	return verdict{}
}

// untouchable says why a pod, or with nil the workload as a whole, is never disrupted.
func (t *triage) untouchable(pod *compliance.Pod) verdict {
	switch {
	case pod == nil:
		return t.protectedFromRestart()
	case pod.Controller == nil:
		return because(v1alpha1.ReasonNoController,
			"Pod %s has no controller, so nothing would recreate it. Delete it and create it again once the injector works.", pod.Name)
	case pod.Stranded && !pod.Unreachable: // such a node has a taint too, which is not the cause
		return because(v1alpha1.ReasonNoController,
			"%s would not recreate pod %s, since it does not tolerate a taint of node %s. Remove the taint or tolerate it.", t, pod.Name, pod.Node)
	case pod.Owner == nil:
		return because(v1alpha1.ReasonUnknownController,
			"Pod %s is owned by %s %s, which is not known to recreate it. Replace the pod through that owner once the injector works.",
			pod.Name, pod.Controller.GroupKind, pod.Controller.Name)
	case !pod.Owner.Traits().Recreates:
		return because(v1alpha1.ReasonJobPod,
			"Pod %s belongs to Job %s, which an eviction could fail or make repeat its work. Let it finish, or run the Job again once the injector works.", pod.Name, pod.Owner.Name)
	case pod.Unreachable:
		return because(v1alpha1.ReasonProtected,
			"Pod %s is on node %s, which is unreachable, so it may still be running. It is healed once the node returns or is removed.", pod.Name, pod.Node)
	}
	return t.protected(pod)
}

// protectedFromRestart looks at every pod, since a restart replaces them all.
func (t *triage) protectedFromRestart() verdict {
	for _, pod := range t.Pods {
		if v := t.untouchable(pod); v.holds() && !pod.Terminating {
			return v
		}
	}
	return t.protected(nil)
}

func (t *triage) protected(pod *compliance.Pod) verdict {
	marked := func(labels, annotations cel.Pairs) bool {
		return labels.Get(v1alpha1.AnnotationDoNotHeal) == "true" || annotations.Get(v1alpha1.AnnotationDoNotHeal) == "true"
	}
	var carrier string
	key := v1alpha1.AnnotationDoNotHeal
	switch {
	case marked(t.Namespace.Labels, t.Namespace.Annotations):
		carrier = "Namespace " + t.Ref.Namespace
	case t.Root != nil && t.Root.Protected:
		carrier = t.String()
	case pod == nil:
		return verdict{}
	case pod.Owner.Protected:
		carrier = pod.Owner.String()
	case marked(pod.View.Labels, pod.View.Annotations):
		carrier = "Pod " + pod.Name
	case t.karpenterProtects(pod):
		carrier, key = "Pod "+pod.Name, karpenterDoNotDisrupt
	default:
		return verdict{}
	}
	return because(v1alpha1.ReasonProtected, "%s carries %s. Remove it to allow healing, or replace the pods yourself.", carrier, key)
}

// karpenterProtects reads the annotation as Karpenter does: "true", or a duration from the pod's start.
func (t *triage) karpenterProtects(pod *compliance.Pod) bool {
	value := pod.View.Annotations.Get(karpenterDoNotDisrupt)
	duration, err := time.ParseDuration(value)
	if err != nil || duration <= 0 {
		return value == "true"
	}
	if pod.Started == 0 {
		return true
	}
	until := pod.Started.Time().Add(duration)
	if !t.now.Before(until) {
		return false
	}
	t.requeueAt = model.Sooner(t.requeueAt, until)
	return true
}

func (t *triage) add(owner *model.Owner, reinject bool, violators []violator) {
	if owner.Template == nil {
		t.leave(because(v1alpha1.ReasonRolloutInProgress, "%s is scaled to zero and is removing %s. Nothing needs to be done.", owner, text.Count(len(violators), "pod")))
		return
	}
	q := model.ProbeRequest{Purpose: model.ToHeal, Workload: t.Ref, Owner: owner, Namespace: t.Namespace, Reinject: reinject, Needs: t.Deniers(owner)}
	for _, v := range violators {
		for _, f := range v.violations {
			q.Wants = addName(q.Wants, f.Requirement.Name)
		}
		if v.Pod == nil {
			continue
		}
		q.After = model.Later(q.After, v.Created.Time())
		// It must not lose a sidecar that it has now.
		for _, has := range v.Verdicts {
			if has.Outcome == cel.Compliant && needsInjection(t.TemplateVerdicts(owner), has.Requirement) {
				q.Needs = addName(q.Needs, has.Requirement)
			}
		}
	}
	t.candidates = append(t.candidates, candidate{q, violators})
}

func needsInjection(verdicts []model.NamedVerdict, requirement string) bool {
	return slices.ContainsFunc(verdicts, func(v model.NamedVerdict) bool {
		return v.Requirement == requirement && v.Outcome == cel.Violation
	})
}

// addName keeps a list sorted and free of repeats.
func addName(names []string, name string) []string {
	if i, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, i, name)
	}
	return names
}
