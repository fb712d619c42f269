// Package worlds plays random worlds on a real control plane, with sidecarguard and without, and has them judged.
//
//	make worlds SEED=7 WORLDS=10 [CONTROLLER=path/to/another/sidecarguard]
//	make cold-starts SEED=1 WORLDS=50 WORLDS_AT_ONCE=5
//	make soak SEED=7 DURATION=20m
//
// Each side has a real etcd, API server, controller manager and scheduler, and simulated nodes. A world takes about
// a minute and a half. Package world says what it may have, and package invariants has the judge's rules.
//
// A failure prints the world, its history and what went wrong. .bin/worlds/SEED then has each side's timeline and
// objects, and the controller's logs. A seed fixes the world and its history, but not the timing or the scheduler's choices.
//
// # Cold starts
//
// Such a world has one control plane, no history, and webhooks with random failure policies, selectors and match
// conditions. `plan --cold-start` is asked, and every pod is then deleted at once. It fails where:
//
//   - The answer is Unknown.
//   - The workloads that have no ready pod after 15 s are not exactly those that it named, and the injectors that
//     need one of those.
//   - A pod starts without a required sidecar, and was not named.
//   - Its `kubectl patch` commands are pasted into a shell, and a workload stays down. One that its injector left
//     out beforehand may.
package worlds

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the first world")
	worlds = flag.Uint64("worlds", 1, "how many worlds to play, with the seeds that follow")
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// settingUp lets one world start at a time, since that takes a core and would slow the others' clocks.
var settingUp = make(chan struct{}, 1)

func TestWorlds(t *testing.T) {
	for n := *seed; n < *seed+*worlds; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			enact(t, world.New(n, 1), (*play).run)
		})
	}
}

// enact sets a world up for a script. On a failure it prints the world, and keeps the evidence.
func enact(t *testing.T, w *world.World, script func(*play, context.Context) error) {
	t.Helper()
	program, err := binaries.Sidecarguard(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	p := newPlay(w, program)
	settingUp <- struct{}{}
	began := time.Now()
	err = p.setUp(ctx)
	<-settingUp
	if err == nil {
		err = script(p, ctx)
	}
	// The test's own output comes only once all worlds are over.
	if err == nil {
		evictions, restarts, _ := p.with.checker.Disruptions() // The judge has read the same log.
		fmt.Printf("World %d passed in %s, with %d evictions and %d restarts.\n", w.Seed, time.Since(began).Round(time.Second), evictions, restarts)
	} else {
		folder := filepath.Join(binaries.Root(), ".bin", "worlds", fmt.Sprint(w.Seed))
		fmt.Printf("\nWorld %d FAILED. `make worlds SEED=%[1]d WORLDS=1` plays it again.\n%s\n%v\nThe history began at %s. Logs and objects are in %s.\n\n",
			w.Seed, w, errors.Join(err, p.keep(ctx, folder)), p.judge.Began.Format("15:04:05.000"), folder)
		t.Fail()
	}
	cancel()
	if err := p.tearDown(); err != nil {
		t.Error(err)
	}
}
