// Package hint finds the mistakes that make an injector skip a pod without a word.
// It knows no injector: a mistake is a small change that would make a workload ask.
package hint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Mistake is the kind of a hint.
type Mistake string

// The mistakes.
const (
	MisplacedOptIn  Mistake = "MisplacedOptIn"
	UnacceptedValue Mistake = "UnacceptedValue"
	CopiedStatus    Mistake = "CopiedStatus"
	// UnknownContainer is a requirement's mistake, and names no workload.
	UnknownContainer Mistake = "UnknownContainer"
)

// Hint is one likely mistake. It is part of the JSON of scan and plan.
type Hint struct {
	Cluster     string  `json:"cluster,omitempty"`
	Namespace   string  `json:"namespace,omitempty"`
	Kind        string  `json:"kind,omitempty"`
	Name        string  `json:"name,omitempty"`
	Requirement string  `json:"requirement"`
	Mistake     Mistake `json:"mistake"`
	Message     string  `json:"message"`
}

// Finder looks for mistakes under a set of rules.
type Finder struct{ rules []keyedRule }

// keyedRule is a rule with the keys that it mentions.
type keyedRule struct {
	*cel.Rule
	keys cel.Keys
}

// NewFinder returns a finder for these rules.
func NewFinder(rules []*cel.Rule) *Finder {
	f := &Finder{}
	for _, rule := range rules {
		f.rules = append(f.rules, keyedRule{rule, rule.Mentions(rule.Steps()...)})
	}
	return f
}

// Find gives at most one hint for each requirement. The object is of one of model.EmptyOfKind's
// types, and a nil namespace counts as one without labels and annotations.
func (f *Finder) Find(object client.Object, namespace *cel.Namespace) (hints []Hint) {
	named, template := cluster.TemplateOf(object)
	if template == nil || object.GetDeletionTimestamp() != nil {
		return nil
	}
	for _, rule := range f.rules {
		s, applies := newSubject(rule, named, object, template, namespace)
		if !applies {
			continue
		}
		if mistake, message := s.search(); message != "" {
			hints = append(hints, Hint{Namespace: named.Namespace, Kind: named.Kind, Name: named.Name, Requirement: rule.Name(), Mistake: mistake, Message: message})
		}
	}
	return hints
}

// Asks tells whether a workload's pods would need an injector, under any rule on pods.
func (f *Finder) Asks(object client.Object, namespace *cel.Namespace) bool {
	named, template := cluster.TemplateOf(object)
	return template != nil && slices.ContainsFunc(f.rules, func(rule keyedRule) bool {
		s, applies := newSubject(rule, named, object, template, namespace)
		return applies && rule.Spec().Target == v1alpha1.TargetPod && s.verdict() == cel.Violation
	})
}

// place is a set of labels or of annotations.
type place struct {
	what, where string
	pairs       map[string]string
}

func placesOf(where string, labels, annotations map[string]string) []*place {
	return []*place{{"label", where, labels}, {"annotation", where, annotations}}
}

// subject is a workload as one rule sees it. Each of its lists has the labels, and then the annotations.
type subject struct {
	keyedRule
	name string
	spec corev1.PodSpec
	// own is what the rule reads of the workload, and elsewhere what it does not.
	own, namespace, elsewhere []*place
}

func newSubject(rule keyedRule, named model.Reference, object client.Object, template *corev1.PodTemplateSpec, ns *cel.Namespace) (*subject, bool) {
	ns = cmp.Or(ns, &cel.Namespace{Labels: cel.NewPairs(map[string]string{corev1.LabelMetadataName: named.Namespace})})
	s := &subject{
		keyedRule: rule, name: named.Namespace, spec: template.Spec,
		own:       placesOf("the pod template", template.Labels, template.Annotations),
		elsewhere: placesOf("the "+named.Kind, object.GetLabels(), object.GetAnnotations()),
		namespace: placesOf("namespace "+named.Namespace, maps.Collect(ns.Labels.All()), maps.Collect(ns.Annotations.All())),
	}
	s.spec.ServiceAccountName = model.ServiceAccountOf(&s.spec)
	switch typed := object.(type) {
	case *corev1.Pod:
		s.own, s.elsewhere = placesOf("the pod", typed.Labels, typed.Annotations), nil
	case *batchv1.CronJob:
		s.elsewhere = append(s.elsewhere, placesOf("the job template", typed.Spec.JobTemplate.Labels, typed.Spec.JobTemplate.Annotations)...)
	}
	if rule.Spec().Target == v1alpha1.TargetDeployment {
		s.own, s.elsewhere = s.elsewhere, s.own
		return s, named.Kind == "Deployment"
	}
	return s, true
}

func (s *subject) verdict() cel.Outcome {
	object := cel.NewObject(&metav1.ObjectMeta{Labels: s.own[0].pairs, Annotations: s.own[1].pairs}, &s.spec)
	namespace := cel.NewNamespace(&metav1.ObjectMeta{Name: s.name, Labels: s.namespace[0].pairs, Annotations: s.namespace[1].pairs})
	return s.Evaluate(cel.NewInput(s.Spec().Target, object, s.name, namespace)).Outcome
}

// asksWith tells whether the workload would ask with one key set to a value or, given none, removed.
func (s *subject) asksWith(in *place, key string, value ...string) bool {
	original := in.pairs
	defer func() { in.pairs = original }()
	in.pairs = map[string]string{}
	maps.Copy(in.pairs, original)
	delete(in.pairs, key)
	if len(value) > 0 {
		in.pairs[key] = value[0]
	}
	return s.verdict() == cel.Violation
}

// entry is a label or annotation that the rule may care about.
type entry struct {
	in         *place
	key, value string
}

func (e entry) String() string {
	return fmt.Sprintf("The %s %s=%.80q", e.in.what, e.key, e.value)
}

func (s *subject) search() (Mistake, string) {
	var entries []entry
	for _, in := range slices.Concat(s.own, s.elsewhere, s.namespace) {
		for _, key := range slices.Sorted(maps.Keys(in.pairs)) {
			if s.keys.Has(key) {
				entries = append(entries, entry{in, key, in.pairs[key]})
			}
		}
	}
	if len(entries) == 0 || s.verdict() != cel.NotRequested {
		return "", ""
	}
	// Each try is a verdict on all of the labels, and a file may hold a great many.
	const maxTried = 32
	for _, e := range entries[:min(len(entries), maxTried)] {
		for _, test := range []struct {
			mistake Mistake
			find    func(entry) string
		}{{CopiedStatus, s.copied}, {UnacceptedValue, s.unaccepted}, {MisplacedOptIn, s.misplaced}} {
			if message := test.find(e); message != "" {
				return test.mistake, message
			}
		}
	}
	return "", ""
}

func (s *subject) copied(e entry) string {
	if e.in != s.own[1] || !strings.HasSuffix(e.key, "status") || !s.asksWith(e.in, e.key) {
		return ""
	}
	return fmt.Sprintf("%s on %s tells the injector that its work is done. It was probably copied from a running pod: remove it.", e, e.in.where)
}

// These are what people write for yes and for no.
var (
	affirmative = []string{"true", "t", "1", "yes", "y", "on", "enabled", "enable"}
	negative    = []string{"", "false", "f", "0", "no", "n", "off", "disabled", "disable", "none"}
)

// spellings lists what to try in place of a value that was meant to ask.
func (s *subject) spellings(e entry) []string {
	meant := strings.ToLower(strings.TrimSpace(e.value))
	switch a := s.Spec().Annotation; {
	case slices.Contains(negative, meant):
		return nil
	case a != nil && a.Key == e.key && len(a.Values) > 0:
		return a.Values[:1]
	case slices.Contains(affirmative, meant):
		return []string{"true", "enabled"}
	}
	return nil
}

func (s *subject) unaccepted(e entry) string {
	if slices.Contains(s.elsewhere, e.in) {
		return ""
	}
	for _, value := range s.spellings(e) {
		if s.asksWith(e.in, e.key, value) {
			return fmt.Sprintf("%s on %s has a value that the injector does not accept. Write %q.", e, e.in.where, value)
		}
	}
	return ""
}

func (s *subject) misplaced(e entry) string {
	// What is set where it is read was meant, be it to opt out.
	_, set := s.own[0].pairs[e.key]
	_, annotated := s.own[1].pairs[e.key]
	if slices.Contains(s.namespace, e.in) || slices.Contains(s.elsewhere, e.in) && (set || annotated) || set && annotated {
		return ""
	}
	for _, value := range append([]string{e.value}, s.spellings(e)...) {
		for _, to := range s.own {
			if to == e.in || !s.asksWith(to, e.key, value) {
				continue
			}
			message := fmt.Sprintf("%s is on %s, where the injector does not read it. It belongs in the %ss of %s", e, e.in.where, to.what, to.where)
			if value != e.value {
				message += fmt.Sprintf(", as %q", value)
			}
			return message + "."
		}
	}
	return ""
}

// Sort puts hints in the order of their workloads, each once.
func Sort(hints []Hint) []Hint {
	slices.SortFunc(hints, func(a, b Hint) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Requirement, b.Requirement), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(hints)
}

// Print writes the first hints, as a paragraph.
func Print(p *terminal.Printer, hints []Hint) {
	const maxShown = 20
	if len(hints) == 0 {
		return
	}
	p.Paragraph()
	p.Linef(terminal.Heading, "Likely mistakes:")
	for _, h := range hints[:min(len(hints), maxShown)] {
		about := "requirement " + h.Requirement
		if h.Kind != "" {
			about = fmt.Sprintf("%s %s (%s)", h.Namespace, terminal.Workload(h.Kind, h.Name), h.Requirement)
		}
		p.Linef(terminal.Warning, "  %s: %s", strings.TrimSpace(h.Cluster+" "+about), h.Message)
	}
	if len(hints) > maxShown {
		p.Linef(terminal.Plain, "  And %d more, which -o json lists.", len(hints)-maxShown)
	}
	p.Paragraph()
}
