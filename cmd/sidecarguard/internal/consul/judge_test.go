package consul

import (
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func synthetic(name, cluster string) node {
	n := node{Node: name + "-virtual", Address: "192.0.2.1", Meta: map[string]string{"synthetic-node": "true"}}
	if cluster != "" {
		n.Meta["cluster"] = cluster
	}
	return n
}

func entryOf(n node, pod, uid, ip string) entry {
	return entry{n, service{ID: pod + "-web", Service: "web", Address: ip, ModifyIndex: 7,
		Meta: map[string]string{metaPodName: pod, metaNamespace: "shop", metaPodUID: uid}}}
}

func podOf(name, uid, nodeName, ip string) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(uid)}, Spec: corev1.PodSpec{NodeName: nodeName}}
	if ip != "" {
		p.Status.PodIPs = []corev1.PodIP{{IP: "2001:db8::1"}, {IP: ip}}
	}
	return p
}

func TestWhichEntriesAreOrphans(t *testing.T) {
	a := synthetic("a", "")
	terminating, renaming := podOf("db-0", "1", "a", ""), podOf("db-0", "1", "a", "")
	terminating.DeletionTimestamp = new(metav1.Now())
	renaming.Annotations = map[string]string{metaAnnotation + metaNamespace: "other"}
	overwritten := entryOf(a, "db-0", "", "")
	overwritten.Meta[metaNamespace] = "other"
	for name, c := range map[string]struct {
		entry entry
		pod   *corev1.Pod
		want  match
	}{
		"same UID":                  {entryOf(a, "db-0", "1", "10.0.0.1"), podOf("db-0", "1", "a", "10.0.0.2"), matchCertain},
		"terminating":               {entryOf(a, "db-0", "1", ""), terminating, matchCertain},
		"gone, its IP reused":       {entryOf(a, "db-0", "1", "10.0.0.1"), podOf("db-1", "2", "a", "10.0.0.1"), matchNone},
		"name reused":               {entryOf(a, "db-0", "1", "10.0.0.1"), podOf("db-0", "2", "a", "10.0.0.1"), matchNone},
		"no UID, same node and IP":  {entryOf(a, "db-0", "", "10.0.0.1"), podOf("db-0", "2", "a", "10.0.0.1"), matchCertain},
		"no UID, other node":        {entryOf(a, "db-0", "", "10.0.0.1"), podOf("db-0", "2", "b", "10.0.0.1"), matchNone},
		"no UID, other IP":          {entryOf(a, "db-0", "", "10.0.0.1"), podOf("db-0", "2", "a", "10.0.0.2"), matchNone},
		"no UID, pod not scheduled": {entryOf(a, "db-0", "", "10.0.0.1"), podOf("db-0", "2", "", ""), matchPossible},
		"agent with its own name":   {entryOf(node{Node: "agent"}, "db-0", "", "10.0.0.1"), podOf("db-0", "2", "a", "10.0.0.1"), matchPossible},
		"metadata overwritten":      {overwritten, renaming, matchPossible},
	} {
		cluster := newCluster()
		cluster.addPod(c.pod)
		if got, reason := cluster.match(c.entry); got != c.want || (reason != "") != (got == matchNone) {
			t.Errorf("%s: got %d (%q), want %d", name, got, reason, c.want)
		}
	}
}

func TestOnlyEntriesOfPodsAreJudged(t *testing.T) {
	for _, c := range []struct {
		meta map[string]string
		want bool
	}{
		{nil, true},
		{map[string]string{"managed-by": endpointsController}, true},
		{map[string]string{"managed-by": "terraform"}, false},
		{map[string]string{"external-source": "kubernetes"}, false},
		{map[string]string{"external-source": "consul-api-gateway"}, false},
		{map[string]string{metaPodName: ""}, false},
		{map[string]string{metaNamespace: ""}, false},
	} {
		e := entryOf(synthetic("a", ""), "web-1", "1", "")
		maps.Copy(e.Meta, c.meta)
		if e.isForPod() != c.want {
			t.Errorf("%v: got %t", c.meta, !c.want)
		}
	}
}

func TestWhatProvesAnOrphan(t *testing.T) {
	east := map[string]string{"cluster": "east"}
	live := func(cluster string) []entry { return []entry{entryOf(synthetic("a", cluster), "live", "1", "")} }
	on := func(name, cluster string) entry { return entryOf(synthetic(name, cluster), "dead", "2", "") }
	misnamed, elsewhere := on("gone", "east"), on("a", "")
	misnamed.ID, elsewhere.node.Address = "other-web", "192.0.2.9"
	named := []string{"gone-virtual"}
	for name, c := range map[string]struct {
		others  []entry
		orphan  entry
		options Options
		want    string
	}{
		"node metadata":               {live("east"), on("gone", "east"), Options{NodeMeta: east}, "proven: its node has --node-meta"},
		"a named node":                {live(""), on("gone", ""), Options{Nodes: named}, "proven: --consul-node"},
		"name and address":            {live(""), on("a", ""), Options{}, "proven: this cluster has a node"},
		"name alone":                  {live(""), elsewhere, Options{}, "nothing shows"},
		"metadata that was not given": {live("east"), on("gone", "east"), Options{}, "nothing shows"},
		"a node older than metadata":  {live("east"), on("gone", ""), Options{NodeMeta: east}, "nothing shows"},
		"half of the metadata":        {live("east"), on("gone", "east"), Options{NodeMeta: map[string]string{"cluster": "east", "team": "a"}}, "nothing shows"},
		"overwritten metadata":        {live("east"), misnamed, Options{NodeMeta: east}, "its ID does not begin"},
		"foreign, although named":     {live("east"), on("gone", "west"), Options{NodeMeta: east, Nodes: named}, "not listed"},
		"another namespace":           {live("east"), on("gone", "east"), Options{NodeMeta: east, Namespace: "other"}, "not listed"},

		"kubeconfig outside the mesh":     {nil, on("gone", "east"), Options{NodeMeta: east, Nodes: named}, "no entry belongs"},
		"kubeconfig of a look-alike":      {nil, on("a", ""), Options{}, "no entry belongs"},
		"kubeconfig of a marked cluster":  {live("west"), on("gone", "east"), Options{NodeMeta: east, Nodes: named}, "this cluster's pods are on Consul nodes with other values"},
		"the same, with only a node name": {live("west"), on("gone", "east"), Options{Nodes: named}, "its node has other metadata"},
		"kubeconfig of an unmarked one":   {live(""), on("gone", "east"), Options{NodeMeta: east}, "no pod of this cluster is on"},
	} {
		cluster := newCluster()
		cluster.addPod(podOf("live", "1", "a", ""))
		cluster.addNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "192.0.2.1"}}}})
		got := "not listed"
		for _, o := range judge(append([]entry{c.orphan}, c.others...), cluster, c.options).Orphans {
			got = o.Proof
			if o.Proven {
				got = "proven: " + got
			}
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
