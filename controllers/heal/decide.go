// Package heal decides what to do about one workload. It is pure: Decide is given
// the time, the probes and the report, and returns what should happen.
package heal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
	"github.com/sidecarguard/sidecarguard/controllers/wake"
)

// Input is all that a decision depends on.
type Input struct {
	Now      time.Time
	Workload *compliance.Workload
	// Report is nil if the workload has none.
	Report *v1alpha1.SidecarReportStatus
	// State is the last Result's. It is zero for a new leader.
	State  State
	Probes model.ProbeResults
	// Limits and Injectors are by requirement.
	Limits    map[string]model.Limit
	Injectors map[string]model.Injector
	// Spendings is what other workloads take of budgets, owners and quotas.
	Spendings model.Spendings
	Found
	// Pause is the hold on the controller's own namespace.
	Pause model.Hold
	// WatchFailing tells that the API server cannot be watched just now.
	WatchFailing bool
	// Confirming tells that this is the second call, on a live read, after a Result with an Action.
	Confirming bool
	// ReadError is why that read failed, and ReadDenied tells that it was forbidden.
	ReadError  string
	ReadDenied bool
}

// Result is the workload's Healing condition, and what to do next.
type Result struct {
	// Needs, unless it is zero, tells to decide again with more input. See Resolve.
	Needs Needs

	// Healing has no reason where there is nothing to say.
	Healing metav1.Condition
	// Request is the request for healing that it takes into account, or zero.
	Request model.HealRequest
	// ReportLater tells that a probe is about to answer, which saves a write.
	ReportLater bool
	// OnlyProgress tells that the stored report may stand for now.
	OnlyProgress bool
	// Gone tells that the workload has no pod left, and nothing more to report.
	Gone      bool
	Unhealthy model.Unhealthy
	// Record includes Action's attempt.
	Record  v1alpha1.HealingRecord
	Probes  []model.ProbeRequest
	Blocked []model.BlockedOwner
	// GiveWay has the requirements that block the workload, or have let it through.
	GiveWay map[string]model.GiveWay
	// WantedPods is what an operator's workload had before it was drained or blocked.
	WantedPods int32
	// Verifications has the requirements that are yet to be verified, and could refuse the workload.
	Verifications []model.Verification
	// Action is a disruption to make now.
	Action *Action
	// TakeBack, if set, is the restart annotation that the template had before a restart that cannot finish.
	TakeBack *string
	model.SlotUse

	State State
	// RequeueAt is when the decision may change with nothing else changing.
	RequeueAt time.Time
}

// Decide makes the one decision for a workload. Of what it is given, it writes only to the caches
// of pure functions: a workload's verdicts and sidecars, and the next opening of a requirement's windows.
func Decide(in Input) Result {
	d := newDecision(in)
	waking := wake.Decide(wake.Input{Facts: d.Facts, State: in.State.wake, Access: in.Access, WatchFailing: in.WatchFailing})
	d.takeWaking(&waking.Result)
	attempt := d.followAttempt()
	waking.GiveWay(d.lastAttempt())
	d.takeWaking(&waking.Result)

	reason := d.heal(attempt.pending())
	d.requestTakeBack()
	d.result.Probes = append(d.result.Probes, backgroundProbes(d.Facts, d.result.Probes, d.compareAt)...)
	verifications, requests := verify(d.Facts)
	d.result.Verifications, d.result.Probes = verifications, append(d.result.Probes, requests...)

	d.result.Unhealthy = d.findUnhealthy()
	if reason.Name == "" || waking.Result.Reason.Name == v1alpha1.ReasonRetrying && !reason.Active() {
		reason = waking.Result.Reason
	}
	switch {
	case reason.Name != "":
	case attempt.pending():
		if last := d.lastAttempt(); d.result.Unhealthy.Message != "" || !attempt.onlyWaits && !d.timer.Until(last.StartedAt.Add(quietPatience)) {
			reason = d.underWay(last)
		}
	case d.result.Unhealthy.Message != "":
		reason = leftUnhealthy
	case slices.ContainsFunc(d.Results, func(r *compliance.Result) bool { return r.Leftover }):
		reason = leftOver
	}
	d.setCondition(reason)
	d.deferProgress()
	d.useSlots(attempt)
	d.result.Record, d.result.State, d.result.RequeueAt = d.record, d.state, d.timer.Next
	return d.result
}

// facts is what a check may read of the workload. Each candidate has a copy, which
// leads to no timer, Result or next State. What it points to is shared, and a check only reads it.
type facts struct {
	observed.Facts
	record    v1alpha1.HealingRecord
	limits    map[string]model.Limit
	spendings model.Spendings
	// blocked and operatorLacksPod are what package wake has found.
	blocked, operatorLacksPod bool
	refusedDespiteProbe       []string
	// handingOver tells that a replacement that cannot be scheduled may only be waiting for an old pod's place.
	handingOver    bool
	rejections     map[v1alpha1.HealingAction]rejection
	throttledUntil time.Time
	// request is the request for healing that is in force, or zero.
	request model.HealRequest

	// The rest is as in Input.
	access                   *model.Access
	ownerOrders              *model.Orders
	peer                     *model.Peer
	neighbours               []*model.Pod
	claims                   map[string]model.Claim
	occupants                map[string][]model.Occupant
	volumes                  map[types.UID][]model.LocalVolume
	ended                    map[types.UID]bool
	pause                    model.Hold
	ownerUnread, readError   string
	readDenied, watchFailing bool
}

func (f *facts) lastAttempt() *v1alpha1.HealingAttempt { return model.LastAttempt(&f.record) }

// decision is one call of Decide. Only its steps write.
type decision struct {
	facts
	confirming bool
	// state starts as a copy of the last.
	state  State
	timer  model.Timer
	result Result
	// compareAt is when pods are to be compared again.
	compareAt time.Time
}

func newDecision(in Input) decision {
	d := decision{confirming: in.Confirming, state: in.State, timer: model.Timer{Now: in.Now}, facts: facts{
		Facts:  observed.Facts{Workload: in.Workload, Now: in.Now, Report: in.Report, Probes: in.Probes, Injectors: in.Injectors},
		limits: in.Limits, spendings: in.Spendings, rejections: in.State.healing.rejections, throttledUntil: in.State.healing.throttledUntil,
		access: in.Access, ownerOrders: in.OwnerOrders, peer: in.Peer, neighbours: in.Neighbours, claims: in.Claims, occupants: in.Occupants, volumes: in.Volumes,
		ended: in.Ended, pause: in.Pause, ownerUnread: in.OwnerUnread, readError: in.ReadError, readDenied: in.ReadDenied, watchFailing: in.WatchFailing,
	}}
	if unreported := in.State.unreported; in.Report != nil && unreported.of == in.Report {
		d.record = *unreported.record.DeepCopy()
	} else if in.Report != nil {
		d.record = *in.Report.Healing.DeepCopy()
	}
	d.result.Risk = d.evictionRisk()
	if d.Violates() || in.Report != nil && !meta.IsStatusConditionTrue(in.Report.Conditions, v1alpha1.ConditionCompliant) {
		d.request = d.findRequest()
		d.result.Request = d.request
	}
	return d
}

func (d *decision) takeWaking(woken *wake.Result) {
	r := &d.result
	r.Blocked, r.GiveWay, r.WantedPods, r.Gone, r.Probes = woken.Blocked, woken.GiveWay, woken.WantedPods, woken.Gone, woken.Probes
	r.Needs.Access, d.state.wake = woken.NeedsAccess, woken.State
	d.blocked, d.operatorLacksPod = woken.IsBlocked(), woken.OperatorLacksPod
	for _, owner := range woken.Blocked {
		if owner.DespiteProbe != "" {
			d.refusedDespiteProbe = model.AddName(d.refusedDespiteProbe, owner.DespiteProbe)
		}
	}
	d.timer.Set(woken.RequeueAt)
}
