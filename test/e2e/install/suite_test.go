// Package install_test checks what the charts and kustomizations put in a
// cluster, and what the controller's account can then do. The suites under
// test/release run the image itself.
package install_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

const (
	controllerChart = "charts/sidecarguard"
	presetsChart    = "charts/sidecarguard-presets"
)

var env = NewSuite(cluster.Options{})

func TestInstall(t *testing.T) { Run(t, "install") }

func render(ctx context.Context, chart string, flags ...string) string {
	GinkgoHelper()
	manifests, err := shell.Helm(ctx, env, append([]string{"template", "any-name", chart}, flags...)...)
	Expect(err).NotTo(HaveOccurred())
	return manifests
}

func sidecarguard(ctx context.Context, args ...string) (string, error) {
	GinkgoHelper()
	binary, err := binaries.Sidecarguard(ctx)
	Expect(err).NotTo(HaveOccurred())
	return shell.Output(shell.Command(ctx, env, binary, args...))
}

// objects parses a YAML stream of any kinds into "Kind/name" and its object.
func objects(stream string) map[string]*unstructured.Unstructured {
	GinkgoHelper()
	parsed := map[string]*unstructured.Unstructured{}
	reader := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(stream)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return parsed
		}
		Expect(err).NotTo(HaveOccurred())
		object := &unstructured.Unstructured{}
		Expect(yaml.UnmarshalStrict(document, &object.Object)).To(Succeed())
		if len(object.Object) > 0 {
			key := object.GetKind() + "/" + object.GetName()
			Expect(parsed).NotTo(HaveKey(key))
			parsed[key] = object
		}
	}
}

func clientOf(ctx context.Context, namespace, serviceAccount string) client.Client {
	GinkgoHelper()
	config := shell.Must(clientcmd.BuildConfigFromFlags("", shell.Must(env.APIServer.KubeconfigFor(ctx, namespace, serviceAccount))))
	config.QPS = -1
	return shell.Must(client.New(config, client.Options{Scheme: env.Client.Scheme(), FieldOwner: "sidecarguard"}))
}
