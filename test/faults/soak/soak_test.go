// Package soak mixes faults at random, from Ginkgo's seed, for a bounded time.
package soak

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var duration = flag.Duration("duration", time.Minute, "how long to go on starting rounds")

// What "flat" allows for. A leak of one goroutine per term or per round outgrows it in a long run.
const (
	spareGoroutines = 5
	spareHeap       = 1.5
)

func TestSoak(t *testing.T) { fixture.Run(t, "Soak") }

var env = fixture.NewSuite(cluster.Options{Install: true, StartDelay: 500 * time.Millisecond})

var _ = It("keeps every invariant, and stays flat, through faults mixed at random", func(ctx context.Context) {
	w := newWorld(ctx)
	By("warming up")
	w.round(ctx, 0, nil)
	first := w.usage(ctx)

	// Faults are dealt from shuffled decks, so that none is left out of a long run.
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	var deck []int
	began, rounds, dealt := time.Now(), 0, map[string]int{}
	for time.Since(began) < *duration {
		if len(deck) == 0 {
			deck = random.Perm(len(faults))
		}
		hand := deck[:min(len(deck), 2+random.IntN(3))]
		deck = deck[len(hand):]
		for _, i := range hand {
			dealt[faults[i].name]++
		}
		rounds++
		w.round(ctx, rounds, slices.Sorted(slices.Values(hand)))
		GinkgoWriter.Printf("the veteran (leading: %t, terms: %d) has %v\n", w.veteran.Leads(), w.veteran.Terms(), measure(ctx, w.veteran))
	}
	took := time.Since(began).Round(time.Second)

	last := w.usage(ctx)
	evictions, restarts := w.Disruptions()
	var summary strings.Builder
	fmt.Fprintf(&summary, "seed %d: %d rounds in %s, %d evictions, %d restarts, %d back-offs reset, %d terms of the veteran\nat first %v, at last %v",
		GinkgoRandomSeed(), rounds, took, evictions, restarts, w.resets, w.veteran.Terms(), first, last)
	for _, name := range slices.Sorted(maps.Keys(dealt)) {
		fmt.Fprintf(&summary, "\n%3d × %s", dealt[name], name)
	}
	AddReportEntry("Result", summary.String())
	Expect(evictions).To(BeNumerically(">", 0))
	Expect(restarts).To(BeNumerically(">", 0))
	// The live heap is known as of the latest collection, and Go makes one at least every two minutes.
	Eventually(ctx, func() usage { return measure(ctx, w.veteran) }).WithPolling(time.Second).Should(And(
		HaveField("Goroutines", BeNumerically("<=", first.Goroutines+spareGoroutines)),
		HaveField("LiveHeap", BeNumerically("<=", first.LiveHeap*spareHeap))))
	w.settle(ctx)
})

type usage struct{ Goroutines, LiveHeap float64 }

func (u usage) String() string {
	return fmt.Sprintf("%.0f goroutines and %.1f MiB of live heap", u.Goroutines, u.LiveHeap/(1<<20))
}

// usage measures the veteran at rest and as the leader, so that any two measures are alike.
func (w *world) usage(ctx context.Context) usage {
	GinkgoHelper()
	if w.Leader(ctx) != w.veteran {
		Expect(w.recruit.Stop()).To(Succeed())
		Eventually(ctx, w.veteran.Leads).Should(BeTrue())
		w.recruit = w.Join(ctx, w.second)
		w.settle(ctx)
	}
	least := measure(ctx, w.veteran)
	for range 10 {
		stage.Hold(ctx, 200*time.Millisecond)
		least.Goroutines = min(least.Goroutines, measure(ctx, w.veteran).Goroutines)
	}
	return least
}

func measure(ctx context.Context, replica *stage.Replica) usage {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+replica.MetricsAddress+"/metrics", http.NoBody)
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	gauge := func(name string) float64 {
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(page)
		Expect(match).NotTo(BeNil(), "the metric "+name)
		value, err := strconv.ParseFloat(string(match[1]), 64)
		Expect(err).NotTo(HaveOccurred())
		return value
	}
	return usage{gauge("go_goroutines"), gauge("go_gc_heap_live_bytes")}
}
