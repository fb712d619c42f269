package heal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// lossPatience is how long after losing a pod an operator is taken to want it back.
	lossPatience = 15 * time.Second
	// Where a copy of its pod shows nothing, the injector's own state decides, and is looked at this often.
	unsureInterval = 3 * time.Second
)

// operatorState is what is remembered of an operator's pods, since nothing says how many it wants.
type operatorState struct {
	pods, live int32
	// wanted is how many it had before those that it lacks now were lost, or zero.
	wanted    int32
	lostAt    time.Time
	blockedBy []string
	// nodes are where its pods last ran. displaced tells that the last went with its node, so the operator has not scaled down.
	nodes     []string
	displaced bool
	// placement is from the latest probe that had one.
	placement *model.Placement
}

// planOperator decides whether an operator that has lost a pod is blocked. It is never woken, since we do not write to it.
func (p *planner) planOperator() condition {
	if !p.IsOperator() || len(p.Results) == 0 {
		return condition{}
	}
	s := p.countOperated()
	p.result.State.operator = s
	lost := p.until(s.lostAt.Add(lossPatience)) || s.displaced
	request := p.newRequest(model.ToWake, p.Current, false)
	request.Needs, request.NotBefore = p.OperatorDeniers(), s.lostAt
	probe := p.resultOf(request)
	s.placement = cmp.Or(probe.Placement, s.placement)
	switch lacking := slices.DeleteFunc(slices.Clone(request.Needs), func(name string) bool { return !probe.Lacks(name) }); {
	case len(request.Needs) == 0, !lost && len(s.blockedBy) == 0:
		s.blockedBy = nil
	case probe.Outcome == model.Admitted, probe.Outcome == model.Outage:
		s.blockedBy = lacking
	case probe.Outcome != model.Pending:
		s.blockedBy = slices.DeleteFunc(slices.Clone(request.Needs), func(name string) bool { return !p.Injectors[name].Down() })
	}
	blocked := len(s.blockedBy) > 0
	if blocked || s.displaced || slices.ContainsFunc(request.Needs, func(name string) bool { return p.recallWait(name).open }) {
		p.result.WantedPods = s.wanted
	} else if !lost {
		s.wanted = 0 // it has scaled down
	}
	if len(request.Needs) > 0 {
		// It is made once while all is well, too: only a copy that has been served can show an outage.
		if blocked && (len(probe.Unsure) > 0 || probe.Outcome != model.Admitted) {
			request.Every = unsureInterval
		}
		p.result.Probes = append(p.result.Probes, request)
	}
	last := p.lastAttempt()
	awaited := last != nil && (last.Outcome == v1alpha1.OutcomePending || last.Outcome == v1alpha1.OutcomeFailed)
	p.result.Gone = len(p.Pods) == 0 && !blocked && !awaited && (!lost || len(request.Needs) == 0)
	if !blocked {
		return condition{}
	}
	p.result.Blocked = append(p.result.Blocked, model.BlockedOwner{Owner: p.Current, Has: s.live, By: s.blockedBy})
	if len(probe.Lacking) == 0 {
		return condition{v1alpha1.ReasonInjectorUnavailable, unanswered, probe.Began}
	}
	return because(v1alpha1.ReasonInjectorUnavailable, "%s", p.notInjecting(probe, s.blockedBy, "The operator has to try again by itself."))
}

// countOperated notes a pod that has gone or come. A new leader knows only what the report says.
func (p *planner) countOperated() *operatorState {
	s, earlier := &operatorState{pods: int32(len(p.Pods)), live: p.live()}, p.State.operator
	for _, pod := range p.Pods {
		s.nodes = append(s.nodes, pod.Node)
	}
	if earlier == nil {
		if s.blockedBy = model.BlockedBy(p.Report); p.Report != nil {
			s.wanted = p.Report.WantedPods
		}
		if s.pods == 0 { // they went while nobody watched, as when a cluster is stopped
			s.lostAt, s.displaced = p.Now, s.wanted > 0
		}
		return s
	}
	if s.placement = earlier.placement; s.pods == 0 {
		s.displaced = earlier.displaced || slices.ContainsFunc(earlier.nodes, p.drained)
	}
	if s.wanted = earlier.wanted; s.live < earlier.live {
		s.wanted = max(s.wanted, earlier.live)
	}
	switch {
	case s.live > earlier.live:
	case s.live < earlier.live, s.pods < earlier.pods && !earlier.lostAt.IsZero():
		// An operator that reuses names creates the next pod only once the old one has ended.
		s.lostAt, s.blockedBy = p.Now, earlier.blockedBy
	default:
		s.lostAt, s.blockedBy = earlier.lostAt, earlier.blockedBy
	}
	return s
}

func (p *planner) drained(name string) bool {
	node := p.Nodes[name]
	return name != "" && (node == nil || !node.Ready || node.Cordoned())
}

// decideUnsure lets the newest pod and the injector's state stand in for a copy that an injector may skip for its marks.
func (p *planner) decideUnsure(purpose model.Purpose, result model.ProbeResult) model.ProbeResult {
	present, lacking := model.CurrentImages{}, map[string][]string{}
	maps.Copy(present, result.Present)
	maps.Copy(lacking, result.Lacking)
	for _, name := range result.Unsure {
		var sidecars model.Images
		newest, injector := p.newestPod(name), p.Injectors[name]
		if newest != nil && p.Requirements().IsActive(name) {
			sidecars = p.Sidecars(newest, p.Requirements().Get(name))
		}
		switch {
		case injector.Down(), len(p.Pods) == 0 && !injector.Injecting:
			lacking[name] = nil
		case sidecars != nil && (injector.Injecting || purpose != model.ToHeal):
			present[name], result.Containers = sidecars, maps.Collect(newest.View.Images())
		case purpose != model.ToWake:
			lacking[name] = nil
		}
	}
	result.Present, result.Lacking = present, lacking
	return result
}

func notInEvictOwners(c *candidate, v violation) string {
	if c.owner == nil || !c.owner.Operator || v.Requirement.Evicts(c.owner.GroupKind) {
		return ""
	}
	return fmt.Sprintf("Pod %s is owned by %s %s, which is not known to recreate it. Replace the pod through that owner once the injector works. If its pods are safe to evict, list that kind in remediation.evictOwners of SidecarRequirement %s.",
		v.pod.Name, c.owner.GroupKind, c.owner.Name, v.Requirement.Name)
}

// podDidNotComeBack outlasts any back-off, or each would cost another pod.
func podDidNotComeBack(c *candidate) string {
	last := c.lastAttempt()
	if !c.owner.Operator || last == nil || last.Outcome != v1alpha1.OutcomeFailed || c.live() >= c.wantedAfter(last) {
		return ""
	}
	return fmt.Sprintf("%s has not recreated pod %s, so no other is evicted. Find out why, or take its kind out of remediation.evictOwners. Deleting this report resumes healing.", c.Ref, last.Pods[0].Name)
}

func operatorLacksPod(c *candidate) string {
	if s := c.result.State.operator; s != nil && (len(s.blockedBy) > 0 || c.until(s.lostAt.Add(lossPatience))) {
		return fmt.Sprintf("%s has just lost a pod, and may be replacing it. Healing goes on shortly.", c.Ref)
	}
	return ""
}

// wantedAfter is how many pods the workload should have once an attempt has worked.
func (p *planner) wantedAfter(attempt *v1alpha1.HealingAttempt) int32 {
	if p.IsOperator() {
		return attempt.ExpectedAvailable + attempt.RemainingViolators
	}
	return p.replicas()
}
