package hint

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func annotations(pairs ...string) (meta metav1.ObjectMeta) {
	for i := 0; i < len(pairs); i += 2 {
		metav1.SetMetaDataAnnotation(&meta, pairs[i], pairs[i+1])
	}
	return meta
}

func labels(pairs ...string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Labels: annotations(pairs...).Annotations}
}

func presets(t *testing.T) *Finder {
	set := requirement.NewSet(cel.Scope{})
	for _, name := range requirement.PresetNames() {
		if err := set.AddPreset(t.Context(), name); err != nil {
			t.Fatal(err)
		}
	}
	return NewFinder(set.Rules())
}

func TestFindPlaceholder(t *testing.T) {
	const inject = "sidecar.istio.io/inject"
	rules := presets(t).rules
	istio := rules[slices.IndexFunc(rules, func(r keyedRule) bool { return r.Name() == "istio" })].Rule
	spec := istio.Spec().DeepCopy()
	spec.When = `"canary" in object.metadata.?labels.orValue({})`
	canary, err := cel.Compile("canary", spec, cel.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	finder := NewFinder([]*cel.Rule{istio, canary})
	for name, c := range map[string]struct {
		pod, namespace   metav1.ObjectMeta
		container, image string
		in, says         string
		unknown          bool
	}{
		"nothing asks":               {says: "Turn injection on"},
		"the pod opts out":           {pod: labels(inject, "false"), namespace: labels("istio-injection", "enabled"), says: inject + `="false" on the pod turns`},
		"the namespace opts out":     {pod: labels(inject, "true"), namespace: labels("istio-injection", "disabled"), says: "on namespace shop turns"},
		"it asks":                    {pod: labels(inject, "true")},
		"it asks by another rule":    {pod: labels("canary", "yes")},
		"a real image":               {image: "proxyv2"},
		"another container":          {container: "app"},
		"an excluded namespace":      {in: "kube-system"},
		"an unknown namespace":       {unknown: true},
		"one that could not ask too": {pod: labels(inject, "false"), unknown: true, says: "can never start"},
	} {
		t.Run(name, func(t *testing.T) {
			c.namespace.Name = cmp.Or(c.in, "shop")
			namespace := cel.NewNamespace(&c.namespace)
			if c.unknown {
				namespace = nil
			}
			pod := cel.NewObject(&c.pod, &corev1.PodSpec{Containers: []corev1.Container{{Name: cmp.Or(c.container, "istio-proxy"), Image: cmp.Or(c.image, "auto")}}})
			hints := finder.FindPlaceholder(model.Reference{Namespace: c.namespace.Name}, pod, nil, namespace)
			if len(hints) != min(1, len(c.says)) || c.says != "" && !strings.Contains(hints[0].Message, c.says) {
				t.Errorf("got %v, want %q", hints, c.says)
			}
		})
	}
}

func TestFind(t *testing.T) {
	const dapr, vault, consul = "dapr.io/enabled", "vault.hashicorp.com/agent-inject", "consul.hashicorp.com/connect-inject"
	finder := presets(t)
	for name, c := range map[string]struct {
		own, template, namespace metav1.ObjectMeta
		// want is the requirement and the mistake, and says a part of the message.
		want, says string
	}{
		"nothing set":               {},
		"asks":                      {template: annotations(dapr, "true")},
		"asks in both places":       {own: annotations(dapr, "true"), template: annotations(dapr, "true")},
		"opts out":                  {template: annotations(dapr, "false", "linkerd.io/inject", "disabled")},
		"the template overrules":    {own: annotations(dapr, "true"), template: annotations(dapr, "false")},
		"opts out on the workload":  {own: annotations(dapr, "false")},
		"its namespace asks anyway": {own: annotations("linkerd.io/inject", "enabled"), namespace: annotations("linkerd.io/inject", "enabled")},
		"a status but no opt-in":    {template: annotations(vault+"-status", "injected")},
		"on the workload":           {own: annotations(dapr, "true"), want: "dapr MisplacedOptIn", says: "is on the Deployment, where the injector does not read it. It belongs in the annotations of the pod template."},
		"a label on the workload":   {own: labels("sidecar.istio.io/inject", "true"), want: "istio MisplacedOptIn", says: "labels of the pod template"},
		"a label for an annotation": {template: labels(vault, "true"), want: "vault MisplacedOptIn", says: "annotations of the pod template"},
		"misplaced and misspelt":    {own: annotations(dapr, "yes"), want: "dapr MisplacedOptIn", says: `as "true"`},
		"instrumentation misplaced": {own: annotations("instrumentation.opentelemetry.io/inject-java", "true"), want: "otel-instrumentation MisplacedOptIn"},
		"Jaeger's on the template":  {template: annotations("sidecar.jaegertracing.io/inject", "true"), want: "jaeger MisplacedOptIn", says: "annotations of the Deployment"},
		"yes for true":              {template: annotations(dapr, "yes"), want: "dapr UnacceptedValue", says: `Write "true"`},
		"padded":                    {template: annotations(dapr, "true "), want: "dapr UnacceptedValue"},
		"true for enabled":          {template: annotations("linkerd.io/inject", "true"), want: "linkerd UnacceptedValue", says: `Write "enabled"`},
		"a namespace's wrong value": {namespace: labels("istio-injection", "true"), want: "istio UnacceptedValue", says: "on namespace shop"},
		"copied with Vault's mark":  {template: annotations(vault, "true", vault+"-status", "injected"), want: "vault CopiedStatus", says: "agent-inject-status"},
		"copied with Consul's mark": {template: annotations(consul, "true", consul+"-status", "injected"), want: "consul CopiedStatus", says: "remove it"},
	} {
		t.Run(name, func(t *testing.T) {
			d := &appsv1.Deployment{ObjectMeta: c.own}
			d.Namespace, c.namespace.Name = "shop", "shop"
			d.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: c.template, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}}
			var got, messages []string
			for _, h := range finder.Find(d, cel.NewNamespace(&c.namespace)) {
				got, messages = append(got, h.Requirement, string(h.Mistake)), append(messages, h.Message)
			}
			if strings.Join(got, " ") != c.want || !strings.Contains(strings.Join(messages, " "), c.says) {
				t.Errorf("got %q %q, want %q with %q", got, messages, c.want, c.says)
			}
		})
	}

	t.Run("on a CronJob's job template", func(t *testing.T) {
		job := &batchv1.CronJob{Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{ObjectMeta: annotations(dapr, "true")}}}
		job.Namespace = "shop"
		if hints := finder.Find(job, nil); len(hints) != 1 || !strings.Contains(hints[0].Message, "is on the job template") {
			t.Errorf("got %v", hints)
		}
	})
	t.Run("not on the ReplicaSet that a Deployment copies its annotations to", func(t *testing.T) {
		set := &appsv1.ReplicaSet{ObjectMeta: annotations(dapr, "true")}
		set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", Controller: new(true)}}
		if hints := finder.Find(set, nil); len(hints) > 0 {
			t.Errorf("got %v", hints)
		}
	})
}
