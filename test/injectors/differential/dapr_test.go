package differential_test

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
)

const unlistedCreator = "system:serviceaccount:argo:workflow-controller"

var dapr = subject{
	preset: "dapr", project: upstream.Dapr, adds: []string{"daprd"},
	namespace: func(d *dice, n int, namespace *corev1.Namespace) string {
		if n == 0 {
			namespace.Name = "kube-system"
		}
		d.sometimes(3, &namespace.Annotations, "dapr.io/enabled", "true", "false")
		d.sometimes(3, &namespace.Labels, "dapr.io/enabled", "true", "false")
		return ""
	},
	pod: func(d *dice, c *sample) {
		c.creator = pick(d, "", "", "system:serviceaccount:kube-system:replicaset-controller", "system:serviceaccount:kube-system:job-controller",
			"system:serviceaccount:tekton-pipelines:tekton-pipelines-controller", unlistedCreator)
		annotations := &c.pod.Annotations
		d.sometimes(2, annotations, "dapr.io/enabled", "false", "", "yes", "y", "1", "on", "t", " true", "true\n", "truee", "enabled", `"true"`)
		d.sometimes(2, annotations, "dapr.io/enabled", "true", "true", "True", "TRUE", "tRuE")
		if !d.oneIn(8) {
			d.sometimes(1, annotations, "dapr.io/app-id", "web")
		}
		d.sometimes(15, annotations, "dapr.io/app-id", "", "Web", "a.b", "a_b")
		d.sometimes(4, annotations, "dapr.io/enable-native-sidecar", "true", "false", "maybe")
		d.sometimes(8, annotations, "dapr.io/sidecar-image", "example.com/own:1", "example.com/own:1", "")
		d.sometimes(8, annotations, "dapr.io/app-port", "8080", "http", "")
		d.sometimes(8, annotations, "dapr.io/sidecar-cpu-limit", "1", "much")
		d.sometimes(8, annotations, "dapr.io/unix-domain-socket-path", "/tmp/dapr")
		d.sometimes(8, &c.pod.Labels, "dapr.io/enabled", "true", "false")
		d.sometimes(8, &c.pod.Labels, "dapr.io/sidecar-injected", "true")
		if d.oneIn(6) {
			d.place(c.pod, container(pick(d, "daprd", "daprd", "dapr", "daprd-2")))
		}
	},
	unknowable: []unknowable{
		{"refuses the pods of creators that Dapr does not list", func(c *sample) bool { return c.creator == unlistedCreator }},
	},
}
