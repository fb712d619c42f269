package install_test

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/config"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

func deploymentIn(stream string) *appsv1.Deployment {
	GinkgoHelper()
	deployment := &appsv1.Deployment{}
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(
		objects(stream)["Deployment/sidecarguard"].Object, deployment, true)).To(Succeed())
	return deployment
}

func presetNames() []string {
	var names []string
	for _, file := range shell.Must(fs.Glob(config.Presets, "presets/*.yaml")) {
		names = append(names, strings.TrimSuffix(path.Base(file), ".yaml"))
	}
	return names
}

var _ = Describe("The ways to install", func() {
	It("agree on every object", func(ctx context.Context) {
		kustomized := objects(env.MustKubectl(ctx, "kustomize", "config/default"))
		Expect(kustomized).To(And(HaveKey("Deployment/sidecarguard"), HaveKey("Namespace/sidecarguard-system")))
		Expect(objects(shell.Must(sidecarguard(ctx, "manifests")))).To(BeComparableTo(kustomized))

		charted := objects(render(ctx, controllerChart, "--set", "crds.keep=false"))
		for _, object := range charted {
			if object.GetKind() == "CustomResourceDefinition" {
				unstructured.RemoveNestedField(object.Object, "metadata", "labels")
			}
		}
		Expect(charted).To(BeComparableTo(kustomized))
		Expect(objects(shell.Must(sidecarguard(ctx, "manifests", "--crds")))).To(
			BeComparableTo(objects(env.MustKubectl(ctx, "kustomize", "config/crd"))))
	})

	It("agree on the user's image", func(ctx context.Context) {
		digest := "sha256:" + strings.Repeat("0a", 32)
		for image, values := range map[string]string{
			"localhost:5000/team/guard:1.2": "image.repository=localhost:5000/team/guard,image.tag=1.2",
			"example.com/guard@" + digest:   "image.repository=example.com/guard,image.digest=" + digest,
		} {
			printed := deploymentIn(shell.Must(sidecarguard(ctx, "manifests", "--image", image)))
			Expect(printed.Spec.Template.Spec.Containers[0].Image).To(Equal(image))
			Expect(deploymentIn(render(ctx, controllerChart, "--set-string", values))).To(BeComparableTo(printed))
		}
		for _, image := range []string{"", "/guard:1", "guard:1\nkind: Secret"} {
			Expect(sidecarguard(ctx, "manifests", "--image", image)).Error().To(MatchError(ContainSubstring("is no image reference")))
		}
	})
})

var _ = Describe("The controller's chart", func() {
	It("makes objects that the API server takes, with every option set", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		manifests := render(ctx, controllerChart, "--namespace", ns.Name, "--values", "test/e2e/install/testdata/every-option.yaml")
		Expect(env.KubectlWithInput(ctx, manifests, "apply", "--server-side", "--field-manager=helm", "--dry-run=server", "--validate=strict", "-f", "-")).
			To(ContainSubstring("networkpolicy.networking.k8s.io/extra"))
		Expect(manifests).To(ContainSubstring(`"system:serviceaccount:%s:guard"`, ns.Name))
		Expect(manifests).NotTo(ContainSubstring("sidecarguard-system"))

		pod := deploymentIn(manifests).Spec.Template
		Expect(pod.Labels).To(And(HaveKeyWithValue("team", "platform"), HaveKeyWithValue("sidecar.istio.io/inject", "false")))
		Expect(pod.Annotations).To(HaveKeyWithValue("note", `{{ .Values }}: "text" stays # text`))
		Expect(pod.Spec.Containers[0].Env).To(ContainElement(corev1.EnvVar{Name: "GOMEMLIMIT", Value: "1843MiB"}))
		Expect(pod.Spec.Containers[0].Args).To(ContainElement("--workload-metrics"))
	})

	It("makes a NetworkPolicy on request, which by default cuts the controller off from nothing", func(ctx context.Context) {
		policyIn := func(flags ...string) (policy networkingv1.NetworkPolicy) {
			GinkgoHelper()
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(
				objects(render(ctx, controllerChart, flags...))["NetworkPolicy/sidecarguard"].Object, &policy, true)).To(Succeed())
			return policy
		}
		on := func(port int32) OmegaMatcher {
			return HaveField("Ports", ConsistOf(HaveField("Port.IntVal", port)))
		}
		Expect(objects(render(ctx, controllerChart))).NotTo(HaveKey("NetworkPolicy/sidecarguard"))
		// As after `helm upgrade --reuse-values` from a release without the value.
		Expect(objects(render(ctx, controllerChart, "--set", "networkPolicy=null"))).NotTo(HaveKey("NetworkPolicy/sidecarguard"))
		plain, pods := policyIn("--set", "networkPolicy.enabled=true").Spec, deploymentIn(render(ctx, controllerChart)).Spec
		Expect(&plain.PodSelector).To(Equal(pods.Selector))
		Expect(plain.Egress).To(ConsistOf(BeZero()))
		ports := pods.Template.Spec.Containers[0].Ports
		Expect(plain.Ingress).To(And(ConsistOf(on(ports[0].ContainerPort), on(ports[1].ContainerPort)), HaveEach(HaveField("From", BeEmpty()))))

		narrow := policyIn("--values", "test/e2e/install/testdata/every-option.yaml").Spec
		Expect(narrow.Ingress).To(ConsistOf(And(on(8081), HaveField("From", BeEmpty())), And(on(9443), HaveField("From", HaveLen(1)))))
		Expect(narrow.Egress).To(ConsistOf(on(6443)))
	})

	It("points each alert at the user's copy of the runbooks, and changes nothing else", func(ctx context.Context) {
		const ours, theirs = "https://github.com/sidecarguard/sidecarguard/blob/main/docs/monitoring.md#", "https://wiki.example.com/view?page=guard&v=1"
		rules := func(flags ...string) string {
			return render(ctx, controllerChart, append(flags, "--set", "metrics.prometheusRule.enabled=true", "--show-only", "templates/prometheus/rule.yaml")...)
		}
		Expect(rules()).To(ContainSubstring(ours))
		Expect(rules("--set-literal", "metrics.prometheusRule.runbookURL="+theirs)).To(Equal(strings.ReplaceAll(rules(), ours, theirs+"#")))
	})

	It("makes pods that restricted Pod Security admits", func(ctx context.Context) {
		ns := env.Namespace(ctx, func(ns *corev1.Namespace) {
			ns.Labels = map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
		})
		Expect(env.DryRun(ctx, ns.Pod("plain"))).To(MatchError(ContainSubstring("violates PodSecurity")))
		template := deploymentIn(render(ctx, controllerChart, "--set", "serviceAccount.name=default,priorityClass.create=false,priorityClass.name=")).Spec.Template
		Expect(env.DryRun(ctx, &corev1.Pod{ObjectMeta: ns.Meta("controller"), Spec: template.Spec})).To(Succeed())
	})

	It("opts out of every preset's injector, in a namespace that opts in", func(ctx context.Context) {
		// scan exits with 1 where a pod asks and lacks its sidecar.
		scan := func(pod metav1.ObjectMeta, deployment map[string]string) (string, error) {
			owner := deploymentIn(render(ctx, controllerChart))
			owner.Namespace, owner.Annotations = "meshed", deployment
			pod.Namespace, pod.Name = "meshed", "controller"
			saved := shell.Must(os.ReadFile("testdata/opted-in-namespace.yaml"))
			for _, object := range []runtime.Object{owner, &corev1.Pod{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: pod, Spec: owner.Spec.Template.Spec,
			}} {
				saved = append(append(saved, "---\n"...), shell.Must(yaml.Marshal(object))...)
			}
			file := filepath.Join(GinkgoT().TempDir(), "saved.yaml")
			Expect(os.WriteFile(file, saved, 0o600)).To(Succeed())
			return sidecarguard(ctx, "scan", "--from", file)
		}
		deployment := deploymentIn(render(ctx, controllerChart))
		shell.Must(scan(deployment.Spec.Template.ObjectMeta, deployment.Annotations))

		found, err := scan(metav1.ObjectMeta{}, nil)
		Expect(err).To(MatchError(ContainSubstring("exit status 1")))
		for _, preset := range []string{"dynatrace", "istio", "jaeger", "kuma", "linkerd", "otel-instrumentation", "otel-sidecar"} {
			Expect(found).To(ContainSubstring(preset))
		}
	})
})

var _ = Describe("The presets' chart", func() {
	It("makes what `sidecarguard preset` prints", func(ctx context.Context) {
		Expect(objects(render(ctx, presetsChart))).To(BeEmpty())
		values := shell.Must(shell.Helm(ctx, env, "show", "values", presetsChart))
		var asShipped, changed []string
		var printed, printedChanged string
		for _, name := range presetNames() {
			Expect(values).To(ContainSubstring("  %s: {enabled: false}", name))
			asShipped = append(asShipped, "--set", "presets."+name+".enabled=true")
			printed += shell.Must(sidecarguard(ctx, "preset", name))
			if name == "eks-pod-identity" { // It has no Service, and takes no other action.
				continue
			}
			changed = append(changed, "--set-json",
				"presets."+name+`={"enabled":true,"action":"Audit","mode":"Auto","injectorNamespace":"there","injectorService":"that"}`)
			printedChanged += shell.Must(sidecarguard(ctx, "preset", name,
				"--action=Audit", "--mode=Auto", "--injector-namespace=there", "--injector-service=that"))
		}
		Expect(objects(render(ctx, presetsChart, asShipped...))).To(And(HaveLen(len(presetNames())), BeComparableTo(objects(printed))))
		Expect(objects(render(ctx, presetsChart, changed...))).To(BeComparableTo(objects(printedChanged)))
	})

	It("sets when a preset gives way, and what its injector depends on", func(ctx context.Context) {
		Expect(render(ctx, presetsChart, "--set", "presets.vault.enabled=true,presets.vault.giveWayAfter=0s,presets.vault.spec.injector.dependsOn[0].namespace=certs")).
			To(And(ContainSubstring("action: DenyOnceVerified\n    giveWayAfter: 0s\n"), ContainSubstring("dependsOn:\n    - namespace: certs\n"), ContainSubstring("vault-agent-injector-svc")))
	})

	It("turns on a preset's comparison, and replaces one of its lists", func(ctx context.Context) {
		made := objects(render(ctx, presetsChart, "--set-json", `presets.linkerd={"enabled":true,"spec":{"remediation":{"onOutdated":"Heal","compare":{"env":["MINE"]}}}}`))
		Expect(made["SidecarRequirement/linkerd"].Object["spec"]).To(HaveKeyWithValue("remediation", Equal(map[string]any{
			"mode": "Report", "onOutdated": "Heal",
			"compare": map[string]any{"env": []any{"MINE"}, "annotations": []any{"linkerd.io/trust-root-sha256"}},
		})))
	})

	It("adds the common windows to each requirement's own", func(ctx context.Context) {
		made := objects(render(ctx, presetsChart, "--set-json", `windows=[{"kind":"Deny","schedule":"0 0 20 12 *","duration":"336h"}]`,
			"--set-json", `presets.vault={"enabled":true,"spec":{"remediation":{"windows":[{"kind":"Allow","schedule":"0 22 * * *","duration":"8h"}]}}}`,
			"--set", "requirements.mine.requiredContainer.name=a"))
		haveWindows := func(windows ...any) OmegaMatcher {
			return HaveKeyWithValue("remediation", HaveKeyWithValue("windows", HaveExactElements(windows...)))
		}
		allow, deny := HaveKeyWithValue("kind", "Allow"), HaveKeyWithValue("kind", "Deny")
		Expect(made["SidecarRequirement/vault"].Object["spec"]).To(haveWindows(allow, deny))
		Expect(made["SidecarRequirement/mine"].Object["spec"]).To(haveWindows(deny))
	})

	It("merges a preset's spec, and keeps the user's own requirement as written", func(ctx context.Context) {
		made := objects(render(ctx, presetsChart, "--values", "test/e2e/install/testdata/requirements.yaml"))
		spec := func(name string) v1alpha1.SidecarRequirementSpec {
			var requirement v1alpha1.SidecarRequirement
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(made["SidecarRequirement/"+name].Object, &requirement)).To(Succeed())
			return requirement.Spec
		}
		Expect(spec("dapr").Annotation).To(Equal(&v1alpha1.AnnotationOptIn{Key: "dapr.io/enabled", Values: []string{"true", "yes"}}))
		Expect(spec("dapr").Remediation).To(Equal(v1alpha1.Remediation{
			Mode: v1alpha1.ModeEvict, MaxPodsPerMinute: 1000000,
			Compare: &v1alpha1.Compare{Env: []string{"DAPR_TRUST_ANCHORS", "DAPR_CONTROLPLANE_NAMESPACE", "DAPR_CONTROLPLANE_TRUST_DOMAIN"}},
		}))
		Expect(spec("123").When).To(Equal("object.metadata.?labels[?'a'].orValue('') != \"{{ .Values }}\"\n"))
	})
})

var _ = DescribeTable("Values that are refused, with their cause",
	func(ctx context.Context, chart, values, cause string) {
		Expect(shell.Helm(ctx, env, "template", chart, "--set", values)).Error().To(MatchError(ContainSubstring(cause)))
	},
	EntryDescription("%[2]s"),
	Entry(nil, controllerChart, "replicaCount=3", "'replicaCount' not allowed"),
	Entry(nil, controllerChart, "rbac.readonly=true", "'readonly' not allowed"),
	Entry(nil, controllerChart, "rbac.requirements=vault", "at '/rbac/requirements'"),
	Entry(nil, controllerChart, "rbac.requirements={*}", "at '/rbac/requirements/0'"),
	Entry(nil, controllerChart, "metrics.prometheusRule.runbookURL=wiki/page", "at '/metrics/prometheusRule/runbookURL'"),
	Entry(nil, controllerChart, "log.level=verbose", "at '/log/level'"),
	Entry(nil, controllerChart, "image.repository=example.com/guard:1", "at '/image/repository'"),
	Entry(nil, controllerChart, `serviceAccount.name=a"||true`, "at '/serviceAccount/name'"),
	Entry(nil, controllerChart, "excludeNamespaces={Kube System}", "at '/excludeNamespaces/0'"),
	Entry(nil, controllerChart, "podDisruptionBudget.maxUnavailable=0", "at '/podDisruptionBudget/maxUnavailable'"),
	Entry(nil, controllerChart, "metrics.enabled=false,metrics.serviceMonitor.enabled=true", "needs metrics.enabled"),
	Entry(nil, controllerChart, "metrics.enabled=false,metrics.workloads=true", "metrics.workloads needs metrics.enabled"),
	Entry(nil, presetsChart, "presets.valut.enabled=true", "no such preset; choose from azure-workload-identity, consul, dapr"),
	Entry(nil, presetsChart, "presets.eks-pod-identity.enabled=true,presets.eks-pod-identity.injectorNamespace=a", "names no Service to change"),
	Entry(nil, presetsChart, "presets.vault.action=deny", "at '/presets/vault/action'"),
	Entry(nil, presetsChart, "presets.vault.enabled=true,requirements.vault.requiredContainer.name=a", "has the name of an enabled preset"),
	Entry(nil, presetsChart, "requirements.mine.spec.when=true", "missing property 'requiredContainer'"),
)
