package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Custom is a pod template in an object of a kind that is not one of model.Kinds. It is a ReplicaSet that the object owns, as an
// Argo Rollout's is. So the object is its workload, and no cluster needs to know the kind. Its labels and annotations are the object's.
type Custom struct{ appsv1.ReplicaSet }

// pathAnnotation is never sent to a cluster, since only a Custom's pod is.
const pathAnnotation = "sidecarguard.io/template-path"

// NewCustom takes one of an object's templates, with its number among them and its place.
func NewCustom(object *metav1.PartialObjectMetadata, number int, path string, template *corev1.PodTemplateSpec) *Custom {
	c := &Custom{appsv1.ReplicaSet{ObjectMeta: *object.ObjectMeta.DeepCopy(), Spec: appsv1.ReplicaSetSpec{Template: *template.DeepCopy()}}}
	owner := model.Reference{APIVersion: object.APIVersion, Kind: object.Kind, Name: cmp.Or(object.Name, object.GenerateName)}
	// Objects of several kinds may share a name, and a report's name tells them apart.
	unique := owner.Ref().ReportName()
	c.Name = fmt.Sprintf("%s-%s%d", strings.TrimRight(owner.Name[:min(len(owner.Name), 200)], "-."), unique[max(0, len(unique)-10):], number)
	c.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: types.UID(unique), Controller: new(true)}}
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, pathAnnotation, path)
	complete(&c.Spec.Template.Spec)
	return c
}

// complete makes up what such templates leave to their controller, and without which the API server takes no pod.
func complete(spec *corev1.PodSpec) {
	const unset = "unset"
	containers := 0
	for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range list {
			c := &list[i]
			// Knative names containers and finds their probes' port. OpenShift's image triggers replace a blank.
			c.Name, c.Image = cmp.Or(c.Name, fmt.Sprint("user-container-", containers)), cmp.Or(strings.TrimSpace(c.Image), unset)
			containers++
			for _, probe := range []**corev1.Probe{&c.ReadinessProbe, &c.LivenessProbe, &c.StartupProbe} {
				if *probe != nil && lacksTarget((*probe).ProbeHandler) {
					*probe = nil
				}
			}
		}
	}
	// What is mounted and not declared comes from a claim template.
	declared := map[string]bool{}
	for _, volume := range spec.Volumes {
		declared[volume.Name] = true
	}
	for _, c := range slices.Concat(spec.Containers, spec.InitContainers) {
		for _, mount := range c.VolumeMounts {
			if !declared[mount.Name] {
				claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount.Name}
				spec.Volumes, declared[mount.Name] = append(spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}), true
			}
		}
	}
}

func lacksTarget(h corev1.ProbeHandler) bool {
	var none intstr.IntOrString
	return h == corev1.ProbeHandler{} || h.HTTPGet != nil && h.HTTPGet.Port == none || h.TCPSocket != nil && h.TCPSocket.Port == none || h.GRPC != nil && h.GRPC.Port == 0
}

// Workload names the object.
func (c *Custom) Workload() model.Reference {
	owner := c.OwnerReferences[0]
	return model.Reference{Namespace: c.Namespace, APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
}

// Path is the template's place in the object.
func (c *Custom) Path() string { return c.Annotations[pathAnnotation] }

// DeepCopyObject keeps the type.
func (c *Custom) DeepCopyObject() runtime.Object { return &Custom{*c.DeepCopy()} }

func builtIn(object client.Object) client.Object {
	if custom, is := object.(*Custom); is {
		return &custom.ReplicaSet
	}
	return object
}

// Name is a workload's for a table or a sentence. As in kubectl, it has the API group where the kind would be taken for Kubernetes' own.
func Name(workload model.Reference) string {
	kind := workload.Ref().GroupKind
	if strings.Contains(kind.Group, ".") && (kind.Kind == "Service" || model.EmptyOfKind(kind.Kind) != nil) {
		return terminal.Workload(kind.String(), workload.Name)
	}
	return terminal.Workload(kind.Kind, workload.Name)
}
