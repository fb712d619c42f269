package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// hashVersion must change with hashOf. A report's hash of another version is disregarded, and so makes no pod outdated.
	hashVersion = "v1:"
	// absent stands for the hash of a value that a pod does not have.
	absent = hashVersion + "absent"
	// longestName is that of an annotation, and the most that a report holds.
	longestName = 317
)

// hashOf hashes one value by itself, so that an edit of remediation.compare changes no other's hash.
func hashOf(name, value string) string {
	sum := sha256.Sum256([]byte(name + "\x00" + value))
	return hashVersion + hex.EncodeToString(sum[:8])
}

// ValueName names a container's environment variable or, with no container, a pod's annotation.
type ValueName struct{ Container, Name string }

// NameOf names a report's entry.
func NameOf(value v1alpha1.OutdatedValue) ValueName { return ValueName{value.Container, value.Name} }

// Compare orders names.
func (n ValueName) Compare(other ValueName) int {
	return cmp.Or(cmp.Compare(n.Container, other.Container), cmp.Compare(n.Name, other.Name))
}

func (n ValueName) String() string {
	if n.Container == "" {
		return "annotation " + n.Name
	}
	return "env " + text.Clean(n.Name) + " of container " + n.Container
}

// Compared is the set of names that remediation.compare covers. The zero value is empty.
type Compared struct{ Env, Annotations cel.Keys }

func comparedBy(remediation *v1alpha1.Remediation) Compared {
	if remediation.Compare == nil {
		return Compared{}
	}
	return Compared{cel.KeysLike(remediation.Compare.Env), cel.KeysLike(remediation.Compare.Annotations)}
}

// Empty tells that nothing is compared.
func (c Compared) Empty() bool { return c.Env.Empty() && c.Annotations.Empty() }

// Has tells whether a name is compared.
func (c Compared) Has(name ValueName) bool {
	if name.Container == "" {
		return c.Annotations.Has(name.Name)
	}
	return c.Env.Has(name.Name)
}

// With returns the union.
func (c Compared) With(other Compared) Compared {
	return Compared{c.Env.With(other.Env), c.Annotations.With(other.Annotations)}
}

// hash is the only place that reads a compared value.
func (c Compared) hash(annotations map[string]string, spec *corev1.PodSpec) map[ValueName]string {
	hashes := map[ValueName]string{}
	for key, value := range annotations {
		if c.Annotations.Has(key) {
			hashes[ValueName{Name: key}] = hashOf(key, value)
		}
	}
	for container := range containersOf(spec) {
		for _, env := range container.Env { // the last of a name counts
			switch name := (ValueName{container.Name, env.Name}); {
			case !c.Env.Has(env.Name), len(env.Name) > longestName:
			case env.ValueFrom != nil:
				delete(hashes, name)
			default:
				hashes[name] = hashOf(env.Name, env.Value)
			}
		}
	}
	return hashes
}

func containersOf(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Hashes is what is kept of an object's compared values. Objects with the same values share one copy, in all workloads.
// It is zero where nothing was hashed.
type Hashes struct {
	// encoded has a container, a name and a hash for each, all ended by a NUL, which none may contain.
	encoded unique.Handle[string]
}

func (c Compared) hashes(annotations map[string]string, spec *corev1.PodSpec) Hashes {
	if c.Empty() {
		return Hashes{}
	}
	byName := c.hash(annotations, spec)
	var encoded strings.Builder
	for _, name := range slices.SortedFunc(maps.Keys(byName), ValueName.Compare) {
		encoded.WriteString(name.Container + "\x00" + name.Name + "\x00" + byName[name] + "\x00")
	}
	return Hashes{unique.Make(encoded.String())}
}

func (h Hashes) all() iter.Seq2[ValueName, string] {
	return func(yield func(ValueName, string) bool) {
		for rest := h.encoded.Value(); rest != ""; {
			var fields [3]string
			for i := range fields {
				fields[i], rest, _ = strings.Cut(rest, "\x00")
			}
			if !yield(ValueName{fields[0], fields[1]}, fields[2]) {
				return
			}
		}
	}
}

// NewPod reduces a pod, and keeps the hashes of its compared values.
func (c Compared) NewPod(pod *corev1.Pod) *Pod {
	p := NewPod(pod)
	if p != nil {
		p.View.Hashes = c.hashes(pod.Annotations, &pod.Spec)
	}
	return p
}

// Hashing gives a Deployment that is not yet stored the hashes of its template, and returns the owner. That may be nil.
func (o *Owner) Hashing(c Compared, template *corev1.PodTemplateSpec) *Owner {
	if o != nil && o.Self != nil {
		o.Self.Hashes = c.hashes(template.Annotations, &template.Spec)
	}
	return o
}
