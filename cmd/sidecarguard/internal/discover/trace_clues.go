package discover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// maxSwitched bounds the samples that are tried again without each of their keys.
const maxSwitched = 5

// handlers is the set of those that fit a clue. Where none does, the clue tells nothing.
type handlers map[string]bool

func (t *tracer) handlersWhere(fits func(*cluster.Webhook) bool) handlers {
	set := handlers{}
	for _, w := range where(t.webhooks, fits) {
		set[w.Handler()] = true
	}
	return set
}

// handlersOf gives the handlers of those of a sample's marks that are traced to just one.
func (t *tracer) handlersOf(s *Sample, marks Marks) handlers {
	set := handlers{}
	for _, m := range marks {
		if sources := t.sources(s, m); len(sources) == 1 {
			set[sources[0].Handler()] = true
		}
	}
	return set
}

func (t *tracer) byPreset(m Mark) handlers {
	return t.handlersWhere(func(w *cluster.Webhook) bool {
		return slices.ContainsFunc(w.Presets, func(name string) bool { return slices.Contains(t.presets[m], name) })
	})
}

func (t *tracer) byCalls(m Mark) handlers {
	return t.handlersWhere(func(w *cluster.Webhook) bool { return every(t.gainers[m], func(s *Sample) bool { return s.calls(w) }) })
}

var (
	word = regexp.MustCompile(`[a-z0-9]{3,}`)
	// commonWords are in the names of many injectors, and of what many add.
	commonWords = strings.Fields("admission agent com config container dev identity init inject injector k8s kubernetes mutating net org pod pods proxy sidecar svc system token volume webhook workload")
)

// byName looks for a word of their own in common. The names in a preset begin with the vendor's: otel-sidecar, aws-iam-token.
func (t *tracer) byName(m Mark) handlers {
	words := word.FindAllString(strings.ToLower(m.Name), -1)
	return t.handlersWhere(func(w *cluster.Webhook) bool {
		own := word.FindAllString(strings.ToLower(w.Configuration+" "+w.Name+" "+w.ServiceName()), -1)
		for _, preset := range named(t.rules, w.Presets) {
			own = append(own, word.FindString(preset.Name()))
			for _, choice := range preset.Spec().RequiredAnyOf {
				own = append(own, word.FindString(choice.Volume))
			}
		}
		return slices.ContainsFunc(words, func(s string) bool { return slices.Contains(own, s) && !slices.Contains(commonWords, s) })
	})
}

// byMount gives a volume to the webhook whose containers alone mount it.
func (t *tracer) byMount(m Mark) handlers {
	for _, s := range t.gainers[m] {
		if mounts := where(s.OwnMounts, func(at mount) bool { return at.volume == m }); len(mounts) > 0 {
			return t.handlersOf(s, mapped(mounts, func(at mount) Mark { return at.container }))
		}
	}
	return nil
}

// bySwitch gives a mark to the webhook whose own marks need the same labels and annotations.
// Where it needs none, that only rules out those whose marks do.
func (t *tracer) bySwitch(m Mark) handlers {
	s := t.switched(m)
	if s == nil {
		return nil
	}
	keys := t.switches[s]
	alike := t.handlersOf(s, where(s.Gained, func(other Mark) bool { return slices.Equal(keys[other], keys[m]) }))
	if len(keys[m]) > 0 && len(alike) > 0 {
		return alike
	}
	atWork := t.handlersOf(s, s.Gained)
	return t.handlersWhere(func(w *cluster.Webhook) bool { return alike[w.Handler()] || !atWork[w.Handler()] })
}

// switched finds a sample in which the mark is not traced yet and another is, and learns its switches.
func (t *tracer) switched(m Mark) *Sample {
	open := where(t.gainers[m], func(s *Sample) bool { return len(t.sources(s, m)) > 1 })
	if i := slices.IndexFunc(open, func(s *Sample) bool { return t.switches[s] != nil }); i >= 0 {
		return open[i]
	}
	i := slices.IndexFunc(open, func(s *Sample) bool { return len(t.switches) < maxSwitched && len(t.handlersOf(s, s.Gained)) > 0 })
	if i < 0 {
		return nil
	}
	s, keys := open[i], open[i].keys(podAnnotation, podLabel)
	t.switches[s] = map[Mark][]Key{}
	for _, key := range keys[:min(len(keys), maxKeys)] {
		if marks, admitted := s.Without(key); admitted {
			for _, lost := range s.Gained.without(marks) {
				t.switches[s][lost] = append(t.switches[s][lost], key)
			}
		}
	}
	return s
}

func (t *tracer) byPresence(m Mark) handlers {
	return t.handlersWhere(func(w *cluster.Webhook) bool {
		return every(t.samples, func(s *Sample) bool { return !s.calls(w) || s.Admitted.has(m) })
	})
}

// byCompany gives a volume or variable to the webhook whose marks always come with it.
func (t *tracer) byCompany(m Mark) handlers {
	gainers := t.gainers[m]
	return t.handlersOf(gainers[0], where(gainers[0].Gained, func(other Mark) bool { return m.Kind != Container && slices.Equal(t.gainers[other], gainers) }))
}

func (t *tracer) byNoPreset(Mark) handlers {
	return t.handlersWhere(func(w *cluster.Webhook) bool { return len(w.Presets) == 0 })
}
