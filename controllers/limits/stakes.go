package limits

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// stakes gathers one requirement's slow start from its workloads' records. The rule itself is model.SlowStart's.
type stakes struct {
	atRisk    map[model.Ref]int32
	allAtRisk int32
	// vanished has, by top owner, the pods at risk whose workloads have gone.
	vanished  map[model.Ref]vanished
	failedAt  time.Time
	survivors map[model.Ref]model.Survivors
	// listed has the survivors for decisions to share, or is nil after a change.
	listed []model.Survivors
}

type vanished struct {
	pods int32
	at   time.Time
}

func newStakes() stakes {
	return stakes{atRisk: map[model.Ref]int32{}, vanished: map[model.Ref]vanished{}, survivors: map[model.Ref]model.Survivors{}}
}

func (s *stakes) seenBy(r *model.Requirement, workload model.Ref, now time.Time) model.SlowStart {
	if s.listed == nil {
		maps.DeleteFunc(s.survivors, func(_ model.Ref, old model.Survivors) bool { return old.Expired(r, now) })
		s.listed = slices.Collect(maps.Values(s.survivors))
	}
	return model.SlowStart{AtRisk: s.allAtRisk - s.atRisk[workload], Survivors: s.listed, FailedAt: s.failedAt}
}

// setAtRisk tells whether they are fewer than before.
func (s *stakes) setAtRisk(workload model.Ref, pods int32) (fewer bool) {
	before := s.atRisk[workload]
	s.atRisk[workload], s.allAtRisk = pods, s.allAtRisk-before+pods
	if pods == 0 {
		delete(s.atRisk, workload)
	}
	return pods < before
}

// observe tells whether more pods may be put at risk now.
func (s *stakes) observe(requirement string, workload model.Ref, record *v1alpha1.HealingRecord, now time.Time) (freed bool) {
	s.failedAt = model.Later(s.failedAt, model.FailedAt(record, requirement))
	switch survivors, known := model.SurvivorsOf(workload, model.CountOf(record, requirement)), s.survivors[workload]; {
	case survivors.Count > 0 && survivors != known:
		s.survivors[workload], s.listed, freed = survivors, nil, true
	case survivors.Count == 0 && known.Count > 0:
		delete(s.survivors, workload)
		s.listed = nil
	}
	return s.setAtRisk(workload, model.AtRisk(record, requirement, now)) || freed
}

// passOn keeps a workload's pods at risk under its top owner.
func (s *stakes) passOn(workload, top model.Ref, now time.Time) {
	if pods := s.atRisk[workload]; pods > 0 {
		s.vanished[top] = vanished{s.vanished[top].pods + pods, now}
		delete(s.atRisk, workload)
	}
}

// Settle ends the risk of pods whose workloads have gone, once their top owner has had all its pods for a soak or the time for that is up.
func (l *Limiter) Settle(r *model.Requirement, peerUnder func(model.Ref, time.Time) model.Peer, now time.Time) {
	const patience = 10 * time.Minute
	l.mu.Lock()
	s := &l.usageOf(r.Name).stakes
	all := maps.Clone(s.vanished)
	l.mu.Unlock()
	for top, v := range all {
		if waited := now.Sub(v.at) - r.Soak(); waited < 0 || waited < patience && !peerUnder(top, now).Settled(r.Soak(), now) {
			continue
		}
		l.mu.Lock()
		if s.vanished[top] == v {
			s.allAtRisk -= v.pods
			delete(s.vanished, top)
		}
		l.mu.Unlock()
	}
}
