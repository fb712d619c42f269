package gitops_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/internal/story"
	"github.com/sidecarguard/sidecarguard/test/release/internal/argocd"
)

const (
	presets = "sidecarguard-presets"
	vault   = "SidecarRequirement/vault"

	shopApplication = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  source: {repoURL: %q, path: shop}
  destination: {server: "https://kubernetes.default.svc", namespace: %s}
  syncPolicy: {automated: {prune: true, selfHeal: true}}`

	// It asks through its namespace, so that its template's annotations can be anything.
	deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata:
      labels: {app: %[1]s}
      %[3]s
    spec: {containers: [{name: app, image: "example.com/app:1"}]}`
)

func beSynced(health string) types.GomegaMatcher {
	return And(HaveField("Sync.Status", "Synced"), HaveField("Health.Status", health))
}

func show(resource, health, message string) types.GomegaMatcher {
	return WithTransform(func(tree map[string]argocd.Node) argocd.Health { return tree[resource].Health },
		And(HaveField("Status", health), HaveField("Message", ContainSubstring(message))))
}

var _ = Describe("Argo CD", Ordered, func() {
	var git *story.Repository
	var shop *Namespace
	var webhook *injector.Injector
	// Auto evicts from the pair, and restarts each lone replica.
	annotations := map[string]string{
		"pair": "", "absent": "", "nulled": "annotations:", "empty": "annotations: {}", "undone": "annotations:",
	}
	replicas := func(name string) int {
		if name == "pair" {
			return 2
		}
		return 1
	}
	protect := func(ctx context.Context, value string, names ...string) {
		env.MustKubectl(ctx, append([]string{"annotate", "--overwrite", "--namespace", shop.Name, "deployments"},
			append(names, v1alpha1.AnnotationDoNotHeal+"="+value)...)...)
	}
	// healsInSync lets these workloads be healed, and expects Argo CD to see no drift and to start no sync.
	healsInSync := func(ctx context.Context, names ...string) {
		GinkgoHelper()
		before := shell.Must(argocd.Refreshed("shop")(ctx))
		protect(ctx, "false", names...)
		for _, name := range names {
			Eventually(ctx, func() ([]corev1.Pod, error) {
				Expect(argocd.Refreshed("shop")(ctx)).To(HaveField("Resources", HaveEach(HaveField("Status", "Synced"))))
				return shop.Pods(name)(ctx)
			}).WithPolling(500*time.Millisecond).Should(HavePods(replicas(name), BeReady(), HaveContainer(Sidecar)), name)
			Eventually(ctx, argocd.Tree("shop")).Should(show("SidecarReport/deployment-"+name, "Healthy", v1alpha1.ReasonSidecarPresent))
		}
		Eventually(ctx, argocd.Refreshed("shop")).Should(And(beSynced("Healthy"), HaveField("OperationState", before.OperationState)))
	}
	follow := func(ctx context.Context, heading string) {
		GinkgoHelper()
		shell.Must(shell.Output(shell.Script(ctx, env, shell.Must(manual.Script("docs/gitops.md", heading)))))
	}

	// require commits the requirement "shop" to the presets' values, or its absence.
	require := func(ctx context.Context, when string) {
		values := "{}"
		if when != "" {
			values = fmt.Sprintf(`requirements: {shop: {namespaceSelector: {matchLabels: {%s: %s}}, when: %q,
  requiredContainer: {name: %s}, admission: {action: Deny}, remediation: {mode: Auto}}}`, corev1.LabelMetadataName, shop.Name, when, Sidecar)
		}
		git.Write("charts/sidecarguard-presets/values.yaml", values)
		revision := git.Commit(ctx)
		Eventually(ctx, argocd.Refreshed(presets)).WithPolling(time.Second).Should(
			And(HaveField("Sync.Revision", revision), HaveField("Sync.Status", "Synced")))
	}

	BeforeAll(func(ctx context.Context) {
		argocd.Prepare(ctx, env)
		follow(ctx, "Argo CD")
		argocd.Start(ctx, env)

		git, shop = story.NewRepository(ctx), env.Namespace(ctx)
		webhook = shop.Injector(ctx, injector.Refusing, func(c *injector.Config) {
			c.Asks = func(_ *injector.Object, ns *corev1.Namespace) bool { return ns.Name == shop.Name }
		})
		for name, line := range annotations {
			git.Write("shop/"+name+".yaml", fmt.Sprintf(deployment, name, replicas(name), line))
		}
		git.Commit(ctx)
		examples := strings.NewReplacer("https://git.example.com/platform/sidecarguard.git", git.URL(), "requirements: [vault]", "requirements: [vault, shop]").
			Replace(string(shell.Must(os.ReadFile(filepath.Join(git.Dir, "config/argocd/applications.yaml")))))
		shell.Must(env.KubectlWithInput(ctx, examples+"---"+fmt.Sprintf(shopApplication, git.URL(), shop.Name), "apply", "-f", "-"))
	})

	It("syncs the example Applications, and shows a requirement as Progressing until it is in force", func(ctx context.Context) {
		for application, health := range map[string]string{"sidecarguard": "Healthy", "shop": "Healthy", presets: "Progressing"} {
			Eventually(ctx, argocd.Refreshed(application)).WithPolling(time.Second).WithTimeout(3*time.Minute).Should(beSynced(health), application)
		}
		Eventually(ctx, argocd.Tree(presets)).Should(show(vault, "Progressing", "Waiting for the sidecarguard controller"))

		// The simulated kubelet runs no containers, so this stands in for the Deployment's pods.
		env.EnsureController(ctx)
		Eventually(ctx, argocd.Tree(presets)).Should(show(vault, "Healthy", ""))
		Eventually(ctx, argocd.Tree(presets)).Should(HaveKeyWithValue("ValidatingAdmissionPolicy/sidecarguard-vault",
			HaveField("ParentRefs", ConsistOf(argocd.Ref{Kind: "SidecarRequirement", Name: "vault"}))))
		Eventually(ctx, argocd.Refreshed(presets)).Should(beSynced("Healthy"))
	})

	It("shows a requirement that cannot be in force as Degraded", func(ctx context.Context) {
		require(ctx, "object.spec.nodeName == 'a'")
		Eventually(ctx, argocd.Tree(presets)).Should(show("SidecarRequirement/shop", "Degraded", v1alpha1.ReasonInvalidExpression))
		Eventually(ctx, argocd.Refreshed(presets)).Should(beSynced("Degraded"))
	})

	It("shows violations in a healthy requirement's message, and as Degraded reports under their workloads", func(ctx context.Context) {
		require(ctx, "true")
		Eventually(ctx, func(g Gomega) {
			g.Expect(argocd.Refreshed(presets)(ctx)).To(beSynced("Healthy"))
			g.Expect(argocd.Tree(presets)(ctx)).To(show("SidecarRequirement/shop", "Healthy", v1alpha1.ReasonViolationsFound))
		}).WithPolling(time.Second).Should(Succeed())
		Eventually(ctx, argocd.Tree("shop")).Should(And(
			show("SidecarReport/deployment-pair", "Degraded", v1alpha1.ReasonSidecarMissing),
			HaveKeyWithValue("SidecarReport/deployment-pair", HaveField("ParentRefs", ConsistOf(argocd.Ref{Kind: "Deployment", Name: "pair"})))))
		Expect(argocd.Refreshed("shop")(ctx)).To(beSynced("Healthy"))
	})

	It("stays Synced through evictions and a restart", func(ctx context.Context) {
		protect(ctx, "true", "--all")
		for name := range annotations {
			Eventually(ctx, shop.Report("deployment-"+name)).Should(BeHeld(v1alpha1.ReasonProtected))
		}
		requests := env.RequestsFromNow()
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		healsInSync(ctx, "pair", "absent")
		Expect(requests().Writes().Succeeded().On("pods/eviction")).To(HaveLen(2))
		Expect(requests().Writes().Succeeded().On("deployments")).To(HaveLen(1))
	})

	It("undoes a restart where Git has null annotations, and is not fought", func(ctx context.Context) {
		// The rollout is still under way when self-heal comes, so the violator survives it.
		undo := shop.Steer(kubelet.Behavior{StartDelay: time.Hour})
		requests := env.RequestsFromNow()
		protect(ctx, "false", "undone")
		Eventually(ctx, func() (*v1alpha1.SidecarReport, error) {
			shell.Must(argocd.Refreshed("shop")(ctx))
			return shop.Report("deployment-undone")(ctx)
		}).WithPolling(time.Second).Should(BeHeld(v1alpha1.ReasonCannotRestart))
		undo()
		Eventually(ctx, argocd.Refreshed("shop")).Should(And(beSynced("Healthy"), HaveField("OperationState.Phase", "Succeeded")))
		Consistently(ctx, shop.Report("deployment-undone")).Should(BeHeld(v1alpha1.ReasonCannotRestart))
		Expect(requests().Writes().Succeeded().On("deployments")).To(HaveLen(1))
	})

	It("stays Synced through those restarts too, with the documented patch, and still sees real drift", func(ctx context.Context) {
		follow(ctx, "Empty annotations")
		healsInSync(ctx, "nulled", "empty")

		protect(ctx, "2999-01-01", "empty")
		git.Write("shop/empty.yaml", fmt.Sprintf(deployment, "empty", 1, "annotations: {from: git}"))
		git.Commit(ctx)
		Eventually(ctx, func() ([]corev1.Pod, error) {
			shell.Must(argocd.Refreshed("shop")(ctx))
			return shop.Pods("empty")(ctx)
		}).WithPolling(time.Second).Should(HavePods(1, HaveField("Annotations", HaveKey("from"))))
		Expect(env.MustKubectl(ctx, "get", "deployment/empty", "--namespace", shop.Name, "-o=jsonpath={.metadata.annotations}")).
			To(ContainSubstring("2999-01-01"), "the sync has undone a pause")
	})

	It("prunes a requirement, with its policy and reports", func(ctx context.Context) {
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		Expect(env.DryRun(ctx, shop.Pod("bare"))).To(BeRefusedBy(&v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
		require(ctx, "")
		Eventually(ctx, env.Kubectl).WithArguments("get", "-o=name", "sidecarrequirements,validatingadmissionpolicies,validatingadmissionpolicybindings").
			Should(And(ContainSubstring("sidecarguard-vault"), Not(ContainSubstring("shop"))))
		Eventually(ctx, shop.ReportNames).Should(BeEmpty())
		Eventually(ctx, env.DryRun).WithArguments(shop.Pod("bare")).Should(Succeed())
		for _, application := range []string{"sidecarguard", presets, "shop"} {
			Eventually(ctx, argocd.Refreshed(application)).Should(And(beSynced("Healthy"), HaveField("Conditions", BeEmpty())), application)
		}
	})
})
