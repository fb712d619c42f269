package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// diagnosisLifetime is how long one workload's cause stands against another's.
const diagnosisLifetime = 30 * time.Second

// outage is what is known of an injector that is Down. In any other state it is zero.
type outage struct {
	since time.Time
	// detail is the API server's error, and byRule tells that it is a rule that refuses dry runs.
	detail string
	byRule bool
	// diagnosis is the cause that the probe of diagnosed showed at diagnosedAt.
	diagnosis   model.Diagnosis
	diagnosed   model.ProbeRequest
	diagnosedAt time.Time
}

// explain takes the result that confirmed the outage.
func (g *outage) explain(requirement string, o Observation) {
	if o.Result.Outcome == model.Outage || o.Result.ByRule {
		g.detail, g.byRule = o.Result.Detail, o.Result.ByRule
	}
	g.diagnose(requirement, o)
}

func (g *outage) diagnose(requirement string, o Observation) {
	g.diagnosis, g.diagnosed, g.diagnosedAt = o.Result.Causes[requirement], asReference(requirement, o.Request), o.Result.Began
}

// rediagnose keeps to one workload's cause while that is fresh, or the status would change with each workload's turn.
func (g *outage) rediagnose(requirement string, o Observation, changed time.Time) {
	d, found := o.Result.Causes[requirement]
	switch began := o.Result.Began; {
	case !found, began.Before(g.diagnosedAt):
	case o.Request.Workload != g.diagnosed.Workload && began.Sub(g.diagnosedAt) < diagnosisLifetime:
	case d.Cause == v1alpha1.CauseSkipped && began.Sub(changed) < SettleTime:
		// The API server may not have loaded the configuration that looks right to us.
	default:
		g.diagnose(requirement, o)
	}
}

// WentDownAfter tells whether the injector has gone down since a moment.
func (h *Health) WentDownAfter(moment time.Time) bool {
	return h.state == Down && moment.Before(h.outage.since)
}

// AddOutage adds the outage to a result that stands in for a probe that was not made.
func (h *Health) AddOutage(result *model.ProbeResult) {
	if result.Outcome != model.Outage {
		*result = model.ProbeResult{Outcome: model.Outage, Lacking: map[string][]string{}, Causes: map[string]model.Diagnosis{}}
	}
	result.Lacking[h.requirement], result.Detail, result.ByRule = nil, h.outage.detail, h.outage.byRule
	result.Began, result.Ended = h.workloads.lastUninjected, h.workloads.lastUninjected
	if h.outage.diagnosis.Cause != "" {
		result.Causes[h.requirement] = h.outage.diagnosis
	}
}
