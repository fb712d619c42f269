package cel_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/config"
)

// reads gives what each expression may read. @ stands for object.metadata.annotations, and @? for its optional form.
var reads = map[string]string{
	`object.metadata.labels["a"] == "1"`:              "",
	`namespaceObject.metadata.annotations.size() > 0`: "",
	`has(@)`:        "",
	`@?.hasValue()`: "",
	`@["a"] == "1"`: "a",
	`@.a == "1" || has(@.b) || @.?c.hasValue()`: "a b c",
	`@?[?"a"].orValue("") == "1"`:               "a",
	`"a" in @`:                                  "a",
	`"a" in @?.orValue({})`:                     "a",
	`"a" in @?.value()`:                         "a",
	`"a" in (has(@) ? @ : {"b": "1"})`:          "a",
	`"a" in namespaceObject.metadata.?annotations.or(@?).value()`:                "a",
	`[object.metadata].all(m, "a" in m.annotations)`:                             "a",
	`[object].all(namespaceObject, "a" in namespaceObject.metadata.annotations)`: "a",
	`(has(@.a) ? "b" : "c") in @`:                                                "a b c",
	`["a", "b"].exists(k, k in @)`:                                               "a b",
	`(["a"] + ["b"]).exists(k, k in @)`:                                          "a b",
	`[["a"], ["b"]].all(l, l.all(k, k in @))`:                                    "a b",
	`["a"].all(k, ["b"].all(k, k in @))`:                                         "b",
	`["a"].all(k, [k, "b"].all(k, k in @))`:                                      "a b",
	`["a", "b"].filter(k, k != "a").all(k, k in @)`:                              "a b",
	`["b", "c"].map(k, "a" + k).exists(k, k in @)`:                               "a*",
	`["b"].map(k, k != "", "a" + k + "c").all(k, k in @)`:                        "a*",
	`object.spec.containers.all(c, ("a" + c.name) in @)`:                         "a*",

	`object.spec.containers.all(c, (c.name + "a") in @)`: "*",
	`("" + object.spec.containers[0].name) in @`:         "*",
	`@["a"] in @`:               "*",
	`"A".lowerAscii() in @`:     "*",
	`{"a": "b"}.all(k, k in @)`: "*",
	`["a"].all(k, optional.of("b").optMap(k, k in @).value())`: "*",
	`["a"].all(k, object.metadata.labels.all(k, k in @))`:      "*",
	`@.exists(k, k.startsWith("a"))`:                           "*",
	`@?.orValue({}).all(k, k == "a")`:                          "*",
	`@.size() == 1`:                                            "*",
	`size(@?.orValue({})) == 1`:                                "*",
	`@ == {"a": "1"}`:                                          "*",
	`@ in [{"a": "1"}]`:                                        "*",
	`[@].all(m, "a" in m)`:                                     "*",
	`@?.optMap(m, m.size()).orValue(0) == 1`:                   "*",
	`optional.ofNonZeroValue(@).hasValue()`:                    "*",
	`"%s".format([@]).contains("a")`:                           "*",
}

func ruleWhen(when string) *cel.Rule {
	GinkgoHelper()
	when = strings.NewReplacer("@?", "object.metadata.?annotations", "@", "object.metadata.annotations").Replace(when)
	rule, err := cel.Compile("demo", &v1alpha1.SidecarRequirementSpec{When: when, RequiredContainer: v1alpha1.RequiredContainer{Name: "proxy"}}, scope)
	Expect(err).NotTo(HaveOccurred(), when)
	return rule
}

func presetRules() (rules []*cel.Rule) {
	GinkgoHelper()
	files, _ := fs.Glob(config.Presets, "presets/*.yaml")
	Expect(files).NotTo(BeEmpty())
	for _, file := range files {
		text, err := config.Presets.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		preset := parse[v1alpha1.SidecarRequirement](string(text))
		rule, err := cel.Compile(preset.Name, &preset.Spec, scope)
		Expect(err).NotTo(HaveOccurred())
		rules = append(rules, rule)
	}
	return rules
}

var _ = Describe("The annotations that a rule reads", func() {
	beyondMirror := func(rule *cel.Rule) string {
		return strings.Join(strings.Fields(strings.Replace(rule.Annotations().String(), corev1.MirrorPodAnnotationKey, "", 1)), " ")
	}

	It("are found in its expressions", func() {
		for when, want := range reads {
			Expect(beyondMirror(ruleWhen(when))).To(Equal(want), when)
		}
	})

	It("include its opt-in, those of its names, and those of the last rule that refused", func() {
		last := compile(`{annotation: {key: c/d}, requiredContainer: {name: proxy}}`)
		Expect(beyondMirror(compile(byNames).After(last))).To(Equal("a/b c/d"))
	})

	It("are found at once where loops double them at each level", func() {
		Expect(beyondMirror(ruleWhen(`["a"].all(k, ` + strings.Repeat(`(true ? [k] : [k]).all(k, `, 40) + `k in @` + strings.Repeat(")", 41)))).To(Equal("a"))
	})

	It("leave out a CNI's under every preset", func() {
		for _, rule := range presetRules() {
			Expect(rule.Annotations().Has("cni.projectcalico.org/podIP")).To(BeFalse(), rule.Name())
		}
	})

	It("are enough for its verdict on any object", func() {
		random := rand.New(rand.NewPCG(1, 2))
		rules := presetRules()
		for _, when := range slices.Sorted(maps.Keys(reads)) {
			rules = append(rules, ruleWhen(when))
		}
		outcomes, reduced := map[cel.Outcome]int{}, 0
		for _, rule := range rules {
			keys := keysIn(rule.Spec())
			for range 100 {
				meta := &metav1.ObjectMeta{Labels: somePairs(random, keys), Annotations: somePairs(random, keys)}
				ns := cel.NewNamespace(&metav1.ObjectMeta{Name: "shop", Labels: somePairs(random, keys), Annotations: somePairs(random, keys)})
				whole := cel.NewObject(meta, &corev1.PodSpec{Containers: []corev1.Container{{Name: []string{"b", "proxy"}[random.IntN(8)/7]}}})
				kept := whole.Keeping(rule.Annotations())
				want, in := rule.Evaluate(cel.NewInput(rule.Spec().Target, whole, ns.Name, ns)), cel.NewInput(rule.Spec().Target, kept, ns.Name, ns)
				Expect(fmt.Sprint(rule.Evaluate(in))).To(Equal(fmt.Sprint(want)), "%s %s on %v", rule.Name(), rule.Spec().When, meta)
				if rule.Ignores(in) {
					Expect(want.Outcome).To(Equal(cel.NotRequested), "%s ignores %v", rule.Name(), meta)
				}
				outcomes[want.Outcome]++
				if !kept.Equal(whole) {
					reduced++
				}
			}
		}
		Expect(outcomes).To(And(HaveKey(cel.Violation), HaveKey(cel.Compliant), HaveKey(cel.NotRequested), HaveKey(cel.Failed)))
		Expect(reduced).To(BeNumerically(">", 500))
	})
})

var _ = DescribeTable("Keys cover those of another expression",
	func(a, b string, covers bool) {
		Expect(ruleWhen(a).Annotations().Covers(ruleWhen(b).Annotations())).To(Equal(covers))
	},
	Entry("that are fewer", `has(@.a) && has(@.b)`, `has(@.b)`, true),
	Entry("unless there is one more", `has(@.b)`, `has(@.a) && has(@.b)`, false),
	Entry("by a prefix", `("a" + "") in @`, `has(@.ab) && ("ac" + "") in @`, true),
	Entry("but no prefix by a key", `has(@.a)`, `("a" + "") in @`, false),
	Entry("nor by a longer prefix", `("ab" + "") in @`, `("a" + "") in @`, false),
)

// keysIn takes likely keys from the text of a spec, without the analysis that is being tested.
func keysIn(spec *v1alpha1.SidecarRequirementSpec) []string {
	keys := []string{"a", "b", "c", "ab", "abc", "ba", "1", corev1.MirrorPodAnnotationKey}
	if spec.Annotation != nil {
		keys = append(keys, spec.Annotation.Key, spec.Annotation.Key)
	}
	for _, key := range regexp.MustCompile(`[\w.-]+/[\w.-]*`).FindAllString(spec.When+spec.RequiredContainer.NamesExpression, -1) {
		keys = append(keys, key, key+"b", key+"container-names")
	}
	return keys
}

func somePairs(random *rand.Rand, keys []string) map[string]string {
	values, pairs := []string{"1", "b", "true", "true", "false", "enabled", "injected", "b,c", ""}, map[string]string{}
	for range random.IntN(5) {
		pairs[keys[random.IntN(len(keys))]] = values[random.IntN(len(values))]
	}
	return pairs
}
