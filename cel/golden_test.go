package cel_test

import (
	"flag"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

var update = flag.Bool("update", false, "rewrite testdata/policies from the presets")

// A changed byte has every cluster rewrite its policies on upgrade, so it should show in review.
var _ = It("generates the pinned policy and binding for each preset", func() {
	presets, err := filepath.Glob("../config/presets/*.yaml")
	Expect(err).NotTo(HaveOccurred())
	Expect(presets).NotTo(BeEmpty())
	for _, preset := range presets {
		got, golden := policyAndBinding(preset), filepath.Join("testdata", "policies", filepath.Base(preset))
		if *update {
			Expect(os.WriteFile(golden, []byte(got), 0o644)).To(Succeed())
		}
		want, err := os.ReadFile(golden)
		Expect(err).NotTo(HaveOccurred())
		Expect(got).To(Equal(string(want)), "%s differs. If that is meant, run: go test ./cel -update", golden)
	}
	Expect(filepath.Glob("testdata/policies/*")).To(HaveLen(len(presets)), "a pinned policy has no preset")
})

func policyAndBinding(preset string) string {
	GinkgoHelper()
	text, err := os.ReadFile(preset)
	Expect(err).NotTo(HaveOccurred())
	requirement := parse[v1alpha1.SidecarRequirement](string(text))
	rule, err := cel.Compile(requirement.Name, &requirement.Spec, scope)
	Expect(err).NotTo(HaveOccurred())

	policy, err := yaml.Marshal(rule.Policy(cel.NewExemptions(cel.ExemptedBy(requirement.Spec.Injector))))
	Expect(err).NotTo(HaveOccurred())
	binding, err := yaml.Marshal(rule.Binding())
	Expect(err).NotTo(HaveOccurred())
	return string(policy) + "---\n" + string(binding)
}
