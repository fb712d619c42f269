package wake

import (
	"cmp"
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
	// skippedBy names the requirements whose injector skipped it before its pods went unwatched. No copy is left to show that.
	skippedBy []string
	// nodes are where its pods last ran. displaced tells that the last went with its node, so the operator has not scaled down.
	nodes     []string
	displaced bool
	// placement is from the latest probe that had one.
	placement *model.Placement
}

// decideOperator decides whether an operator that has lost a pod is blocked. It is never woken, since we do not write to it.
func (d *Decision) decideOperator() model.Reason {
	if !d.IsOperator() || len(d.Results) == 0 {
		d.Result.State.operator = nil
		return model.Reason{}
	}
	s := d.countOperated()
	d.Result.State.operator = s
	justLost := d.timer.Until(s.lostAt.Add(lossPatience))
	lost := justLost || s.displaced
	request := d.NewRequest(model.ToWake, d.Current, false)
	request.Needs, request.NotBefore = d.OperatorDeniers(), s.lostAt
	probe := d.ResultOf(request)
	s.placement = cmp.Or(probe.Placement, s.placement)
	switch {
	case len(request.Needs) == 0, !lost && len(s.blockedBy) == 0 && len(d.Pods) > 0: // with no pod, this is the last look before its report goes
		s.blockedBy = nil
	case probe.Outcome == model.Admitted, probe.Outcome == model.Outage:
		s.blockedBy = those(request.Needs, func(name string) bool {
			// With no pod left, what real pods have met outranks the probe.
			return probe.Lacks(name) || len(d.Pods) == 0 && (d.Injectors[name].Intermittent || slices.Contains(s.skippedBy, name))
		})
	case probe.Outcome != model.Pending:
		s.blockedBy = those(request.Needs, d.injectorDown)
	}
	blocked := len(s.blockedBy) > 0
	if blocked || s.displaced || slices.ContainsFunc(request.Needs, func(name string) bool { return d.recallWait(name).open }) {
		d.Result.WantedPods = s.wanted
	} else if !lost {
		s.wanted = 0 // it has scaled down
	}
	if len(request.Needs) > 0 {
		// It is made once while all is well, too: only a copy that has been served can show an outage.
		if blocked && (len(probe.Unsure) > 0 || probe.Outcome != model.Admitted) {
			request.Every = unsureInterval
		}
		d.Result.Probes = append(d.Result.Probes, request)
	}
	d.Result.OperatorLacksPod = blocked || justLost
	d.Result.Gone = len(d.Pods) == 0 && !blocked && !d.awaitsReplacement() && (!lost || len(request.Needs) == 0)
	if !blocked {
		return model.Reason{}
	}
	d.Result.Blocked = append(d.Result.Blocked, model.BlockedOwner{Owner: d.Current, Has: s.live, By: s.blockedBy})
	const then = "The operator has to try again by itself."
	switch {
	case len(probe.Lacking) > 0:
		return model.Because(v1alpha1.ReasonInjectorUnavailable, "%s", d.NotInjecting(probe, s.blockedBy, then))
	case probe.Outcome == model.Admitted:
		return model.Because(v1alpha1.ReasonInjectorUnavailable,
			"No pod is left, and the injector of SidecarRequirement %s has skipped this workload, or fails now and then. %s", s.blockedBy[0], then)
	}
	return d.UnansweredSince(probe.Began)
}

// countOperated notes a pod that has gone or come. A new leader knows only what the report says.
func (d *Decision) countOperated() *operatorState {
	s, earlier := &operatorState{pods: int32(len(d.Pods)), live: d.Live()}, d.State.operator
	for _, pod := range d.Pods {
		s.nodes = append(s.nodes, pod.Node)
	}
	if earlier == nil {
		if d.Report != nil {
			s.blockedBy, s.wanted = model.BlockedBy(d.Report), d.Report.WantedPods
		}
		if s.pods == 0 { // they went while nobody watched, as when a cluster is stopped
			s.lostAt, s.displaced = d.Now, s.wanted > 0
			s.skippedBy = those(d.OperatorDeniers(), func(name string) bool { return model.SkipCause(d.Report, name) != "" })
		}
		return s
	}
	s.placement, s.wanted = earlier.placement, earlier.wanted
	if s.pods == 0 {
		s.displaced, s.skippedBy = earlier.displaced || slices.ContainsFunc(earlier.nodes, d.drained), earlier.skippedBy
	}
	if s.live < earlier.live {
		s.wanted = max(s.wanted, earlier.live)
	}
	switch {
	case s.live > earlier.live:
	case s.live < earlier.live, s.pods < earlier.pods && !earlier.lostAt.IsZero():
		// An operator that reuses names creates the next pod only once the old one has ended.
		s.lostAt, s.blockedBy = d.Now, earlier.blockedBy
	default:
		s.lostAt, s.blockedBy = earlier.lostAt, earlier.blockedBy
	}
	return s
}

// awaitsReplacement tells that healing has taken a pod, and has not seen it come back.
func (d *Decision) awaitsReplacement() bool {
	if d.Report == nil {
		return false
	}
	last := model.LastAttempt(&d.Report.Healing)
	return last != nil && (last.Outcome == v1alpha1.OutcomePending || last.Outcome == v1alpha1.OutcomeFailed)
}

func (d *Decision) drained(name string) bool {
	node := d.Nodes[name]
	return name != "" && (node == nil || !node.Ready || node.Cordoned())
}
