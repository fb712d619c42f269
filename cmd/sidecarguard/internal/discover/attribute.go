package discover

import (
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// attribution says which webhook a mark is owed to. A dry run shows only what
// all webhooks did together, so that is known only where just one was called.
type attribution struct {
	samples []*Sample
	// gainers has the samples that gained each mark.
	gainers map[Mark][]*Sample
	// presets names those that require each mark.
	presets map[Mark][]string
	// clues rank each mark's handlers: the first clue that tells some apart decides.
	clues map[Mark][]map[string]bool
}

func newAttribution(samples []*Sample, webhooks []*cluster.Webhook, presets []*cel.Rule) *attribution {
	a := &attribution{samples: samples, gainers: map[Mark][]*Sample{}, presets: map[Mark][]string{}, clues: map[Mark][]map[string]bool{}}
	for _, s := range samples {
		for _, m := range s.Gained {
			a.gainers[m] = append(a.gainers[m], s)
		}
		a.notePresets(s, presets)
	}
	handlers := func(fits func(*cluster.Webhook) bool) map[string]bool {
		set := map[string]bool{}
		for _, w := range where(webhooks, fits) {
			set[w.Handler()] = true
		}
		return set
	}
	for m, gainers := range a.gainers {
		a.clues[m] = []map[string]bool{
			handlers(func(w *cluster.Webhook) bool {
				return slices.ContainsFunc(w.Presets, func(name string) bool { return slices.Contains(a.presets[m], name) })
			}),
			handlers(func(w *cluster.Webhook) bool { return every(gainers, func(s *Sample) bool { return s.calls(w) }) }),
			handlers(func(w *cluster.Webhook) bool { return namedLike(w, m) }),
			handlers(func(w *cluster.Webhook) bool {
				return every(samples, func(s *Sample) bool { return !s.calls(w) || s.Admitted.has(m) })
			}),
		}
	}
	companions := a.companions()
	unknown := handlers(func(w *cluster.Webhook) bool { return len(w.Presets) == 0 })
	for m := range a.gainers {
		a.clues[m] = append(a.clues[m], companions[m], unknown)
	}
	return a
}

func (s *Sample) calls(w *cluster.Webhook) bool {
	return slices.ContainsFunc(s.Matched, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() })
}

// notePresets finds the presets that would have missed what a sample gained.
func (a *attribution) notePresets(s *Sample, presets []*cel.Rule) {
	if len(s.Gained) == 0 {
		return
	}
	for _, preset := range presets {
		for _, required := range requiredBy(preset, s) {
			for _, m := range where(s.Gained, required.covers) {
				a.presets[m] = distinct(append(a.presets[m], preset.Name()))
			}
		}
	}
}

// companions gives, for each volume and variable, the handlers of the marks that always come with it.
func (a *attribution) companions() map[Mark]map[string]bool {
	found := map[Mark]map[string]bool{}
	for m, gainers := range a.gainers {
		found[m] = map[string]bool{}
		for _, other := range gainers[0].Gained {
			if sources := a.sources(gainers[0], other); m.Kind != Container && len(sources) == 1 && slices.Equal(a.gainers[other], gainers) {
				found[m][sources[0].Handler()] = true
			}
		}
	}
	return found
}

// sources are the webhooks to which a sample may owe a mark, one for each handler.
func (a *attribution) sources(s *Sample, m Mark) []*cluster.Webhook {
	var left []*cluster.Webhook
	for _, w := range s.Matched {
		if !slices.ContainsFunc(left, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() }) {
			left = append(left, w)
		}
	}
	for _, clue := range a.clues[m] {
		if fitting := where(left, func(w *cluster.Webhook) bool { return clue[w.Handler()] }); len(fitting) > 0 {
			left = fitting
		}
	}
	return left
}

// seenAlone tells whether some pod gained the mark with no other webhook called.
func (a *attribution) seenAlone(w *cluster.Webhook, m Mark) bool {
	return slices.ContainsFunc(a.gainers[m], func(s *Sample) bool {
		return len(s.Matched) > 0 && every(s.Matched, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() })
	})
}

// findings groups all that was gained by its sources.
func (a *attribution) findings() (all []*Finding) {
	for _, m := range slices.SortedFunc(maps.Keys(a.gainers), Mark.compare) {
		for _, s := range a.gainers[m] {
			sources := a.sources(s, m)
			i := slices.IndexFunc(all, func(f *Finding) bool { return slices.Equal(f.Webhooks, sources) })
			if i < 0 {
				i, all = len(all), append(all, &Finding{Webhooks: sources, gained: map[*Sample]Marks{}})
			}
			f := all[i]
			if f.gained[s] = append(f.gained[s], m); slices.Contains(f.Adds, m) {
				continue
			}
			f.Adds, f.Presets = append(f.Adds, m), distinct(slices.Concat(f.Presets, a.presets[m]))
			f.Guessed = f.Guessed || len(sources) == 1 && !a.seenAlone(sources[0], m)
		}
	}
	return all
}
