package heal

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// noRoom keeps a ready pod whose replacement plainly cannot be placed. Free
// capacity is not forecast, since autoscalers add it.
func noRoom(c *candidate, ch *choice) objection {
	if c.needsRoom() && c.owner.Traits().PerNode && ch.restarts() && c.Root.Rollout.Surges {
		if port := c.probe.Placement.HostPort; port != 0 {
			return because("%s starts each new pod beside the old one, which has host port %d. Set its maxSurge to 0, or remediation.mode to Auto.", c.Ref, port)
		}
	}
	for r := range c.toBePlaced {
		if o := r.obstacle(); o.applies() {
			return ch.explain("%s", o.message).until(o.ends)
		}
	}
	return none
}

// unknownClaims names the claims that noRoom reads, and that have not been looked up.
func unknownClaims(c *candidate) (needs Needs) {
	if !c.needsRoom() || len(c.probe.Placement.Claims) == 0 {
		return needs
	}
	for r := range c.toBePlaced {
		for name := range r.ownClaims() {
			if _, known := c.claims[name]; !known {
				needs.Claims = append(needs.Claims, name)
			}
		}
		if r.obstacle().applies() {
			break
		}
	}
	return needs
}

func (c *candidate) needsRoom() bool {
	return !c.takesNoReadyPod() && c.probe.Placement != nil && len(c.Nodes) > 0
}

// toBePlaced yields the replacements that have to find a node. A DaemonSet's have theirs.
func (c *candidate) toBePlaced(yield func(replacement) bool) {
	if !c.needsRoom() || c.owner.Traits().PerNode {
		return
	}
	pods, r := c.choice.victims, replacement{facts: c.facts, Placement: c.probe.Placement, restart: c.choice.restarts()}
	if r.restart {
		pods = slices.DeleteFunc(slices.Clone(c.Pods), func(pod *compliance.Pod) bool { return !observed.Wanted(pod) || !pod.Ready })
		// Where no old pod may go first, the new one must run beside it.
		r.surge = c.Root.Rollout.MinAvailable >= c.Root.Replicas
	}
	for _, pod := range pods {
		r.old = pod
		if !yield(r) || r.surge { // all would meet the same
			return
		}
	}
}

// fitsItsOwnNode tells that a pod's replacement needs no room that another replacement might take.
func (c *candidate) fitsItsOwnNode(pod *compliance.Pod) bool {
	if c.probe.Placement == nil || len(c.Nodes) == 0 || c.owner.Traits().PerNode {
		return true
	}
	node := c.Nodes[pod.Node]
	r := replacement{facts: c.facts, Placement: c.probe.Placement, old: pod}
	return node != nil && r.unfit(pod.Node, node, nil) == ""
}

// replacement is the pod that would follow an old one.
type replacement struct {
	facts
	*model.Placement
	old            *compliance.Pod
	surge, restart bool
}

func (r *replacement) obstacle() objection {
	claims := r.ownClaims()
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		if problem := claims[name].Problem; problem != "" {
			return because("The claim %s of pod %s %s. A replacement might not get its volume, so the pod stays.", name, r.old.Name, problem).until(r.Now.Add(ownerRecheck))
		}
		// Several pods that share a claim have been placed together already.
		if claim := claims[name]; r.surge && (claim.OnePod || claim.OneNode && r.Live() == 1) {
			return because("A second pod cannot run beside %s, since its claim %s attaches only once. Give %s the Recreate strategy and restart it, or set remediation.mode to Evict to accept downtime.", r.old.Name, name, r.Ref)
		}
	}
	// Its own node nearly always fits, which spares looking at the others.
	own := "is gone"
	if node := r.Nodes[r.old.Node]; node != nil {
		own = r.unfit(r.old.Node, node, claims)
	}
	if own == "" {
		return none
	}
	for name, node := range r.Nodes {
		if r.unfit(name, node, claims) == "" {
			return none
		}
	}
	next := "Make a suitable node schedulable, and healing goes on by itself."
	if r.surge {
		next = "Add a suitable node, or set remediation.mode to Evict to accept downtime."
	}
	return because("No node could take the replacement of pod %s: its node %s %s, and no other fits. %s", r.old.Name, r.old.Node, own, next)
}

// ownClaims returns those of the replacement. One that is not known restricts nothing.
func (r *replacement) ownClaims() map[string]model.Claim {
	claims := map[string]model.Claim{}
	for _, name := range r.Claims {
		if owner := r.old.Owner; owner.Traits().Numbered { // the probe has the first pod's
			if template, found := strings.CutSuffix(name, fmt.Sprintf("-%s-%d", owner.Name, owner.Rollout.FirstOrdinal)); found {
				name = template + "-" + r.old.Name
			}
		}
		claims[name] = r.claims[name]
	}
	return claims
}

// unfit says why a node cannot take the replacement, or is empty.
func (r *replacement) unfit(name string, node *model.Node, claims map[string]model.Claim) string {
	if why := r.Misfit(name, node); why != "" {
		return why
	}
	for _, claim := range slices.Sorted(maps.Keys(claims)) {
		if nodes := claims[claim].Nodes; nodes != nil {
			if matches, _ := schedulinghelper.MatchNodeSelectorTerms(node.Object(name), nodes); !matches {
				return "cannot reach the volume of claim " + claim
			}
		}
	}
	return r.takenBySibling(name, node)
}

// takenBySibling looks at the workload's own pods. Those of others may come and go.
func (r *replacement) takenBySibling(name string, node *model.Node) string {
	if r.HostPort == 0 && len(r.AntiAffinity) == 0 {
		return ""
	}
	for _, pod := range r.Pods {
		if pod.Terminating || pod == r.old && !r.surge || r.Nodes[pod.Node] == nil {
			continue
		}
		if r.HostPort != 0 && pod.Node == name {
			return fmt.Sprintf("has host port %d taken by pod %s", r.HostPort, pod.Name)
		}
		for _, term := range r.AntiAffinity {
			domain, labelled := node.Labels.Lookup(term.TopologyKey)
			if labelled && r.Nodes[pod.Node].Labels.Get(term.TopologyKey) == domain && r.repels(term, pod) {
				return "is ruled out by anti-affinity to pod " + pod.Name
			}
		}
	}
	return ""
}

func (r *replacement) repels(term corev1.PodAffinityTerm, pod *compliance.Pod) bool {
	namespaces, _ := metav1.LabelSelectorAsSelector(term.NamespaceSelector)
	ownNamespace := len(term.Namespaces) == 0 && term.NamespaceSelector == nil ||
		slices.Contains(term.Namespaces, r.Ref.Namespace) || namespaces != nil && namespaces.Matches(r.Namespace.Labels)
	// A restart's pods get another hash.
	otherHash := r.restart && slices.Contains(term.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey)
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	return ownNamespace && !otherHash && err == nil && selector.Matches(pod.View.Labels)
}
