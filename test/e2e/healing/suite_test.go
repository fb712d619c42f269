// Package healing tests what the controller does about violations.
//
// Healing is mostly waiting, so specs do not take turns: all that are selected
// play side by side in the background, and each It only reports its result.
package healing

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// company says with which others a scenario may play.
type company int

const (
	// together share a controller that keeps running.
	together company = iota
	// patiently do too, but wait out a minute and so start first.
	patiently
	// acrossRestart and coldStart are two groups, each of which shares one call of withoutController.
	acrossRestart
	coldStart
	// alone may change the whole cluster.
	alone
)

const scenariosAtOnce = 10

type script struct {
	text    string
	company company
	body    func(*scene)
	done    chan struct{}
	failure string
}

var (
	env     = &fixture.Env{}
	scripts = map[string]*script{}
	// selected has the texts of the specs that this run's focus leaves.
	selected []string
)

func TestHealing(t *testing.T) {
	for _, spec := range PreviewSpecs("Healing").SpecReports {
		if spec.LeafNodeType == types.NodeTypeIt && spec.State == types.SpecStatePassed {
			if slices.Contains(selected, spec.LeafNodeText) {
				t.Fatalf("two scenarios are called %q", spec.LeafNodeText)
			}
			selected = append(selected, spec.LeafNodeText)
		}
	}
	fixture.Run(t, "Healing")
}

// scenario is It for this suite. Its text must be unique.
func scenario(text string, c company, body func(*scene)) {
	GinkgoHelper()
	s := &script{text: text, company: c, body: body, done: make(chan struct{})}
	scripts[text] = s
	It(text, func(ctx context.Context) {
		select {
		case <-s.done:
		case <-ctx.Done():
			Fail("the scenario did not end")
		}
		if s.failure != "" {
			Fail(s.failure)
		}
	})
}

// failure carries a failed assertion to the scenario that made it. Ginkgo would blame the spec that it is waiting for.
type failure string

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	env.Cluster, err = cluster.Start(ctx, cluster.Options{Install: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	env.EnsureController(ctx)
	origin := env.Namespace(ctx)

	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(300 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(500 * time.Millisecond)
	RegisterFailHandler(func(message string, skip ...int) {
		panic(failure(fmt.Sprintf("%s\n%s", types.NewCodeLocation(append(skip, 0)[0]+1), message)))
	})
	background, cancel := context.WithCancel(context.Background())
	var playing sync.WaitGroup
	playing.Go(func() { playAll(background, origin) })
	DeferCleanup(func() {
		cancel()
		playing.Wait()
		RegisterFailHandler(Fail)
	})
})

func playAll(ctx context.Context, origin *fixture.Namespace) {
	groups := map[company][]*script{}
	for _, text := range selected {
		groups[scripts[text].company] = append(groups[scripts[text].company], scripts[text])
	}
	var playing sync.WaitGroup
	for _, s := range groups[patiently] {
		playing.Go(func() { s.play(ctx, origin, nil) })
	}
	seats := make(chan struct{}, scenariosAtOnce)
	for _, s := range groups[together] {
		seats <- struct{}{}
		playing.Go(func() {
			defer func() { <-seats }()
			s.play(ctx, origin, nil)
		})
	}
	playing.Wait()

	rounds := [][]*script{groups[acrossRestart], groups[coldStart]}
	for _, round := range slices.AppendSeq(rounds, slices.Chunk(groups[alone], 1)) {
		shared := newRestart(len(round))
		for _, s := range round {
			playing.Go(func() { s.play(ctx, origin, shared) })
		}
		playing.Wait()
	}
}

func (s *script) play(ctx context.Context, origin *fixture.Namespace, shared *restart) {
	defer close(s.done)
	stage := newScene(ctx, origin, shared)
	s.failure = try(func() {
		if shared != nil {
			shared.prepare.Do(func() { env.EnsureController(ctx) })
		}
		stage.open()
		s.body(stage)
		Expect(env.Controller.Running()).To(BeTrue(), "the controller ended by itself")
	})
	if s.failure != "" {
		s.failure += stage.describe()
	}
	// Its It may be minutes behind, waiting for another.
	if _, reporting := GinkgoConfiguration(); reporting.Verbose {
		fmt.Printf("played in %s: %s\n%s", time.Since(stage.began).Round(time.Second), s.text, s.failure)
	}
	if shared != nil && !stage.restarted {
		shared.arrived.Done()
		shared.finished.Done()
	}
	for _, cleanup := range slices.Backward(stage.cleanups) {
		s.failure += try(cleanup)
	}
}

// try returns the failure that a function ends with, if any.
func try(f func()) (message string) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case failure:
			message = string(p)
		default:
			message = fmt.Sprintf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	f()
	return ""
}

// restart is the one crash of the controller that a group of scenarios shares.
type restart struct {
	arrived, finished    sync.WaitGroup
	prepare, kill, start sync.Once
}

func newRestart(scenarios int) *restart {
	r := &restart{}
	r.arrived.Add(scenarios)
	r.finished.Add(scenarios)
	return r
}

// withoutController kills the controller once the whole group has come this
// far, and starts a new one once each has done what it does meanwhile.
func (s *scene) withoutController(meanwhile func()) {
	r := s.restart
	s.restarted = true
	r.arrived.Done()
	r.arrived.Wait()
	r.kill.Do(env.KillController)
	failed := try(meanwhile)
	r.finished.Done()
	r.finished.Wait()
	r.start.Do(func() { env.EnsureController(s.ctx) })
	if failed != "" {
		panic(failure(failed))
	}
}
