package consul

import (
	"slices"
	"strings"
)

// What consul-k8s writes.
const (
	metaPodName   = "pod-name"
	metaNamespace = "k8s-namespace"
	metaPodUID    = "pod-uid"

	endpointsController = "consul-k8s-endpoints-controller"
	syntheticSuffix     = "-virtual"
	injectStatus        = "consul.hashicorp.com/connect-inject-status"
	metaAnnotation      = "consul.hashicorp.com/service-meta-"
)

// entry is one service instance in the catalog. A pod's proxy is an entry of its own.
type entry struct {
	node node
	service
}

// isForPod leaves out API gateways, catalog sync and whatever else has its own registrar.
func (e entry) isForPod() bool {
	manager := e.Meta["managed-by"]
	return e.ID != "" && e.Meta[metaPodName] != "" && e.Meta[metaNamespace] != "" &&
		e.Meta["external-source"] == "" && (manager == "" || manager == endpointsController)
}

func (e entry) podName() podName { return podName{e.Meta[metaNamespace], e.Meta[metaPodName]} }

func (e entry) onSyntheticNode() bool { return e.node.Meta["synthetic-node"] == "true" }

// kubernetesNode is the name of the node that the Consul node stands for.
func (e entry) kubernetesNode() string {
	if e.onSyntheticNode() {
		return strings.TrimSuffix(e.node.Node, syntheticSuffix)
	}
	return e.node.Node
}

// isNamedAfter tells whether the ID is one that consul-k8s would give that pod's entries.
func (e entry) isNamedAfter(pod string) bool { return strings.HasPrefix(e.ID+"-", pod+"-") }

// match is how an entry stands with the pods of a cluster.
type match int

const (
	// matchNone is an orphan's.
	matchNone match = iota
	// matchPossible keeps an entry, but does not show whose it is.
	matchPossible
	// matchCertain shows that this cluster registered the entry.
	matchCertain
)

// match finds an entry's pod. For an orphan, it says what became of that.
func (c *cluster) match(e entry) (m match, reason string) {
	uid := e.Meta[metaPodUID]
	if c.uids[uid] {
		return matchCertain, ""
	}
	if slices.ContainsFunc(c.overriding, e.isNamedAfter) {
		return matchPossible, ""
	}
	p, found := c.pods[e.podName()]
	switch {
	case !found:
		return matchNone, "the pod is gone"
	case uid != "":
		return matchNone, "the pod of that name has another UID"
	case e.onSyntheticNode() && p.node != "" && p.node != e.kubernetesNode():
		return matchNone, "the pod of that name is on another node"
	case e.Address == "" || len(p.ips) == 0:
		return matchPossible, ""
	case !slices.Contains(p.ips, e.Address):
		return matchNone, "the pod of that name has another IP"
	case p.node != e.kubernetesNode():
		return matchPossible, ""
	}
	return matchCertain, ""
}
