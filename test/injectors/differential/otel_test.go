package differential_test

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
)

const (
	collectorKey = "sidecar.opentelemetry.io/inject"
	prefix       = "instrumentation.opentelemetry.io/"
	agent        = "opentelemetry-auto-instrumentation"

	// resourcesLabel tells the test, and nobody else, that a namespace has none or several.
	resourcesLabel = "example.com/resources"
)

var kinds = []string{"java", "nodejs", "python", "dotnet", "apache-httpd", "sdk", "php", "ruby", "nginx", "go"}

var otelSidecar = subject{
	preset: "otel-sidecar", project: upstream.OpenTelemetry, adds: []string{"otc-container"},
	namespace: otelNamespace, pod: otelPod,
	unknowable: []unknowable{
		{"Naming one that does not", namesNothing},
		{"`true` where there are none or several", leavesNoChoice},
	},
}

var otelInstrumentation = subject{
	preset: "otel-instrumentation", project: upstream.OpenTelemetry,
	adds: []string{
		agent, agent + "-java", agent + "-nodejs", agent + "-python", agent + "-dotnet", agent + "-php", agent + "-ruby",
		"otel-agent-source-container-clone", "otel-agent-attach-apache", "otel-agent-attach-nginx",
	},
	namespace: otelNamespace, pod: otelPod,
	unknowable: []unknowable{
		{"an Instrumentation or a collector that does not exist", namesNothing},
		{"`true` where there are none or several", leavesNoChoice},
	},
}

func otelNamespace(d *dice, n int, namespace *corev1.Namespace) string {
	if d.oneIn(2) {
		d.annotate(&namespace.ObjectMeta)
	}
	resources := func(name string) string {
		return upstream.OpenTelemetryResources(namespace.Name, name, upstream.FirstTag)
	}
	switch n {
	case 0:
		namespace.Annotations, namespace.Labels = nil, map[string]string{resourcesLabel: "none"}
		return ""
	case 1:
		namespace.Annotations, namespace.Labels = nil, map[string]string{resourcesLabel: "several"}
		return resources("mine") + resources("second")
	}
	return resources("mine")
}

func otelPod(d *dice, c *sample) {
	if !d.oneIn(8) {
		d.annotate(&c.pod.ObjectMeta)
	}
	spec := &c.pod.Spec
	if d.oneIn(2) {
		d.place(c.pod, container("helper"))
	}
	if d.oneIn(10) {
		d.place(c.pod, container("otc-container"))
	}
	if d.oneIn(20) {
		spec.Containers = append(spec.Containers, container(agent))
	}
	if d.oneIn(8) {
		spec.InitContainers = append(spec.InitContainers, container(pick(d,
			agent+"-java", agent+"-nodejs", agent+"-python", agent+"-dotnet", agent+"-php", agent+"-ruby", agent+"-rust",
			"otel-agent-source-container-clone", "otel-agent-attach-apache", "otel-agent-attach-nginx")))
	}
	for _, list := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for n := range list {
			if d.oneIn(8) {
				list[n].Env = []corev1.EnvVar{{
					Name:      pick(d, "OTEL_RESOURCE_ATTRIBUTES_NODE_NAME", "JAVA_TOOL_OPTIONS", "PYTHONPATH", "NODE_OPTIONS", "OTEL_DOTNET_AUTO_HOME"),
					ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}},
				}}
			}
		}
	}
}

// annotate is for pods and namespaces alike. Most values are good, since one bad one decides the case.
func (d *dice) annotate(meta *metav1.ObjectMeta) {
	annotations := &meta.Annotations
	choice := func() string {
		if d.oneIn(10) {
			return pick(d, "absent", "no", "elsewhere/mine", " true", "Mine", "a/b/c", "/mine", "mine/", "my collector")
		}
		return pick(d, "true", "true", "true", "True", "mine", "mine", "otel-sample/mine", "false", "FALSE", "")
	}
	targets := func() string {
		if d.oneIn(6) {
			return pick(d, "app, helper", "app,app", "a_b", ",", "app,", "App", "app\n")
		}
		return pick(d, "app", "app", "helper", "app,helper", "gone", "gone,app", "")
	}
	if !d.oneIn(3) {
		d.sometimes(1, annotations, collectorKey, choice())
	}
	for range pick(d, 0, 1, 1, 1, 2, 3) {
		kind := pick(d, pick(d, kinds[:5]...), pick(d, kinds...))
		d.sometimes(1, annotations, prefix+"inject-"+kind, choice())
		d.sometimes(3, annotations, prefix+kind+"-container-names", targets())
	}
	d.sometimes(4, annotations, prefix+"container-names", targets())
	d.sometimes(4, annotations, prefix+pick(d, append([]string{"inject-nginx"}, kinds...)...)+"-container-names", targets())
	d.sometimes(5, annotations, prefix+"otel-python-platform", "glibc", "musl", "", "alpine", "Musl")
	d.sometimes(10, annotations, prefix+"otel-dotnet-auto-runtime", "linux-x64", "linux-musl-x64", "windows")
	d.sometimes(10, annotations, prefix+"otel-go-auto-target-exe", "/app")
}

// lookups lists the values by which the operator looks for a pod's resources.
func lookups(c *sample) []string {
	keys := []string{collectorKey}
	for _, kind := range kinds {
		keys = append(keys, prefix+"inject-"+kind)
	}
	var values []string
	for _, key := range keys {
		own, inherited := c.pod.Annotations[key], c.namespace.Annotations[key]
		if strings.EqualFold(own, "true") && !strings.EqualFold(inherited, "false") {
			own = cmp.Or(inherited, own)
		}
		values = append(values, cmp.Or(own, inherited))
	}
	return values
}

func namesNothing(c *sample) bool {
	return slices.ContainsFunc(lookups(c), func(value string) bool {
		return slices.Contains([]string{"absent", "no", "elsewhere/mine"}, value) || value == "mine" && c.namespace.Labels[resourcesLabel] == "none"
	})
}

func leavesNoChoice(c *sample) bool {
	return c.namespace.Labels[resourcesLabel] != "" && slices.ContainsFunc(lookups(c), func(value string) bool { return strings.EqualFold(value, "true") })
}
