// Package scan finds the workloads that lack their sidecar, in a cluster or in
// saved files. It keeps counts per owner of pods, and pods only of an owner that seems to lack some.
package scan

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Lists in a finding are cut as in a SidecarReport.
const maxPods, maxContainers, maxFiles = 10, 20, 10

// A name or an error may come from a Namespace's annotation, and so be repeated for each of its workloads.
const maxNameBytes, maxErrorBytes = 253, 1024

// clipLong leaves what is within the limit as it is, which saves a copy of every name in every pod.
func clipLong(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return text.Clip(s, limit)
}

// selection is what a scan looks at.
type selection struct {
	// namespace is empty for all.
	namespace string
	// finished takes in the pods that have finished.
	finished bool
}

// scanner judges objects as they come.
type scanner struct {
	selection
	rules  map[v1alpha1.Target][]*cel.Rule
	owners *attribution
	// counts are by direct owner.
	counts map[model.Reference]*Workload
	census map[model.Ref]census
	// met has the namespaces that were listed, or that anything was judged in.
	met map[string]bool
	// last spares the replicas that follow a pod their own evaluation.
	last verdictCache

	finder *hint.Finder
	hints  []hint.Hint
	// stuck has, by direct owner, the hints about pods that keep a placeholder image.
	stuck map[model.Reference][]hint.Hint
	// containers holds the names that any pod has.
	containers map[string]bool

	pods, deployments int
	notes             []string
	// unchecked has the requirements that passed over a pod, for want of its ServiceAccount.
	unchecked map[string]bool
	// uncheckedInUse tells that such a pod has what the requirement looks for, so its injector is at work here.
	uncheckedInUse bool
	// gap is set where some requirement could not be checked at all.
	gap error
	// passedOver is set where a requirement was not checked, and nothing shows that its injector is in use.
	passedOver error
}

type verdictCache struct {
	target    v1alpha1.Target
	namespace string
	known     *cel.Namespace
	account   *cel.Pairs
	object    cel.Object
	findings  []Finding
}

func newScanner(rules []*cel.Rule, chosen selection) *scanner {
	s := &scanner{
		selection: chosen, met: map[string]bool{}, census: map[model.Ref]census{},
		rules: map[v1alpha1.Target][]*cel.Rule{}, unchecked: map[string]bool{},
		owners: newAttribution(), counts: map[model.Reference]*Workload{},
		finder: hint.NewFinder(rules), stuck: map[model.Reference][]hint.Hint{}, containers: map[string]bool{},
	}
	for _, rule := range rules {
		s.rules[rule.Spec().Target] = append(s.rules[rule.Spec().Target], rule)
	}
	return s
}

func (s *scanner) judges(target v1alpha1.Target) bool { return len(s.rules[target]) > 0 }

// storedNamespace adds the label that the API server gives every namespace, and a file may lack.
func storedNamespace(meta *metav1.ObjectMeta) *cel.Namespace {
	labels := map[string]string{}
	maps.Copy(labels, meta.Labels)
	labels[corev1.LabelMetadataName] = meta.Name
	return cel.NewNamespace(&metav1.ObjectMeta{Name: meta.Name, Labels: labels, Annotations: meta.Annotations})
}

// addOwner cuts what no real owner has but an API server accepts: the references are read again for each pod.
func (s *scanner) addOwner(kind schema.GroupKind, owner metav1.Object) {
	references := owner.GetOwnerReferences()
	for i := range references {
		for _, field := range []*string{&references[i].APIVersion, &references[i].Kind, &references[i].Name} {
			*field = clipLong(*field, 2*maxNameBytes)
		}
	}
	s.owners.addOwner(kind, owner)
}

// judged is how one pod or Deployment stands, before it is counted under its direct owner.
type judged struct {
	direct model.Reference
	Workload
}

// judgePod gives nil for a pod that is terminating or, unless those are chosen, has finished. A nil namespace or account is one that is not known.
func (s *scanner) judgePod(pod *corev1.Pod, namespace *cel.Namespace, account *cel.Pairs) *judged {
	finished := model.HasFinished(pod)
	if finished && !s.finished || !finished && pod.DeletionTimestamp != nil {
		return nil
	}
	object, direct := s.owners.addPod(pod)
	s.noteContainers(&pod.Spec)
	s.inspectPod(pod, object, direct, namespace)
	one := &judged{direct, Workload{Pods: 1, Requirements: s.judge(v1alpha1.TargetPod, pod.Namespace, namespace, account, object)}}
	for i := range one.Requirements {
		if f := &one.Requirements[i]; f.Verdict == cel.Violation {
			f.ViolatingPods, f.Pods, one.ViolatingPods = 1, []string{pod.Name}, 1
			if finished {
				f.FinishedPods = 1
			}
		}
	}
	return one
}

func (s *scanner) judgeDeployment(d *appsv1.Deployment, namespace *cel.Namespace) *judged {
	if d.DeletionTimestamp != nil {
		return nil
	}
	findings := s.judge(v1alpha1.TargetDeployment, d.Namespace, namespace, nil, cel.NewObject(&d.ObjectMeta, &d.Spec.Template.Spec))
	return &judged{model.Reference{APIVersion: "apps/v1", Kind: "Deployment", Namespace: d.Namespace, Name: d.Name}, Workload{Requirements: findings}}
}

func (s *scanner) count(one *judged) {
	if one == nil {
		return
	}
	s.pods += one.Pods
	if one.Pods == 0 {
		s.deployments++
	}
	s.countUnder(one.direct, &one.Workload)
}

func (s *scanner) countUnder(direct model.Reference, more *Workload) {
	if s.counts[direct] == nil {
		s.counts[direct] = &Workload{}
	}
	s.counts[direct].add(more)
}

// judge gives a finding for each requirement that is, or may be, requested.
func (s *scanner) judge(target v1alpha1.Target, namespace string, known *cel.Namespace, account *cel.Pairs, object cel.Object) []Finding {
	if s.last.target == target && s.last.namespace == namespace && s.last.known == known && s.last.account == account && s.last.object.Equal(object) {
		return slices.Clone(s.last.findings)
	}
	s.met[namespace] = true
	var findings []Finding
	var inEmptyNamespace *cel.Input
	input := func(ns *cel.Namespace) *cel.Input {
		in := cel.NewInput(target, object, namespace, ns)
		if account != nil {
			in.WithAccount(*account)
		}
		return in
	}
	in := input(known)
	for _, rule := range s.rules[target] {
		if rule.Ignores(in) {
			continue
		}
		v := rule.Evaluate(in)
		f := Finding{Name: rule.Name(), Verdict: v.Outcome}
		switch v.Outcome {
		case cel.NotRequested:
			continue
		case cel.Violation:
			for _, name := range firstOfBoth(nil, v.Missing, maxContainers) {
				f.MissingContainers = append(f.MissingContainers, clipLong(name, maxNameBytes))
			}
		case cel.Failed:
			f.Error = clipLong(v.Err.Error(), maxErrorBytes)
		case cel.Undetermined:
			if v.Step == cel.StepServiceAccount {
				s.unchecked[rule.Name()] = true
				s.uncheckedInUse = s.uncheckedInUse || rule.AnyOf() && !rule.Lacks(object, nil)
				continue
			}
			if inEmptyNamespace == nil {
				inEmptyNamespace = input(storedNamespace(&metav1.ObjectMeta{Name: namespace}))
			}
			f.Suspect = rule.Evaluate(inEmptyNamespace).Outcome == cel.Violation
		case cel.Compliant:
		}
		findings = append(findings, f)
	}
	s.last = verdictCache{target, namespace, known, account, object, findings}
	return slices.Clone(findings)
}

// add merges another owner's counts in. The outcome does not depend on the order of merging.
func (w *Workload) add(more *Workload) {
	w.Pods += more.Pods
	w.ViolatingPods += more.ViolatingPods
	for _, f := range more.Requirements {
		i, found := slices.BinarySearchFunc(w.Requirements, f.Name, func(f Finding, name string) int { return cmp.Compare(f.Name, name) })
		if !found {
			w.Requirements = slices.Insert(w.Requirements, i, Finding{Name: f.Name, Verdict: f.Verdict})
		}
		into := &w.Requirements[i]
		into.Verdict, w.Verdict = worse(into.Verdict, f.Verdict), worse(w.Verdict, f.Verdict)
		into.ViolatingPods += f.ViolatingPods
		into.FinishedPods += f.FinishedPods
		into.Shortage = into.Shortage.plus(f.Shortage)
		into.Pods = firstOfBoth(into.Pods, f.Pods, maxPods)
		into.Files = firstOfBoth(into.Files, f.Files, maxFiles)
		into.MissingContainers = firstOfBoth(into.MissingContainers, f.MissingContainers, maxContainers)
		into.Error, into.Suspect = max(into.Error, f.Error), into.Suspect || f.Suspect
	}
}

var worstFirst = []cel.Outcome{cel.Violation, cel.Failed, cel.Undetermined, cel.Compliant, ""}

func rank(o cel.Outcome) int { return slices.Index(worstFirst, o) }

func worse(a, b cel.Outcome) cel.Outcome { return worstFirst[min(rank(a), rank(b))] }

func firstOfBoth(a, b []string, limit int) []string {
	if len(b) == 0 {
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	both = slices.Compact(both)
	return both[:min(limit, len(both))]
}
