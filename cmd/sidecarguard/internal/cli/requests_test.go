package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

const (
	ourGroup     = "/apis/sidecarguard.io/v1alpha1"
	requirements = ourGroup + "/sidecarrequirements"
)

// discoveryOf has a cluster's answers to discovery, by path.
var discoveryOf = map[string]string{
	"/api":    `{"versions": ["v1"]}`,
	"/api/v1": `{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod", "namespaced": true}]}`,
	"/apis":   `{"groups": [{"name": "argoproj.io", "versions": [{"groupVersion": "argoproj.io/v1", "version": "v1"}]}]}`,

	"/apis/argoproj.io/v1": `{"groupVersion": "argoproj.io/v1", "resources": [{"name": "rollouts", "singularName": "rollout", "kind": "Rollout", "namespaced": true}]}`,
	ourGroup:               `{"groupVersion": "sidecarguard.io/v1alpha1", "resources": [{"name": "sidecarrequirements", "kind": "SidecarRequirement"}]}`,
}

// runAgainst runs a command, and returns the paths that it asked for. The server gives each path
// the code that status returns; with 200, it is an empty cluster.
func runAgainst(ctx context.Context, t *testing.T, command string, status func(*http.Request) int) (paths []string, _ error) {
	t.Helper()
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		paths = append(paths, r.URL.Path)
		mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		code, body := status(r), discoveryOf[r.URL.Path]
		switch {
		case code != http.StatusOK:
			body = fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "message": "code %[1]d"}`, code)
		case body == "" && strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadataList"):
			body = `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"}`
		case body == "":
			body = "{}"
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	NewWithT(t).Expect(os.WriteFile(kubeconfig, nil, 0o600)).To(Succeed())
	root := NewRootCommand()
	root.SetOut(io.Discard)
	root.SetErr(io.Discard)
	root.SetArgs(append(strings.Fields(command), "--kubeconfig", kubeconfig, "--server", server.URL))
	err := root.ExecuteContext(ctx)
	server.Close()
	return paths, err
}

// failing gives these paths their codes, and any other 200.
func failing(codes map[string]int) func(*http.Request) int {
	return func(r *http.Request) int { return max(codes[r.URL.Path], http.StatusOK) }
}

func isDiscovery(path string) bool { return discoveryOf[path] != "" }

func TestKnownKindsNeedNoDiscovery(t *testing.T) {
	for _, command := range []string{"discover", "plan --preset dapr", "scan --preset dapr", "status -A"} {
		paths, err := runAgainst(t.Context(), t, command, failing(map[string]int{"/api": 403, "/apis": 403}))
		if len(paths) == 0 || slices.ContainsFunc(paths, isDiscovery) || strings.Contains(fmt.Sprint(err), "403") {
			t.Errorf("%s: asked for %v, and ended with %v", command, paths, err)
		}
	}
}

func TestAKindIsDiscoveredOnce(t *testing.T) {
	g := NewWithT(t)
	for command, object := range map[string]string{
		"explain pod/web -n shop":   "/api/v1/namespaces/shop/pods/web",
		"pause rollout/web -n shop": "/apis/argoproj.io/v1/namespaces/shop/rollouts/web",
	} {
		paths, _ := runAgainst(t.Context(), t, command, failing(map[string]int{object: 404}))
		g.Expect(paths).To(ContainElement(object))
		g.Expect(slices.DeleteFunc(paths, func(p string) bool { return !isDiscovery(p) })).To(ConsistOf("/api", "/apis", "/api/v1", "/apis/argoproj.io/v1"), command)
	}
}

func TestAMissingCRDIsToldEvenToATenant(t *testing.T) {
	for _, c := range []struct {
		list, discovery int
		want            string
	}{
		{404, 404, "not installed"},
		{403, 404, "not installed"},
		{403, 200, "code 403"},
		{403, 403, "code 403"},
	} {
		_, err := runAgainst(t.Context(), t, "doctor", failing(map[string]int{requirements: c.list, ourGroup: c.discovery}))
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(c.want)), "%+v", c)
	}
}

var clusterCommands = []string{
	"scan", "scan --installed", "plan", "discover", "status", "doctor",
	"explain pod/web", "explain pods.v1./web", "pause pod/web", "pause -n shop", "resume -n shop", "heal pod/web", "heal -n shop",
}

// Each request to a cluster that does not answer would cost a time-out.
func TestTheFirstRequestThatFailsEndsACommand(t *testing.T) {
	for _, command := range clusterCommands {
		paths, err := runAgainst(t.Context(), t, command, func(*http.Request) int { return http.StatusGatewayTimeout })
		if len(paths) != 1 || err == nil {
			t.Errorf("%s: asked for %v, and ended with %v", command, paths, err)
		}
	}
	paths, _ := runAgainst(t.Context(), t, "explain pod/web --preset dapr", failing(map[string]int{requirements: 504, "/api/v1/namespaces/default/pods/web": 504}))
	NewWithT(t).Expect(path.Base(paths[len(paths)-1])).To(Equal("web"))
	NewWithT(t).Expect(paths).NotTo(ContainElement(requirements))
}

func TestAnInterruptEndsTheRequestThatWaits(t *testing.T) {
	interruptAt := func(command string, isSilent func(path string) bool) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		_, _ = runAgainst(ctx, t, command, func(r *http.Request) int {
			if isSilent(r.URL.Path) {
				interrupt()
				select {
				case <-r.Context().Done():
				case <-time.After(20 * time.Second): // only so that a failing test ends
					t.Errorf("%s: still waits for %s", command, r.URL.Path)
				}
			}
			return http.StatusForbidden
		})
		NewWithT(t).Expect(ctx.Err()).To(HaveOccurred(), command)
	}
	for _, command := range append(clusterCommands, "pause") {
		interruptAt(command, func(string) bool { return true })
	}
	interruptAt("status", isDiscovery)
}
