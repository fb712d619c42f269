package files

import (
	"strings"
	"testing"
)

func TestPodsOfOtherKinds(t *testing.T) {
	const template = "{metadata: {annotations: {a: b}}, spec: {containers: [{name: app, image: a}]}}"
	for name, c := range map[string]struct {
		body string
		// templates has their paths, and says a part of why it is not checked. Both are empty for an ordinary object.
		templates, says string
	}{
		"a Rollout":               {body: "spec: {replicas: 1, selector: {}, template: " + template + "}", templates: "spec.template"},
		"a ScaledJob":             {body: "spec: {jobTargetRef: {template: " + template + "}}", templates: "spec.jobTargetRef.template"},
		"a Knative Service":       {body: "spec: {template: {spec: {timeoutSeconds: 1, containers: [{image: a}]}}}", templates: "spec.template"},
		"several":                 {body: "spec: {head: " + template + ", groups: [{template: " + template + "}]}", templates: "spec.groups[0].template spec.head"},
		"one that is a whole pod": {body: "spec: {image: a, replicas: 1, podTemplate: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a}]}}}", templates: "spec.podTemplate"},

		"too many":              {body: "spec: {a: [" + strings.Repeat("{spec: {containers: [{name: a}]}},", 33) + "]}", templates: "*", says: "from spec.a[32] on"},
		"a container beside it": {body: "spec: {template: " + template + ", hook: {container: {image: a}}}", templates: "spec.template", says: "at spec.hook.container"},
		"an unquoted true":      {body: "spec: {template: " + strings.Replace(template, "a: b", "a: true", 1) + "}", says: "spec.template.metadata.annotations[a]: must be a string"},
		"a misspelt field":      {body: "spec: {template: " + strings.Replace(template, "annotations", "anotations", 1) + "}", says: "did you mean annotations"},
		"misspelt containers":   {body: "spec: {template: {spec: {container: [{name: a}]}}}", says: "no pod template with containers"},
		"a template cut short":  {body: "spec: {selector: {matchLabels: {}}, template: {metadata: {}}}", says: "no pod template with containers"},
		"no template at all":    {body: "spec: {replicas: 1, selector: {matchLabels: {}}}", says: "no pod template with containers"},
		"a bare pod spec":       {body: "spec: {containers: [{image: a}]}", says: "at spec.containers"},
		"a Tekton Task":         {body: "spec: {steps: [{image: a}]}", says: "at spec.steps"},
		"an operator's object":  {body: "spec: {image: a, replicas: 2}", says: "Its spec looks like"},
		"metadata for its pods": {body: "spec: {podMetadata: {labels: {a: b}}}", says: "spec.podMetadata"},
		"an OpenShift Template": {body: "objects: [{apiVersion: v1, kind: DeploymentConfig, spec: {template: " + template + "}}]", says: "wraps a whole workload, at objects[0]"},
		"a HelmRelease":         {body: "spec: {chart: {spec: {chart: a}}}", says: "Helm chart, at spec.chart."},
		"one by reference":      {body: "spec: {chartRef: {name: a}}", says: "Helm chart, at spec.chartRef"},
		"an Application":        {body: "spec: {sources: [{path: a}, {chart: a}]}", says: "Helm chart, at spec.sources[1].chart"},

		"a label named chart": {body: "spec: {selector: {chart: a, matchLabels: {chart: a}}}"},
		"a ConfigMap":         {body: "data: {containers: a, image: b, replicas: '1'}"},
		"a Service":           {body: "spec: {selector: {app: a}, ports: [{port: 80}]}"},
		"a SealedSecret":      {body: "spec: {template: {metadata: {annotations: {a: b}}}}"},
		"a PushSecret":        {body: "spec: {selector: {secret: {name: a}}, template: {metadata: {}}}"},
		"a chart's values":    {body: "spec: {values: {image: a, replicas: 1, podAnnotations: {a: b}}}"},
		"a MachineDeployment": {body: "spec: {replicas: 1, selector: {matchLabels: {}}, template: {spec: {clusterName: a}}}"},
		"an ImageRepository":  {body: "spec: {image: a, interval: 1m}"},
		"a storage account":   {body: "spec: {containers: [{name: blobs}]}"},
		"a CRD":               {body: "spec: {versions: [{schema: {openAPIV3Schema: {properties: {podMetadata: {type: object}}, default: " + template + "}}}]}"},
		"a Kyverno policy":    {body: "spec: {rules: [{validate: {pattern: " + template + "}}]}"},
		"a patch":             {body: "spec: {subsets: [{patch: " + template + "}]}"},
		"a revision":          {body: "data: {spec: {template: " + template + "}}"},
		"a status":            {body: "status: {template: " + template + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			var pods *Pods
			err := visitAll("apiVersion: example.com/v1\nkind: Thing\n"+c.body+"\n", defaultLimits, AnyKind, asIs, func(o *Object) error { pods = o.Pods(); return nil })
			if err != nil || (pods == nil) != (c.templates+c.says == "") {
				t.Fatalf("got %+v, %v", pods, err)
			}
			if pods == nil {
				return
			}
			var paths []string
			for _, found := range pods.Templates {
				paths = append(paths, found.Path)
			}
			if c.templates != "*" && strings.Join(paths, " ") != c.templates || !strings.Contains(pods.Unread, c.says) || c.says == "" && pods.Unread != "" {
				t.Errorf("got %q and %q, want %q and %q", paths, pods.Unread, c.templates, c.says)
			}
		})
	}
}

func TestATypedListOfAnotherKindGivesItsItems(t *testing.T) {
	const list = "apiVersion: argoproj.io/v1alpha1\nitems:\n- spec: {template: {spec: {containers: [{name: a}]}}}\n- no workloadRef\nkind: RolloutList\n"
	for _, l := range []limits{defaultLimits, cutLimits} {
		var got []string
		err := visitAll(list, l, AnyKind, asIs, func(o *Object) error {
			if o.Other && o.Pods() != nil {
				got = append(got, o.APIVersion+" "+o.Kind)
			}
			return nil
		})
		if err != nil || strings.Join(got, ",") != "argoproj.io/v1alpha1 Rollout" {
			t.Errorf("whole=%d: got %q, %v", l.whole, got, err)
		}
	}
}
