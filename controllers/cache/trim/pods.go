package trim

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	// What replicas have in common: labels and ownerReferences, and containers and initContainers.
	commonMetadata, commonSpec = []protowire.Number{11, 13}, []protowire.Number{2, 20}

	common = fields{1: within(only(commonMetadata, true)), 2: within(only(commonSpec, true))}.apply
	own    = fields{1: within(only(commonMetadata, false)), 2: within(only(commonSpec, false)), 3: keep}.apply
)

// only keeps the fields with these numbers or, if not listed, the others that a trimmed message can have.
func only(numbers []protowire.Number, listed bool) rewrite {
	kept := make(fields, 32)
	for number := range kept {
		if slices.Contains(numbers, protowire.Number(number)) == listed {
			kept[number] = keep
		}
	}
	return kept.apply
}

// Pods decodes the diverted items of a list, in which replicas follow each other.
// It decodes what they have in common once, which would otherwise be half of a cold start's garbage.
type Pods struct {
	pod          corev1.Pod
	common, part []byte
}

// Decode returns a pod that is valid until the next call, and must not be changed.
func (d *Pods) Decode(item []byte) (*corev1.Pod, error) {
	pod := &d.pod
	clear(pod.Annotations)
	*pod = corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations, OwnerReferences: pod.OwnerReferences},
		Spec:       corev1.PodSpec{Containers: pod.Spec.Containers, InitContainers: pod.Spec.InitContainers, Volumes: pod.Spec.Volumes[:0]},
		Status: corev1.PodStatus{
			Conditions: pod.Status.Conditions[:0], ContainerStatuses: pod.Status.ContainerStatuses[:0], InitContainerStatuses: pod.Status.InitContainerStatuses[:0],
		},
	}
	if d.part = common(d.part[:0], item); !bytes.Equal(d.part, d.common) {
		d.common, d.part = d.part, d.common
		clear(pod.Labels)
		pod.OwnerReferences, pod.Spec.Containers, pod.Spec.InitContainers = pod.OwnerReferences[:0], pod.Spec.Containers[:0], pod.Spec.InitContainers[:0]
		if err := pod.Unmarshal(d.common); err != nil {
			d.common = nil
			return nil, err
		}
	}
	d.part = own(d.part[:0], item)
	return pod, pod.Unmarshal(d.part)
}
