package cel

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// The kinds of mark, as messages call them.
const (
	kindContainer = "container"
	kindVolume    = "volume"
	kindEnv       = "environment variable"
)

// choice is one entry of requiredAnyOf. A last * makes its name a prefix.
type choice struct{ kind, name string }

func choicesOf(spec *v1alpha1.SidecarRequirementSpec) []choice {
	return mapped(spec.RequiredAnyOf, func(m v1alpha1.Mark) choice {
		switch {
		case m.Volume != "":
			return choice{kindVolume, m.Volume}
		case m.Env != "":
			return choice{kindEnv, m.Env}
		}
		return choice{kindContainer, m.Container}
	})
}

// anyOf is met by any one of the choices. Verdicts name them together, as one required mark.
func anyOf(choices []choice, containers containerLists) marks {
	return marks{
		lacks: all(mapped(choices, func(c choice) expression { return c.absent(containers) })...),
		fixed: []string{describeChoices(choices, func(name string) string { return name })},
	}
}

// absent gives CEL that is true where the pod lacks this mark.
func (c choice) absent(containers containerLists) expression {
	switch c.kind {
	case kindVolume:
		return expression{cel: "!" + containers.pod + ".?volumes.orValue([]).exists(v, " + c.test("v.name") + ")"}
	case kindEnv:
		return containers.none("c.?env.orValue([]).exists(e, " + c.test("e.name") + ")")
	}
	return containers.none(c.test("c.name"))
}

func (c choice) test(name string) string {
	if prefix, isPrefix := strings.CutSuffix(c.name, "*"); isPrefix {
		return name + ".startsWith(" + quote(prefix) + ")"
	}
	return name + " == " + quote(c.name)
}

func (c choice) matches(name string) bool {
	prefix, isPrefix := strings.CutSuffix(c.name, "*")
	return name == c.name || isPrefix && strings.HasPrefix(name, prefix)
}

// describeChoices gives, for example, "volume a or b or environment variable C".
func describeChoices(choices []choice, spell func(name string) string) string {
	words := make([]string, len(choices))
	for i, c := range choices {
		words[i] = spell(c.name)
		if i == 0 || choices[i-1].kind != c.kind {
			words[i] = c.kind + " " + words[i]
		}
	}
	return strings.Join(words, " or ")
}

// AnyOf tells whether the rule has requiredAnyOf, so that the names in its verdicts say what kind of thing they are.
func (r *Rule) AnyOf() bool { return len(r.spec.RequiredAnyOf) > 0 }

// found lists what an object has of requiredAnyOf. A container goes by its own name, by which its image is looked up.
func (r *Rule) found(object Object) (names []string) {
	for _, c := range choicesOf(r.spec) {
		matching := slices.DeleteFunc(object.names(c.kind), func(name string) bool { return !c.matches(name) })
		if c.kind == kindContainer {
			names = append(names, matching...)
		} else if len(matching) > 0 {
			names = append(names, c.kind+" "+c.name)
		}
	}
	return sortedSet(names)
}

// Lacks tells whether an object is without what a verdict names, whether or not it asks. It gives no verdict itself.
func (r *Rule) Lacks(object Object, names []string) bool {
	if r.AnyOf() {
		return len(r.found(object)) == 0
	}
	return slices.ContainsFunc(names, func(name string) bool {
		image, found := object.Image(name)
		return !found || image != "" && image == r.spec.RequiredContainer.PlaceholderImage
	})
}

func (o Object) names(kind string) (names []string) {
	if kind == kindVolume {
		return o.spec.volumes.split()
	}
	for _, c := range slices.Concat(o.spec.containers, o.spec.initContainers) {
		if kind == kindEnv {
			names = append(names, c.env.split()...)
		} else {
			names = append(names, c.name)
		}
	}
	return names
}

// Strip removes from a pod the marks that the rule requires. required is a verdict's Required.
func (r *Rule) Strip(spec *corev1.PodSpec, required []string) {
	is := func(kind, name string) bool {
		if r.AnyOf() {
			return slices.ContainsFunc(choicesOf(r.spec), func(c choice) bool { return c.kind == kind && c.matches(name) })
		}
		return kind == kindContainer && slices.Contains(required, name)
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return is(kindVolume, v.Name) })
	for _, containers := range []*[]corev1.Container{&spec.InitContainers, &spec.Containers} {
		*containers = slices.DeleteFunc(*containers, func(c corev1.Container) bool { return is(kindContainer, c.Name) })
		for i := range *containers {
			c := &(*containers)[i]
			c.Env = slices.DeleteFunc(c.Env, func(e corev1.EnvVar) bool { return is(kindEnv, e.Name) })
			c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return is(kindVolume, m.Name) })
		}
	}
}
