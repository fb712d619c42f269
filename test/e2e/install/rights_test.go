package install_test

import (
	"context"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// rights returns a function for Eventually that asks the API server for all
// that the controller's account may do in a namespace, as "resource verb".
func rights(ctx context.Context, namespace string, verbs func(string) bool) func() ([]string, error) {
	account := clientOf(ctx, cluster.Namespace, cluster.ServiceAccount)
	return func() ([]string, error) {
		review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
		err := account.Create(ctx, review)
		var found []string
		for _, rule := range review.Status.ResourceRules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					// Everybody may ask about themselves, and on later versions read trust bundles.
					if verbs(verb) && !strings.HasPrefix(resource, "selfsubject") && resource != "clustertrustbundles" {
						found = append(found, resource+" "+verb)
					}
				}
			}
		}
		slices.Sort(found)
		return slices.Compact(found), err
	}
}

func reading(verb string) bool { return verb == "get" || verb == "list" || verb == "watch" }
func writing(verb string) bool { return !reading(verb) }

func each(resources, verbs string) []string {
	var pairs []string
	for resource := range strings.FieldsSeq(resources) {
		for verb := range strings.FieldsSeq(verbs) {
			pairs = append(pairs, resource+" "+verb)
		}
	}
	return pairs
}

// config/rbac/role.yaml gives each of these with its reason.
var (
	ownWrites = slices.Concat(
		each("sidecarreports", "create update delete"),
		each("validatingadmissionpolicies validatingadmissionpolicybindings", "create patch update delete"),
		each("sidecarrequirements/status", "update"),
		each("events", "create patch"),
		each("tokenreviews subjectaccessreviews", "create"))
	healingWrites = slices.Concat(
		each("pods pods/eviction", "create"),
		each("deployments replicasets statefulsets daemonsets replicationcontrollers jobs", "patch"))
	leaseWrites  = each("leases", "create update")
	canaryWrites = each("replicasets", "create delete")
)

var _ = Describe("The controller's account", func() {
	It("may write only what healing needs, and read no Secret", func(ctx context.Context) {
		shell.InstallChart(ctx, env)
		Eventually(rights(ctx, "default", writing)).Should(ConsistOf(slices.Concat(ownWrites, healingWrites)))
		Eventually(rights(ctx, cluster.Namespace, writing)).Should(ConsistOf(slices.Concat(ownWrites, healingWrites, leaseWrites, canaryWrites)))
		Expect(rights(ctx, cluster.Namespace, reading)()).To(And(
			ContainElement("pods watch"),
			Not(ContainElement(MatchRegexp(`^(secrets|configmaps|\*|\w+/\w+) `)))))
	})

	It("may write mutating policies only on request", func(ctx context.Context) {
		shell.InstallChart(ctx, env, "--set", "rbac.inject=true")
		Eventually(rights(ctx, "default", writing)).Should(ConsistOf(slices.Concat(ownWrites, healingWrites,
			each("mutatingadmissionpolicies mutatingadmissionpolicybindings", "create patch update delete"))))
	})

	It("may write OpenReports only on request", func(ctx context.Context) {
		shell.InstallChart(ctx, env, "--set", "openReports.enabled=true")
		Eventually(rights(ctx, "default", writing)).Should(ConsistOf(slices.Concat(ownWrites, healingWrites, each("reports", "create update delete"))))
		Expect(env.MustKubectl(ctx, "get", "deployment", "-n", cluster.Namespace, "sidecarguard", "-o", "jsonpath={..args}")).To(ContainSubstring(`"--openreports"`))
	})

	It("may write nothing of a tenant's when read-only", func(ctx context.Context) {
		shell.InstallChart(ctx, env, "--set", "rbac.readOnly=true")
		Eventually(rights(ctx, "default", writing)).Should(ConsistOf(ownWrites))
		Eventually(rights(ctx, cluster.Namespace, writing)).Should(ConsistOf(slices.Concat(ownWrites, leaseWrites)))
	})

	It("still enforces and reports when read-only, and says that it may not heal", func(ctx context.Context) {
		shell.InstallChart(ctx, env, "--set", "rbac.readOnly=true")
		Eventually(rights(ctx, "default", writing)).Should(ConsistOf(ownWrites))
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		controller := env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
		service := client.ObjectKey{Namespace: env.Namespace(ctx).Name, Name: "injector"}
		webhook := ns.Injector(ctx, injector.Refusing, func(c *injector.Config) { c.Service = service })
		requirement := ns.Requirement(Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
		})
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(requirement))
		env.Create(ctx, ns.Deployment("new", 1), ns.StatefulSet("db", 1))
		for _, report := range []string{"deployment-new", "statefulset-db"} {
			Eventually(ctx, ns.Report(report)).Should(And(
				HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonCreationBlocked), BeHeld(v1alpha1.ReasonForbidden)))
		}

		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonForbidden))
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition(v1alpha1.ConditionInjectorAvailable, Unknown, v1alpha1.ReasonForbidden))
		Expect(controller.Ready(ctx)).To(Succeed())
		Expect(controller.Stop()).To(Succeed())
	})
})

var _ = Describe("A tenant", func() {
	It("reads the reports of its own namespace with view, and resets them with edit", func(ctx context.Context) {
		shell.InstallChart(ctx, env)
		ns := env.Namespace(ctx)
		report := &v1alpha1.SidecarReport{ObjectMeta: ns.Meta("deployment-web"), Status: v1alpha1.SidecarReportStatus{
			Workload: v1alpha1.WorkloadReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
		}}
		env.Create(ctx, report)
		tenant := clientOf(ctx, ns.Name, "default")
		grant := func(role string) {
			env.MustKubectl(ctx, "-n", ns.Name, "create", "rolebinding", role, "--clusterrole", role, "--serviceaccount", ns.Name+":default")
		}
		forbidden := MatchError(apierrors.IsForbidden, "forbidden")

		grant("view")
		Eventually(func() error { return tenant.Get(ctx, client.ObjectKeyFromObject(report), report) }).Should(Succeed())
		Expect(tenant.List(ctx, &v1alpha1.SidecarReportList{})).To(forbidden)
		Expect(tenant.List(ctx, &v1alpha1.SidecarRequirementList{})).To(forbidden)
		Expect(tenant.Delete(ctx, report)).To(forbidden)

		grant("edit")
		Eventually(func() error { return tenant.Delete(ctx, report, client.DryRunAll) }).Should(Succeed())
		Expect(tenant.Update(ctx, report)).To(forbidden)
	})
})
