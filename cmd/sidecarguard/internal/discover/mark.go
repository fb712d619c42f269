package discover

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Kind is a kind of mark.
type Kind int

// The kinds, from the surest sign of an injector's work to the least sure.
const (
	Container Kind = iota
	Volume
	Variable
)

// Mark is something that a webhook can leave on a pod. A last * makes its name a prefix.
type Mark struct {
	Kind Kind
	Name string
}

func (m Mark) String() string {
	return [...]string{"container", "volume", "environment variable"}[m.Kind] + " " + m.Name
}

func (m Mark) compare(other Mark) int {
	return cmp.Or(cmp.Compare(m.Kind, other.Kind), cmp.Compare(m.Name, other.Name))
}

func (m Mark) covers(other Mark) bool {
	prefix, open := strings.CutSuffix(m.Name, "*")
	return m.Kind == other.Kind && (m.Name == other.Name || open && strings.HasPrefix(other.Name, prefix))
}

// generatedEnd is a hash or a random string: five characters or more, with a digit or without a vowel.
var generatedEnd = regexp.MustCompile(`^(.+-)([a-z0-9]{5,})$`)

// stem is the prefix of a name whose end looks generated.
func (m Mark) stem() (Mark, bool) {
	parts := generatedEnd.FindStringSubmatch(m.Name)
	if parts == nil || strings.ContainsAny(parts[2], "aeiouy") && !strings.ContainsAny(parts[2], "0123456789") {
		return m, false
	}
	return Mark{m.Kind, parts[1] + "*"}, true
}

// Marks is a sorted set.
type Marks []Mark

func setOf(marks []Mark) Marks {
	slices.SortFunc(marks, Mark.compare)
	return slices.Compact(marks)
}

// marksOf lists a pod's marks, but for those that Kubernetes itself adds.
func marksOf(spec *corev1.PodSpec) Marks {
	var marks []Mark
	for _, c := range slices.Concat(spec.Containers, spec.InitContainers) {
		marks = append(marks, Mark{Container, c.Name})
		for _, variable := range c.Env {
			if variable.ValueFrom == nil || variable.ValueFrom.FieldRef == nil || !strings.Contains(variable.ValueFrom.FieldRef.FieldPath, batchv1.JobCompletionIndexAnnotation) {
				marks = append(marks, Mark{Variable, variable.Name})
			}
		}
	}
	for _, volume := range spec.Volumes {
		if !strings.HasPrefix(volume.Name, "kube-api-access-") {
			marks = append(marks, Mark{Volume, volume.Name})
		}
	}
	return setOf(marks)
}

// gainedBy lists what admission added to a pod. An added container's own variables count as part of it.
func gainedBy(sent, admitted *corev1.PodSpec) Marks {
	before := marksOf(sent)
	after := corev1.PodSpec{Volumes: admitted.Volumes, Containers: slices.Concat(admitted.Containers, admitted.InitContainers)}
	for i, c := range after.Containers {
		if !before.has(Mark{Container, c.Name}) {
			after.Containers[i].Env = nil
		}
	}
	return marksOf(&after).without(before)
}

// mount is a volume with a container that mounts it.
type mount struct{ volume, container Mark }

// ownMounts lists the gained volumes that only gained containers mount.
func ownMounts(admitted *corev1.PodSpec, gained Marks) (own []mount) {
	var shared Marks
	for _, c := range slices.Concat(admitted.Containers, admitted.InitContainers) {
		for _, at := range c.VolumeMounts {
			if m := (mount{Mark{Volume, at.Name}, Mark{Container, c.Name}}); gained.has(m.volume) && gained.has(m.container) {
				own = append(own, m)
			} else {
				shared = append(shared, m.volume)
			}
		}
	}
	return where(own, func(m mount) bool { return !shared.has(m.volume) })
}

func (ms Marks) has(m Mark) bool { return slices.ContainsFunc(ms, m.covers) }

func (ms Marks) without(others Marks) Marks {
	return where(ms, func(m Mark) bool { return !others.has(m) })
}

// Strings describes each mark.
func (ms Marks) Strings() []string { return mapped(ms, Mark.String) }

func where[S ~[]E, E any](all S, keep func(E) bool) (kept S) {
	for _, e := range all {
		if keep(e) {
			kept = append(kept, e)
		}
	}
	return kept
}

func mapped[S ~[]E, E, T any](all S, to func(E) T) (out []T) {
	for _, e := range all {
		out = append(out, to(e))
	}
	return out
}

func every[S ~[]E, E any](all S, holds func(E) bool) bool {
	return !slices.ContainsFunc(all, func(e E) bool { return !holds(e) })
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
