package discover

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

// app is a workload with one running pod, which missed every webhook.
type app struct {
	name, namespace, account string
	// The rest are written key=value,key=value.
	annotations, labels, namespaceAnnotations, namespaceLabels, accountAnnotations string
}

func set(pairs string) map[string]string {
	parsed := map[string]string{}
	for pair := range strings.SplitSeq(pairs, ",") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			parsed[key] = value
		}
	}
	return parsed
}

// hook is a webhook with the code behind it.
type hook struct {
	name, selector string
	conditions     []string
	adds           func(a app, pod *corev1.Pod) []Mark
}

func adding(asks func(app, *corev1.Pod) bool, marks ...Mark) func(app, *corev1.Pod) []Mark {
	return func(a app, pod *corev1.Pod) []Mark {
		if asks(a, pod) {
			return marks
		}
		return nil
	}
}

func always(app, *corev1.Pod) bool          { return true }
func annotated(_ app, pod *corev1.Pod) bool { return pod.Annotations["inject"] == "true" }

var (
	shipper = Mark{Container, "shipper"}
	idle    = hook{name: "idle", adds: adding(always)}
)

func (h hook) matches(pod *corev1.Pod) bool {
	return labels.SelectorFromSet(set(h.selector)).Matches(labels.Set(pod.Labels))
}

func (a app) pod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: set(a.annotations), Labels: set(a.labels)},
		Spec:       corev1.PodSpec{ServiceAccountName: a.account, Containers: []corev1.Container{{Name: "app"}}},
	}
}

func (a app) admit(pod *corev1.Pod, hooks []hook) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.Volumes = []corev1.Volume{{Name: "kube-api-access-x7k2p"}}
	for _, h := range where(hooks, func(h hook) bool { return h.matches(pod) }) {
		for _, m := range h.adds(a, pod) {
			spec := &pod.Spec
			switch m.Kind {
			case Container:
				spec.Containers = append(spec.Containers, corev1.Container{Name: m.Name, Env: []corev1.EnvVar{{Name: "ITS_OWN"}}})
			case Volume:
				spec.Volumes = append(spec.Volumes, corev1.Volume{Name: m.Name})
			case Variable:
				spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: m.Name})
			}
		}
	}
	return pod
}

func dryRuns(hooks []hook, apps []app, presets ...*cel.Rule) (webhooks []*cluster.Webhook, samples []*Sample) {
	on := func(resource string) []admissionv1.RuleWithOperations {
		return []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}}
	}
	for _, h := range hooks {
		webhooks = append(webhooks, cluster.WithPresets([]*admissionv1.MutatingWebhookConfiguration{{
			ObjectMeta: metav1.ObjectMeta{Name: h.name},
			Webhooks: []admissionv1.MutatingWebhook{{Name: "not on pods", Rules: on("secrets")}, {
				Name: h.name, Rules: on("pods"), ClientConfig: admissionv1.WebhookClientConfig{URL: &h.name},
				NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{MatchLabels: set(h.selector)},
				MatchConditions: mapped(h.conditions, func(e string) admissionv1.MatchCondition { return admissionv1.MatchCondition{Name: "c", Expression: e} }),
			}},
		}}, presets)...)
	}
	for _, a := range apps {
		sent := a.pod()
		admitted, object := a.admit(sent, hooks), cel.NewObject(&sent.ObjectMeta, &sent.Spec)
		namespace := metav1.ObjectMeta{Name: "shop" + a.namespace, Annotations: set(a.namespaceAnnotations), Labels: set(a.namespaceLabels)}
		namespace.Labels[corev1.LabelMetadataName] = namespace.Name
		s := &Sample{
			Workload: Workload{namespace.Name, "Deployment", a.name}, In: cel.NewNamespace(&namespace), Sent: object,
			Account: a.account, AccountAnnotations: cel.NewPairs(set(a.accountAnnotations)),
			Admitted: marksOf(&admitted.Spec), Gained: gainedBy(&sent.Spec, &admitted.Spec),
			Pods: []Pod{{Name: a.name, Object: object, Marks: marksOf(&sent.Spec)}},
			Without: func(key Key) (Marks, bool) {
				pod := a.pod()
				delete(map[Place]map[string]string{podAnnotation: pod.Annotations, podLabel: pod.Labels}[key.Place], key.Name)
				return marksOf(&a.admit(pod, hooks).Spec), true
			},
		}
		s.Matched = matching(webhooks, s.In, sent, admitted)
		samples = append(samples, s)
	}
	return webhooks, samples
}

func TestAttribution(t *testing.T) {
	mesh, err := cel.Compile("istio", &v1alpha1.SidecarRequirementSpec{When: "true", RequiredContainer: v1alpha1.RequiredContainer{Name: "istio-proxy"}}, cel.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	calls := 0
	random := func(app, *corev1.Pod) []Mark { calls++; return []Mark{{Volume, fmt.Sprintf("token-%05d", calls)}} }
	proxy := adding(annotated, Mark{Container, "istio-proxy"}, Mark{Volume, "socket"})
	apps := []app{{name: "web", annotations: "inject=true", labels: "tier=front"}, {name: "db"}}
	for name, c := range map[string]struct {
		hooks []hook
		want  string
	}{
		"the only one called": {
			[]hook{{name: "a", adds: adding(annotated, shipper, Mark{Variable, "TO"})}, {name: "b", selector: "x=y", adds: idle.adds}},
			"[a] [container shipper environment variable TO] []",
		},
		"the only one called for all that gain it": {
			[]hook{{name: "a", selector: "tier=front", adds: idle.adds}, {name: "b", adds: adding(always, shipper)}}, "[b] [container shipper] []",
		},
		"a name in common": {[]hook{idle, {name: "log-shipper", adds: adding(annotated, shipper)}}, "[log-shipper] [container shipper] [] guessed"},
		"called for just those that gain it": {
			[]hook{idle, {name: "a", selector: "tier=front", adds: adding(always, shipper)}}, "[a] [container shipper] [] guessed",
		},
		"no clue": {[]hook{idle, {name: "a", adds: adding(annotated, shipper)}}, "[idle a] [container shipper] []"},
		"a preset's webhook, and what comes with its container": {
			[]hook{idle, {name: "sidecar-injector.istio.io", adds: proxy}}, "[sidecar-injector.istio.io] [container istio-proxy volume socket] [istio] guessed",
		},
		"a preset's container under another webhook's name": {[]hook{{name: "a", adds: proxy}}, "[a] [container istio-proxy volume socket] [istio]"},
		"not a preset's webhook, for another container": {
			[]hook{{name: "sidecar-injector.istio.io", adds: idle.adds}, {name: "a", adds: adding(annotated, shipper)}}, "[a] [container shipper] [] guessed",
		},
		"a random name, seen once": {[]hook{{name: "a", selector: "tier=front", adds: random}}, "[a] [volume token-*] []"},
		"a name that only looks random": {
			[]hook{{name: "a", adds: adding(annotated, Mark{Volume, "token-oauth2"})}}, "[a] [volume token-oauth2] []",
		},
	} {
		webhooks, samples := dryRuns(c.hooks, apps, mesh)
		var got []string
		for _, f := range where(analyze(webhooks, samples, []*cel.Rule{mesh}).Findings, func(f *Finding) bool { return f.Served > 0 }) {
			got = append(got, fmt.Sprint(cluster.WebhookNames(f.Webhooks), f.Adds, f.Presets)+map[bool]string{true: " guessed"}[f.Guessed])
		}
		if !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRunningPods(t *testing.T) {
	own, token, variable := Mark{Container, "app"}, Mark{Volume, "token-b7x2k"}, Mark{Variable, "TO"}
	for name, c := range map[string]struct {
		gains, has  Marks
		outdated    bool
		lacks, lost Marks
	}{
		"served":                              {gains: Marks{shipper}, has: Marks{shipper}},
		"missed":                              {gains: Marks{shipper, variable}, lacks: Marks{shipper, variable}},
		"served in part":                      {gains: Marks{shipper, variable}, has: Marks{shipper}, lacks: Marks{variable}},
		"served under another generated name": {gains: Marks{token}, has: Marks{{Volume, "token-9fq4z"}}},
		"the webhook is down":                 {has: Marks{shipper, variable}, lost: Marks{shipper}},
		"one that adds a variable is down":    {has: Marks{variable}, lost: Marks{variable}},
		"a new version adds less":             {gains: Marks{shipper}, has: Marks{shipper, variable}},
		"the template has changed":            {has: Marks{shipper}, outdated: true},
	} {
		webhooks, samples := dryRuns([]hook{{name: "a", adds: adding(always, c.gains...)}}, []app{{name: "web"}})
		samples[0].Pods[0].Marks, samples[0].Pods[0].Outdated = append(Marks{own}, c.has...), c.outdated
		r := analyze(webhooks, samples, nil)
		lacks := slices.Concat(mapped(r.Lacks, func(l Lack) Marks { return l.Marks })...)
		lost := slices.Concat(mapped(r.Losses, func(l Loss) Marks { return l.Marks })...)
		if !slices.Equal(lacks, c.lacks) || !slices.Equal(lost, c.lost) {
			t.Errorf("%s: lacks %v and loses %v, want %v and %v", name, lacks, lost, c.lacks, c.lost)
		}
	}
}

func TestDrafts(t *testing.T) {
	asking := func(asks func(app, *corev1.Pod) bool) hook { return hook{adds: adding(asks, shipper)} }
	web, db := app{name: "web", annotations: "a-decoy=true,inject=true"}, app{name: "db"}
	for name, c := range map[string]struct {
		hook hook
		apps []app
		// want has, for each draft, the spec but for what it requires and does. says is among the comments.
		want []string
		says string
	}{
		"an annotation, beside one that merely goes with it": {
			asking(annotated), []app{web, db, {name: "off", annotations: "inject=no"}},
			[]string{`annotation: {key: inject, values: ["true"]}`}, "Seen: without the annotation inject",
		},
		"an annotation whose value is not quoted": {
			asking(func(_ app, pod *corev1.Pod) bool { return pod.Annotations["to"] != "" }), []app{{name: "web", annotations: "to=https://u:p@host"}, db},
			[]string{`annotation: {key: to}`}, "GUESSED: which values ask",
		},
		"an annotation that a namespace can set": {
			asking(func(a app, pod *corev1.Pod) bool { return annotated(a, pod) || a.namespaceAnnotations != "" }),
			[]app{web, db, {name: "heir", namespace: "2", namespaceAnnotations: "inject=true"}},
			[]string{`annotation: {key: inject, values: ["true"], inheritFromNamespace: true}`}, "GUESSED: a namespace can ask",
		},
		"two ways of asking": {
			asking(func(a app, pod *corev1.Pod) bool { return annotated(a, pod) || pod.Labels["ship"] != "" }), []app{web, db, {name: "api", labels: "ship=all"}},
			[]string{`annotation: {key: inject, values: ["true"]}`, `selector: {matchExpressions: [{key: ship, operator: Exists}]}`}, "Seen: without the label ship",
		},
		"the webhook's selector": {
			hook{selector: "ship=yes", adds: adding(always, shipper)}, []app{{name: "web", labels: "ship=yes"}, db},
			[]string{`selector: {matchExpressions: [{key: ship, operator: In, values: ["yes"]}]}`}, "GUESSED: every pod that the draft selects",
		},
		"its match conditions": {
			hook{conditions: []string{"!has(object.spec.hostNetwork) // not those", "request.userInfo.username != 'x'"}, adds: adding(always, shipper)}, []app{db},
			[]string{`when: "(!has(object.spec.hostNetwork) // not those\n)"`}, "CHECK: the webhook's match condition c is left out",
		},
		"everyone": {asking(always), []app{web, db}, []string{`when: "true"`}, "GUESSED: every pod"},
		"an opt-out": {
			asking(func(_ app, pod *corev1.Pod) bool { return pod.Annotations["inject"] != "true" }), []app{web, db},
			[]string{`when: 'object.metadata.?annotations[?"inject"].orValue("") != "true"'`}, "gains it only without the annotation inject",
		},
		"a namespace's label": {
			asking(func(a app, _ *corev1.Pod) bool { return a.namespace != "" }), []app{db, {name: "web", namespace: "2", namespaceLabels: "owner=me,ship=on"}},
			[]string{`namespaceSelector: {matchExpressions: [{key: ship, operator: In, values: ["on"]}]}`}, "GUESSED: the namespace label ship decides",
		},
		"an account's annotation": {
			asking(func(a app, _ *corev1.Pod) bool { return a.account != "" }), []app{db, {name: "web", account: "web", accountAnnotations: "role=arn:web"}},
			[]string{`serviceAccountAnnotation: {key: role}`}, "GUESSED: the ServiceAccount annotation role decides",
		},
		"accounts that are listed elsewhere": {
			asking(func(a app, _ *corev1.Pod) bool { return a.account != "" }), []app{db, {name: "web", account: "web"}},
			[]string{`when: 'object.metadata.namespace + "/" + object.spec.?serviceAccountName.orValue("") in ["shop/web"]'`}, "GUESSED: the ServiceAccount decides",
		},
		"nothing that shows": {
			asking(func(a app, _ *corev1.Pod) bool { return a.name == "web" }), []app{db, {name: "web"}},
			[]string{`when: "true"`}, "CHECK: it takes shop/deployment/db to ask",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.hook.name = "Logs.example.com"
			webhooks, samples := dryRuns([]hook{c.hook}, c.apps)
			drafts := analyze(webhooks, samples, nil).makeDrafts("")
			if len(drafts) != len(c.want) {
				t.Fatalf("got %d drafts, want %d", len(drafts), len(c.want))
			}
			var comments strings.Builder
			for i, draft := range drafts {
				want := v1alpha1.SidecarRequirementSpec{
					RequiredContainer: v1alpha1.RequiredContainer{Name: shipper.Name}, Injector: v1alpha1.Injector{WebhookConfiguration: c.hook.name},
					Admission: v1alpha1.Admission{Action: v1alpha1.ActionWarn}, Remediation: v1alpha1.Remediation{Mode: v1alpha1.ModeReport},
				}
				if err := yaml.UnmarshalStrict([]byte(c.want[i]), &want); err != nil {
					t.Fatal(err)
				}
				if want.ServiceAccountAnnotation != nil {
					want.Admission.Action = v1alpha1.ActionDisabled
				}
				if got := draft.Requirement; !equality.Semantic.DeepEqual(got.Spec, want) || got.Name != "discovered-logs-example-com"+[]string{"", "-2"}[i] {
					encoded, _ := yaml.Marshal(got)
					t.Errorf("want %s, got:\n%s", c.want[i], encoded)
				}
				fmt.Fprint(&comments, draft.Notes, draft.Reasons)
			}
			if !strings.Contains(comments.String(), c.says) || strings.Contains(comments.String(), "CHECK") != strings.HasPrefix(c.says, "CHECK") {
				t.Errorf("want %q, and no other CHECK, in %s", c.says, comments.String())
			}
		})
	}
}

func TestAnIntermittentWebhookBlamesNoKey(t *testing.T) {
	calls := 0
	flaky := hook{name: "a", adds: adding(func(app, *corev1.Pod) bool { calls++; return calls != 2 }, shipper)}
	webhooks, samples := dryRuns([]hook{flaky}, []app{{name: "web", annotations: "scrape=true"}})
	if spec := analyze(webhooks, samples, nil).makeDrafts("")[0].Requirement.Spec; spec.Annotation != nil {
		t.Errorf("the draft asks by %s", spec.Annotation.Key)
	}
}
