// Package argocd runs a real Argo CD against a local cluster, and reads it through its API, as its UI does.
package argocd

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

const api = "http://127.0.0.1:8080/api/v1/applications"

//go:embed setup.yaml
var setup string

// Prepare creates Argo CD's namespace, settings and kinds.
func Prepare(ctx context.Context, env *fixture.Env) {
	GinkgoHelper()
	shell.Must(env.KubectlWithInput(ctx, setup, "apply", "-f", "-"))
	Eventually(ctx, env.Kubectl).WithArguments("get", "applications,appprojects,applicationsets").ShouldNot(BeEmpty())
}

// Start runs Argo CD until the suite ends. Its API server creates the project "default".
func Start(ctx context.Context, env *fixture.Env) {
	GinkgoHelper()
	Expect(sandbox.Entered()).To(BeTrue(), "Argo CD listens on every address, so it may start only inside the sandbox")
	scratch := GinkgoT().TempDir()
	launch := func(name, program string, args ...string) *process.Process {
		p := shell.Must(process.Start(filepath.Join(env.Dir, name+".log"), append(env.Env(),
			"ARGOCD_BINARY_NAME="+name, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "TMPDIR="+scratch,
			"PATH="+filepath.Dir(shell.Tool(ctx, "helm"))+":/usr/local/bin:/usr/bin:/bin"), program, args...))
		DeferCleanup(p.Kill)
		return p
	}
	argocd, redis := shell.Tool(ctx, "argocd"), "--redis=127.0.0.1:6379"
	client := []string{redis, "--namespace=argocd", "--kubeconfig=" + env.Kubeconfig, "--repo-server=127.0.0.1:8081", "--repo-server-plaintext"}
	launch("redis", "redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", scratch)
	launch("argocd-repo-server", argocd, redis, "--disable-tls")
	server := launch("argocd-server", argocd, append(client, "--insecure", "--disable-auth")...)
	Expect(server.Await(ctx, func(ctx context.Context) error {
		_, err := get[struct{}](ctx, "")
		return err
	})).To(Succeed())
	launch("argocd-application-controller", argocd, client...)
}

// Health is Argo CD's verdict on a resource or an Application.
type Health struct{ Status, Message string }

// Application is the status of one.
type Application struct {
	Sync struct{ Status, Revision string }
	// Health leaves out resources that are only children.
	Health         Health
	OperationState struct{ Phase, Message, StartedAt string }
	Conditions     []struct{ Type, Message string }
	Resources      []struct{ Name, Status string }
}

// Ref names a resource.
type Ref struct{ Kind, Name string }

// Node is a resource in an Application's tree.
type Node struct {
	Ref
	ParentRefs []Ref
	Health     Health
}

// Refreshed returns a function for Eventually that presses Refresh and reads an Application.
func Refreshed(application string) func(context.Context) (Application, error) {
	return func(ctx context.Context) (Application, error) {
		answer, err := get[struct{ Status Application }](ctx, "/"+application+"?refresh=normal")
		return answer.Status, err
	}
}

// Tree returns a function for Eventually that reads an Application's resources by "Kind/name", without a refresh.
func Tree(application string) func(context.Context) (map[string]Node, error) {
	return func(ctx context.Context) (map[string]Node, error) {
		answer, err := get[struct{ Nodes []Node }](ctx, "/"+application+"/resource-tree")
		nodes := map[string]Node{}
		for _, node := range answer.Nodes {
			nodes[node.Kind+"/"+node.Name] = node
		}
		return nodes, err
	}
}

func get[T any](ctx context.Context, path string) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, api+path, http.NoBody)
	if err != nil {
		return answer, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer, err
	}
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("GET %s: %s: %s", request.URL, response.Status, body)
	}
	return answer, json.Unmarshal(body, &answer)
}
