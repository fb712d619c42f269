package probe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	firstRetry, lastRetry = time.Second, time.Minute
	tick                  = 100 * time.Millisecond
)

// Listener is told of news. It is called under the scheduler's lock, and must only take note.
type Listener interface {
	EvidenceChanged(model.Ref)
	InjectorChanged(requirement string)
}

// Scheduler decides when probes are made. Nothing waits for one: a workload
// asks, gets what is known, and is announced when there is more.
//
// While an injector works, each workload gets a probe of its own. Once a few
// have come back bare, the rest wait, and one probe at a time goes round them.
type Scheduler struct {
	run      func(context.Context, model.ProbeRequest) model.ProbeResult
	catalog  func() *model.Requirements
	listener Listener
	ctx      context.Context // probes outlive the call that asks for them
	probes   sync.WaitGroup

	mu        sync.Mutex
	stopped   bool
	entries   map[model.Ref]map[model.ProbeKey]*entry
	queue     []*entry
	injectors map[string]*injector
}

// entry is one standing question.
type entry struct {
	q           model.ProbeRequest
	generations uint64
	evidence    model.ProbeResult

	queued, parked, gone bool
	inFlight             int
	// tries counts its probes since one was of use, and retryAt is when the next is due.
	tries          int
	tried, retryAt time.Time
	// turn is when it was last chosen as the recurring probe, and turnOf for which requirement.
	turn   time.Time
	turnOf string
	// rechecked tells that it came back bare on both sides of another workload's success.
	rechecked bool
}

// NewScheduler returns a scheduler whose probes end with the context.
func NewScheduler(ctx context.Context, run func(context.Context, model.ProbeRequest) model.ProbeResult, c func() *model.Requirements, listener Listener) *Scheduler {
	return &Scheduler{
		run: run, catalog: c, listener: listener, ctx: ctx,
		entries: map[model.Ref]map[model.ProbeKey]*entry{}, injectors: map[string]*injector{},
	}
}

// Run watches for recovery and retries what failed, until the context ends and its probes with it.
func (s *Scheduler) Run() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			s.step(s.catalog(), now)
		case <-s.ctx.Done():
			s.mu.Lock()
			s.stopped = true
			s.mu.Unlock()
			s.probes.Wait()
			return
		}
	}
}

// Ask replaces a workload's standing questions, and returns what is known of each.
// Evidence that was gathered under other generations is discarded.
func (s *Scheduler) Ask(workload model.Ref, generations uint64, questions []model.ProbeRequest) map[model.ProbeKey]model.ProbeResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.entries[workload]
	if len(old)+len(questions) == 0 {
		return nil
	}
	entries, known := make(map[model.ProbeKey]*entry, len(questions)), make(map[model.ProbeKey]model.ProbeResult, len(questions))
	for _, q := range questions {
		e := old[q.Key()]
		if e != nil && e.generations == generations && e.q.Namespace == q.Namespace && slices.Equal(e.q.Wants, q.Wants) && slices.Equal(e.q.Needs, q.Needs) {
			delete(old, q.Key())
			moved := !q.After.Equal(e.q.After)
			// A bare entry is retried in its turn, however often its workload changes.
			if e.q = q; moved && e.evidence.Began.Before(q.After) && !s.bare(e) || s.overtaken(e) {
				s.want(e)
			}
		} else {
			e = &entry{q: q, generations: generations, evidence: model.ProbeResult{Began: time.Now()}}
			s.want(e)
		}
		entries[q.Key()], known[q.Key()] = e, s.known(e)
	}
	for _, e := range old {
		e.gone = true
		s.stopWaiting(e)
	}
	if s.entries[workload] = entries; len(entries) == 0 {
		delete(s.entries, workload)
	}
	return known
}

// Renew asks for fresh evidence for a standing question.
func (s *Scheduler) Renew(workload model.Ref, key model.ProbeKey) {
	s.with(workload, key, s.want)
}

// Spend notes that evidence has justified a disruption, and can justify no other.
func (s *Scheduler) Spend(workload model.Ref, key model.ProbeKey) {
	s.with(workload, key, func(e *entry) { e.evidence.Spent, e.tries = true, 0 })
}

// Doubt notes that evidence was of no use, so that the probe is repeated in a while.
func (s *Scheduler) Doubt(workload model.Ref, key model.ProbeKey) {
	s.with(workload, key, s.retryLater)
}

func (s *Scheduler) with(workload model.Ref, key model.ProbeKey, do func(*entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[workload][key]; e != nil {
		do(e)
	}
}

func (s *Scheduler) retryLater(e *entry) {
	if e.retryAt.IsZero() && !e.queued && !e.parked && e.inFlight == 0 && !s.bare(e) {
		e.retryAt = time.Now().Add(min(lastRetry, firstRetry<<min(e.tries, 10)))
	}
}

// known is an entry's own evidence, unless an outage has been seen since.
func (s *Scheduler) known(e *entry) model.ProbeResult {
	if !e.parked {
		return e.evidence
	}
	outage := model.ProbeResult{Outcome: model.Outage, Lacking: map[string][]string{}}
	for _, name := range e.q.Requirements() {
		if i := s.injector(name); i.down() && (e.evidence.Outcome == model.Pending || e.evidence.Ended.Before(i.downSince)) {
			outage.Lacking[name], outage.Detail, outage.Began, outage.Ended = nil, i.detail, i.lastMiss, i.lastMiss
		}
	}
	if len(outage.Lacking) > 0 {
		return outage
	}
	return e.evidence
}

// overtaken tells whether an outage has been seen since an entry's last good evidence.
func (s *Scheduler) overtaken(e *entry) bool {
	return slices.ContainsFunc(e.q.Requirements(), func(name string) bool {
		i := s.injector(name)
		return i.down() && e.evidence.Has(name) && e.evidence.Began.Before(i.downSince)
	})
}

func (s *Scheduler) bare(e *entry) bool {
	return slices.ContainsFunc(e.q.Requirements(), e.evidence.Lacks)
}

func (s *Scheduler) want(e *entry) {
	if !e.queued && !e.parked && e.inFlight == 0 && !s.start(e) {
		e.queued, s.queue = true, append(s.queue, e)
	}
}

// start probes for an entry or finds that it need not, and returns false if it must wait for room.
func (s *Scheduler) start(e *entry) bool {
	e.retryAt = time.Time{}
	gated := func(name string) bool { return s.injector(name).gated() }
	switch {
	case e.gone, e.q.Purpose == model.ToWatch && every(e.q.Wants, func(name string) bool { return s.injector(name).injectedAfter(e.q.After) }):
	case slices.ContainsFunc(e.q.Needs, gated) || len(e.q.Wants) > 0 && every(e.q.Wants, gated):
		e.parked = true
		for _, name := range e.q.Requirements() {
			if gated(name) {
				s.injector(name).waiting[e] = struct{}{}
			}
		}
		s.listener.EvidenceChanged(e.q.Workload)
	case every(e.q.Requirements(), func(name string) bool { return s.injector(name).hasRoom() }):
		s.launch(e)
	default:
		return false
	}
	return true
}

func (s *Scheduler) launch(e *entry) {
	e.inFlight++
	e.tries, e.tried = e.tries+1, time.Now()
	s.probe(e.q, func(evidence model.ProbeResult) {
		e.inFlight--
		// During an outage probes overlap, since each may hang until its webhook times out.
		if e.gone || e.evidence.Outcome != model.Pending && evidence.Began.Before(e.evidence.Began) {
			return
		}
		s.stopWaiting(e)
		earlier := e.evidence
		e.evidence, e.parked = evidence, false
		s.learn(e, earlier)
		if evidence.Outcome != model.Admitted {
			s.retryLater(e)
		}
		s.listener.EvidenceChanged(e.q.Workload)
	})
}

// probe runs a question in the background, and calls done under the lock.
func (s *Scheduler) probe(q model.ProbeRequest, done func(model.ProbeResult)) {
	if s.stopped {
		return
	}
	var busy []*injector
	began := new(time.Now())
	for _, name := range q.Requirements() {
		i := s.injector(name)
		i.flights[began] = struct{}{}
		busy = append(busy, i)
	}
	s.probes.Go(func() {
		evidence := s.run(s.ctx, q)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, i := range busy {
			delete(i.flights, began)
		}
		done(evidence)
		s.pump()
	})
}

// pump starts what has been waiting for room.
func (s *Scheduler) pump() {
	s.queue = slices.DeleteFunc(s.queue, func(e *entry) bool {
		e.queued = !s.start(e)
		return !e.queued
	})
}

func (s *Scheduler) stopWaiting(e *entry) {
	for _, name := range e.q.Requirements() {
		delete(s.injector(name).waiting, e)
	}
}

func (s *Scheduler) step(c *model.Requirements, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.injectors, func(name string, i *injector) bool { return c.Get(name) == nil && len(i.waiting) == 0 })
	for _, i := range s.injectors {
		s.rotate(i, now)
	}
	for _, entries := range s.entries {
		for _, e := range entries {
			if !e.retryAt.IsZero() && now.After(e.retryAt) {
				s.want(e)
			}
			// A probe that hangs counts as a miss at once, or a recovery would wait for its time-out.
			if e.inFlight > 0 && !e.parked && !e.queued && now.Sub(e.tried) > slowProbe {
				e.parked = true
				for _, name := range e.q.Requirements() {
					i := s.injector(name)
					i.waiting[e], i.missed[e.q.Workload] = struct{}{}, struct{}{}
				}
			}
		}
	}
	s.pump()
}

func every(names []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !holds(name) })
}
