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
	failedAt  time.Time
	survivors map[model.Ref]model.Survivors
	// listed has the survivors for decisions to share, or is nil after a change.
	listed []model.Survivors
}

func newStakes() stakes {
	return stakes{atRisk: map[model.Ref]int32{}, survivors: map[model.Ref]model.Survivors{}}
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
