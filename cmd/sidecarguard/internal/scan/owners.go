package scan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// creationTime outlasts the second for which the Job controller gathers changes, and the whole seconds of a pod's age.
const creationTime = 2 * time.Second

// withoutOwners says how pods are grouped where their owners may not be listed.
var withoutOwners = map[schema.GroupKind]string{
	model.KindReplicaSet: "pods are grouped by their pod-template-hash",
	model.KindJob:        "a CronJob's pods are shown under their Jobs",
}

// listOwners reads the owners for their parents, their mistakes and the pods that they lack.
// They come after the pods, so that none is too new to be known.
func (l *lister) listOwners(ctx context.Context) error {
	var hidden []string
	for i := range model.Kinds {
		kind := &model.Kinds[i]
		err := apiclient.Each(ctx, l.client, kind.NewList(), func(object client.Object) {
			l.readOwner(kind, object)
			l.progress.Showf("Reading %ss", kind.Kind)
		}, client.InNamespace(l.namespace))
		switch {
		case err != nil && !apierrors.IsForbidden(err):
			return fmt.Errorf("listing %ss: %w", kind.Kind, err)
		case err != nil && model.MakesPods(kind.GroupKind) && l.judges(v1alpha1.TargetPod):
			hidden = append(hidden, kind.Kind+"s")
			if otherwise := withoutOwners[kind.GroupKind]; otherwise != "" {
				l.notes = append(l.notes, fmt.Sprintf("You may not list %ss, so %s.", kind.Kind, otherwise))
			}
		}
	}
	if kinds := strings.Join(hidden, ", "); kinds != "" {
		l.notes = append(l.notes, "Workloads that lack pods are not found among these kinds, which you may not list: "+kinds+".")
		l.gap = cmp.Or(l.gap, fmt.Errorf("it is not known whether a workload lacks pods, since you may not list %s", kinds))
	}
	return nil
}

func (l *lister) readOwner(kind *model.Kind, object client.Object) {
	namespace := l.namespaces[object.GetNamespace()]
	if withoutOwners[kind.GroupKind] != "" {
		l.addOwner(kind.GroupKind, object)
	}
	// The others are mostly the history of Deployments and their like.
	if kind.GroupKind != model.KindReplicaSet && kind.GroupKind != model.KindReplicationController {
		l.inspect(object, namespace)
	}
	if !model.MakesPods(kind.GroupKind) || !l.judges(v1alpha1.TargetPod) || l.ending[object.GetNamespace()] {
		return
	}
	owner := reduceOwner(kind, object)
	if owner == nil || !compliance.MayMissReplicas(owner, l.census[owner.Ref].live) {
		return
	}
	if a, asks := l.askerOf(owner, namespace, l.account(owner.Namespace, owner.Template.ServiceAccount())); asks && !l.countIfRefused(a) {
		l.doubtful[owner.Namespace], l.doubtedAt = append(l.doubtful[owner.Namespace], a), time.Now()
	}
}

// lookAgain tells the owners that cannot create their pods from those that were about to.
func (l *lister) lookAgain(ctx context.Context) error {
	if len(l.doubtful) == 0 {
		return nil
	}
	l.progress.Showf("Looking again at the workloads that lack pods")
	select {
	case <-time.After(time.Until(l.doubtedAt.Add(creationTime))):
	case <-ctx.Done():
	}
	for _, namespace := range slices.Sorted(maps.Keys(l.doubtful)) {
		looks, err := l.look(ctx, namespace, l.doubtful[namespace])
		if err != nil {
			return fmt.Errorf("reading namespace %s again: %w", namespace, err)
		}
		for _, a := range l.doubtful[namespace] {
			if has, is := stuck(look{owner: a.Owner, census: l.census[a.Ref]}, *looks[a.Ref]); is {
				l.countShortage(a, has)
			}
		}
	}
	return nil
}

// look reads some owners of a namespace with their pods. It only lists, as the rest of a scan does.
func (l *lister) look(ctx context.Context, namespace string, askers []asker) (map[model.Ref]*look, error) {
	looks, kinds := map[model.Ref]*look{}, map[*model.Kind]bool{}
	for _, a := range askers {
		looks[a.Ref], kinds[model.KindOf(a.GroupKind)] = &look{}, true
	}
	err := apiclient.Each(ctx, l.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		if owner := model.ControllerOf(pod); owner != nil && looks[owner.In(namespace)] != nil {
			looks[owner.In(namespace)].add(pod)
		}
	}, client.InNamespace(namespace))
	for kind := range kinds {
		if err != nil {
			break
		}
		err = apiclient.Each(ctx, l.client, kind.NewList(), func(object client.Object) {
			if found := looks[model.Ref{GroupKind: kind.GroupKind, Namespace: namespace, Name: object.GetName()}]; found != nil {
				found.owner = reduceOwner(kind, object)
			}
		}, client.InNamespace(namespace))
	}
	return looks, err
}
