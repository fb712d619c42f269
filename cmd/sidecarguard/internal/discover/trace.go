package discover

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// tracer traces each mark to the webhook that added it. A dry run shows only what
// all webhooks did together, so that is known only where just one was called.
type tracer struct {
	samples []*Sample
	// gainers has the samples that gained each mark.
	gainers map[Mark][]*Sample
	// presets names those that require each mark.
	presets map[Mark][]string
	// clues rank each mark's handlers: the first clue that tells some apart decides.
	clues map[Mark][]map[string]bool
}

func newTracer(samples []*Sample, webhooks []*cluster.Webhook, presets []*cel.Rule) *tracer {
	t := &tracer{samples: samples, gainers: map[Mark][]*Sample{}, presets: map[Mark][]string{}, clues: map[Mark][]map[string]bool{}}
	for _, s := range samples {
		for _, m := range s.Gained {
			t.gainers[m] = append(t.gainers[m], s)
		}
		t.notePresets(s, presets)
	}
	handlers := func(fits func(*cluster.Webhook) bool) map[string]bool {
		set := map[string]bool{}
		for _, w := range where(webhooks, fits) {
			set[w.Handler()] = true
		}
		return set
	}
	for m, gainers := range t.gainers {
		t.clues[m] = []map[string]bool{
			handlers(func(w *cluster.Webhook) bool {
				return slices.ContainsFunc(w.Presets, func(name string) bool { return slices.Contains(t.presets[m], name) })
			}),
			handlers(func(w *cluster.Webhook) bool { return every(gainers, func(s *Sample) bool { return s.calls(w) }) }),
			handlers(func(w *cluster.Webhook) bool { return namedLike(w, m) }),
			handlers(func(w *cluster.Webhook) bool {
				return every(samples, func(s *Sample) bool { return !s.calls(w) || s.Admitted.has(m) })
			}),
		}
	}
	companions := t.companions()
	unknown := handlers(func(w *cluster.Webhook) bool { return len(w.Presets) == 0 })
	for m := range t.gainers {
		t.clues[m] = append(t.clues[m], companions[m], unknown)
	}
	return t
}

func (s *Sample) calls(w *cluster.Webhook) bool {
	return slices.ContainsFunc(s.Matched, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() })
}

// notePresets finds the presets that would have missed what a sample gained.
func (t *tracer) notePresets(s *Sample, presets []*cel.Rule) {
	if len(s.Gained) == 0 {
		return
	}
	for _, preset := range presets {
		for _, required := range requiredBy(preset, s) {
			for _, m := range where(s.Gained, required.covers) {
				t.presets[m] = distinct(append(t.presets[m], preset.Name()))
			}
		}
	}
}

// companions gives, for each volume and variable, the handlers of the marks that always come with it.
func (t *tracer) companions() map[Mark]map[string]bool {
	found := map[Mark]map[string]bool{}
	for m, gainers := range t.gainers {
		found[m] = map[string]bool{}
		for _, other := range gainers[0].Gained {
			if sources := t.sources(gainers[0], other); m.Kind != Container && len(sources) == 1 && slices.Equal(t.gainers[other], gainers) {
				found[m][sources[0].Handler()] = true
			}
		}
	}
	return found
}

// sources are the webhooks that may have added a mark to a sample, one for each handler.
func (t *tracer) sources(s *Sample, m Mark) []*cluster.Webhook {
	var left []*cluster.Webhook
	for _, w := range s.Matched {
		if !slices.ContainsFunc(left, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() }) {
			left = append(left, w)
		}
	}
	for _, clue := range t.clues[m] {
		if fitting := where(left, func(w *cluster.Webhook) bool { return clue[w.Handler()] }); len(fitting) > 0 {
			left = fitting
		}
	}
	return left
}

// seenAlone tells whether some pod gained the mark with no other webhook called.
func (t *tracer) seenAlone(w *cluster.Webhook, m Mark) bool {
	return slices.ContainsFunc(t.gainers[m], func(s *Sample) bool {
		return len(s.Matched) > 0 && every(s.Matched, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() })
	})
}

// findings groups all that was gained by its sources.
func (t *tracer) findings() (all []*Finding) {
	for _, m := range slices.SortedFunc(maps.Keys(t.gainers), Mark.compare) {
		for _, s := range t.gainers[m] {
			sources := t.sources(s, m)
			i := slices.IndexFunc(all, func(f *Finding) bool { return slices.Equal(f.Webhooks, sources) })
			if i < 0 {
				i, all = len(all), append(all, &Finding{Webhooks: sources, gained: map[*Sample]Marks{}})
			}
			f := all[i]
			f.gained[s] = append(f.gained[s], m)
			if slices.Contains(f.Adds, m) {
				continue
			}
			f.Adds, f.Presets = append(f.Adds, m), distinct(slices.Concat(f.Presets, t.presets[m]))
			f.Guessed = f.Guessed || len(sources) == 1 && !t.seenAlone(sources[0], m)
		}
	}
	return all
}

// requiredBy lists the marks that a preset would look for on a sample's pod.
func requiredBy(preset *cel.Rule, s *Sample) (marks Marks) {
	// These count whether or not the preset sees the pod ask, which it cannot for an EKS association.
	for _, choice := range preset.Spec().RequiredAnyOf {
		marks = append(marks, Mark{Container, choice.Container}, Mark{Volume, choice.Volume}, Mark{Variable, choice.Env})
	}
	if len(marks) > 0 || preset.Spec().Target != v1alpha1.TargetPod {
		return marks
	}
	return mapped(s.verdict(preset, s.Sent).Missing, func(name string) Mark { return Mark{Container, name} })
}

var (
	word = regexp.MustCompile(`[a-z0-9]{3,}`)
	// commonWords are in the names of many injectors, and of what many add.
	commonWords = strings.Fields("admission agent com config container dev init inject injector k8s kubernetes mutating net org pod pods proxy sidecar svc system token volume webhook")
)

// namedLike tells whether the webhook and the mark have a word of their own in common.
func namedLike(w *cluster.Webhook, m Mark) bool {
	own := word.FindAllString(strings.ToLower(w.Configuration+" "+w.Name+" "+w.ServiceName()), -1)
	return slices.ContainsFunc(word.FindAllString(strings.ToLower(m.Name), -1), func(s string) bool {
		return slices.Contains(own, s) && !slices.Contains(commonWords, s)
	})
}
