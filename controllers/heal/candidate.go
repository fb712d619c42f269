package heal

import (
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// candidate is a direct owner with pods that violate, or a Deployment that itself does. It is all that a check is given.
type candidate struct {
	facts
	// owner is nil for a pod that stands alone.
	owner      *model.Owner
	reinject   bool
	violations []violation

	// probe is of its replacement, which should gain the sidecars of wants. probed also has those that it must keep.
	probe         model.ProbeResult
	wants, probed []string

	// Each of these is zero until the table that reads it is reached.
	flapping flapping
	closures closures
	// gains names the requirements whose sidecar a replacement gains, and stakes has those of them with a slow start.
	gains        []string
	stakes       []model.Stake
	choice       choice
	room         room
	shares       []string
	stakingSince time.Time
	pace         pace
}

// violation has no pod where the Deployment itself violates.
type violation struct {
	pod *compliance.Pod
	compliance.Violation
	mode v1alpha1.RemediationMode
}

func (v violation) outdated() bool { return !v.Missing() }

func (f *facts) candidates() (candidates []*candidate) {
	add := func(owner *model.Owner, reinject bool, violations []violation) {
		if len(violations) > 0 {
			candidates = append(candidates, &candidate{facts: *f, owner: owner, reinject: reinject, violations: violations})
		}
	}
	var ofDeployment []violation
	for _, v := range f.Violations {
		ofDeployment = append(ofDeployment, violation{nil, v, f.modeOf(nil, v)})
	}
	add(f.Root, true, ofDeployment)
	for _, set := range f.Sets {
		var ofPods []violation
		for _, pod := range f.Pods {
			for _, v := range pod.Violations {
				if pod.Owner == set.Owner {
					ofPods = append(ofPods, violation{pod, v, f.modeOf(pod, v)})
				}
			}
		}
		add(set.Owner, false, ofPods)
	}
	return candidates
}

// maxCopies bounds the pods of an operator that one decision has probed.
const maxCopies = 10

// parts returns what is tried in turn. That is the candidate and then its outdated pods alone, which a missing
// sidecar would otherwise keep waiting. An operator's pods may differ, so each is a part, and those that are not ready come first.
func (c *candidate) parts() []candidate {
	if !c.owner.Operator {
		if !c.anyMissing() || !slices.ContainsFunc(c.violations, violation.outdated) {
			return []candidate{*c}
		}
		outdated := *c
		outdated.violations = slices.DeleteFunc(slices.Clone(c.violations), violation.Missing)
		return []candidate{*c, outdated}
	}
	pods := c.violators()
	slices.SortStableFunc(pods, func(a, b *compliance.Pod) int { return falseFirst(a.Ready, b.Ready) })
	parts := make([]candidate, min(len(pods), maxCopies))
	for i := range parts {
		parts[i] = *c
		parts[i].violations = slices.DeleteFunc(slices.Clone(c.violations), func(v violation) bool { return v.pod != pods[i] })
	}
	return parts
}

// violators lists the pods of the remaining violations, in a new slice that the caller may change.
func (c *candidate) violators() (pods []*compliance.Pod) {
	for _, v := range c.violations {
		if v.pod != nil {
			pods = append(pods, v.pod)
		}
	}
	return slices.Compact(pods)
}

// violated lists the requirements of the remaining violations, sorted by name, in a new slice that the caller may change.
func (c *candidate) violated() (list []*model.Requirement) {
	for _, v := range c.violations {
		if !slices.Contains(list, v.Requirement) {
			list = append(list, v.Requirement)
		}
	}
	slices.SortFunc(list, func(a, b *model.Requirement) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func (c *candidate) anyMissing() bool { return slices.ContainsFunc(c.violations, violation.Missing) }

func (c *candidate) requirementsOfMissing() (list []*model.Requirement) {
	for _, v := range c.violations {
		if v.Missing() && !slices.Contains(list, v.Requirement) {
			list = append(list, v.Requirement)
		}
	}
	return list
}

// newProbe says what a replacement must gain and keep.
func (c *candidate) newProbe() model.ProbeRequest {
	request := c.NewRequest(model.ToHeal, c.owner, c.reinject)
	request.Needs = c.Deniers(c.owner)
	for _, r := range c.violated() {
		request.Wants = append(request.Wants, r.Name)
	}
	for _, pod := range c.violators() {
		request.NotBefore = model.Later(request.NotBefore, pod.Created.Time())
		if c.owner.Operator {
			request.Pod = pod.Reference()
		}
		// It must not lose a sidecar that it has now.
		for _, has := range pod.Verdicts {
			if has.Outcome == cel.Compliant && c.NeedsInjection(c.owner, has.Requirement) {
				request.Needs = model.AddName(request.Needs, has.Requirement)
			}
		}
	}
	return request
}

// anyPod returns the first objection to a live pod of the workload.
func (c *candidate) anyPod(objects func(*candidate, *compliance.Pod) objection) objection {
	for _, pod := range c.Pods {
		if pod.Terminating {
			continue
		}
		if o := objects(c, pod); o.applies() {
			return o
		}
	}
	return none
}

func isReady(pod *compliance.Pod) bool { return pod.Ready }

func (f *facts) anyReady() bool { return f.Count(isReady) > 0 }

// terminating returns a pod on its way out. One on an unreachable node may never finish, and is not waited for.
func (f *facts) terminating() *compliance.Pod {
	for _, pod := range f.Pods {
		if pod.Terminating && !pod.Unreachable {
			return pod
		}
	}
	return nil
}
