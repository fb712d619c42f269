package heal

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// spread is a hard topology spread constraint, with the pods that it counts as Kubernetes' scheduler does.
type spread struct {
	*corev1.TopologySpreadConstraint
	selector labels.Selector
	// domains has the domain of each node that counts, and pods the number in each domain.
	domains map[string]string
	pods    map[string]int32
	fewest  int32
}

func (p *placer) newSpread(constraint *corev1.TopologySpreadConstraint, like *model.PodView) *spread {
	s := &spread{TopologySpreadConstraint: constraint, selector: labels.Nothing(), domains: map[string]string{}, pods: map[string]int32{}}
	if selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector); err == nil {
		s.selector = selector
	}
	for _, key := range constraint.MatchLabelKeys {
		if value, found := like.Labels.Lookup(key); found {
			same, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
			s.selector = s.selector.Add(same...)
		}
	}
	for name, node := range p.Nodes {
		if p.spreadsOver(constraint, name, node) {
			domain := node.Labels.Get(constraint.TopologyKey)
			s.domains[name], s.pods[domain] = domain, 0
		}
	}
	for _, pod := range p.neighbours {
		if s.counts(pod) {
			s.pods[s.domains[pod.Node]]++
		}
	}
	if len(s.pods) >= int(max(1, ptr.Deref(constraint.MinDomains, 1))) {
		s.fewest = slices.Min(slices.Collect(maps.Values(s.pods)))
	}
	return s
}

func (p *placer) spreadsOver(constraint *corev1.TopologySpreadConstraint, name string, node *model.Node) bool {
	if slices.ContainsFunc(p.Spread, func(c corev1.TopologySpreadConstraint) bool { return !node.Labels.Has(c.TopologyKey) }) {
		return false
	}
	if _, tainted := node.Untolerated(p.Tolerations); tainted && ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor {
		return false
	}
	matches, _ := p.NodeAffinity.Match(node.Object(name))
	return matches || ptr.Deref(constraint.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore
}

func (s *spread) counts(pod *model.Pod) bool {
	_, onCountedNode := s.domains[pod.Node]
	return onCountedNode && !pod.Terminating && !s.selector.Empty() && s.selector.Matches(&pod.View.Labels)
}

// skewed says which constraint keeps the replacement off a node, or is empty.
func (r *replacement) skewed(node *model.Node) string {
	if len(r.Spread) > 0 && r.neighbours == nil {
		r.needs.Neighbours = true
		return ""
	}
	for i := len(r.spreads); i < len(r.Spread); i++ {
		r.spreads = append(r.spreads, r.newSpread(&r.Spread[i], r.old.View))
	}
	for _, s := range r.spreads {
		domain, labelled := node.Labels.Lookup(s.TopologyKey)
		if !labelled {
			return "lacks the label " + s.TopologyKey + ", by which the pods are spread"
		}
		// A restart's first pod has another hash, and so no pod to be spread against.
		if r.surge && slices.Contains(s.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey) {
			continue
		}
		here, fewest := s.pods[domain], s.fewest
		if from := s.domains[r.old.Node]; !r.surge && s.counts(r.old.Pod) {
			fewest = min(fewest, s.pods[from]-1)
			if from == domain {
				here--
			}
		}
		if s.selector.Matches(&r.old.View.Labels) {
			here++
		}
		if here-fewest > s.MaxSkew {
			return "would break the topology spread over " + s.TopologyKey
		}
	}
	return ""
}
