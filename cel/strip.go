package cel

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Strip takes out of a pod what it has of the rule's requirement, whose names a verdict gives.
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
