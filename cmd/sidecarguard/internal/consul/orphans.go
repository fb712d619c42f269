// Package consul finds the entries in Consul's catalog whose pod is gone, and
// removes those that are proven to be this cluster's.
package consul

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Orphans compares the catalog with the cluster. It removes nothing until every read has succeeded.
func Orphans(ctx context.Context, catalog *Client, kubernetes client.Reader, options Options) (*Result, error) {
	entries, err := catalog.entries(ctx)
	if err != nil {
		return nil, err
	}
	c, err := readPods(ctx, kubernetes)
	if err != nil {
		return nil, err
	}
	nodesErr := apiclient.Each(ctx, kubernetes, &corev1.NodeList{}, c.addNode)
	if nodesErr != nil && !apierrors.IsForbidden(nodesErr) {
		return nil, fmt.Errorf("listing nodes: %w", nodesErr)
	}
	r := judge(entries, c, options)
	if nodesErr != nil {
		r.Notes = append(r.Notes, "You may not list nodes, so only --node-meta and --consul-node can prove an entry.")
	}
	for _, name := range options.Nodes {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.node.Node == name }) {
			r.Notes = append(r.Notes, fmt.Sprintf("--consul-node %s matches no Consul node that has a pod's entry.", name))
		}
	}
	shown, err := catalog.access(ctx)
	if err != nil {
		return nil, err
	}
	if why := shown.gap(); why != "" {
		r.noteGap(why)
	}
	if err := r.checkMeshedPods(ctx, catalog, shown, c, entries); err != nil {
		return nil, err
	}
	if err := r.checkAgents(ctx, catalog); err != nil {
		return nil, err
	}
	for i := range r.Orphans {
		if o := &r.Orphans[i]; options.Remove && o.removable() {
			r.remove(ctx, catalog, kubernetes, o)
		}
	}
	return r, nil
}

// checkMeshedPods notices the wrong datacenter, and rules that hide single names.
func (r *Result) checkMeshedPods(ctx context.Context, catalog *Client, shown access, c *cluster, entries []entry) error {
	if len(c.unregistered(entries)) == 0 {
		return nil
	}
	// They may have started since the catalog was read.
	later, err := catalog.entries(ctx)
	if err != nil {
		return err
	}
	if names := c.unregistered(slices.Concat(entries, later)); len(names) > 0 {
		cause := "the token may hide entries, or this is another datacenter"
		if shown == accessOpen {
			cause = "this may be another datacenter"
		}
		r.noteGap(fmt.Sprintf("no entry was seen for %s in the mesh (%s): %s", text.Count(len(names), "running pod"), text.Some(names, 3), cause))
	}
	return nil
}

func (r *Result) checkAgents(ctx context.Context, catalog *Client) error {
	live := map[string]bool{}
	for i := range r.Orphans {
		o := &r.Orphans[i]
		if _, asked := live[o.Node]; !asked && !o.entry.onSyntheticNode() {
			var err error
			if live[o.Node], err = catalog.hasLiveAgent(ctx, o.Node); err != nil {
				return err
			}
		}
		if live[o.Node] {
			o.Kept = "the node's agent would register it again: deregister it on that agent"
		}
	}
	return nil
}

// remove reads the pod once more: one that came back alike leaves the entry's index as it was.
func (r *Result) remove(ctx context.Context, catalog *Client, kubernetes client.Reader, o *Orphan) {
	now, err := readPods(ctx, kubernetes, client.InNamespace(o.Namespace), client.MatchingFields{metav1.ObjectNameField: o.Pod})
	if err == nil {
		if m, _ := now.match(o.entry); m != matchNone {
			o.Kept = "its pod came back meanwhile"
			return
		}
		err = catalog.remove(ctx, o.entry)
	}
	if err == nil {
		o.Removed = true
		return
	}
	o.Kept = err.Error()
	if !errors.Is(err, errChanged) {
		r.failure = cmp.Or(r.failure, fmt.Errorf("removing %s from Consul node %s: %w", o.ServiceID, o.Node, err))
	}
}

// ParseNodeMeta reads the values of --node-meta. It refuses those that cannot tell one cluster from another.
func ParseNodeMeta(pairs []string) (map[string]string, error) {
	meta := map[string]string{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		switch {
		// An empty value, as an unset shell variable gives, would match every node that lacks the key.
		case key == "" || value == "":
			return nil, fmt.Errorf("--node-meta %q: write KEY=VALUE", pair)
		case key == "synthetic-node" || strings.HasPrefix(key, "consul-"):
			return nil, fmt.Errorf("--node-meta %q: every cluster's nodes have that key: use one from connectInject.consulNode.meta", pair)
		case meta[key] != "" && meta[key] != value:
			return nil, fmt.Errorf("--node-meta gives %s two values", key)
		}
		meta[key] = value
	}
	return meta, nil
}
