// Package heal decides what to do about one workload. It is pure: Plan is given
// the time, the probes and the report, and returns what should happen.
package heal

import (
	"cmp"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Input is all that a plan depends on.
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
	// Access is nil until a Result has said NeedsAccess.
	Access *model.Access
	// Claims holds those that a Result has named in NeedsClaims, and OwnerHold what it asked for by NeedsOwnerHold.
	Claims    map[string]model.Claim
	OwnerHold *model.Hold
	// OwnerUnread is the error, if that owner could not be read.
	OwnerUnread string
	// Pause is the mark on the controller's own namespace.
	Pause model.Hold
	// Blind tells that the API server cannot be watched just now.
	Blind bool
	// Confirming marks the second call, on a live read, of a plan that had an Action.
	Confirming bool
	// ReadError is why that read failed, and ReadDenied tells that it was forbidden.
	ReadError  string
	ReadDenied bool
}

// Result is the workload's Healing condition, and what to do next.
type Result struct {
	Needs Needs
	// Deprecated: use Needs and SlotUse.
	NeedsClaims    []string
	NeedsOwnerHold bool
	Standing       model.SlotUse

	// Healing has no reason where there is nothing to say.
	Healing metav1.Condition
	// ReportLater tells that a probe is about to answer, which saves a write.
	ReportLater bool
	// OnlyProgress tells that the stored report may stand for now.
	OnlyProgress bool
	// Gone tells that the workload has no pod left, and nothing more to report.
	Gone bool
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
	// RequeueAt is when the plan may change with nothing else changing.
	RequeueAt time.Time
}

// State is what is kept of a troubled workload between plans. Losing it changes no outcome, only its time.
type State struct {
	owners   map[types.UID]ownerState
	operator *operatorState
	// waits is by requirement.
	waits map[string]wait
	// budgetSince is since when a budget has refused, and refreshingSince since when a newer probe is awaited.
	budgetSince, refreshingSince time.Time
	// trialSince is since when it has wanted to try an unproven sidecar.
	trialSince time.Time
	// unreportedSince is since when the report has been left to stand, and healedAt when its attempt has ended well meanwhile.
	unreportedSince, healedAt time.Time
	// leaving tells that an evicted pod must end before its replacement can exist, and leftAt is when it had.
	leaving bool
	leftAt  time.Time
	// disrupted is when the latest disruption was made. No earlier probe justifies another.
	disrupted time.Time
	// rejections holds, by action, the API server's latest refusal of it.
	rejections map[v1alpha1.HealingAction]rejection
	rejected   int
}

// Patient is AfterWaiting.
//
// Deprecated: use AfterWaiting.
func Patient(now time.Time) State { return AfterWaiting(now) }

// Plan is Decide.
//
// Deprecated: use Decide or Resolve.
func Plan(in Input) Result {
	r := Decide(in)
	r.NeedsClaims, r.NeedsOwnerHold, r.Standing = r.Needs.Claims, r.Needs.OwnerHold, r.SlotUse
	return r
}

// AfterWaiting is the state of a workload that has waited for budgets and for other workloads, to foresee what comes then.
func AfterWaiting(now time.Time) State {
	return State{budgetSince: now.Add(-budgetPatience), trialSince: now.Add(-trialPatience)}
}

// IsZero tells that there is nothing to keep.
func (s State) IsZero() bool {
	return s.operator == nil && len(s.owners)+len(s.waits)+len(s.rejections) == 0 && s.budgetSince.IsZero() && s.refreshingSince.IsZero() && !s.leaving && s.leftAt.IsZero() &&
		s.trialSince.IsZero() && s.disrupted.IsZero() && s.unreportedSince.IsZero()
}

// Decide makes the one decision for a workload. It changes nothing that it is given.
func Decide(in Input) Result {
	p := &planner{Input: in, Workload: in.Workload, ownBudgets: sync.OnceValue(in.Workload.BudgetsOfPods)}
	if in.Report != nil {
		p.result.Record = *in.Report.Healing.DeepCopy()
	}
	p.result.Risk = p.evictionRisk()
	waking := cmp.Or(p.planWaking(), p.planOperator())
	pending := p.updateAttempt()
	p.planGiveWay()
	healing := p.planHealing(pending)
	p.planTakeBack()
	p.requestBackgroundProbes()
	p.planVerification()
	if !healing.holds() || waking.reason == v1alpha1.ReasonRetrying && !healing.active() {
		healing = waking
	}
	p.conclude(healing)
	p.result.OnlyProgress = p.onlyProgress()
	p.stand()
	return p.result
}

// planner is one call of Plan.
type planner struct {
	Input
	*compliance.Workload
	result Result
	// ownBudgets spares matching each pod against all those of the namespace.
	ownBudgets func() []*model.Budget
	// compareAt is when images are to be compared again.
	compareAt time.Time
	// onlyWaits tells that the pending attempt has its replacements, and waits for an old pod to end or for the soak.
	onlyWaits bool
}

func (p *planner) requeueAt(moment time.Time) {
	p.result.RequeueAt = model.Sooner(p.result.RequeueAt, moment)
}

// until tells whether a moment is still to come, and if so plans again then.
func (p *planner) until(moment time.Time) bool {
	if p.Now.Before(moment) {
		p.requeueAt(moment)
	}
	return p.Now.Before(moment)
}

// access is asked for only where it matters, so that a healthy workload costs no review.
func (p *planner) access() model.Access {
	if p.Access == nil {
		p.result.Needs.Access = true
		return model.Access{}
	}
	return *p.Access
}

// planHealing takes each candidate through the checks, until one may be acted on.
func (p *planner) planHealing(pending *v1alpha1.HealingAttempt) condition {
	if !p.Violates() {
		return condition{}
	}
	state := &p.result.State
	state.disrupted, state.rejections, state.rejected = p.State.disrupted, p.State.rejections, p.State.rejected
	state.trialSince = p.State.trialSince
	var held []condition
	var acting condition
	for _, c := range p.candidates() {
		reasons, passed := c.run(filters)
		if passed {
			c.requestProbe()
		}
		// While one attempt is under way, the others only keep their probes.
		if passed && pending == nil && !acting.holds() {
			var more []condition
			if more, passed = c.run(checks); passed {
				acting = c.act()
			}
			reasons = append(reasons, more...)
		}
		if held = append(held, reasons...); c.request.Owner != nil {
			p.result.Probes = append(p.result.Probes, c.request)
		}
	}
	if pending != nil {
		return p.underWay(pending)
	}
	return cmp.Or(acting, first(held))
}
