package verdict_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// The policies warn instead of denying, so that one dry run shows the verdicts
// of a whole group. A group is as many as the API server's 4 KB of warnings hold.
const (
	groupsPerRound       = 10
	requirementsPerGroup = 10
	objectsPerGroup      = 20
	namespacesPerRound   = 12
)

// trial sets the API server's verdicts against the in-process ones.
type trial struct {
	*Env
	*dice

	listening  client.Client
	heard      *Warnings
	namespaces map[string]*corev1.Namespace
	names      []string
	outcomes   map[cel.Outcome]int
	// placeholders counts the containers that drew a warning by their image.
	placeholders int
	// withoutCondition counts the warnings of policies that have no match condition, by their first variable.
	withoutCondition map[string]int
}

// group is a set of rules that judge the objects of one name.
type group struct {
	name   string
	target v1alpha1.Target
	rules  []*cel.Rule
}

// newTrial leaves no policy behind when the spec ends.
func newTrial() *trial {
	t := &trial{Env: env, dice: newDice(GinkgoRandomSeed()), outcomes: map[cel.Outcome]int{}, withoutCondition: map[string]int{}}
	t.listening, t.heard = env.ListeningClient()
	DeferCleanup(t.deletePolicies)
	return t
}

var _ = Describe("Random requirements", func() {
	DescribeTable("get one verdict from the API server and in process", func(ctx context.Context, rounds int) {
		t := newTrial()
		for round := range rounds {
			By(fmt.Sprintf("round %d", round+1))
			t.shuffleValues()
			t.createNamespaces(ctx)
			var groups []group
			for i := range groupsPerRound {
				groups = append(groups, t.createGroup(ctx, fmt.Sprintf("g%d-%d", round, i)))
			}
			t.awaitPolicies(ctx, fmt.Sprintf("last-%d", round))
			for _, g := range groups {
				for range objectsPerGroup {
					t.compare(ctx, g)
				}
			}
			t.deletePolicies(ctx)
		}

		AddReportEntry("verdicts", t.outcomes)
		for _, outcome := range []cel.Outcome{cel.NotRequested, cel.Compliant, cel.Violation, cel.Failed} {
			Expect(t.outcomes[outcome]).To(BeNumerically(">", 10*rounds), "too few cases were %s to show agreement", outcome)
		}
		AddReportEntry("placeholders", t.placeholders)
		Expect(t.placeholders).To(BeNumerically(">=", 4*rounds/10), "too few cases had a placeholder")
		AddReportEntry("warnings without a match condition", t.withoutCondition)
		Expect(t.withoutCondition).To(HaveLen(3), "some way to ask through the namespace drew no warning")
	},
		Entry("300 of 300", 3),
		Entry("1,000 of 1,000", Slow, 10),
	)

	It("become policies without a type-check warning", func(ctx context.Context) {
		const groups = 6
		t := newTrial()
		t.deletePolicies(ctx) // The install brings one of its own.
		t.createNamespaces(ctx)
		for i := range groups {
			t.createGroup(ctx, fmt.Sprintf("checked-%d", i))
		}
		Expect(env.StartControllerManager(ctx)).To(Succeed())
		DeferCleanup(env.ControllerManager.Kill)

		var policies admissionv1.ValidatingAdmissionPolicyList
		Eventually(ctx, func() ([]admissionv1.ValidatingAdmissionPolicy, error) {
			err := env.Client.List(ctx, &policies)
			return policies.Items, err
		}).Should(And(HaveLen(groups*requirementsPerGroup), HaveEach(HaveField("Status.TypeChecking", Not(BeNil())))))
		for _, policy := range policies.Items {
			Expect(policy.Status.TypeChecking.ExpressionWarnings).To(BeEmpty(), asYAML(policy.Spec))
		}
	})
})

func (t *trial) deletePolicies(ctx context.Context) {
	Expect(t.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{})).To(Succeed())
	Expect(t.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicy{})).To(Succeed())
}

// namespaceSets numbers them across specs, since no controller runs that would finish deleting one.
var namespaceSets int

// createNamespaces makes the first of them excluded by flag, the second an
// injector's, the third and sixth AKS's, and switches the fourth off.
func (t *trial) createNamespaces(ctx context.Context) {
	t.namespaces, t.names = map[string]*corev1.Namespace{}, nil
	namespaceSets++
	for i := range namespacesPerRound {
		namespace := &corev1.Namespace{ObjectMeta: t.meta()}
		namespace.Name = fmt.Sprintf("n%d-%d", namespaceSets, i)
		switch i {
		case 2:
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, "kubernetes.azure.com/managedby", "aks")
		case 3:
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, "sidecarguard.io/admission", "disabled")
		case 5:
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, "control-plane", "true")
		case 6:
			metav1.SetMetaDataLabel(&namespace.ObjectMeta, "control-plane", "controller-manager")
		}
		t.Create(ctx, namespace)
		for _, account := range []string{"default", "other"} {
			t.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: account}})
		}
		t.namespaces[namespace.Name], t.names = namespace, append(t.names, namespace.Name)
	}
}

func (t *trial) neverRefuses(namespace string) bool {
	return slices.Contains([]string{t.names[1], t.names[2], t.names[3], t.names[5]}, namespace)
}

func (t *trial) createGroup(ctx context.Context, name string) group {
	g := group{name: name, target: pick[v1alpha1.Target](t.dice, "Pod", "Pod", "Pod", "Deployment")}
	for i := range requirementsPerGroup {
		s := t.requirement(g.target, t.names)
		if i == 0 {
			s = t.throughNamespace(g.target, t.names)
		}
		g.rules = append(g.rules, t.enforce(ctx, fmt.Sprintf("%s-%d", name, i), name, s))
	}
	return g
}

// enforce puts a requirement's policy in force for the objects of one name.
func (t *trial) enforce(ctx context.Context, name, objectName string, s spec) *cel.Rule {
	s.Admission.Action = "Warn"
	requirement := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s}
	Expect(t.Client.Create(ctx, requirement, client.DryRunAll)).To(Succeed(), asYAML(s))
	rule, err := cel.Compile(name, &requirement.Spec, cel.Scope{ControllerNamespace: cluster.Namespace, ExcludedNamespaces: t.names[:1]})
	Expect(err).NotTo(HaveOccurred(), asYAML(s))

	policy, binding := rule.Policy(cel.NewExemptions(t.names[1:2])), rule.Binding()
	match := policy.Spec.MatchConstraints
	if t.oneIn(2) {
		// As a platform might. CEL alone must come to the same verdict.
		match.NamespaceSelector, match.ObjectSelector = nil, nil
	}
	binding.Spec.MatchResources = &admissionv1.MatchResources{ResourceRules: slices.Clone(match.ResourceRules)}
	binding.Spec.MatchResources.ResourceRules[0].ResourceNames = []string{objectName}
	Expect(t.Client.Create(ctx, policy)).To(Succeed(), asYAML(s))
	t.Create(ctx, binding)
	return rule
}

// awaitPolicies waits for one more policy. The API server loads them in order.
func (t *trial) awaitPolicies(ctx context.Context, name string) {
	t.enforce(ctx, name, name, spec{When: "true", RequiredContainer: v1alpha1.RequiredContainer{Name: "absent"}})
	Eventually(ctx, func() ([]string, error) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.names[4], Name: name}, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}},
		}}
		err := t.listening.Create(ctx, pod, client.DryRunAll)
		return t.heard.Take(), err
	}).Should(ContainElement(ContainSubstring(name)))
}

func (t *trial) object(g group) (client.Object, *metav1.ObjectMeta, *corev1.PodSpec) {
	meta, podSpec := t.meta(), t.podSpec()
	meta.Namespace, meta.Name = pick(t.dice, t.names...), g.name
	if g.target == "Deployment" {
		// The template's own labels and annotations must make no difference.
		template := corev1.PodTemplateSpec{ObjectMeta: t.meta(), Spec: podSpec}
		metav1.SetMetaDataLabel(&template.ObjectMeta, AppLabel, g.name)
		deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Selector: Selector(g.name), Template: template}}
		return deployment, &deployment.ObjectMeta, &deployment.Spec.Template.Spec
	}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: podSpec}
	if t.oneIn(20) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, corev1.MirrorPodAnnotationKey, pick(t.dice, "", "hash"))
		pod.Spec.NodeName, pod.Spec.ServiceAccountName = "node-1", ""
	}
	return pod, &pod.ObjectMeta, &pod.Spec
}

func (t *trial) compare(ctx context.Context, g group) {
	object, meta, podSpec := t.object(g)
	// This leaves the object as it would be stored, which is how the controller sees it.
	Expect(t.listening.Create(ctx, object, client.DryRunAll)).To(Succeed())
	heard := t.heard.Take()
	namespace := t.namespaces[meta.Namespace]
	input := cel.NewInput(g.target, cel.NewObject(meta, podSpec), namespace.Name, cel.NewNamespace(&namespace.ObjectMeta))

	for _, rule := range g.rules {
		verdict := rule.Evaluate(input)
		t.outcomes[verdict.Outcome]++
		warning := slices.IndexFunc(heard, func(text string) bool { return strings.Contains(text, "'sidecarguard-"+rule.Name()+"'") })
		warned := warning >= 0
		Expect(warned).To(Equal(verdict.Outcome == cel.Violation && !t.neverRefuses(namespace.Name)), func() string {
			object.SetManagedFields(nil)
			return fmt.Sprintf("with -ginkgo.seed=%d, %s is %+v in process, and the API server said %q\n%s---\n%s---\n%s",
				GinkgoRandomSeed(), rule.Name(), verdict, heard, asYAML(rule.Spec()), asYAML(object), asYAML(namespace))
		})
		if warned {
			t.placeholders += len(verdict.Placeholders)
			Expect(strings.Contains(heard[warning], "still has the placeholder image")).To(Equal(len(verdict.Placeholders) > 0), heard[warning])
			expectComputed(heard[warning], rule.Spec(), meta)
			if policy := rule.Policy(cel.Exemptions{}); len(policy.Spec.MatchConditions) == 0 {
				t.withoutCondition[policy.Spec.Variables[0].Name]++
			}
		}
	}
}

// expectComputed notices a message that failed or was skipped, for which the API server quietly gives the static one.
func expectComputed(warning string, s *spec, object *metav1.ObjectMeta) {
	GinkgoHelper()
	Expect(warning).NotTo(ContainSubstring("lacks a container"))
	if s.Annotation != nil && s.Annotation.InheritFromNamespace {
		whose := "its"
		if object.Annotations[s.Annotation.Key] == "" {
			whose = "its namespace's"
		}
		Expect(warning).To(ContainSubstring("because %s annotation", whose))
	}
}

func asYAML[T any](value T) string {
	GinkgoHelper()
	text, err := yaml.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}
