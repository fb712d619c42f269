package requirement

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/config"
)

// Preset is one of the embedded requirements.
type Preset struct {
	// Text is the file, comments and all.
	Text string
	// Summary is the comment on its first line.
	Summary     string
	Requirement *v1alpha1.SidecarRequirement
}

// Overrides are changes to a preset. Empty ones change nothing.
type Overrides struct {
	Action, Mode string
	// InjectorNamespace also replaces the old one where the preset's CEL has
	// metadata.namespace == 'OLD'.
	InjectorNamespace, InjectorService string
}

// PresetNames lists the presets in order.
func PresetNames() []string {
	names, _ := fs.Glob(config.Presets, "presets/*.yaml") // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".yaml")
	}
	return names
}

// LoadPreset returns a preset with the overrides written into its text.
func LoadPreset(ctx context.Context, name string, o Overrides) (*Preset, error) {
	if !slices.Contains(PresetNames(), name) {
		return nil, fmt.Errorf("there is no preset %q; the presets are %s", name, strings.Join(PresetNames(), ", "))
	}
	data, err := config.Presets.ReadFile("presets/" + name + ".yaml")
	if err != nil {
		return nil, err
	}
	p := &Preset{Text: string(data)}
	firstLine, _, _ := strings.Cut(p.Text, "\n")
	p.Summary = strings.TrimPrefix(firstLine, "# ")
	if err := p.override(o); err != nil {
		return nil, fmt.Errorf("preset %s: %w", name, err)
	}
	switch data, err = yaml.YAMLToJSONStrict([]byte(p.Text)); {
	case err != nil:
	case o == Overrides{}: // tests validate each as it is shipped, which would be most of a small scan's time
		p.Requirement, err = withDefaults(data, func(*crd, *metav1.ObjectMeta, map[string]any) field.ErrorList { return nil })
	default:
		p.Requirement, err = admit(ctx, data)
	}
	if err != nil {
		return nil, fmt.Errorf("preset %s: %w", name, err)
	}
	return p, nil
}

// WritePresets writes a table of the presets.
func WritePresets(ctx context.Context, w io.Writer) error {
	var rows [][]terminal.Cell
	for _, name := range PresetNames() {
		preset, err := LoadPreset(ctx, name, Overrides{})
		if err != nil {
			return err
		}
		spec := preset.Requirement.Spec
		namespace := "-"
		if service := spec.Injector.Service; service != nil {
			namespace = service.Namespace
		}
		rows = append(rows, terminal.Cells(name, string(spec.Admission.Action), namespace, preset.Summary))
	}
	p := terminal.NewPrinter(w)
	p.Table([]string{"NAME", "ACTION", "INJECTOR-NAMESPACE", "GUARDS"}, rows)
	return p.Flush()
}

func (p *Preset) override(o Overrides) error {
	for _, change := range []struct{ field, value string }{
		{"spec.admission.action", o.Action},
		{"spec.remediation.mode", o.Mode},
		{"spec.injector.service.name", o.InjectorService},
	} {
		if _, err := p.set(change.field, change.value); err != nil {
			return err
		}
	}
	old, err := p.set("spec.injector.service.namespace", o.InjectorNamespace)
	if old != "" {
		const test = "metadata.namespace == '%s'"
		p.Text = strings.ReplaceAll(p.Text, fmt.Sprintf(test, old), fmt.Sprintf(test, o.InjectorNamespace))
	}
	return err
}

// set edits the text, since encoding it anew would lose its layout. The field must end its line.
func (p *Preset) set(field, value string) (old string, err error) {
	if value == "" {
		return "", nil
	}
	var document yamlv3.Node
	if err := yamlv3.Unmarshal([]byte(p.Text), &document); err != nil {
		return "", err
	}
	node := document.Content[0]
	for name := range strings.SplitSeq(field, ".") {
		node = member(node, name)
		if node == nil {
			return "", fmt.Errorf("%s is not set, so it cannot be changed", field)
		}
	}
	// A namespace may be called 123 or no, and then needs quotes.
	scalar, err := yaml.Marshal(value)
	if err != nil {
		return "", err
	}
	lines := strings.SplitAfter(p.Text, "\n")
	lines[node.Line-1] = lines[node.Line-1][:node.Column-1] + string(scalar)
	p.Text = strings.Join(lines, "")
	return node.Value, nil
}

func member(mapping *yamlv3.Node, name string) *yamlv3.Node {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return nil
}
