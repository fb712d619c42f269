// Package differential_test sends random pods to the injectors' own code and to
// their presets, through one API server. -ginkgo.seed repeats a run.
package differential_test

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
)

const (
	podsPerPreset       = 2000
	namespacesPerPreset = 60
)

var env = fixture.NewSuite(cluster.Options{
	NoKubelet: true, NoControllerManager: true, NoAudit: true,
	APIServerFlags: []string{upstream.APIServerFlag, "--disable-admission-plugins=ServiceAccount"},
}, func(ctx context.Context, env *fixture.Env) {
	env.MustKubectl(ctx, "create", "clusterrole", "create-pods", "--verb=create", "--resource=pods")
	env.MustKubectl(ctx, "create", "clusterrolebinding", "create-pods", "--clusterrole=create-pods", "--group=system:authenticated")
})

func TestDifferential(t *testing.T) {
	sandbox.Enter(t)
	fixture.Run(t, "differential")
}

// subject is a preset, and how to make cases for it.
type subject struct {
	preset  string
	project *upstream.Project
	// adds lists the containers or volumes that the preset is about. A last * makes a prefix.
	adds []string
	// namespace fills in the nth namespace, and returns the manifests of what it holds.
	namespace func(d *dice, n int, namespace *corev1.Namespace) string
	// pod fills in a case that has its namespace and one container.
	pod func(d *dice, c *sample)
	// unknowable lists why a healthy injector may skip a violator.
	unknowable []unknowable
}

// unknowable is a cause that no requirement can see.
type unknowable struct {
	// page is how the preset's comments tell of it, within one line.
	page    string
	applies func(*sample) bool
}

var _ = Describe("2,000 random pods", func() {
	for _, s := range []subject{dapr, istio, otelSidecar, otelInstrumentation, eks, azure} {
		It("violate "+s.preset+" in an outage exactly where its injector would have served them", func(ctx context.Context) {
			t := newTrial(ctx, s)
			samples := t.samples(podsPerPreset)

			By("without the injector")
			for _, c := range samples {
				c.down = t.admit(ctx, c)
				Expect(c.down.refusal).NotTo(HaveOccurred(), c.String)
			}
			By("with it")
			Expect(t.injector.Start(ctx)).To(Succeed())
			Expect(t.injector.Register(ctx)).To(Succeed())
			for _, c := range samples {
				c.up = t.admit(ctx, c)
			}
			if s.project.AsksByAccount {
				t.scan(ctx, samples, func(c *sample) *admission { return &c.down })
				t.scan(ctx, samples, func(c *sample) *admission { return &c.up })
			}
			s.check(ctx, samples)
		})
	}
})

func (s subject) check(ctx context.Context, samples []*sample) {
	counts := map[string]int{}
	var disagreements []string
	for _, c := range samples {
		outcome, agrees := s.judge(c)
		counts[outcome]++
		if !agrees && counts[outcome] <= 3 {
			disagreements = append(disagreements, outcome+"\n"+c.String())
		}
	}
	AddReportEntry(s.preset, counts)
	if len(disagreements) > 0 {
		Fail(fmt.Sprintf("with -ginkgo.seed=%d: %v\n\n%s", GinkgoRandomSeed(), counts, strings.Join(disagreements, "\n")))
	}

	Expect(counts[served]).To(BeNumerically(">", len(samples)/12), "too few pods were served to show agreement")
	Expect(counts[skipped]).To(BeNumerically(">", len(samples)/12), "too few pods were skipped to show agreement")
	printed := command.Runner{}.Exits(ctx, 0, "preset", s.preset)
	for _, u := range s.unknowable {
		Expect(printed).To(ContainSubstring(u.page), "the preset does not tell of a disagreement")
		Expect(counts[u.page]).To(BeNumerically(">", 0), "nothing disagrees for the cause %q", u.page)
	}
}

const served, skipped, refused = "served", "skipped", "refused by the injector"

func (s subject) judge(c *sample) (outcome string, agrees bool) {
	if c.up.refusal != nil {
		return refused, true // It gets no pod either way.
	}
	for _, warning := range []string{c.down.warning, c.up.warning} {
		if warning != "" && !strings.Contains(warning, "lacks container") && !strings.Contains(warning, "lacks volume") {
			return "the policy failed", false
		}
	}
	has := runs
	if s.project.AddsNoContainer {
		has = hasVolume
	}
	gained := slices.DeleteFunc(slices.Clone(s.adds), func(name string) bool { return has(c.pod, name) || !has(c.up.pod, name) })
	for _, name := range gained {
		if !strings.Contains(c.down.warning, `"`+name+`"`) {
			return "served, yet not found lacking " + name + " in an outage", false
		}
	}
	switch {
	case len(gained) > 0 && c.up.warning == "":
		return served, true
	case c.down.warning == "" && c.up.warning == "":
		return skipped, true
	}
	for _, u := range s.unknowable {
		if u.applies(c) {
			return u.page, true
		}
	}
	return "skipped, yet a violation", false
}

// runs tells whether a pod has a container of that name that could start.
func runs(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), func(c corev1.Container) bool {
		return c.Name == name && c.Image != "auto"
	})
}

func hasVolume(pod *corev1.Pod, pattern string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		matched, _ := path.Match(pattern, v.Name)
		return matched
	})
}

func asYAML[T any](value T) string {
	text, err := yaml.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}
