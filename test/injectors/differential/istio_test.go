package differential_test

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
)

const (
	istioInjection, istioRevision, istioInject = "istio-injection", "istio.io/rev", "sidecar.istio.io/inject"

	removedRevision = "1-20"
)

var istio = subject{
	preset: "istio", project: upstream.Istio, adds: []string{"istio-proxy"},
	namespace: func(d *dice, n int, namespace *corev1.Namespace) string {
		labels := &namespace.Labels
		if system := []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}; n < len(system) {
			namespace.Name = system[n]
			d.sometimes(1, labels, istioInjection, "enabled")
			return ""
		}
		d.sometimes(4, labels, istioInjection, "disabled", "", "true", "Enabled")
		d.sometimes(3, labels, istioInjection, "enabled")
		d.sometimes(3, labels, istioRevision, "default", "default", removedRevision, "")
		d.sometimes(6, labels, "istio.io/dataplane-mode", "ambient", "none")
		d.sometimes(6, labels, istioInject, "true", "false")
		d.sometimes(6, &namespace.Annotations, istioInjection, "enabled", "disabled")
		return ""
	},
	pod: func(d *dice, c *sample) {
		labels, annotations := &c.pod.Labels, &c.pod.Annotations
		values := []string{"true", "true", "true", "false", "false", "", "True", "False", "yes", "no", "0"}
		d.sometimes(2, labels, istioInject, values...)
		d.sometimes(3, annotations, istioInject, append(values, " false")...)
		d.sometimes(4, labels, istioRevision, "default", "default", removedRevision, "")
		d.sometimes(8, annotations, istioRevision, "default", removedRevision)
		d.sometimes(8, labels, istioInjection, "enabled", "disabled")
		d.sometimes(8, labels, "istio.io/dataplane-mode", "ambient", "none")
		d.sometimes(3, annotations, "inject.istio.io/templates", "sidecar", "gateway", "gateway", "grpc-agent", "grpc-simple", " sidecar ", "Sidecar",
			"sidecar,grpc-simple", "grpc-simple, gateway", "sidecar,own", "own", "", "waypoint", "kube-gateway", "agentgateway")
		d.sometimes(6, annotations, "sidecar.istio.io/nativeSidecar", "true", "false")
		d.sometimes(10, annotations, "sidecar.istio.io/interceptionMode", "NONE", "TPROXY", "wrong")
		d.sometimes(10, annotations, "sidecar.istio.io/proxyImage", "example.com/own:1")
		d.sometimes(10, annotations, "sidecar.istio.io/status", `{"initContainers":["istio-init","istio-proxy"]}`, "{}", "injected")
		switch d.IntN(10) {
		case 0:
			c.pod.Spec.Containers = []corev1.Container{{Name: "istio-proxy", Image: "auto"}}
		case 1:
			d.place(c.pod, corev1.Container{Name: "istio-proxy", Image: "auto"})
		case 2:
			d.place(c.pod, container(pick(d, "istio-proxy", "istio-proxy", "linkerd-proxy", "proxy")))
		}
	},
	unknowable: []unknowable{
		{"pods under a removed revision are refused", func(c *sample) bool {
			_, overruled := c.namespace.Labels[istioInjection]
			return !overruled && cmp.Or(c.namespace.Labels[istioRevision], c.pod.Labels[istioRevision]) == removedRevision
		}},
	},
}
