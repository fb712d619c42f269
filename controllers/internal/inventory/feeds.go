package inventory

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/internal/mirror"
)

// unfinished spares the API server sending pods that would be dropped.
func unfinished() client.ListOption {
	return client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))}
}

// Feeds returns the watches that keep the inventory current.
func (inv *Inventory) Feeds(c client.WithWatch) []mirror.Runner {
	pods := feed(c, &corev1.PodList{}, NewPod, inv.SetPod, inv.podKeys, unfinished())
	pods.ReduceList = func() func(*corev1.Pod) *Pod { return new(podReducer).reduce }
	return []mirror.Runner{
		pods,
		feed(c, &corev1.NamespaceList{}, NewNamespace, func(k mirror.Key, n *Namespace) { inv.SetNamespace(k.Name, n) }, inv.namespaceKeys),
		feed(c, &corev1.NodeList{}, NewNode, func(k mirror.Key, n *Node) { inv.SetNode(k.Name, n) }, inv.nodeKeys),
		feed(c, &policyv1.PodDisruptionBudgetList{}, NewBudget, inv.SetBudget, inv.budgetKeys),
		ownerFeed(inv, c, KindDeployment, &appsv1.DeploymentList{}, NewDeployment),
		ownerFeed(inv, c, KindReplicaSet, &appsv1.ReplicaSetList{}, NewReplicaSet),
		ownerFeed(inv, c, KindStatefulSet, &appsv1.StatefulSetList{}, NewStatefulSet),
		ownerFeed(inv, c, KindDaemonSet, &appsv1.DaemonSetList{}, NewDaemonSet),
		ownerFeed(inv, c, KindReplicationController, &corev1.ReplicationControllerList{}, NewReplicationController),
		ownerFeed(inv, c, KindJob, &batchv1.JobList{}, NewJob),
		ownerFeed(inv, c, KindCronJob, &batchv1.CronJobList{}, NewCronJob),
	}
}

type sink[R any] struct {
	set  func(mirror.Key, *R)
	keys func() []mirror.Key
}

func (s sink[R]) Put(key mirror.Key, record *R) { s.set(key, record) }
func (s sink[R]) Remove(key mirror.Key)         { s.set(key, nil) }
func (s sink[R]) Keys() []mirror.Key            { return s.keys() }

func feed[T client.Object, R any](c client.WithWatch, list client.ObjectList, reduce func(T) *R,
	set func(mirror.Key, *R), keys func() []mirror.Key, options ...client.ListOption,
) *mirror.Feed[T, *R] {
	return &mirror.Feed[T, *R]{Client: c, List: list, Options: options, Reduce: reduce, Sink: sink[R]{set, keys}}
}

func ownerFeed[T client.Object](inv *Inventory, c client.WithWatch, kind schema.GroupKind, list client.ObjectList, reduce func(T) *Owner) mirror.Runner {
	set := func(key mirror.Key, owner *Owner) {
		inv.SetOwner(Ref{GroupKind: kind, Namespace: key.Namespace, Name: key.Name}, owner)
	}
	return feed(c, list, reduce, set, func() []mirror.Key {
		return inv.keys(func(s *space, add func(string)) {
			for ref := range s.owners {
				if ref.GroupKind == kind {
					add(ref.Name)
				}
			}
		})
	})
}

func (inv *Inventory) keys(names func(s *space, add func(string))) (keys []mirror.Key) {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for _, s := range inv.spaces {
		names(s, func(name string) { keys = append(keys, mirror.Key{Namespace: s.name, Name: name}) })
	}
	return keys
}

func (inv *Inventory) podKeys() []mirror.Key {
	return inv.keys(func(s *space, add func(string)) {
		for name := range s.pods {
			add(name)
		}
	})
}

func (inv *Inventory) budgetKeys() []mirror.Key {
	return inv.keys(func(s *space, add func(string)) {
		for _, b := range s.budgets {
			add(b.Name)
		}
	})
}

func (inv *Inventory) namespaceKeys() []mirror.Key {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return clusterKeys(inv.spaces)
}

func (inv *Inventory) nodeKeys() []mirror.Key {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return clusterKeys(inv.nodes)
}

func clusterKeys[V any](byName map[string]V) (keys []mirror.Key) {
	for name := range byName {
		keys = append(keys, mirror.Key{Name: name})
	}
	return keys
}
