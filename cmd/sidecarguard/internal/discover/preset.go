package discover

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
)

func named(presets []*cel.Rule, names []string) []*cel.Rule {
	return where(presets, func(preset *cel.Rule) bool { return slices.Contains(names, preset.Name()) })
}

func readsAccounts(preset *cel.Rule) bool { return preset.Spec().ServiceAccountAnnotation != nil }

// overlookedBy tells that none of these presets sees the sample's pod ask.
func (s *Sample) overlookedBy(presets []*cel.Rule) bool {
	return every(presets, func(preset *cel.Rule) bool {
		return (s.AccountRead || !readsAccounts(preset)) && s.verdict(preset, s.Sent).Outcome == cel.NotRequested
	})
}

// suspectsOf names the running pods that an idle webhook matches and its presets report.
// No dry run shows them: Dapr, for one, ignores those of most users.
func (r *Result) suspectsOf(f *Finding) (names []string) {
	if !f.Idle() {
		return nil
	}
	presets := named(r.presets, f.Presets)
	for _, s := range where(r.samples, func(s *Sample) bool { return slices.Contains(s.Matched, f.Webhooks[0]) }) {
		for _, pod := range s.Pods {
			if slices.ContainsFunc(presets, func(preset *cel.Rule) bool { return s.verdict(preset, pod.Object).Outcome == cel.Violation }) {
				names = append(names, s.Namespace+"/"+pod.Name)
			}
		}
	}
	return names
}

// presetCommand prints a preset for the Service that the finding's webhook has in this cluster.
func presetCommand(f *Finding, preset *cel.Rule) []string {
	words, usual := []string{"preset", preset.Name()}, preset.Spec().Injector.Service
	if len(f.Webhooks) != 1 || f.Webhooks[0].ClientConfig.Service == nil || usual == nil {
		return words
	}
	actual := f.Webhooks[0].ClientConfig.Service
	if actual.Namespace != usual.Namespace {
		words = append(words, "--injector-namespace", actual.Namespace)
	}
	if actual.Name != usual.Name {
		words = append(words, "--injector-service", actual.Name)
	}
	return words
}
