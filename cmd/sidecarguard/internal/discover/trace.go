package discover

import (
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// tracer traces each mark to the webhook that added it. A dry run shows only what
// all webhooks did together, so that is known only where just one was called.
type tracer struct {
	samples  []*Sample
	webhooks []*cluster.Webhook
	rules    []*cel.Rule
	// gainers has the samples that gained each mark.
	gainers map[Mark][]*Sample
	// presets names those that require each mark.
	presets map[Mark][]string
	// clues rank each mark's handlers: the first clue that tells some apart decides.
	clues map[Mark][]handlers
	// switches has, for the few samples that were tried again, the keys without which each mark is not gained.
	switches map[*Sample]map[Mark][]Key
}

func newTracer(samples []*Sample, webhooks []*cluster.Webhook, presets []*cel.Rule) *tracer {
	t := &tracer{
		samples: samples, webhooks: webhooks, rules: presets,
		gainers: map[Mark][]*Sample{}, presets: map[Mark][]string{}, clues: map[Mark][]handlers{}, switches: map[*Sample]map[Mark][]Key{},
	}
	for _, s := range samples {
		for _, m := range s.Gained {
			t.gainers[m] = append(t.gainers[m], s)
		}
		t.notePresets(s)
	}
	// A clue may build on the marks that the earlier ones have traced.
	marks := t.marks()
	for _, clue := range []func(Mark) handlers{t.byPreset, t.byCalls, t.byName, t.byMount, t.bySwitch, t.byPresence, t.byCompany, t.byNoPreset} {
		for i, fitting := range mapped(marks, clue) {
			t.clues[marks[i]] = append(t.clues[marks[i]], fitting)
		}
	}
	return t
}

func (t *tracer) marks() Marks { return slices.SortedFunc(maps.Keys(t.gainers), Mark.compare) }

func (s *Sample) calls(w *cluster.Webhook) bool {
	return slices.ContainsFunc(s.Matched, func(other *cluster.Webhook) bool { return other.Handler() == w.Handler() })
}

// notePresets finds the presets that would have missed what a sample gained.
func (t *tracer) notePresets(s *Sample) {
	if len(s.Gained) == 0 {
		return
	}
	for _, preset := range t.rules {
		for _, required := range requiredBy(preset, s) {
			for _, m := range where(s.Gained, required.covers) {
				t.presets[m] = distinct(append(t.presets[m], preset.Name()))
			}
		}
	}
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
	for _, m := range t.marks() {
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
