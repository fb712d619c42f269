package heal

import (
	"cmp"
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
)

// replacement is the pod that would follow an old one.
type replacement struct {
	*placer
	old            *compliance.Pod
	surge, restart bool
	// alongside has the pods that are replaced with it.
	alongside []*compliance.Pod
}

// landing names a node that would take it, or says why it plainly cannot be placed.
func (r *replacement) landing() (node string, obstacle objection) {
	if r.Placement == nil {
		return r.old.Node, none
	}
	claims := r.ownClaims()
	if o := r.claimObstacle(claims); o.applies() {
		return "", o
	}
	// Its own node nearly always fits, which spares looking at the others.
	home := r.unfitAtHome(claims)
	if home == "" {
		return r.old.Node, none
	}
	other, gaveUp := r.otherNode(claims)
	if other != "" {
		return other, none
	}
	others := "no other fits"
	if gaveUp {
		others = fmt.Sprintf("the %d newest others that would do are too full", maxNodesTried)
	}
	next := "Make a suitable node schedulable, and healing goes on by itself."
	switch full := home == r.tooFull(r.old.Node, claims); {
	case full && r.awaited(r.old.Node):
		next = "Healing goes on by itself if enough is left."
	case full && r.tiedTo(r.old.Node, claims):
		next = "Lower the requests or make room on that node, and healing goes on by itself."
	case full:
		next = "Add a node or lower the requests, and healing goes on by itself. If an autoscaler would add a node, you can replace the pod yourself."
	case r.surge:
		next = "Add a suitable node" + r.orAcceptDowntime("Evict") + "."
	}
	o := because("No node could take the replacement of pod %s: its node %s %s, and %s. %s", r.old.Name, r.old.Node, home, others, next)
	if r.old.Node == model.NoNode {
		o = because("Pod %s waits for a node, and none could take its replacement, which may need more room. Add a node or make room, and healing goes on by itself.", r.old.Name)
	}
	if len(r.Spread) > 0 || r.old.Node == model.NoNode || r.countsOn(r.old.Node, claims) { // other workloads' pods queue nobody else
		return "", o.until(r.Now.Add(peerRecheck))
	}
	return "", o
}

// otherNode tries the newest first, which are the emptiest, so that a node that is added is found in a cluster of any size.
func (r *replacement) otherNode(claims map[string]model.Claim) (name string, gaveUp bool) {
	if r.perNode {
		return "", false
	}
	if r.newestFirst == nil {
		r.newestFirst = slices.SortedFunc(maps.Keys(r.Nodes), func(a, b string) int {
			return cmp.Or(cmp.Compare(r.Nodes[b].Created, r.Nodes[a].Created), cmp.Compare(a, b))
		})
	}
	tried := 0
	for _, name := range r.newestFirst {
		if r.ruledOut(name, claims) != "" {
			continue
		}
		if r.tooFull(name, claims) == "" {
			return name, false
		}
		if _, read := r.occupants[name]; read {
			tried++
		}
		if tried == maxNodesTried {
			return "", true
		}
	}
	return "", false
}

func (r *replacement) claimObstacle(claims map[string]model.Claim) objection {
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		if problem := claims[name].Problem; problem != "" {
			return because("The claim %s of pod %s %s. A replacement might not get its volume, so the pod stays.", name, r.old.Name, problem).until(r.Now.Add(ownerRecheck))
		}
		// Several pods that share a claim have been placed together already.
		if claim := claims[name]; r.surge && (claim.OnePod || claim.OneNode && r.Live() == 1) {
			return because("A second pod cannot run beside %s, since its claim %s attaches only once. Give %s the Recreate strategy and restart it%s.", r.old.Name, name, r.Ref, r.orAcceptDowntime("Evict"))
		}
	}
	return none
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
		claim, known := r.claims[name]
		if claims[name] = claim; !known {
			r.needs.Claims = model.AddName(r.needs.Claims, name)
		}
	}
	return claims
}

// unfitAtHome says why the old pod's own node cannot take it. A DaemonSet's pod has been given that node, and nothing is known of another scheduler.
func (r *replacement) unfitAtHome(claims map[string]model.Claim) string {
	switch {
	case r.OtherScheduler:
		return ""
	case r.perNode:
		return r.tooFull(r.old.Node, claims)
	case r.Nodes[r.old.Node] == nil:
		return "is gone"
	}
	if why := r.ruledOut(r.old.Node, claims); why != "" {
		return why
	}
	return r.tooFull(r.old.Node, claims)
}

// ruledOut says why a node cannot take the replacement, however much room it has. It is empty if it can.
func (r *replacement) ruledOut(name string, claims map[string]model.Claim) string {
	node := r.Nodes[name]
	why, known := r.misfits[name]
	if !known {
		why = r.Misfit(name, node)
		r.misfits[name] = why
	}
	if why == "" && len(claims) > 0 {
		why = unreachable(claims, node.Object(name))
	}
	if why == "" {
		why = r.takenBySibling(name, node)
	}
	if why == "" {
		why = r.skewed(node)
	}
	return why
}

func unreachable(claims map[string]model.Claim, node *corev1.Node) string {
	for _, claim := range slices.Sorted(maps.Keys(claims)) {
		if nodes := claims[claim].Nodes; nodes != nil {
			if matches, _ := schedulinghelper.MatchNodeSelectorTerms(node, nodes); !matches {
				return "cannot reach the volume of claim " + claim
			}
		}
	}
	return ""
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
