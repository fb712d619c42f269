package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Files scans saved objects, of one namespace or, given "", of all. It reads
// the Namespaces in a pass of their own, so that no pod need wait for its own.
func Files(ctx context.Context, from *files.Set, namespace string, rules []*cel.Rule, progress *terminal.Progress) (*Result, error) {
	defer progress.Clear()
	d := &dump{scanner: newScanner(rules), namespace: namespace, seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}}
	from.OnRead = func(share float64) { progress.Showf("Reading namespaces: %.0f%%", 100*share) }
	if err := from.Each(ctx, "Namespace", d.readNamespace); err != nil {
		return nil, err
	}
	from.OnRead = func(share float64) { progress.Showf("Scanning pods: %.0f%%", 100*share) }
	if err := from.Each(ctx, "", d.read); err != nil {
		return nil, err
	}
	if err := d.noteGaps(); err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return d.result(), nil
}

type dump struct {
	*scanner
	namespace string
	// seen holds a hash of each name, so that files which overlap count an object once.
	seen    map[uint64]struct{}
	seed    maphash.Seed
	repeats int
}

func (d *dump) readNamespace(o *files.Object) error {
	var ns corev1.Namespace
	if use, err := d.decode(o, &ns, &ns.ObjectMeta); !use {
		return err
	}
	d.addNamespace(&ns.ObjectMeta)
	return nil
}

func (d *dump) read(o *files.Object) error {
	switch o.Kind {
	case "Pod":
		var pod corev1.Pod
		if use, err := d.decode(o, &pod, &pod.ObjectMeta); !use {
			return err
		}
		if err := checkContainers("spec", &pod.Spec); err != nil {
			return o.Wrap(err)
		}
		// kubectl writes the status last. Of a List, the missing end would have shown already.
		if o.At.Item == 0 && pod.UID != "" && pod.ResourceVersion != "" && !pod.CreationTimestamp.IsZero() && pod.Status.Phase == "" {
			return o.Wrap(errors.New("status.phase: missing from a pod that a cluster has stored; the file may be truncated"))
		}
		// Admission fills this in before any policy sees the pod.
		pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
		d.addPod(&pod)
	case "Deployment":
		var deployment appsv1.Deployment
		if use, err := d.decode(o, &deployment, &deployment.ObjectMeta); !use || !d.judges(v1alpha1.TargetDeployment) {
			return err
		}
		if err := checkContainers("spec.template.spec", &deployment.Spec.Template.Spec); err != nil {
			return o.Wrap(err)
		}
		d.addDeployment(&deployment)
	case "ReplicaSet":
		var set appsv1.ReplicaSet
		if use, err := d.decode(o, &set, &set.ObjectMeta); !use {
			return err
		}
		d.addOwner(appsv1.SchemeGroupVersion.WithKind(o.Kind).GroupKind(), &set)
	case "Job":
		var job batchv1.Job
		if use, err := d.decode(o, &job, &job.ObjectMeta); !use {
			return err
		}
		d.addOwner(batchv1.SchemeGroupVersion.WithKind(o.Kind).GroupKind(), &job)
	}
	return nil
}

// decode tells whether the object is in scope and new. meta is the object's own.
func (d *dump) decode(o *files.Object, into metav1.Object, meta *metav1.ObjectMeta) (use bool, err error) {
	if err := o.Decode(into); err != nil {
		return false, err
	}
	if meta.Name == "" && meta.GenerateName == "" {
		return false, o.Wrap(errors.New("metadata.name: missing; the file may be truncated"))
	}
	// As in kubectl, -n is also the namespace of objects that name none.
	meta.Namespace = cmp.Or(meta.Namespace, d.namespace, metav1.NamespaceDefault)
	if d.namespace != "" && meta.Namespace != d.namespace && o.Kind != "Namespace" {
		return false, nil
	}
	if meta.Name == "" {
		meta.Name = meta.GenerateName
		return true, nil
	}
	key := maphash.Comparable(d.seed, [3]string{o.Kind, meta.Namespace, meta.Name})
	if _, again := d.seen[key]; again {
		d.repeats++
		return false, nil
	}
	d.seen[key] = struct{}{}
	return true, nil
}

// checkContainers keeps an object that was cut short from passing as one that lacks its sidecar.
func checkContainers(path string, spec *corev1.PodSpec) error {
	if len(spec.Containers) == 0 {
		return fmt.Errorf("%s.containers: missing; the file may be truncated", path)
	}
	for i, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for j := range containers {
			if containers[j].Name == "" {
				return fmt.Errorf("%s.%s[%d].name: missing; the file may be truncated", path, []string{"containers", "initContainers"}[i], j)
			}
		}
	}
	return nil
}

// noteGaps says what the files gave no chance to check, and fails if that is everything.
func (d *dump) noteGaps() error {
	if d.repeats > 0 {
		d.notes = append(d.notes, fmt.Sprintf("Passed over %s whose kind, namespace and name came before.", terminal.Count(d.repeats, "object")))
	}
	noPods := d.judges(v1alpha1.TargetPod) && d.pods == 0
	noDeployments := d.judges(v1alpha1.TargetDeployment) && d.deployments == 0
	where := ""
	if d.namespace != "" {
		where = " in namespace " + d.namespace
	}
	switch {
	case noPods && d.deployments == 0:
		return fmt.Errorf("no live pod found%s, so nothing was checked; save the objects with: %s", where, saveCommand)
	case noDeployments && !d.judges(v1alpha1.TargetPod):
		return fmt.Errorf("no Deployment found%s, so nothing was checked; save the objects with: %s", where, saveCommand)
	case noPods:
		d.noteUnchecked(v1alpha1.TargetPod, "there is no live pod"+where)
		d.gap = errors.New("no live pod found: a template is never injected, so only pods show what is missing")
	case noDeployments:
		d.noteUnchecked(v1alpha1.TargetDeployment, "there is no Deployment"+where)
	}
	return nil
}
