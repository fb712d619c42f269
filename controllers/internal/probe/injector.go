package probe

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	// Once this many workloads have come back bare with no success between, the rest wait.
	missesBeforeGate = 3
	maxWitnesses     = 8
	probesAtOnce     = 8
	slowProbe        = 3 * time.Second

	// outageInterval leaves room for two probes within the 5 s in which a recovery is to be seen.
	outageInterval  = 1500 * time.Millisecond
	skippedInterval = 4 * time.Second
	// After a Service's endpoints change, the way to them takes a moment to open.
	signalInterval, signalDuration = 250 * time.Millisecond, 2 * time.Second
)

// injector is what probes have shown of one requirement's injector.
type injector struct {
	name string
	// missed has the workloads that have come back bare since the last success.
	missed map[model.Ref]struct{}
	// waiting has the entries that came back bare or were parked, which take turns.
	waiting map[*entry]struct{}
	// witnesses are questions that are known to get the sidecar, the latest last.
	// They tell an outage from a workload that a healthy injector skips.
	witnesses               []model.ProbeRequest
	checking, witnessIsNext bool

	lastSuccess, lastMiss, downSince time.Time
	forbidden                        bool
	detail                           string

	// flights has the start of each probe under way.
	flights              map[*time.Time]struct{}
	lastTurn, hurryUntil time.Time
}

func (s *Scheduler) injector(name string) *injector {
	i := s.injectors[name]
	if i == nil {
		i = &injector{name: name, missed: map[model.Ref]struct{}{}, waiting: map[*entry]struct{}{}, flights: map[*time.Time]struct{}{}}
		s.injectors[name] = i
	}
	return i
}

func (i *injector) down() bool  { return !i.downSince.IsZero() }
func (i *injector) gated() bool { return len(i.missed) >= missesBeforeGate }

func (i *injector) injectedAfter(moment time.Time) bool {
	return !i.down() && !i.lastSuccess.IsZero() && !i.lastSuccess.Before(moment)
}

func (i *injector) hasRoom() bool {
	busy := 0
	for began := range i.flights {
		// Those that hang from before a success belong to an outage that is over.
		if !began.Before(i.lastSuccess) || time.Since(*began) <= slowProbe {
			busy++
		}
	}
	if i.gated() || len(i.missed) == 0 && time.Since(i.lastSuccess) < model.ProbeLifetime {
		return busy < probesAtOnce
	}
	return busy < missesBeforeGate
}

// Status is what the probes of a requirement have shown. All false means nothing yet.
type Status struct {
	Injecting, NotInjecting, Forbidden bool
	// Since is when the latest successful probe began.
	Since time.Time
	// Detail is the API server's error, if there was one.
	Detail string
}

// Status returns what is known of a requirement's injector.
func (s *Scheduler) Status(requirement string) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.injector(requirement)
	return Status{Injecting: i.injectedAfter(time.Time{}), NotInjecting: i.down(), Forbidden: i.forbidden, Since: i.lastSuccess, Detail: i.detail}
}

// Vouch offers a workload whose pods have their sidecars as a witness.
func (s *Scheduler) Vouch(q model.ProbeRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range q.Wants {
		s.injector(name).testify(q)
	}
}

func (i *injector) testify(q model.ProbeRequest) {
	q.Purpose, q.Wants, q.Needs = model.ToWatch, []string{i.name}, nil
	i.dismiss(q.Workload)
	i.witnesses = append(slices.Delete(i.witnesses, 0, max(0, len(i.witnesses)+1-maxWitnesses)), q)
}

func (i *injector) dismiss(workload model.Ref) {
	i.witnesses = slices.DeleteFunc(i.witnesses, func(q model.ProbeRequest) bool { return q.Workload == workload })
}

// witness returns the latest that has not just come back bare itself.
func (i *injector) witness() (model.ProbeRequest, bool) {
	for _, q := range slices.Backward(i.witnesses) {
		if _, bare := i.missed[q.Workload]; !bare {
			return q, true
		}
	}
	return model.ProbeRequest{}, false
}

// Signal notes that an injector's endpoints have changed, so that whoever waits for it is tried at once.
func (s *Scheduler) Signal(requirement string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, now := s.injector(requirement), time.Now()
	i.hurryUntil = now.Add(signalDuration)
	s.rotate(i, now)
	s.listener.InjectorChanged(requirement)
}

// learn draws from an entry's new evidence what it says of each injector.
func (s *Scheduler) learn(e *entry, earlier model.ProbeResult) {
	for _, name := range e.q.Requirements() {
		i := s.injector(name)
		if forbidden := e.evidence.Outcome == model.Forbidden; forbidden != i.forbidden {
			i.forbidden, i.detail = forbidden, e.evidence.Detail
			s.listener.InjectorChanged(name)
		}
		switch {
		case e.evidence.Has(name):
			e.rechecked = false
			if earlier.Lacks(name) {
				i.lastTurn = time.Time{} // what mended this one may have mended the next
			}
			i.testify(e.q)
			s.succeeded(i, e.evidence)
		case e.evidence.Lacks(name):
			if len(i.waiting) == 0 {
				i.lastTurn = time.Now()
			}
			i.waiting[e] = struct{}{}
			i.missed[e.q.Workload], i.lastMiss = struct{}{}, e.evidence.Began
			if !i.checking && !i.down() && !s.check(i) {
				s.failed(i, e.evidence)
			}
		}
	}
}

// check probes with a witness, and returns false if there is none.
func (s *Scheduler) check(i *injector) bool {
	witness, found := i.witness()
	if !found {
		return false
	}
	i.checking = true
	s.probe(witness, func(evidence model.ProbeResult) {
		i.checking = false
		switch {
		case evidence.Has(i.name):
			s.succeeded(i, evidence)
		case evidence.Lacks(i.name):
			s.failed(i, evidence)
		default: // it is gone, refused, or asks no longer
			if i.dismiss(witness.Workload); !s.check(i) {
				s.failed(i, evidence)
			}
		}
	})
	return true
}

func (s *Scheduler) succeeded(i *injector, evidence model.ProbeResult) {
	if evidence.Began.Before(i.downSince) {
		return
	}
	recovered := i.down()
	if recovered || i.lastSuccess.IsZero() || time.Now().Before(i.hurryUntil) {
		s.listener.InjectorChanged(i.name)
	}
	i.lastSuccess, i.downSince, i.detail = evidence.Began, time.Time{}, ""
	clear(i.missed)
	for e := range i.waiting {
		// One that is bare again just after a success is being skipped, and waits for its turn.
		if e.parked || recovered || !e.rechecked {
			e.rechecked, e.parked = !recovered && !e.parked, false
			if !e.evidence.Lacks(i.name) {
				delete(i.waiting, e)
			}
			// Past any probe of it that still hangs.
			if !e.queued {
				e.queued, s.queue = true, append(s.queue, e)
			}
		}
	}
}

func (s *Scheduler) failed(i *injector, evidence model.ProbeResult) {
	if i.down() || evidence.Began.Before(i.lastSuccess) {
		return
	}
	i.downSince = evidence.Began
	if evidence.Outcome == model.Outage {
		i.detail = evidence.Detail
	}
	s.listener.InjectorChanged(i.name)
	for workload := range s.entries {
		s.listener.EvidenceChanged(workload)
	}
}

// rotate makes an injector's one recurring probe, if it is due.
func (s *Scheduler) rotate(i *injector, now time.Time) {
	if len(i.waiting) == 0 {
		if clear(i.missed); i.down() && len(i.flights) == 0 {
			// Nobody asks any more, so what we know can only go stale.
			i.downSince, i.lastSuccess, i.detail = time.Time{}, time.Time{}, ""
			s.listener.InjectorChanged(i.name)
		}
		return
	}
	interval := skippedInterval
	switch {
	case now.Before(i.hurryUntil):
		interval = signalInterval
	case i.down() || i.gated():
		interval = outageInterval
	}
	if now.Sub(i.lastTurn) < interval {
		return
	}
	i.lastTurn = now
	// Every other turn is the witness's, in case all that wait are being skipped.
	if i.witnessIsNext = !i.witnessIsNext; !i.witnessIsNext && i.down() && s.check(i) {
		return
	}
	var next *entry
	for e := range i.waiting {
		if next == nil || e.tried.Before(next.tried) {
			next = e
		}
	}
	// One probe answers for every requirement that a workload waits for.
	if next.turnOf != i.name && now.Sub(next.turn) < interval {
		return
	}
	next.turn, next.turnOf = now, i.name
	s.launch(next)
}
