package model

import (
	"cmp"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Placement is what decides where a pod may run, free capacity aside.
type Placement struct {
	// NodeName is set where the pod bypasses the scheduler.
	NodeName     string
	NodeAffinity nodeaffinity.RequiredNodeAffinity
	Tolerations  []corev1.Toleration
	AntiAffinity []corev1.PodAffinityTerm
	// Spread has the topology spread constraints that the scheduler enforces.
	Spread []corev1.TopologySpreadConstraint
	// OtherScheduler tells that Kubernetes' own scheduler does not place it, so that none of its rules need apply.
	OtherScheduler bool
	// HostPort is one that it takes on its node, or 0.
	HostPort int32
	Claims   []string
}

// PlacementOf reduces a pod that has passed admission.
func PlacementOf(spec *corev1.PodSpec) *Placement {
	p := &Placement{NodeName: spec.NodeName, NodeAffinity: nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec}), Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		p.AntiAffinity = spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	p.OtherScheduler = spec.NodeName == "" && cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName) != corev1.DefaultSchedulerName
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule && spec.NodeName == "" {
			p.Spread = append(p.Spread, constraint)
		}
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, port := range container.Ports {
			p.HostPort = cmp.Or(p.HostPort, port.HostPort)
		}
	}
	for _, volume := range spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			p.Claims = append(p.Claims, claim.ClaimName)
		}
	}
	return p
}

// Misfit says why a node cannot take the pod, whatever else runs there, or is empty.
func (p *Placement) Misfit(name string, node *Node) string {
	if p.NodeName != "" && p.NodeName != name {
		return "is not the template's nodeName"
	}
	if taint, found := node.Untolerated(p.Tolerations); found && p.NodeName == "" {
		if taint.Key == corev1.TaintNodeUnschedulable {
			return "is cordoned"
		}
		return "has the taint " + taint.ToString()
	}
	if matches, _ := p.NodeAffinity.Match(node.Object(name)); !matches {
		return "does not match the pod's node selector or affinity"
	}
	return ""
}

// NodeChoice is the part of a template that chooses nodes. It is kept encoded, since many templates share one and few are ever decoded.
type NodeChoice struct{ encoded unique.Handle[string] }

func nodeChoiceOf(spec *corev1.PodSpec) NodeChoice {
	choice := corev1.PodSpec{NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		choice.Affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	} else if len(choice.NodeName)+len(choice.NodeSelector)+len(choice.Tolerations) == 0 {
		return NodeChoice{}
	}
	encoded, _ := choice.Marshal() // generated code, which fails only for types that a spec does not hold
	return NodeChoice{unique.Make(string(encoded))}
}

// Placement is where the template's pods may run, before admission adds to that.
func (c NodeChoice) Placement() *Placement {
	var spec corev1.PodSpec
	if c != (NodeChoice{}) {
		_ = spec.Unmarshal([]byte(c.encoded.Value())) // it is our own encoding
	}
	return PlacementOf(&spec)
}

// Claim is what a PersistentVolumeClaim means for a pod's place. The zero value restricts nothing.
type Claim struct {
	// OneNode tells that only one node can attach it, and OnePod that only one pod can use it.
	OneNode, OnePod bool
	// Problem is why no replacement can count on it, such as "is being deleted".
	Problem string
	// Nodes is its volume's node affinity, or nil.
	Nodes *corev1.NodeSelector
}
