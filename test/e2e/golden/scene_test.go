package golden_test

import (
	"context"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// The annotations that ask the two injectors.
const meshKey, tracerKey = "mesh.example.com/inject", "tracer.example.com/inject"

// setScene leaves a cluster with the two requirements of installed.yaml. The injector of mesh works, but
// mesh only reports. That of tracer is down. So nothing is healed, and every violation stays.
func setScene(ctx context.Context, env *Env) {
	namespace := func(name, key string) *Namespace {
		ns := env.LastingNamespace(ctx, func(ns *corev1.Namespace) { ns.Name = name })
		ns.Key = key
		return ns
	}
	shop, calm, injectors := namespace("shop", meshKey), namespace("calm", meshKey), namespace("injectors", tracerKey)
	billing, emergency := namespace("billing", tracerKey), namespace("emergency", tracerKey)
	emergency.Label(ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	emergency.Annotate(ctx, v1alpha1.AnnotationDoNotHeal, "2999-01-01")
	start := func(name, key string, change func(*injector.Config)) *injector.Injector {
		config := injector.Config{Name: name, Annotation: key, Service: client.ObjectKey{Namespace: injectors.Name, Name: name}}
		change(&config)
		started, err := env.StartInjector(ctx, config)
		Expect(err).NotTo(HaveOccurred())
		return started
	}

	// These pods come before their injectors, and so lack their sidecars.
	held, misplaced := shop.Deployment("held", 1), shop.AskingDeployment("misplaced", 1)
	held.Annotations = map[string]string{v1alpha1.AnnotationDoNotHeal: "true"}
	env.Create(ctx, shop.Deployment("web", 2, withScratch), shop.StatefulSet("db", 2), shop.DaemonSet("agent"), shop.Job("migrate"),
		shop.ReplicaSet("legacy", 1), shop.Pod("bare"), shop.CronJob("nightly"), held, misplaced, shop.Budget("db", 2),
		shop.Deployment("excepted", 1), shop.Deployment("quiet", 1, NotAsking),
		billing.Deployment("ledger", 2), injectors.Deployment("store", 1), emergency.Deployment("spared", 1))
	for app, pods := range map[string]int{"web": 2, "db": 2, "agent": 3, "migrate": 1, "legacy": 1, "bare": 1, "held": 1, "misplaced": 1, "excepted": 1, "quiet": 1} {
		shop.AwaitPods(ctx, app, pods)
	}
	billing.AwaitPods(ctx, "ledger", 2)
	injectors.AwaitPods(ctx, "store", 1)
	emergency.AwaitPods(ctx, "spared", 1)

	start("mesh", meshKey, func(c *injector.Config) {
		c.Namespaces = []string{shop.Name, calm.Name}
		c.Refuse = func(o *injector.Object) string { return o.Annotations["mesh.example.com/refuse"] }
	})
	tracer := start("tracer", tracerKey, func(c *injector.Config) {
		c.Container, c.Namespaces = "tracer", []string{billing.Name, emergency.Name, injectors.Name, calm.Name}
	})
	env.Create(ctx, shop.Deployment("good", 2), calm.Deployment("good", 1), billing.Deployment("traced", 1))
	shop.AwaitPods(ctx, "good", 2)
	calm.AwaitPods(ctx, "good", 1)
	billing.AwaitPods(ctx, "traced", 1)
	Expect(tracer.SetMode(ctx, injector.Refusing)).To(Succeed())

	env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
	env.MustKubectl(ctx, "apply", "-f", "test/e2e/golden/testdata/input/installed.yaml")
	requirement := &v1alpha1.SidecarRequirement{}
	for _, requirement.Name = range []string{"mesh", "tracer"} {
		env.AwaitReady(ctx, requirement)
	}
	Eventually(ctx, func() error { return env.DryRun(ctx, billing.Replica()) }).Should(BeRefusedBy(requirement))
	env.Create(ctx, billing.Deployment("blocked", 1))
	Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.BlockedWorkloads", int32(1)))
}

func withScratch(pod *corev1.PodTemplateSpec) {
	pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}
