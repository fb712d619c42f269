package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestTheOneClientPrintsWarningsButThoseOfDryRuns(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost {
			w.Header().Set("Warning", `299 - "old image"`)
		}
		_, _ = fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Pod"}`)
	}))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, nil, 0o600)).To(Succeed())
	var stderr strings.Builder
	cmd := &cobra.Command{}
	flags := AddFlags(cmd, "")
	cmd.SetErr(&stderr)
	cmd.SetContext(t.Context())
	g.Expect(cmd.ParseFlags([]string{"--kubeconfig", kubeconfig, "--server", server.URL})).To(Succeed())
	c, err := flags.Connect()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(flags.Connect()).To(BeIdenticalTo(c))

	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
	g.Expect(c.Create(t.Context(), pod.DeepCopy(), client.DryRunAll)).To(Succeed())
	g.Expect(stderr.String()).To(BeEmpty())
	g.Expect(c.Create(t.Context(), pod)).To(Succeed())
	g.Expect(stderr.String()).To(Equal("warning: old image\n"))
}
