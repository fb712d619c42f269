// Package cli_test checks each command's output and exit codes through the built binary.
package cli_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestCLI(t *testing.T) { fixture.Run(t, "cli") }

var (
	env = fixture.NewSuite(cluster.Options{Install: true}, func(_ context.Context, env *fixture.Env) {
		// kubectl's last resort is KUBERNETES_MASTER, or else localhost:8080. No run may come to it.
		lastResort := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			defer GinkgoRecover()
			Fail("a command without a cluster asked for " + r.URL.String())
		}))
		DeferCleanup(lastResort.Close)
		offline.Env = []string{"HOME=" + GinkgoT().TempDir(), "KUBERNETES_MASTER=" + lastResort.URL, "KUBECONFIG=" + command.File("")}
		admin = using(env.Kubeconfig)
	})

	// offline has no cluster, and admin the suite's.
	offline, admin command.Runner
)

func using(kubeconfig string) command.Runner {
	return command.Runner{Env: append(offline.Env[:2:2], "KUBECONFIG="+kubeconfig)}
}

// account is a ServiceAccount with only these rights: in its namespace or, with everywhere, in all.
func account(ctx context.Context, ns *fixture.Namespace, everywhere bool, rules ...rbacv1.PolicyRule) command.Runner {
	GinkgoHelper()
	env.CreateForSpec(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}, Rules: rules})
	return bound(ctx, ns, ns.Name, everywhere, rules[0])
}

// tenantOf has one of Kubernetes' own roles in a namespace, with what our install adds to that.
func tenantOf(ctx context.Context, ns *fixture.Namespace, role string) command.Runner {
	GinkgoHelper()
	return bound(ctx, ns, role, false, mayList("sidecarreports"))
}

const accountName = "user"

// bound is a ServiceAccount with a ClusterRole, once the awaited right is in force.
func bound(ctx context.Context, ns *fixture.Namespace, clusterRole string, everywhere bool, awaited rbacv1.PolicyRule) command.Runner {
	GinkgoHelper()
	const name = accountName
	env.Create(ctx, &corev1.ServiceAccount{ObjectMeta: ns.Meta(name)})
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole}
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: ns.Name, Name: name}}
	if everywhere {
		env.CreateForSpec(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}, RoleRef: role, Subjects: subjects})
	} else {
		env.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: ns.Meta(name), RoleRef: role, Subjects: subjects})
	}
	kubeconfig, err := env.APIServer.KubeconfigFor(ctx, ns.Name, name)
	Expect(err).NotTo(HaveOccurred())
	Eventually(ctx, func(ctx context.Context) (string, error) {
		return env.Kubectl(ctx, "auth", "can-i", awaited.Verbs[0], awaited.Resources[0], "-n", ns.Name, "--kubeconfig", kubeconfig)
	}).Should(ContainSubstring("yes"))
	return using(kubeconfig)
}

func mayList(resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{"*"}, Resources: resources}
}

func fileOf(requirement *v1alpha1.SidecarRequirement) string {
	GinkgoHelper()
	typed := requirement.DeepCopy()
	typed.APIVersion, typed.Kind = v1alpha1.GroupVersion.String(), "SidecarRequirement"
	data, err := yaml.Marshal(typed)
	Expect(err).NotTo(HaveOccurred())
	return command.File(string(data))
}

func jsonOf(stdout string) (object map[string]any) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(stdout), &object)).To(Succeed(), stdout)
	return object
}

func testdata(name string) string {
	GinkgoHelper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

// haveRow matches output with a line that begins with these cells.
func haveRow(cells ...string) types.GomegaMatcher {
	for i, cell := range cells {
		cells[i] = regexp.QuoteMeta(cell)
	}
	return MatchRegexp(`(?m)^ *` + strings.Join(cells, " +") + `( |$)`)
}

// contain matches text that has these parts, in this order.
func contain(parts ...string) types.GomegaMatcher {
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return MatchRegexp("(?s)" + strings.Join(parts, ".*"))
}
