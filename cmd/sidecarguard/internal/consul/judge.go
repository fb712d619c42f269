package consul

import (
	"cmp"
	"slices"
)

// Options say which Consul nodes are this cluster's, and what to do.
type Options struct {
	// NodeMeta holds pairs that only this cluster's Consul nodes have.
	NodeMeta map[string]string
	// Nodes are Consul nodes that the user says are this cluster's.
	Nodes []string
	// Namespace narrows the result to the entries of one Kubernetes namespace.
	Namespace string
	Remove    bool
}

// isForeign tells a node whose metadata says that it is another cluster's.
func (o Options) isForeign(n node) bool {
	for key, want := range o.NodeMeta {
		if value, found := n.Meta[key]; found && value != want {
			return true
		}
	}
	return false
}

func (o Options) hasNodeMeta(n node) bool {
	for key, want := range o.NodeMeta {
		if n.Meta[key] != want {
			return false
		}
	}
	return len(o.NodeMeta) > 0
}

// ownership decides whether an orphan is this cluster's. With the wrong kubeconfig every entry looks
// orphaned, so no proof counts until some entry is certain to belong to a pod of this cluster.
type ownership struct {
	Options
	cluster *cluster
	// inCatalog is set by such an entry, onNodeWithMeta by one on a node with NodeMeta,
	// and onForeignNode by one that contradicts NodeMeta.
	inCatalog, onNodeWithMeta, onForeignNode bool
	// ownMeta holds, by key, the metadata of the synthetic nodes with such entries.
	ownMeta map[string]map[string]bool
}

func (o *ownership) addOwn(e entry) {
	o.inCatalog = true
	o.onNodeWithMeta = o.onNodeWithMeta || o.hasNodeMeta(e.node)
	o.onForeignNode = o.onForeignNode || o.isForeign(e.node)
	if !e.onSyntheticNode() {
		return // an agent's node has metadata of its own, such as its IP
	}
	for key, value := range e.node.Meta {
		if o.ownMeta[key] == nil {
			o.ownMeta[key] = map[string]bool{}
		}
		o.ownMeta[key][value] = true
	}
}

// contradicts tells a node whose metadata has a value that none of this cluster's has under that key.
func (o *ownership) contradicts(n node) bool {
	for key, value := range n.Meta {
		if o.ownMeta[key] != nil && !o.ownMeta[key][value] {
			return true
		}
	}
	return false
}

func (o *ownership) prove(e entry) (proven bool, why string) {
	switch {
	case !o.inCatalog:
		return false, "no entry belongs to a pod of this cluster, so the kubeconfig may be the wrong one"
	case o.onForeignNode:
		return false, "this cluster's pods are on Consul nodes with other values than --node-meta"
	case !e.isNamedAfter(e.Meta[metaPodName]):
		return false, "its ID does not begin with its pod's name, so its metadata may have been overwritten"
	case o.hasNodeMeta(e.node) && o.onNodeWithMeta:
		return true, "its node has --node-meta"
	case o.contradicts(e.node):
		return false, "its node has other metadata than the Consul nodes of this cluster's pods"
	case slices.Contains(o.Nodes, e.node.Node):
		return true, "--consul-node names its node"
	case o.hasNodeMeta(e.node):
		return false, "no pod of this cluster is on a Consul node with --node-meta, so that may be another cluster's"
	case slices.Contains(o.cluster.nodeAddresses[e.kubernetesNode()], e.node.Address):
		return true, "this cluster has a node of that name and address"
	}
	return false, "nothing shows that its node is this cluster's"
}

// judge finds the orphans. The entries must have been read before the pods, so that a new pod cannot look absent.
func judge(entries []entry, c *cluster, options Options) *Result {
	r := &Result{Orphans: []Orphan{}, Notes: []string{}}
	owner := ownership{Options: options, cluster: c, ownMeta: map[string]map[string]bool{}}
	for _, e := range entries {
		m, reason := c.match(e)
		if m == matchCertain {
			owner.addOwn(e)
		}
		pod := e.podName()
		switch {
		case options.Namespace != "" && pod.namespace != options.Namespace:
			continue
		case options.isForeign(e.node):
			r.ForeignEntries++
			continue
		case m == matchNone:
			r.Orphans = append(r.Orphans, Orphan{
				Node: e.node.Node, ServiceID: e.ID, Service: e.Service, Namespace: pod.namespace, Pod: pod.name, Reason: reason, entry: e,
			})
		}
		r.CheckedEntries++
	}
	for i := range r.Orphans {
		o := &r.Orphans[i]
		o.Proven, o.Proof = owner.prove(o.entry)
	}
	slices.SortFunc(r.Orphans, func(a, b Orphan) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.ServiceID, b.ServiceID))
	})
	if owner.onForeignNode {
		r.noteGap("--node-meta does not describe this cluster, whose pods are on Consul nodes with other values: check it, and the kubeconfig")
	}
	return r
}
