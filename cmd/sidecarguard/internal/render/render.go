// Package render is the command render, which prints the admission policies that requirements become.
package render

import (
	"context"
	"errors"
	"io"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Policies is the policies and bindings of some requirements.
type Policies struct {
	objects []runtime.Object
	// Notes say how the controller's would differ.
	Notes []string
}

// New compiles the requirements, which must be named, as must the controller's namespace.
func New(ctx context.Context, source *requirement.Source) (*Policies, error) {
	if !source.Named() {
		return nil, errors.New("name the requirements with -f or --preset")
	}
	if source.ControllerNamespace == "" {
		return nil, errors.New("name the controller's namespace with --namespace, since every policy must leave it out; it is usually sidecarguard-system")
	}
	if err := kube.CheckNamespace("--namespace", source.ControllerNamespace); err != nil {
		return nil, err
	}
	set, err := source.Load(ctx)
	if err != nil {
		return nil, err
	}
	return &Policies{objects: admissionObjects(set.Rules()), Notes: notes(set.Rules())}, nil
}

func admissionObjects(rules []*cel.Rule) []runtime.Object {
	exempt := requirement.Exemptions(rules)
	var objects []runtime.Object
	for _, rule := range rules {
		if binding := rule.Binding(); binding != nil {
			objects = append(objects, rule.Policy(exempt), binding)
		}
		if policy, binding := rule.Injection(); policy != nil {
			objects = append(objects, policy, binding)
		}
	}
	return objects
}

func notes(rules []*cel.Rule) (notes []string) {
	if slices.ContainsFunc(rules, func(r *cel.Rule) bool { return r.Binding() != nil }) {
		notes = append(notes, "the controller also spares the pods behind every webhook and aggregated API; render cannot know them")
	}
	for _, rule := range rules {
		if rule.Verifying() {
			notes = append(notes, rule.Name()+" is DenyOnceVerified, so its binding says Warn; the controller makes that Deny once every workload gets its sidecar, and only the controller can give way")
		}
	}
	return notes
}

// WriteYAML writes a document for each object, or nothing after an error.
func (p *Policies) WriteYAML(w io.Writer) error {
	var documents []byte
	for _, object := range p.objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		documents = append(append(documents, "---\n"...), document...)
	}
	_, err := w.Write(documents)
	return err
}

// WriteJSON writes the objects as one List.
func (p *Policies) WriteJSON(w io.Writer) error {
	list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []runtime.RawExtension{}}
	for _, object := range p.objects {
		list.Items = append(list.Items, runtime.RawExtension{Object: object})
	}
	return terminal.WriteJSON(w, list)
}
