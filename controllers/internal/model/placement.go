package model

import (
	"cmp"
	"slices"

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

// Claim is what a PersistentVolumeClaim means for a pod's place. The zero value restricts nothing.
type Claim struct {
	// OneNode tells that only one node can attach it, and OnePod that only one pod can use it.
	OneNode, OnePod bool
	// Problem is why no replacement can count on it, such as "is being deleted".
	Problem string
	// Nodes is its volume's node affinity, or nil.
	Nodes *corev1.NodeSelector
}
