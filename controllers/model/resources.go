package model

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// computeNames are what a sidecar may need of a node.
var computeNames = [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// Compute holds an amount of each of computeNames, in thousandths.
type Compute [len(computeNames)]int64

// ComputeOf picks them from a list.
func ComputeOf(list corev1.ResourceList) (c Compute) {
	for i, name := range computeNames {
		amount := list[name]
		c[i] = amount.MilliValue()
	}
	return c
}

// Occupant is a pod as far as it takes room on a node.
type Occupant struct {
	UID      types.UID
	Priority int32
	Requests Compute
	// Placement is set for one that waits for a node.
	Placement *Placement
}

// NoNode stands for a node whose occupants are the pods that the scheduler has found no place for.
const NoNode = ""

// Occupies tells that a pod takes room on its node, or that the scheduler has found some node too full for it.
func Occupies(pod *corev1.Pod) bool {
	if pod.Spec.NodeName != NoNode {
		return !HasFinished(pod)
	}
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Reason == corev1.PodReasonUnschedulable &&
			slices.ContainsFunc(computeNames[:], func(name corev1.ResourceName) bool { return strings.Contains(c.Message, "Insufficient "+string(name)) })
	})
}

// NewOccupant reduces a whole pod.
func NewOccupant(pod *corev1.Pod) Occupant {
	o := Occupant{UID: pod.UID, Priority: schedulinghelper.PodPriority(pod), Requests: ComputeOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))}
	if pod.Spec.NodeName == NoNode {
		o.Placement = PlacementOf(&pod.Spec)
	}
	return o
}

// Resources is what a pod asks of nodes and quotas. It is immutable.
type Resources struct {
	Requests Compute
	// Preempts tells that the scheduler would make room for it at the cost of ordinary pods.
	Preempts bool
	// yieldsTo is the lowest priority of the pods whose room it must leave. Only those below zero, such as placeholders, are meant to give way.
	yieldsTo int32
	// spec has only what the library reads to add them up.
	spec corev1.PodSpec
}

// ResourcesOf reduces a pod that has passed admission.
func ResourcesOf(pod *corev1.Pod) *Resources {
	reduce := func(containers []corev1.Container) (reduced []corev1.Container) {
		for i := range containers {
			c := &containers[i]
			reduced = append(reduced, corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return reduced
	}
	spec, occupant := &pod.Spec, NewOccupant(pod)
	r := &Resources{Requests: occupant.Requests, yieldsTo: min(occupant.Priority, 0), Preempts: occupant.Priority > 0, spec: corev1.PodSpec{
		Containers: reduce(spec.Containers), InitContainers: reduce(spec.InitContainers), Overhead: spec.Overhead, Resources: spec.Resources,
	}}
	if spec.NodeName != "" || ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever {
		r.yieldsTo, r.Preempts = math.MinInt32, false
	}
	return r
}

// Room is what a node has free for a pod, in thousandths.
type Room struct {
	node *Node
	free Compute
}

// RoomOn counts the occupants that stay.
func (r *Resources) RoomOn(node *Node, occupants []Occupant, leaving ...types.UID) Room {
	room := Room{node, node.Allocatable}
	for _, o := range occupants {
		if !slices.Contains(leaving, o.UID) && o.Priority >= r.yieldsTo {
			room.take(o.Requests)
		}
	}
	return room
}

func (room *Room) take(requests Compute) {
	for i := range requests {
		room.free[i] -= requests[i]
	}
}

// Lacks names what there is too little of for so many pods. It is empty if they fit.
func (room Room) Lacks(requests Compute, pods int) corev1.ResourceName {
	for i, name := range computeNames {
		if room.node.Allocatable[i] > 0 && requests[i]*int64(pods) > max(0, room.free[i]) {
			return name
		}
	}
	return ""
}

// Left is what remains of the room that a pod frees, once those that wait for just that room have taken it.
func (r *Resources) Left(node string, before, freed Room, waiting []Occupant) Room {
	for _, o := range waiting {
		if o.Priority >= r.yieldsTo && before.Lacks(o.Requests, 1) != "" && freed.Lacks(o.Requests, 1) == "" && o.Placement.Misfit(node, freed.node) == "" {
			freed.take(o.Requests)
		}
	}
	return freed
}

// Charge is what a ResourceQuota charges for the pod, were it to have only the containers that are kept.
func (r *Resources) Charge(kept func(container string) bool) corev1.ResourceList {
	only := func(containers []corev1.Container) (some []corev1.Container) {
		for i := range containers {
			if kept(containers[i].Name) {
				some = append(some, containers[i])
			}
		}
		return some
	}
	pod := &corev1.Pod{Spec: r.spec}
	pod.Spec.Containers, pod.Spec.InitContainers = only(r.spec.Containers), only(r.spec.InitContainers)
	one := *resource.NewQuantity(1, resource.DecimalSI)
	charge := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		charge[name], charge[corev1.DefaultResourceRequestsPrefix+name] = amount, amount
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		charge["limits."+name] = amount
	}
	return charge
}
