package scan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxContainerNames bounds memory. Past it, no name is called unknown.
const maxContainerNames = 10000

// inspect looks for mistakes in an owner's template.
func (s *scanner) inspect(object client.Object, namespace *cel.Namespace) {
	s.hints = append(s.hints, s.finder.Find(object, namespace)...)
	named, template := cluster.TemplateOf(object)
	if template == nil || object.GetDeletionTimestamp() != nil {
		return
	}
	var own *cel.Object
	if deployment, is := object.(*appsv1.Deployment); is {
		own = new(cel.NewObject(&deployment.ObjectMeta, &template.Spec))
	}
	s.hints = append(s.hints, s.finder.FindPlaceholder(named, model.AtAdmission(&template.ObjectMeta, &template.Spec), own, namespace)...)
}

// inspectPod finds a placeholder also where no template is read, as of a Rollout, an operator, or a dump of pods alone.
func (s *scanner) inspectPod(pod *corev1.Pod, view cel.Object, direct model.Reference, namespace *cel.Namespace) {
	if direct.Kind == model.KindPod.Kind {
		s.hints = append(s.hints, s.finder.Find(pod, namespace)...)
	}
	if s.stuck[direct] != nil {
		return
	}
	if hints := s.finder.FindPlaceholder(direct, view, nil, namespace); hints != nil {
		s.stuck[direct] = hints
	}
}

// stuckWorkloads has the hints of inspectPod by workload, but for those that its template has given.
func (s *scanner) stuckWorkloads() (hints []hint.Hint) {
	given := map[model.Reference]bool{}
	for _, h := range s.hints {
		given[h.Workload()] = given[h.Workload()] || h.Mistake == hint.UnaskedPlaceholder
	}
	for direct, stuck := range s.stuck {
		for _, h := range stuck {
			if workload := s.owners.workloadOf(direct); !given[workload] {
				hints = append(hints, h.About(workload))
			}
		}
	}
	return hints
}

// inspectOther looks at the pod templates in an object of another kind. Like a StatefulSet, one that cannot be read fails no scan.
func (d *dump) inspectOther(o *files.Object) {
	pods := o.Pods()
	if pods == nil {
		return
	}
	if meta, err := o.DecodeMeta(); err == nil && meta.Name+meta.GenerateName != "" && d.inScope(meta) {
		for i := range pods.Templates {
			d.inspectSaved(o, cluster.NewCustom(meta, i, pods.Templates[i].Path, &pods.Templates[i].PodTemplateSpec))
		}
	}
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
		names = append(names, cluster.Name(w))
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
