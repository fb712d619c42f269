package worlds

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

var duration = flag.Duration("duration", time.Minute, "how long the soak's history lasts")

// What "flat" allows for. A leak of one goroutine per term or per event outgrows it in a long run.
// The heap is higher after a giant pod, since client-go keeps room in each watch for the largest object that it has carried.
const (
	spareGoroutines = 5
	spareHeap       = 1.5
)

// TestSoak plays one world with a long history, through which one replica must stay flat.
func TestSoak(t *testing.T) {
	w := world.New(*seed, max(1, int(*duration/world.Chapter)))
	for _, i := range w.Injectors {
		i.Requirement.Remediation.Mode, i.Requirement.Remediation.Windows = v1alpha1.ModeAuto, nil
	}
	enact(t, w, func(p *play, ctx context.Context) error {
		p.guard.veteran = p.guard.running()[0]
		first, err := p.guard.usage(ctx)
		if err != nil {
			return err
		}
		if err := p.run(ctx); err != nil {
			return err
		}
		if evictions, restarts, err := p.with.checker.Disruptions(); evictions+restarts == 0 {
			return errors.Join(errors.New("nothing was healed in this world, so it shows no leak: take another seed"), err)
		}
		// The live heap is known as of the latest collection, and Go makes one at least every two minutes.
		var last usage
		defer func() {
			fmt.Printf("The veteran led %d times. At first it had %v, and at last %v.\n", p.guard.veteran.Terms(), first, last)
		}()
		return poll(ctx, 3*time.Minute, func() (err error) {
			if last, err = p.guard.usage(ctx); err == nil && (last.goroutines > first.goroutines+spareGoroutines || last.liveHeap > first.liveHeap*spareHeap) {
				return errors.New("the veteran has grown")
			}
			return err
		})
	})
}

type usage struct{ goroutines, liveHeap float64 }

func (u usage) String() string {
	return fmt.Sprintf("%.0f goroutines and %.1f MiB of live heap", u.goroutines, u.liveHeap/(1<<20))
}

// usage measures the veteran as the leader, so that any two measures are alike.
func (g *guard) usage(ctx context.Context) (least usage, err error) {
	for _, r := range g.running() {
		if r != g.veteran && r.Leads() {
			err = errors.Join(r.Stop(), poll(ctx, time.Minute, func() error {
				if !g.veteran.Leads() {
					return errors.New("the veteran does not lead")
				}
				return nil
			}))
			g.staff(ctx)
			stage.Hold(ctx, invariants.Rest)
		}
	}
	for i := 0; i < 10 && err == nil; i++ {
		var now usage
		if now, err = measure(ctx, g.veteran); i == 0 || now.goroutines < least.goroutines {
			least = now
		}
		stage.Hold(ctx, 200*time.Millisecond)
	}
	return least, err
}

func measure(ctx context.Context, replica *stage.Replica) (usage, error) {
	goroutines, err := replica.Gauge(ctx, "go_goroutines")
	heap, heapErr := replica.Gauge(ctx, "go_gc_heap_live_bytes")
	return usage{goroutines, heap}, errors.Join(err, heapErr)
}
