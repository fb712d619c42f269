package coldstart

import (
	"cmp"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// stage is one kind of request that a cold start takes.
type stage struct {
	kind                  schema.GroupVersionKind
	resource, subresource string
	operation             admission.Operation
	// words follow "fails closed for".
	words string
}

var (
	creation    = &stage{corev1.SchemeGroupVersion.WithKind("Pod"), "pods", "", admission.Create, "new pods"}
	binding     = &stage{corev1.SchemeGroupVersion.WithKind("Binding"), "pods", "binding", admission.Create, "the binding of pods to nodes"}
	readiness   = &stage{corev1.SchemeGroupVersion.WithKind("Pod"), "pods", "status", admission.Update, "the status of pods"}
	publication = &stage{discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"), "endpointslices", "", admission.Update, "EndpointSlices"}

	// A cold start takes these only if the nodes or the control plane were stopped too.
	registration = &stage{corev1.SchemeGroupVersion.WithKind("Node"), "nodes", "", admission.Create, "new nodes"}
	untainting   = &stage{corev1.SchemeGroupVersion.WithKind("Node"), "nodes", "", admission.Update, "updates of nodes"}
	heartbeat    = &stage{corev1.SchemeGroupVersion.WithKind("Node"), "nodes", "status", admission.Update, "the status of nodes"}
	renewal      = &stage{coordinationv1.SchemeGroupVersion.WithKind("Lease"), "leases", "", admission.Update, "the Leases of nodes or of the control plane"}
)

// accountOf has the ServiceAccounts of Kubernetes' controllers, by the kind that they act for.
var accountOf = map[string]string{
	model.KindReplicaSet.Kind: "replicaset-controller", model.KindReplicationController.Kind: "replication-controller",
	model.KindStatefulSet.Kind: "statefulset-controller", model.KindDaemonSet.Kind: "daemon-set-controller", model.KindJob.Kind: "job-controller",
	"Service": "endpointslice-controller",
}

// request is a write, with the labels that a selector would see.
type request struct {
	diagnose.Request
	*stage
	labels map[string]string
}

func (s *stage) request(object model.Object, caller user.Info, namespaceLabels map[string]string) *request {
	var old, options runtime.Object = nil, &metav1.CreateOptions{}
	if s.operation == admission.Update {
		old, options = object, &metav1.UpdateOptions{}
	}
	attributes := admission.NewAttributesRecord(object, old, s.kind, object.GetNamespace(), object.GetName(),
		s.kind.GroupVersion().WithResource(s.resource), s.subresource, s.operation, options, false, caller)
	return &request{diagnose.NewRequest(attributes, namespaceLabels), s, object.GetLabels()}
}

func (s *stage) coveredBy(w diagnose.Webhook) bool {
	object := &metav1.PartialObjectMetadata{}
	if s.resource != "nodes" {
		object.Namespace = metav1.NamespaceDefault
	}
	return s.request(object, &user.DefaultInfo{}, nil).CoveredBy(w)
}

// mayBeMet tells whether a webhook is on pods, or can hold up a cold start in another way.
func mayBeMet(w diagnose.Webhook) bool {
	covered := func(s *stage) bool { return s.coveredBy(w) }
	return slices.ContainsFunc([]*stage{creation, binding, readiness}, covered) ||
		!w.FailsOpen() && slices.ContainsFunc([]*stage{publication, registration, untainting, heartbeat, renewal}, covered)
}

func named(name string, groups ...string) user.Info {
	return &user.DefaultInfo{Name: name, Groups: append(groups, user.AllAuthenticated)}
}

// callerFor is the controller of a kind. It has no name where it is not known.
func (c *Cluster) callerFor(kind string) user.Info {
	if account := accountOf[kind]; account != "" && c.ownAccounts {
		return named(serviceaccount.MakeUsername(metav1.NamespaceSystem, account), serviceaccount.MakeGroupNames(metav1.NamespaceSystem)...)
	}
	return &user.DefaultInfo{}
}

// podRequest is one of the three requests that make a pod ready.
func (c *Cluster) podRequest(s *stage, pod *corev1.Pod, namespaceLabels map[string]string) *request {
	switch s {
	case binding: // which has none of the pod's labels
		return s.request(&corev1.Binding{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}, named(user.KubeScheduler), namespaceLabels)
	case readiness:
		return s.request(pod, named("system:node:"+cmp.Or(pod.Spec.NodeName, "node"), user.NodesGroup), namespaceLabels)
	}
	return s.request(pod, c.callerFor(metav1.GetControllerOfNoCopy(pod).Kind), namespaceLabels)
}

// endpointsRequest makes a ready pod an endpoint of its Service.
func (c *Cluster) endpointsRequest(service *corev1.Service, namespaceLabels map[string]string) *request {
	labels := map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: "endpointslice-controller.k8s.io"}
	maps.Copy(labels, service.Labels)
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name, Labels: labels}}
	return publication.request(slice, c.callerFor("Service"), namespaceLabels)
}

// controlPlaneRequests are those that no pod starts without, once the nodes or the control plane were stopped too.
func controlPlaneRequests(systemLabels, nodeLeaseLabels map[string]string) []*request {
	node, kubelet := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, named("system:node:node", user.NodesGroup)
	lease := func(namespace, name string) model.Object {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	}
	return []*request{
		registration.request(node, kubelet, nil), heartbeat.request(node, kubelet, nil), untainting.request(node, &user.DefaultInfo{}, nil),
		renewal.request(lease(metav1.NamespaceSystem, "kube-controller-manager"), named(user.KubeControllerManager), systemLabels),
		renewal.request(lease(corev1.NamespaceNodeLease, node.Name), kubelet, nodeLeaseLabels),
	}
}
