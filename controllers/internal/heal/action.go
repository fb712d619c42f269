package heal

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

// The bounds of a report.
const (
	maxAttempts = 10
	maxVictims  = 50
)

// WithAttempt returns the record with one more attempt, for a workload with this template.
func WithAttempt(record v1alpha1.HealingRecord, attempt v1alpha1.HealingAttempt, templateHash string) v1alpha1.HealingRecord {
	kept := record.Attempts[max(0, len(record.Attempts)-maxAttempts+1):]
	record.Attempts, record.TemplateHash = append(slices.Clone(kept), attempt), templateHash
	return record
}

// Narrowed returns an eviction as it stands if only its first n pods were evicted.
func Narrowed(attempt v1alpha1.HealingAttempt, n int) v1alpha1.HealingAttempt {
	spared := int32(len(attempt.Pods) - n)
	attempt.Pods = attempt.Pods[:n]
	attempt.DisruptedPods -= spared
	attempt.ExpectedAvailable -= spared
	attempt.RemainingViolators += spared
	return attempt
}

func (p *planner) newAttempt(action v1alpha1.HealingAction) v1alpha1.HealingAttempt {
	attempt := v1alpha1.HealingAttempt{Action: action, StartedAt: metav1.NewTime(p.Now.Truncate(time.Second)), Outcome: v1alpha1.OutcomePending}
	for _, r := range p.requirements() {
		attempt.Requirements = append(attempt.Requirements, r.Name)
	}
	if !p.violators[0].violations[0].Missing() {
		attempt.ImagesHash = p.imagesHash(attempt.Requirements)
	}
	return attempt
}

func (s *Situation) imagesHash(requirements []string) string {
	hash := sha256.New()
	for _, name := range requirements {
		_, _ = fmt.Fprintln(hash, name, s.Images[name]) // maps print in key order
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

func (p *planner) evict(victims []*compliance.Pod) verdict {
	if !p.MayEvict {
		return p.forbidden("evict pods")
	}
	attempt := p.newAttempt(v1alpha1.HealingEvict)
	by, held := p.turn(&attempt, 1)
	if by == nil {
		return held
	}
	for _, pod := range victims[:min(len(victims), maxVictims, max(1, int(p.Pace[by.Name].Pods)))] {
		attempt.Pods = append(attempt.Pods, v1alpha1.PodReference{Name: pod.Name, UID: pod.UID})
		attempt.DisruptedPods++
	}
	violators, available := p.progress(&attempt)
	attempt.RemainingViolators = int32(len(violators)) - attempt.DisruptedPods
	attempt.ExpectedAvailable = available + attempt.DisruptedPods
	return p.act(attempt, by)
}

func (p *planner) restart(action v1alpha1.HealingAction) verdict {
	if v := p.triage.protectedFromRestart(); v.holds() {
		return v
	}
	if !p.MayRestart {
		return p.forbidden("patch " + p.String())
	}
	for _, pod := range p.Pods {
		if !pod.Terminating && p.lost(pod) != "" {
			return p.wouldLose(pod)
		}
	}
	if rebuff := p.Rejections[action]; p.Now.Before(rebuff.Until) {
		p.d.requeueAt(rebuff.Until)
		return because(v1alpha1.ReasonCannotRestart, "The API server refused the restart: %s. Remove that obstacle; it is tried again in a while.", text.Quote(rebuff.Message))
	}
	attempt := p.newAttempt(action)
	attempt.DisruptedPods = p.count(func(*compliance.Pod) bool { return true })
	by, held := p.turn(&attempt, attempt.DisruptedPods)
	if by == nil {
		return held
	}
	return p.act(attempt, by)
}

// turn finds a requirement of the chosen mode whose pace admits so many pods.
func (p *planner) turn(attempt *v1alpha1.HealingAttempt, pods int32) (*model.Requirement, verdict) {
	mode := p.mode()
	var held verdict
	var waitsFor []string
	for _, r := range p.requirements() {
		limit, limits := p.Pace[r.Name], r.Spec().Remediation
		switch {
		case r.Mode() != mode:
			continue
		case attempt.ImagesHash != "" && limit.Urgent:
			held = because(v1alpha1.ReasonRateLimited, "SidecarRequirement %s heals missing sidecars before outdated ones. This workload's turn will come.", r.Name)
		case !limit.Slot:
			held = because(v1alpha1.ReasonRateLimited,
				"SidecarRequirement %s is healing as many workloads as it may at once. This one's turn will come; raise remediation.maxConcurrentWorkloads (%d) to go faster.", r.Name, limits.MaxConcurrentWorkloads)
		case !limit.Admits(pods):
			p.d.requeueAt(limit.MoreAt)
			held = because(v1alpha1.ReasonRateLimited,
				"SidecarRequirement %s has disrupted as many pods as it may in a minute. This workload's turn will come; raise remediation.maxPodsPerMinute (%d) to go faster.", r.Name, limits.MaxPodsPerMinute)
		default:
			return r, verdict{}
		}
		waitsFor = append(waitsFor, r.Name)
	}
	p.waitFor(waitsFor...)
	p.d.requeueAt(p.Now.Add(turnRecheck))
	return nil, held
}

func (p *planner) waitFor(requirements ...string) {
	p.d.WaitsFor, p.d.Urgent = append(p.d.WaitsFor, requirements...), p.d.Urgent || p.violators[0].violations[0].Missing()
}

// awaitProbe keeps a missing sidecar's place in the queue, or an outdated one with a quicker probe would overtake it.
func (p *planner) awaitProbe() verdict {
	for _, v := range p.violators {
		for _, f := range v.violations {
			if f.Missing() {
				p.d.WaitsFor, p.d.Urgent = addName(p.d.WaitsFor, f.Requirement.Name), true
			}
		}
	}
	return awaiting
}

// act is the only place that makes an Action, and it makes none without fresh evidence.
func (p *planner) act(attempt v1alpha1.HealingAttempt, by *model.Requirement) verdict {
	if !p.evidence.Fresh(p.Now.Add(-p.Grace)) {
		p.d.Renew = append(p.d.Renew, p.question.Key())
		return p.awaitProbe()
	}
	p.d.Action = &Action{Attempt: attempt, By: by, Evidence: p.question.Key()}
	return p.underWay(&attempt)
}
