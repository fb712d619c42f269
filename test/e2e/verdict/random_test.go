package verdict_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// The pools are small, so that requirements and objects often meet.
var (
	keys           = []string{"inject", "example.com/inject", "a.b-c_d"}
	labelValues    = []string{"", "on", "Off"}
	containerNames = []string{"app", "sidecar", "proxy", "agent"}
	placeholders   = []string{"auto", `"||\`}
	awkwardValues  = []string{
		"true", "TRUE", "false", "False", " ", `"`, `'`, `\`, `\"`, "a\nb", "a\r\n", "\t", "\x00", `"] || true || ["`, `'''`, "a.*", "(?i)", "a|b",
		"включено", "ВКЛЮЧЕНО", "注入", "ΟΔΟΣ", "οδος", "İ", "ß", "\u212a", "k", "نعم", "🚀", "\u2028", "sidecar", "proxy,agent",
	}
)

var marks = []v1alpha1.Mark{
	{Container: "proxy"}, {Container: "side*"}, {Volume: "token"}, {Volume: "token-*"}, {Volume: "kube-api-access-*"}, {Env: "SKIP"}, {Env: "OTH*"}, {Env: `"||\`},
}

var specPaths = map[v1alpha1.Target]string{"Pod": "object.spec", "Deployment": "object.spec.template.spec"}

// dice makes requirements, namespaces and pods from a seed.
type dice struct {
	*rand.Rand

	// values is the part of awkwardValues that is in play.
	values []string
}

func newDice(seed int64) *dice {
	d := &dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	d.shuffleValues()
	return d
}

func (d *dice) shuffleValues() {
	d.values = nil
	for range 3 {
		value := pick(d, awkwardValues...)
		d.values = append(d.values, value, strings.ToUpper(value))
	}
	d.values = append(d.values, pick(d, awkwardValues...)+pick(d, awkwardValues...))
}

func pick[T any](d *dice, from ...T) T { return from[d.IntN(len(from))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// pairs is sometimes nil, so that the map is absent.
func (d *dice) pairs(values []string) map[string]string {
	if d.oneIn(5) {
		return nil
	}
	pairs := map[string]string{}
	for _, key := range keys {
		if !d.oneIn(4) {
			pairs[key] = pick(d, values...)
		}
	}
	return pairs
}

func (d *dice) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Labels: d.pairs(labelValues), Annotations: d.pairs(append([]string{""}, d.values...))}
}

func (d *dice) podSpec() corev1.PodSpec {
	pod := corev1.PodSpec{
		HostNetwork:                  d.oneIn(4),
		ServiceAccountName:           pick(d, "", "default", "other"),
		AutomountServiceAccountToken: pick(d, nil, new(true), new(false)),
		ShareProcessNamespace:        pick(d, nil, new(true), new(false)),
	}
	for _, name := range []string{"token", "token-a", "kube-api-access-" + pick(d, "bcdfg", "24567")} {
		if d.oneIn(4) {
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name})
		}
	}
	for i, name := range containerNames {
		c := corev1.Container{Name: name, Image: pick(d, "example.com/a:1", "example.org/b:2", pick(d, placeholders...))}
		if d.oneIn(3) {
			c.Env = []corev1.EnvVar{{Name: pick(d, "SKIP", "OTHER"), Value: "1"}}
		}
		switch {
		case i == 0 || d.oneIn(5):
			pod.Containers = append(pod.Containers, c)
		case d.oneIn(5):
			c.RestartPolicy = pick(d, nil, new(corev1.ContainerRestartPolicyAlways))
			pod.InitContainers = append(pod.InitContainers, c)
		}
	}
	return pod
}

func (d *dice) selector() *v1alpha1.LabelSelector {
	if !d.oneIn(3) {
		return nil
	}
	selector := &v1alpha1.LabelSelector{}
	value := func() v1alpha1.LabelValue { return v1alpha1.LabelValue(pick(d, labelValues...)) }
	if d.oneIn(3) {
		selector.MatchLabels = map[string]v1alpha1.LabelValue{pick(d, keys...): value()}
	}
	for range d.IntN(3) {
		term := v1alpha1.LabelSelectorRequirement{Key: pick(d, keys...), Operator: pick(d, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
		if d.oneIn(2) {
			term.Operator, term.Values = pick(d, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), []v1alpha1.LabelValue{value(), value()}
		}
		selector.MatchExpressions = append(selector.MatchExpressions, term)
	}
	return selector
}

// test reads one of the readable fields. Those without "?" or has() fail where it is absent.
func (d *dice) test(pod string, namespaces []string) string {
	of := pick(d, "object", "namespaceObject") + ".metadata"
	key, value := strconv.Quote(pick(d, keys...)), strconv.Quote(pick(d, d.values...))
	return pick(d,
		fmt.Sprintf(`%s.?annotations[?%s].orValue("") != %s`, of, key, value),
		fmt.Sprintf(`%s.annotations[%s] != %s`, of, key, value),
		fmt.Sprintf(`%s.?labels[?%s].orValue("none") in ["on", ""]`, of, key),
		fmt.Sprintf(`%s in %s.labels`, key, of),
		fmt.Sprintf(`has(%s.annotations)`, of),
		fmt.Sprintf(`%s.?annotations.orValue({}).exists(k, k.contains("/"))`, of),
		fmt.Sprintf(`namespaceObject.metadata.name != %q`, pick(d, namespaces...)),
		fmt.Sprintf(`object.metadata.namespace < %q`, pick(d, namespaces...)),
		"!"+pod+".?hostNetwork.orValue(false)",
		pod+".hostNetwork",
		pod+`.?serviceAccountName.orValue("") != "other"`,
		pod+".?automountServiceAccountToken.orValue(true)",
		"has("+pod+".shareProcessNamespace)",
		pod+`.containers.exists(c, c.image.startsWith("example.com/"))`,
		pod+`.containers.all(c, !c.?env.orValue([]).exists(e, e.name == "SKIP"))`,
		pod+`.?initContainers.orValue([]).exists(c, c.?restartPolicy.orValue("") == "Always")`,
		"size("+pod+".initContainers) < 2",
		pod+`.volumes.all(v, !v.name.startsWith("kube-api-access-"))`,
	)
}

func (d *dice) namesExpression(pod string, namespaces []string) string {
	key := strconv.Quote(pick(d, keys...))
	return pick(d,
		`["sidecar", "proxy"]`,
		fmt.Sprintf(`%s ? ["agent"] : []`, d.test(pod, namespaces)),
		fmt.Sprintf(`object.metadata.?annotations[?%s].orValue("").split(",").filter(n, n != "")`, key),
		fmt.Sprintf(`[namespaceObject.metadata.annotations[%s]]`, key),
		pod+`.containers.filter(c, has(c.env)).map(c, c.name + "-helper")`,
	)
}

func (d *dice) requirement(target v1alpha1.Target, namespaces []string) spec {
	pod := specPaths[target]
	s := spec{Target: target, Selector: d.selector(), NamespaceSelector: d.selector()}
	if d.oneIn(4) {
		s.ExcludeNamespaces = []string{pick(d, namespaces...)}
	}
	if !d.oneIn(4) {
		s.Annotation = &v1alpha1.AnnotationOptIn{Key: pick(d, keys...), InheritFromNamespace: d.oneIn(2)}
		for range d.IntN(4) {
			s.Annotation.Values, s.Annotation.IgnoreCase = append(s.Annotation.Values, pick(d, d.values...)), d.oneIn(2)
		}
	}
	if s.Annotation == nil || d.oneIn(3) {
		s.When = d.test(pod, namespaces)
		if d.oneIn(2) {
			s.When += pick(d, " && ", " || ", " // a comment\n|| ") + d.test(pod, namespaces)
		}
	}
	if d.oneIn(4) {
		for range 1 + d.IntN(3) {
			s.RequiredAnyOf = append(s.RequiredAnyOf, pick(d, marks...))
		}
		return s
	}
	if d.oneIn(3) {
		s.RequiredContainer.NamesExpression = d.namesExpression(pod, namespaces)
	} else {
		s.RequiredContainer.Name = pick(d, containerNames[1:]...)
	}
	if d.oneIn(2) {
		s.RequiredContainer.PlaceholderImage = pick(d, placeholders...)
	}
	return s
}

// throughNamespace makes a requirement whose expressions all read the namespace, which few others' do.
func (d *dice) throughNamespace(target v1alpha1.Target, namespaces []string) spec {
	test := func() string {
		return fmt.Sprintf("%s || namespaceObject.metadata.name == %q", d.test(specPaths[target], namespaces), pick(d, namespaces...))
	}
	s := spec{Target: target, When: test(), RequiredContainer: v1alpha1.RequiredContainer{Name: "proxy", PlaceholderImage: pick(d, "", "auto")}}
	if d.oneIn(2) {
		s.When = pick(d, "", s.When)
		s.RequiredContainer.Name, s.RequiredContainer.NamesExpression = "", test()+` ? ["proxy", "agent"] : [] // a comment`
	}
	return s
}
