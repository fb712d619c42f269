package discover

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// WriteDrafts writes the drafts as YAML, and all else as comments.
func (r *Result) WriteDrafts(ctx context.Context, w io.Writer, commands terminal.Commands) error {
	var out strings.Builder
	comment(&out, "", "Drafts from dry runs. They refuse no pod and disrupt none. Check what is GUESSED before you change that.")
	told := map[string]bool{}
	for _, f := range r.Findings {
		for _, preset := range named(r.presets, f.Presets) {
			// An injector may have a webhook for each way of asking.
			if command := commands.Offline(presetCommand(f, preset)...); len(f.Webhooks) > 0 && !told[command] {
				told[command] = true
				comment(&out, "", fmt.Sprintf("%s has a preset: %s", describe(f), command))
			}
		}
		if len(f.Webhooks) > 0 && len(f.Presets) == 0 && !f.needsDraft() {
			comment(&out, "", describe(f)+" has no draft, since no container, volume or environment variable was traced to it.")
		}
	}
	comment(&out, "", append(r.excluded.Sentences(), r.gaps()...)...)
	for _, draft := range r.drafts {
		if err := writeDraft(ctx, &out, draft); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func describe(f *Finding) string {
	if len(f.Webhooks) == 1 {
		return fmt.Sprintf("Webhook %s of %s", f.Webhooks[0].Name, f.Webhooks[0].Configuration)
	}
	return "One of the webhooks " + text.Some(cluster.WebhookNames(f.Webhooks), 5)
}

func writeDraft(ctx context.Context, out *strings.Builder, draft *Draft) error {
	// A webhook's selectors, say, may be larger than the schema allows.
	if err := requirement.Change(ctx, draft.Requirement.DeepCopy(), func(*v1alpha1.SidecarRequirementSpec) {}); err != nil {
		comment(out, "", fmt.Sprintf("%s has no valid draft: %s.", describe(draft.Of), err))
		return nil
	}
	encoded, err := yaml.Marshal(draft.Requirement)
	if err != nil {
		return err
	}
	out.WriteString("---\n")
	comment(out, "", slices.Concat([]string{fmt.Sprintf("%s adds %s.", describe(draft.Of), addsOf(draft.Of))}, draft.Notes)...)
	for line := range strings.Lines(string(encoded)) {
		// Only the fields of metadata and spec are indented by exactly two spaces.
		field, _, _ := strings.Cut(strings.TrimPrefix(line, "  "), ":")
		comment(out, "  ", draft.Reasons[field]...)
		out.WriteString(line)
	}
	return nil
}

func comment(out *strings.Builder, indent string, lines ...string) {
	for _, line := range lines {
		out.WriteString(indent + "# " + text.Clean(line) + "\n")
	}
}
