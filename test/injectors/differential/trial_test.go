package differential_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// sample is one case, and what it met.
type sample struct {
	namespace *corev1.Namespace
	pod       *corev1.Pod
	// creator is empty for an administrator.
	creator  string
	down, up admission
}

// admission is the API server's answer to a dry run.
type admission struct {
	pod     *corev1.Pod
	refusal error
	// warning is the preset's.
	warning string
}

func (c *sample) String() string {
	return fmt.Sprintf("in an outage: %q\nwith the injector: %q\ncreator: %q\n%s---\n%s",
		c.down.warning, c.up.warning, c.creator, asYAML(c.namespace.ObjectMeta), asYAML(c.pod))
}

// trial is a preset in force, with random namespaces and an injector that is not yet at work.
type trial struct {
	subject
	*dice

	injector   *upstream.Injector
	namespaces []*corev1.Namespace
	clients    map[string]kubernetes.Interface
	heard      fixture.Warnings
}

func newTrial(ctx context.Context, s subject) *trial {
	injector, err := upstream.Install(ctx, env.Cluster, s.project)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) error {
		injector.Close()
		return injector.Unregister(ctx)
	})
	t := &trial{
		subject: s, injector: injector, clients: map[string]kubernetes.Interface{},
		dice: &dice{rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))},
	}
	t.createNamespaces(ctx)
	if !s.project.AsksByAccount {
		t.enforce(ctx)
	}
	return t
}

func (t *trial) createNamespaces(ctx context.Context) {
	var contents strings.Builder
	for n := range namespacesPerPreset {
		want := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", t.preset, n)}}
		contents.WriteString(t.namespace(t.dice, n, want))
		live := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: want.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, env.Client, live, func() error {
			live.Labels, live.Annotations = want.DeepCopy().Labels, want.DeepCopy().Annotations
			return nil
		})
		Expect(err).NotTo(HaveOccurred())
		t.namespaces = append(t.namespaces, want)
	}
	if contents.Len() > 0 {
		env.MustKubectl(ctx, "create", "--validate=false", "-f", command.File(contents.String()))
	}
}

// enforce has the preset warn, so that a dry run shows both its verdict and what was injected.
// Fail shows an error, which would pass for not requested. Without the default exclusions, the preset's own show.
func (t *trial) enforce(ctx context.Context) {
	var offline command.Runner
	requirement := offline.Exits(ctx, 0, "preset", t.preset, "--action", "Warn")
	policy := offline.Reading(requirement).Exits(ctx, 0, "render", "-f", "-", "--namespace", cluster.Namespace, "--exclude-namespaces=")
	file := command.File(strings.ReplaceAll(policy, "failurePolicy: Ignore", "failurePolicy: Fail"))
	env.MustKubectl(ctx, "create", "-f", file)
	DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "-f", file) })
	Eventually(ctx, func() string { return t.admit(ctx, &sample{pod: t.injector.Sample()}).warning }).ShouldNot(BeEmpty())
}

func (t *trial) samples(count int) []*sample {
	samples := make([]*sample, count)
	for n := range samples {
		namespace := pick(t.dice, t.namespaces...)
		c := &sample{namespace: namespace, pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, GenerateName: "web-"},
			Spec:       corev1.PodSpec{ServiceAccountName: "default", Containers: []corev1.Container{container("app")}, HostNetwork: t.oneIn(12)},
		}}
		if t.oneIn(3) {
			c.pod.GenerateName, c.pod.Name = "", "web-0"
		}
		if t.oneIn(10) {
			c.pod.Spec.AutomountServiceAccountToken = new(false)
		}
		t.pod(t.dice, c)
		samples[n] = c
	}
	return samples
}

func (t *trial) admit(ctx context.Context, c *sample) (a admission) {
	if t.clients[c.creator] == nil {
		config := rest.CopyConfig(env.Config)
		config.WarningHandler, config.Impersonate.UserName = &t.heard, c.creator
		t.clients[c.creator] = kubernetes.NewForConfigOrDie(config)
	}
	a.pod, a.refusal = t.clients[c.creator].CoreV1().Pods(c.pod.Namespace).Create(ctx, c.pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	// An injector that did not answer has not skipped or refused anything.
	Expect(fmt.Sprint(a.refusal)).NotTo(ContainSubstring("failed calling webhook"), c.String)
	for _, warning := range t.heard.Take() {
		if strings.Contains(warning, "'sidecarguard-"+t.preset+"'") {
			a.warning = warning
		}
	}
	return a
}

// dice makes the random choices.
type dice struct{ *rand.Rand }

func pick[T any](d *dice, from ...T) T { return from[d.IntN(len(from))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// sometimes sets a label or annotation to one of the values, one time in n.
func (d *dice) sometimes(n int, pairs *map[string]string, key string, values ...string) {
	if !d.oneIn(n) {
		return
	}
	if *pairs == nil {
		*pairs = map[string]string{}
	}
	(*pairs)[key] = pick(d, values...)
}

// place adds a container as a regular one, an init container or a native sidecar.
func (d *dice) place(pod *corev1.Pod, c corev1.Container) {
	if d.oneIn(2) {
		pod.Spec.Containers = append(pod.Spec.Containers, c)
		return
	}
	c.RestartPolicy = pick(d, nil, new(corev1.ContainerRestartPolicyAlways))
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
}

func container(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "example.com/" + name + ":1"}
}
