package verdict_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The schema refuses a placeholderImage",
	func(ctx context.Context, image, more, cause string) {
		requirement := fmt.Sprintf(`{"apiVersion": "sidecarguard.io/v1alpha1", "kind": "SidecarRequirement", "metadata": {"name": "mesh"},
			"spec": {"when": "true", "requiredContainer": {"name": "proxy", "placeholderImage": %q}%s}}`, image, more)
		_, err := env.KubectlWithInput(ctx, requirement, "create", "--dry-run=server", "-f", "-")
		Expect(err).To(MatchError(ContainSubstring(cause)))
	},
	Entry("that is empty", "", "", "placeholderImage in body should match"),
	Entry("with a line end", "auto\n", "", "placeholderImage in body should match"),
	Entry("that is too long", strings.Repeat("a", 256), "", "255"),
	Entry("beside inject", "auto", `, "inject": {"container": {"name": "proxy", "image": "proxy:1"}}`, "cannot fill in one that the pod declares"),
)
