package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// scanFiles scans saved objects. It reads
// the Namespaces in a pass of their own, so that no pod need wait for its own.
func scanFiles(ctx context.Context, from *files.Set, chosen selection, rules []*cel.Rule, progress *terminal.Progress) (*Result, error) {
	defer progress.Clear()
	d := &dump{
		scanner: newScanner(rules, chosen), namespaces: savedNamespaces{}, accounts: savedNamespaces{}, contested: map[string]*savedNamespace{},
		seed: maphash.MakeSeed(), first: map[uint64]uint64{}, later: map[uint64]bool{}, asking: map[model.Reference]bool{},
	}
	from.OnRead = func(share float64) { progress.Showf("Reading namespaces: %.0f%%", 100*share) }
	if err := from.Each(ctx, "Namespace", d.readNamespace); err != nil {
		return nil, err
	}
	if len(d.accountRules()) > 0 {
		from.OnRead = func(share float64) { progress.Showf("Reading ServiceAccounts: %.0f%%", 100*share) }
		if err := from.Each(ctx, "ServiceAccount", d.readAccount); err != nil {
			return nil, err
		}
	}
	from.OnRead = func(share float64) { progress.Showf("Scanning pods: %.0f%%", 100*share) }
	if err := from.Each(ctx, files.AnyKind, d.read); err != nil {
		return nil, err
	}
	for _, a := range d.refused {
		d.countIfRefused(a)
	}
	d.noteOverlaps()
	d.noteUnknownAccounts("a pod's ServiceAccount is not in the files, or is saved twice and differs")
	skipped := from.Skipped()
	if err := d.noteGaps(); err != nil && len(skipped) > 0 {
		return nil, fmt.Errorf("%s: %w (%s)", from, err, strings.Join(skipNotes(skipped), " "))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	d.noteManifests()
	d.noteSkipped(skipped)
	r := d.result()
	r.Skipped, r.origin.contested = skipped, len(d.contested) > 0
	r.origin.manifests = len(d.asking) > 0 || d.manifests > 0 && d.pods == 0
	if d.namesakes == 0 && !d.namespacesDiffer {
		r.dropFiles()
	}
	return r, nil
}

// dump feeds a scanner from saved objects.
type dump struct {
	*scanner
	namespaces savedNamespaces
	// accounts holds each ServiceAccount as a namespace called namespace/name, to be found by the same rule.
	accounts savedNamespaces
	// contested holds the Namespaces of which an undetermined verdict had several to choose from.
	contested        map[string]*savedNamespace
	namespacesDiffer bool

	// first holds a hash of the first object of each name, and later those of its namesakes, so that copies count once.
	first map[uint64]uint64
	later map[uint64]bool
	seed  maphash.Seed
	// repeats counts such copies, and namesakes the objects that share only their name with an earlier one.
	repeats, namesakes int
	firstNamesake      string

	// manifests counts the workloads that no cluster has stored, and asking has those whose template asks.
	manifests int
	asking    map[model.Reference]bool
	// refused has the owners that ask, and say that they could not create a pod. A dump allows no second look at others.
	refused []asker
}

func (d *dump) readNamespace(o *files.Object) error {
	var ns corev1.Namespace
	if use, err := d.decode(o, &ns); !use {
		return err
	}
	known := d.namespaces[namespaceKey{name: ns.Name}] != nil
	if d.namespaces.add(storedNamespace(&ns.ObjectMeta), o.At) {
		d.repeats++
	} else if known {
		d.namespacesDiffer = true
	}
	return nil
}

func (d *dump) read(o *files.Object) error {
	if o.Other {
		d.inspectOther(o)
		return nil
	}
	switch o.Kind {
	case "Pod":
		var pod corev1.Pod
		if use, err := d.decode(o, &pod); !use {
			return err
		}
		if err := checkContainers("spec", &pod.Spec); err != nil {
			return o.Wrap(err)
		}
		// kubectl writes the status last. Of a List, the missing end would have shown already.
		if o.At.Item == 0 && pod.UID != "" && pod.ResourceVersion != "" && !pod.CreationTimestamp.IsZero() && pod.Status.Phase == "" {
			return o.Wrap(errors.New("status.phase: missing from a pod that a cluster has stored; the file may be truncated"))
		}
		pod.Spec.ServiceAccountName = model.ServiceAccountOf(&pod.Spec)
		account := d.savedAccount(pod.Namespace, pod.Spec.ServiceAccountName, o.At)
		if d.add(o, &pod.ObjectMeta, func(ns *cel.Namespace) *judged { return d.judgePod(&pod, ns, account) }) {
			d.takeCensus(&pod)
		}
	case "Deployment":
		var deployment appsv1.Deployment
		if use, err := d.decode(o, &deployment); !use {
			return err
		}
		d.inspectSaved(o, &deployment)
		if !d.judges(v1alpha1.TargetDeployment) {
			return nil
		}
		if err := checkContainers("spec.template.spec", &deployment.Spec.Template.Spec); err != nil {
			return o.Wrap(err)
		}
		d.add(o, &deployment.ObjectMeta, func(ns *cel.Namespace) *judged { return d.judgeDeployment(&deployment, ns) })
	case "ReplicaSet":
		var set appsv1.ReplicaSet
		return d.readOwner(o, appsv1.SchemeGroupVersion, &set, &set.ObjectMeta)
	case "Job":
		var job batchv1.Job
		return d.readOwner(o, batchv1.SchemeGroupVersion, &job, &job.ObjectMeta)
	default:
		// The other kinds serve only hints, so one that cannot be read fails no scan.
		if object := model.EmptyOfKind(o.Kind); object != nil {
			if use, _ := d.decode(o, object); use {
				d.inspectSaved(o, object)
			}
		}
	}
	return nil
}

// decode tells whether the object is in scope.
func (d *dump) decode(o *files.Object, into metav1.Object) (use bool, err error) {
	if err := o.Decode(into); err != nil {
		return false, err
	}
	if into.GetName() == "" && into.GetGenerateName() == "" {
		return false, o.Wrap(errors.New("metadata.name: missing; the file may be truncated"))
	}
	return d.inScope(into) || o.Kind == "Namespace", nil
}

// inScope first gives the namespace of -n to an object that names none, as kubectl does.
func (d *dump) inScope(object metav1.Object) bool {
	object.SetNamespace(cmp.Or(object.GetNamespace(), d.namespace, metav1.NamespaceDefault))
	return d.namespace == "" || object.GetNamespace() == d.namespace
}

// add counts a pod or a Deployment, judged by the nearest Namespace, unless it is a copy.
func (d *dump) add(o *files.Object, meta *metav1.ObjectMeta, judge func(*cel.Namespace) *judged) (counted bool) {
	generated := meta.Name == ""
	meta.Name = cmp.Or(meta.Name, meta.GenerateName)
	saved := d.namespaces.nearest(meta.Namespace, o.At)
	one := judge(saved.uncontested())
	if one == nil {
		if !generated {
			d.compare(o.Kind, meta, "ended")
		}
		return false
	}
	var verdicts []string
	for i := range one.Requirements {
		f := &one.Requirements[i]
		verdicts = append(append(verdicts, f.Name, string(f.Verdict)), f.MissingContainers...)
		if f.Verdict != cel.Compliant {
			f.Files = []string{o.At.File}
		}
		if f.Verdict == cel.Undetermined && saved != nil {
			d.contested[meta.Namespace] = saved
		}
	}
	var isCopy, isNamesake bool
	if !generated {
		isCopy, isNamesake = d.compare(o.Kind, meta, strings.Join(verdicts, " "))
	}
	if isNamesake {
		d.namesakes++
		d.firstNamesake = cmp.Or(d.firstNamesake, fmt.Sprintf("%s %s/%s in %s", o.Kind, meta.Namespace, meta.Name, o.At.File))
	}
	if !isCopy {
		d.count(one)
	}
	return !isCopy
}

func (d *dump) readOwner(o *files.Object, kind schema.GroupVersion, into client.Object, meta *metav1.ObjectMeta) error {
	if use, err := d.decode(o, into); !use {
		return err
	}
	d.inspectSaved(o, into)
	if isCopy, _ := d.compare(o.Kind, meta, meta.GenerateName); !isCopy {
		d.addOwner(kind.WithKind(o.Kind).GroupKind(), into)
		d.noteRefusal(o, into)
	}
	return nil
}

func (d *dump) noteRefusal(o *files.Object, object client.Object) {
	set, isSet := object.(*appsv1.ReplicaSet)
	if !isSet || len(set.Status.Conditions) == 0 {
		return
	}
	owner := model.NewReplicaSet(set)
	if !compliance.MayMissReplicas(owner, set.Status.Replicas) || owner.Refusal == "" {
		return
	}
	account := d.savedAccount(set.Namespace, owner.Template.ServiceAccount(), o.At)
	if a, asks := d.askerOf(owner, d.namespaces.nearest(set.Namespace, o.At).uncontested(), account); asks {
		d.refused = append(d.refused, a)
	}
}

// compare tells whether an object of that name and detail came before, and counts it if so.
// A name alone makes no copy: that would drop another cluster's violator.
func (d *dump) compare(kind string, meta *metav1.ObjectMeta, detail string) (isCopy, isNamesake bool) {
	name := maphash.Comparable(d.seed, [3]string{kind, meta.Namespace, meta.Name})
	whole := maphash.Comparable(d.seed, [5]string{kind, meta.Namespace, meta.Name, string(meta.UID), detail})
	switch first, seen := d.first[name]; {
	case !seen:
		d.first[name] = whole
		return false, false
	case first == whole || d.later[whole]:
		d.repeats++
		return true, false
	}
	d.later[whole] = true
	return false, true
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
