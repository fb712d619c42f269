package kube

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
)

func TestServerTimeIsNotThisMachines(t *testing.T) {
	g, date := NewWithT(t), time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", date.Format(http.TimeFormat))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	kubeconfig, cmd := filepath.Join(t.TempDir(), "kubeconfig"), &cobra.Command{}
	g.Expect(os.WriteFile(kubeconfig, nil, 0o600)).To(Succeed())
	cmd.SetContext(t.Context())
	flags := AddFlags(cmd, "")
	g.Expect(cmd.ParseFlags([]string{"--kubeconfig", kubeconfig, "--server", server.URL})).To(Succeed())
	g.Expect(flags.ServerTime(t.Context())).To(BeTemporally("==", date))
}
