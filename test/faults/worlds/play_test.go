package worlds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

const (
	// settling is how long after the history all must be done. Kubernetes' own back-offs have grown to about the history's length.
	settling = 75 * time.Second
	// Every so many moments, `status` is asked.
	statusEvery = 4
)

// play is one world in two clusters at once, so that both meet the same machine.
type play struct {
	world         *world.World
	with, without *side
	guard         *guard
	judge         invariants.Judge

	moments []invariants.Moment
}

func newPlay(w *world.World, program string) *play {
	p := &play{world: w, with: newSide(w), without: newSide(w)}
	p.guard = &guard{side: p.with, program: program}
	p.with.guard = p.guard
	return p
}

func (p *play) both(do func(*side) error) error {
	other := make(chan error)
	go func() { other <- do(p.without) }()
	return errors.Join(do(p.with), <-other)
}

// setUp runs its actors until the context ends.
func (p *play) setUp(ctx context.Context) error {
	err := p.both(func(s *side) error {
		if err := s.start(ctx); err != nil {
			return err
		}
		if s.guard != nil {
			if err := s.guard.install(ctx); err != nil {
				return err
			}
		}
		return s.populate(ctx)
	})
	if err != nil {
		return err
	}
	p.with.begun.Store(true)
	p.without.begun.Store(true)
	p.with.Kubelet.Requeue(everyPod)
	p.without.Kubelet.Requeue(everyPod)
	return p.guard.begin(ctx)
}

func (p *play) tearDown() error {
	err := p.both((*side).stop)
	if p.guard.link != nil {
		p.guard.link.Close()
	}
	return err
}

// run plays the history, and returns what the judge finds.
func (p *play) run(ctx context.Context) error {
	p.judge = invariants.Judge{World: p.world, With: p.with.checker, Without: p.without.checker, Began: time.Now()}
	p.guard.began = p.judge.Began
	watching, stop := context.WithCancel(ctx)
	var watcher, events sync.WaitGroup
	watcher.Go(func() { wait.NonSlidingUntilWithContext(watching, p.watch, time.Second) })
	for _, e := range p.world.History {
		stage.Hold(ctx, time.Until(p.judge.Began.Add(e.At)))
		events.Go(func() { p.with.happen(ctx, e) })
		events.Go(func() { p.without.happen(ctx, e) })
	}
	events.Wait()
	end := p.both(func(s *side) error { return s.endHistory(ctx) })
	if end == nil {
		end = p.settle(ctx)
	}
	stop()
	watcher.Wait()
	return errors.Join(p.judge.History(ctx, p.moments), end)
}

func (s *side) endHistory(ctx context.Context) error {
	for _, l := range s.world.Workloads {
		if cron, is := objectOf(s.world, l).(*batchv1.CronJob); is {
			s.update(ctx, cron, func() { cron.Spec.Suspend = new(true) })
		}
	}
	if err := s.err(); err != nil {
		return fmt.Errorf("the history could not be played: %w", err)
	}
	return nil
}

func (p *play) now() invariants.Moment {
	m := invariants.Moment{Time: time.Now()}
	m.Down, m.NoPods = p.with.down()
	p.with.locked(func() {
		m.Wanted = maps.Clone(p.with.wanted)
		for i, state := range p.with.injectors {
			if state.fault != "" {
				m.Faulty = append(m.Faulty, i.Name)
			}
		}
	})
	return m
}

func (p *play) watch(ctx context.Context) {
	m := p.now()
	if m.Led = p.guard.led(ctx); m.Led && len(p.moments)%statusEvery == 0 {
		// The command cannot answer if the API server goes away under it.
		m.Status = p.guard.status(ctx)
		m.Led = p.guard.led(ctx)
	}
	if ctx.Err() == nil {
		p.moments = append(p.moments, m)
	}
}

// settle waits until all is done and the controller is at rest. It accepts a back-off, ends it as a user would, and then accepts none.
func (p *play) settle(ctx context.Context) error {
	done := func(mayBackOff bool) error {
		return pollEvery(ctx, 2*time.Second, settling, func() error { return p.judge.Done(ctx, p.now(), mayBackOff) })
	}
	if err := done(true); err != nil {
		return err
	}
	if err := p.judge.Done(ctx, p.now(), false); err != nil {
		if p.guard.afresh(ctx, func() { err = stage.EndBackOffs(ctx, p.with.Client) }); err != nil {
			return err
		}
	}
	// A pod may finish or fail after all looked done, and so may a soak end. A comparison that a quota refused is repeated only minutes later.
	since := time.Now()
	return pollEvery(ctx, 2*time.Second, 2*settling, func() error {
		if err := p.judge.Done(ctx, p.now(), false); err != nil {
			since = time.Now()
			return err
		}
		stage.Hold(ctx, time.Until(since.Add(invariants.Rest)))
		return p.judge.Quiet(ctx)
	})
}
