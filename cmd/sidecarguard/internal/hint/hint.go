// Package hint finds the mistakes that make an injector skip a pod without a word.
// It knows no injector: a mistake is a small change that would make a workload ask.
package hint

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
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
	// UnaskedPlaceholder keeps a pod from ever starting.
	UnaskedPlaceholder Mistake = "UnaskedPlaceholder"
	// UnknownContainer is a requirement's mistake, and names no workload.
	UnknownContainer Mistake = "UnknownContainer"
)

// Hint is one likely mistake. It is part of the JSON of scan and plan.
type Hint struct {
	Cluster     string  `json:"cluster,omitempty"`
	Namespace   string  `json:"namespace,omitempty"`
	APIVersion  string  `json:"apiVersion,omitempty"`
	Kind        string  `json:"kind,omitempty"`
	Name        string  `json:"name,omitempty"`
	Requirement string  `json:"requirement"`
	Mistake     Mistake `json:"mistake"`
	Message     string  `json:"message"`
}

// About returns the hint as one about this workload.
func (h Hint) About(named model.Reference) Hint {
	h.Namespace, h.APIVersion, h.Kind, h.Name = named.Namespace, named.APIVersion, named.Kind, named.Name
	return h
}

// Workload names what the hint is about.
func (h Hint) Workload() model.Reference {
	return model.Reference{Namespace: h.Namespace, APIVersion: h.APIVersion, Kind: h.Kind, Name: h.Name}
}

// Finder looks for mistakes under a set of rules.
type Finder struct{ rules []keyedRule }

// keyedRule is a rule with the keys that it mentions.
type keyedRule struct {
	*cel.Rule
	keys cel.Keys
	// inNamespaces has the entries of each *cel.Namespace, which may have thousands of labels and as many workloads.
	inNamespaces *sync.Map
}

// NewFinder returns a finder for these rules.
func NewFinder(rules []*cel.Rule) *Finder {
	f := &Finder{}
	for _, rule := range rules {
		f.rules = append(f.rules, keyedRule{rule, rule.Mentions(rule.Steps()...), &sync.Map{}})
	}
	return f
}

// Find gives at most one hint for each requirement. The object is one that cluster.TemplateOf
// takes, and a nil namespace counts as one without labels and annotations.
func (f *Finder) Find(object client.Object, namespace *cel.Namespace) (hints []Hint) {
	named, template := cluster.TemplateOf(object)
	if template == nil || object.GetDeletionTimestamp() != nil {
		return nil
	}
	for s := range f.subjects(named, object, template, namespace) {
		if mistake, message := s.search(); message != "" {
			hints = append(hints, Hint{Requirement: s.Name(), Mistake: mistake, Message: message}.About(named))
		}
	}
	return hints
}

// Asks tells whether a workload's pods would need an injector, under any rule on pods.
func (f *Finder) Asks(object client.Object, namespace *cel.Namespace) bool {
	named, template := cluster.TemplateOf(object)
	if template == nil {
		return false
	}
	for s := range f.subjects(named, object, template, namespace) {
		if s.Spec().Target == v1alpha1.TargetPod && s.verdict() == cel.Violation {
			return true
		}
	}
	return false
}

// place is one of the sets of labels and annotations around a workload. Labels have the even numbers.
type place int

const (
	// The own ones are what the rule reads of the workload.
	ownLabels place = iota
	ownAnnotations
	otherLabels
	otherAnnotations
	jobLabels
	jobAnnotations
	namespaceLabels
	namespaceAnnotations
	places
)

func (p place) what() string      { return []string{"label", "annotation"}[p%2] }
func (p place) inNamespace() bool { return p >= namespaceLabels }
func (p place) elsewhere() bool   { return p > ownAnnotations && !p.inNamespace() }

// surroundings has a workload's labels and annotations.
type surroundings struct {
	pairs [places]cel.Pairs
	// where names each object, in the order of the places.
	where [places / 2]string
}

func (s *surroundings) set(labels place, where string, meta metav1.Object) {
	s.pairs[labels], s.pairs[labels+1], s.where[labels/2] = cel.NewPairs(meta.GetLabels()), cel.NewPairs(meta.GetAnnotations()), where
}

// subject is a workload as one rule sees it.
type subject struct {
	keyedRule
	surroundings
	pod           cel.Object
	namespaceName string
	// namespace is nil where it is not known.
	namespace *cel.Namespace
}

// newSubject has no rule yet, and no labels or annotations but its namespace's.
func newSubject(pod cel.Object, namespace string, ns *cel.Namespace) subject {
	s := subject{pod: pod, namespaceName: namespace, namespace: ns}
	if ns == nil {
		ns = &cel.Namespace{Labels: cel.NewPairs(map[string]string{corev1.LabelMetadataName: namespace})}
	}
	s.pairs[namespaceLabels], s.pairs[namespaceAnnotations], s.where[namespaceLabels/2] = ns.Labels, ns.Annotations, "namespace "+namespace
	return s
}

// subjects gives a workload as each rule sees it that applies to its kind.
func (f *Finder) subjects(named model.Reference, object client.Object, template *corev1.PodTemplateSpec, ns *cel.Namespace) iter.Seq[*subject] {
	common := newSubject(model.AtAdmission(&metav1.ObjectMeta{}, &template.Spec), named.Namespace, ns)
	ofPods, ofDeployment := common, common
	switch typed := object.(type) {
	case *corev1.Pod:
		ofPods.set(ownLabels, "the pod", typed)
	case *batchv1.CronJob:
		ofPods.set(jobLabels, "the job template", &typed.Spec.JobTemplate)
	case *appsv1.Deployment:
		ofDeployment.set(ownLabels, "the Deployment", typed)
		ofDeployment.set(otherLabels, "the pod template", template)
	}
	if _, isPod := object.(*corev1.Pod); !isPod {
		ofPods.set(ownLabels, "the pod template", template)
		ofPods.set(otherLabels, "the "+named.Kind, object)
	}
	return func(yield func(*subject) bool) {
		for _, rule := range f.rules {
			s := &ofPods
			if rule.Spec().Target == v1alpha1.TargetDeployment {
				s = &ofDeployment
			}
			if s.keyedRule = rule; s.where[ownLabels/2] != "" && !yield(s) {
				return
			}
		}
	}
}

func (s *subject) verdict() cel.Outcome {
	object := s.pod
	object.Labels, object.Annotations = s.pairs[ownLabels], s.pairs[ownAnnotations]
	namespace := &cel.Namespace{Name: s.namespaceName, Labels: s.pairs[namespaceLabels], Annotations: s.pairs[namespaceAnnotations]}
	return s.Evaluate(cel.NewInput(s.Spec().Target, object, s.namespaceName, namespace)).Outcome
}

// asksWith tells whether the workload would ask with other pairs in one place.
func (s *subject) asksWith(in place, pairs cel.Pairs) bool {
	changed := *s
	changed.pairs[in] = pairs
	return changed.verdict() == cel.Violation
}

// entry is a label or annotation that the rule may care about.
type entry struct {
	in         place
	key, value string
}

func (s *subject) entriesIn(first, last place) (entries []entry) {
	for in := first; in <= last; in++ {
		for key, value := range s.pairs[in].All() {
			if s.keys.Has(key) {
				entries = append(entries, entry{in, key, value})
			}
		}
	}
	return entries
}

func (s *subject) entries() []entry {
	stored, _ := s.inNamespaces.Load(s.namespace)
	inNamespace, known := stored.([]entry)
	if !known {
		inNamespace = s.entriesIn(namespaceLabels, namespaceAnnotations)
	}
	if !known && s.namespace != nil {
		s.inNamespaces.Store(s.namespace, inNamespace)
	}
	return append(s.entriesIn(ownLabels, jobAnnotations), inNamespace...)
}

func (e entry) String() string {
	return fmt.Sprintf("The %s %s=%.80q", e.in.what(), e.key, e.value)
}

// Each try is a verdict on all of the labels, and a file may hold a great many.
const maxTried = 32

func (s *subject) search() (Mistake, string) {
	entries := s.entries()
	if len(entries) == 0 || s.verdict() != cel.NotRequested {
		return "", ""
	}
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
	if e.in != ownAnnotations || !strings.HasSuffix(e.key, "status") || !s.asksWith(e.in, s.pairs[e.in].Without(e.key)) {
		return ""
	}
	return fmt.Sprintf("%s on %s tells the injector that its work is done. It was probably copied from a running pod: remove it.", e, s.where[e.in/2])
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
	if e.in.elsewhere() {
		return ""
	}
	for _, value := range s.spellings(e) {
		if s.asksWith(e.in, s.pairs[e.in].With(e.key, value)) {
			return fmt.Sprintf("%s on %s has a value that the injector does not accept. Write %q.", e, s.where[e.in/2], value)
		}
	}
	return ""
}

func (s *subject) misplaced(e entry) string {
	// What is set where it is read was meant, be it to opt out.
	set, annotated := s.pairs[ownLabels].Has(e.key), s.pairs[ownAnnotations].Has(e.key)
	if e.in.inNamespace() || e.in.elsewhere() && (set || annotated) || set && annotated {
		return ""
	}
	for _, value := range append([]string{e.value}, s.spellings(e)...) {
		for _, to := range []place{ownLabels, ownAnnotations} {
			if to == e.in || !s.asksWith(to, s.pairs[to].With(e.key, value)) {
				continue
			}
			message := fmt.Sprintf("%s is on %s, where the injector does not read it. It belongs in the %ss of %s", e, s.where[e.in/2], to.what(), s.where[to/2])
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
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Requirement, b.Requirement), cmp.Compare(a.Message, b.Message))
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
			about = fmt.Sprintf("%s %s (%s)", h.Namespace, cluster.Name(h.Workload()), h.Requirement)
		}
		p.Linef(terminal.Warning, "  %s: %s", strings.TrimSpace(h.Cluster+" "+about), h.Message)
	}
	if len(hints) > maxShown {
		p.Linef(terminal.Plain, "  And %d more, which -o json lists.", len(hints)-maxShown)
	}
	p.Paragraph()
}
