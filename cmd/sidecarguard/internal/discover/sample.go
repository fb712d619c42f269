package discover

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
)

// Workload names a workload.
type Workload struct{ Namespace, Kind, Name string }

func (w Workload) String() string { return w.Namespace + "/" + strings.ToLower(w.Kind) + "/" + w.Name }

// Sample is the dry run of one template, with the running pods that were made from it.
// A pod that has no template is its own.
type Sample struct {
	Workload
	In *cel.Namespace
	// Sent is the pod before admission.
	Sent cel.Object
	// Account names its ServiceAccount. AccountAnnotations are that account's, if it was read.
	Account            string
	AccountRead        bool
	AccountAnnotations cel.Pairs
	// Matched has the webhooks that may have been called.
	Matched []*cluster.Webhook
	// Untried says why the dry run returned no pod, if it did not.
	Untried string
	// Admitted has all marks of the pod that it returned, and Gained those that admission added.
	Admitted, Gained Marks
	OwnMounts        []mount
	Pods             []Pod
	// Without repeats the dry run without one of the pod's labels or annotations, and gives Admitted.
	Without func(Key) (marks Marks, admitted bool)
}

// Pod is a running pod.
type Pod struct {
	Name   string
	Object cel.Object
	Marks  Marks
	// Outdated is set where the template has changed since the pod was made.
	Outdated bool
}

// verdict judges the sample's pod, or one of its running pods.
func (s *Sample) verdict(rule *cel.Rule, object cel.Object) cel.Verdict {
	return rule.Evaluate(cel.NewInput(v1alpha1.TargetPod, object, s.Namespace, s.In).WithAccount(s.AccountAnnotations))
}

// surplus is what running pods of this very template have, and a new pod would not.
func (s *Sample) surplus() Marks {
	var all []Mark
	for _, pod := range s.Pods {
		if !pod.Outdated {
			all = append(all, pod.Marks.without(s.Admitted)...)
		}
	}
	return setOf(all)
}

func workloadsOf(samples []*Sample) []string {
	return distinct(mapped(samples, func(s *Sample) string { return s.String() }))
}

// generatedNames finds the prefixes under which a name differs from pod to pod.
func generatedNames(samples []*Sample) (prefixes Marks) {
	first := map[Mark]Mark{}
	see := func(marks Marks) {
		for _, m := range marks {
			stem, generated := m.stem()
			if earlier, seen := first[stem]; generated && !seen {
				first[stem] = m
			} else if generated && earlier != m {
				prefixes = append(prefixes, stem)
			}
		}
	}
	for _, s := range samples {
		see(s.Gained)
		for _, m := range s.Gained {
			if stem, generated := m.stem(); generated {
				for _, pod := range s.Pods {
					see(where(pod.Marks, stem.covers))
				}
			}
		}
	}
	// A name that was seen once may be random all the same.
	retried := map[Mark]bool{}
	for _, s := range samples {
		for _, m := range s.Gained {
			if stem, generated := m.stem(); generated && !retried[stem] && !slices.Contains(prefixes, stem) {
				retried[stem] = true
				again, _ := s.Without(Key{})
				see(again.without(s.Admitted))
			}
		}
	}
	return setOf(prefixes)
}

// generalized replaces each generated name by its prefix.
func (ms Marks) generalized(prefixes Marks) Marks {
	return setOf(mapped(ms, func(m Mark) Mark {
		if stem, generated := m.stem(); generated && slices.Contains(prefixes, stem) {
			return stem
		}
		return m
	}))
}

// matching lists the webhooks that may be called for a pod. It takes the pod before admission and, unless
// that is nil, after it, since one webhook may add the label that a later one selects.
func matching(webhooks []*cluster.Webhook, in *cel.Namespace, sent, admitted *corev1.Pod) []*cluster.Webhook {
	labels := maps.Collect(in.Labels.All())
	matches := func(w *cluster.Webhook, pod *corev1.Pod) bool {
		why, _ := diagnose.Creating(pod, labels).LeftOutBy(w.Webhook)
		return why == ""
	}
	return where(webhooks, func(w *cluster.Webhook) bool { return matches(w, sent) || admitted != nil && matches(w, admitted) })
}
