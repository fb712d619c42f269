package scan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxContainerNames bounds memory. Past it, no name is called unknown.
const maxContainerNames = 10000

func (s *scanner) inspect(object client.Object, namespace *cel.Namespace) {
	s.hints = append(s.hints, s.finder.Find(object, namespace)...)
}

// inspectSaved also notes a manifest that asks: one that no cluster has stored.
func (d *dump) inspectSaved(o *files.Object, object client.Object) {
	var namespace *cel.Namespace
	if saved := d.namespaces.nearest(object.GetNamespace(), o.At); saved != nil {
		namespace = saved.namespace
	}
	d.inspect(object, namespace)
	if object.GetUID() != "" || object.GetResourceVersion() != "" {
		return
	}
	d.manifests++
	if d.finder.Asks(object, namespace) {
		named, _ := cluster.TemplateOf(object)
		d.asking[named] = true
	}
}

// noteManifests keeps a workload that asks, and has no pod to show what it gets, from passing as fine.
func (d *dump) noteManifests() {
	for direct, counts := range d.counts {
		if counts.Pods > 0 {
			delete(d.asking, d.owners.workloadOf(direct))
		}
	}
	var names []string
	for w := range d.asking {
		names = append(names, terminal.Workload(w.Kind, w.Name))
	}
	slices.Sort(names)
	if len(names) > 0 {
		d.notes = append(d.notes, fmt.Sprintf("These manifests ask for a sidecar, which only their pods can show: %s.", text.Some(names, maxNamed)))
		d.gap = errors.New("scan judges pods, and these are manifests: use the command plan for them")
	}
}

func (s *scanner) noteContainers(spec *corev1.PodSpec) {
	for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			if len(s.containers) < maxContainerNames {
				s.containers[clipLong(list[i].Name, maxNameBytes)] = true
			}
		}
	}
}

// unknownContainers hints at each requirement that nothing meets, and whose container no pod at all has.
func (s *scanner) unknownContainers(r *Result) (hints []hint.Hint) {
	missing := map[string][]string{}
	for _, w := range r.Workloads {
		for _, f := range w.Requirements {
			missing[f.Name] = firstOfBoth(missing[f.Name], f.MissingContainers, maxContainers)
		}
	}
	seen := slices.Sorted(maps.Keys(s.containers))
	for _, q := range r.Requirements {
		i := slices.IndexFunc(missing[q.Name], func(name string) bool { return !s.containers[name] })
		// What requiredAnyOf misses need not be a container.
		anyOf := slices.ContainsFunc(s.rules[v1alpha1.TargetPod], func(rule *cel.Rule) bool { return rule.Name() == q.Name && rule.AnyOf() })
		if i < 0 || anyOf || q.CompliantWorkloads > 0 || q.ViolatingPods == 0 || len(seen) == maxContainerNames {
			continue
		}
		name := missing[q.Name][i]
		message := fmt.Sprintf("No scanned pod has %q. Either the name is mistyped, or the injector has missed every pod.", name)
		if like := slices.IndexFunc(seen, func(other string) bool {
			return files.Resembles(name, other) || strings.HasSuffix(other, "-"+name) || strings.HasPrefix(other, name+"-")
		}); like >= 0 {
			message += fmt.Sprintf(" Did you mean %q?", seen[like])
		}
		hints = append(hints, hint.Hint{Requirement: q.Name, Mistake: hint.UnknownContainer, Message: message})
	}
	return hints
}
