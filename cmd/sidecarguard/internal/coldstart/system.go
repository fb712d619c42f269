package coldstart

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// systemWorkloads are those that others may need for a working node, network or DNS. None of those asks for a sidecar.
func (s *scene) systemWorkloads() []*workload {
	// A node agent needs its neighbours, as Calico's needs Typha.
	agents, ambient := sets.New[string](), false
	for _, w := range s.workloads {
		if w.pod.Spec.PriorityClassName == "system-node-critical" {
			agents.Insert(w.Namespace)
		}
	}
	for _, server := range s.servers {
		ambient = ambient || slices.ContainsFunc(server.backends, func(w *workload) bool {
			const mode = "istio.io/dataplane-mode"
			return w.pod.Labels[mode] == "ambient" || w.pod.Labels[mode] == "" && s.namespaceLabels(w.Namespace)[mode] == "ambient"
		})
	}
	return slices.DeleteFunc(slices.Clone(s.workloads), func(w *workload) bool {
		system := agents.Has(w.Namespace) || ambient && w.pod.Labels["app"] == "istiod"
		if w.Namespace == metav1.NamespaceSystem {
			system = w.Kind == model.KindDaemonSet.Kind || slices.Contains([]string{"system-node-critical", "system-cluster-critical"}, w.pod.Spec.PriorityClassName)
		}
		return !system || w.stored == nil || len(w.asks) > 0
	})
}

// doubtSystemPods has every Service perhaps need the system pods that webhooks can hold up.
func (s *scene) doubtSystemPods() {
	held := slices.DeleteFunc(s.systemWorkloads(), func(w *workload) bool {
		return hangTime(w.calls, call.mayHang) < deadline && !slices.ContainsFunc(w.calls, func(c call) bool { return !c.FailsOpen() && c.server.inCluster() })
	})
	if len(held) == 0 {
		return
	}
	var names []string
	for _, w := range held {
		names = append(names, nameOf(w.Reference))
	}
	doubt := s.doubts.add(Finding{Reason: SystemPods, Message: fmt.Sprintf(
		"Webhooks can hold up system pods, which their own pods may need for network or DNS: %s.", text.Some(names, 3))}, held...)
	for _, server := range s.servers {
		for _, w := range held {
			if server.inCluster() {
				server.needs = append(server.needs, need{w, "may need the system pods of", doubt})
			}
		}
	}
}

// doubtControlPlane looks beyond pods, since a cluster is seldom stopped without its nodes.
func (s *scene) doubtControlPlane() {
	requests := controlPlaneRequests(s.namespaceLabels(metav1.NamespaceSystem), s.namespaceLabels(corev1.NamespaceNodeLease))
	for _, h := range s.hooks {
		taken := slices.IndexFunc(requests, func(r *request) bool { may, _ := h.Takes(r.Request); return may })
		if taken >= 0 && !h.FailsOpen() && h.server.inCluster() {
			s.doubts.add(Finding{Reason: NodesOrLeases, Decisive: true, Service: h.server.serviceName(), Webhooks: namesOf(h), Message: h.sentence(
				"fails closed for %s. Without those, no pod behind %s may ever start. Take them out of its rules.", requests[taken].words, h.server)})
		}
	}
}
