package cli_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/test/internal/command"
)

const scanOfTestdata = `NAMESPACE  WORKLOAD           REQUIREMENT  PODS  PROBLEM
meshed     statefulset/db     istio        1/1   lacks istio-proxy
shop       deployment/web     vault        1/2   lacks vault-agent, vault-agent-init
shop       deployment/traced  jaeger       -     template lacks jaeger-agent

REQUIREMENT  VIOLATING  COMPLIANT
istio        1          0
jaeger       1          0
vault        1          0
dapr         0          1

Scanned 4 pods and 1 Deployment against 14 requirements. A sidecar is missing from 3 workloads.
Not checked, since a pod's ServiceAccount is not in the files, or is saved twice and differs: eks-pod-identity.

Next, to guard istio, with warnings first:
  sidecarguard preset istio --action Warn | kubectl create -f -
`

var _ = DescribeTable("scan of a dump that leaves a requirement unchecked", func(ctx context.Context, podSpec string, code int, flags ...string) {
	dump := "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" +
		"{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {" + podSpec + "}}"
	Expect(offline.Reading(dump).Exits(ctx, code, append([]string{"scan", "--from", "-"}, flags...)...)).To(ContainSubstring("Not checked"))
},
	Entry("passes where nothing shows that the preset matters", "containers: [{name: app}]", 0),
	Entry("does not pass where a pod has EKS's token", "containers: [{name: app}], volumes: [{name: aws-iam-token}]", 2),
	Entry("does not pass where a pod has Jaeger's agent", "containers: [{name: app}, {name: jaeger-agent}]", 2),
	Entry("does not pass where the user chose EKS's preset", "containers: [{name: app}]", 2, "--preset", "dapr,eks-pod-identity"),
	Entry("does not pass where the user chose Jaeger's preset", "containers: [{name: app}]", 2, "--preset", "dapr,jaeger"),
)

var _ = Describe("scan --from", func() {
	const podsOnly = "testdata/dump.yaml"
	var pods, namespaces string
	BeforeEach(func() { pods, namespaces = testdata("dump.yaml"), testdata("namespaces.yaml") })

	It("gives one table, however the objects were saved", func(ctx context.Context) {
		podsJSON, err := yaml.YAMLToJSON([]byte(pods))
		Expect(err).NotTo(HaveOccurred())
		powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(pods+"---\n"+namespaces, "\n", "\r\n"))
		Expect(err).NotTo(HaveOccurred())

		Expect(offline.Exits(ctx, 1, "scan", "--from", "testdata")).To(Equal(scanOfTestdata))
		Expect(offline.Reading(namespaces).Exits(ctx, 1, "scan", "--from", podsOnly, "--from", "-")).To(Equal(scanOfTestdata))
		for _, text := range []string{namespaces + "---\n" + pods, string(podsJSON) + "\n---\n" + namespaces, powerShell} {
			Expect(offline.Reading(text).Exits(ctx, 1, "scan", "--from", "-")).To(Equal(scanOfTestdata))
		}
	})

	It("prints the documented JSON", func(ctx context.Context) {
		const counts = `"compliantWorkloads": 0, "violatingWorkloads": 1, "failedWorkloads": 0, "undeterminedWorkloads": 0, "violatingPods": 1`
		Expect(offline.Exits(ctx, 1, "scan", "--from", "testdata", "--preset", "vault", "-n", "shop", "-o", "json")).To(MatchJSON(`{
			"summary": {"scannedPods": 3, "scannedDeployments": 0, ` + counts + `},
			"requirements": [{"name": "vault", ` + counts + `}],
			"workloads": [{
				"namespace": "shop", "apiVersion": "apps/v1", "kind": "Deployment", "name": "web",
				"verdict": "violation", "pods": 2, "violatingPods": 1,
				"requirements": [{"name": "vault", "verdict": "violation", "missingContainers": ["vault-agent", "vault-agent-init"],
					"violatingPods": 1, "pods": ["web-5d8f7c9b4-bbbbb"]}]
			}],
			"unknownNamespaces": [], "excludedNamespaces": [], "notes": []}`))
	})

	It("exits with 0 where all that asks complies, or is excluded", func(ctx context.Context) {
		Expect(offline.Exits(ctx, 0, "scan", "--from", podsOnly, "--preset", "dapr")).To(ContainSubstring("Every workload that asks has its sidecar"))
		Expect(offline.Exits(ctx, 0, "scan", "--from", "testdata", "--exclude-namespaces", "shop,meshed")).To(ContainSubstring("Nothing asks"))
	})

	It("says which verdicts stay open without Namespace objects", func(ctx context.Context) {
		scan := command.ParseScan(offline.Exits(ctx, 2, "scan", "--from", podsOnly, "--preset", "istio,dapr", "-n", "meshed", "-o", "json"))
		Expect(scan.Verdicts()).To(Equal(map[string]string{"meshed StatefulSet/db istio": "undetermined"}))
		Expect(scan.UnknownNamespaces).To(ConsistOf("meshed"))

		asksItself := strings.Replace(pods, "name: db-0\n", "name: db-0\n    labels: {sidecar.istio.io/inject: \"true\"}\n", 1)
		Expect(offline.Reading(asksItself).Exits(ctx, 2, "scan", "--from", "-", "--preset", "istio")).To(And(
			haveRow("meshed", "statefulset/db", "istio", "-", "undetermined: lacks the sidecar, but its Namespace is unknown and may opt out"),
			contain("could not be read: meshed, shop", "kubectl get namespaces,")))
	})

	It("believes a ReplicaSet over its pods' hash", func(ctx context.Context) {
		orphan := "apiVersion: apps/v1\nkind: ReplicaSet\nmetadata: {name: web-5d8f7c9b4, namespace: shop}\n"
		Expect(offline.Reading(orphan).Exits(ctx, 1, "scan", "--from", "testdata", "--from", "-")).To(haveRow("shop", "replicaset/web-5d8f7c9b4", "vault", "1/1"))
	})

	It("counts an object once where files overlap", func(ctx context.Context) {
		Expect(offline.Reading(pods).Exits(ctx, 1, "scan", "--from", "testdata", "--from", "-")).To(And(
			haveRow("shop", "deployment/web", "vault", "1/2"), ContainSubstring("Skipped 6 objects that the files repeat")))
	})

	It("lists in JSON what it skipped in a bundle", func(ctx context.Context) {
		bundle := GinkgoT().TempDir()
		Expect(os.CopyFS(bundle, os.DirFS("testdata"))).To(Succeed())
		other := filepath.Join(bundle, "members.json")
		Expect(os.WriteFile(other, []byte(`{"members": []}`), 0o600)).To(Succeed())
		var scan map[string]json.RawMessage
		Expect(json.Unmarshal([]byte(offline.Exits(ctx, 1, "scan", "--from", bundle, "-o", "json")), &scan)).To(Succeed())
		Expect(scan["skipped"]).To(MatchJSON(`[{"path": "` + other + `", "reason": "not-kubernetes", "count": 1}]`))
	})

	It("goes on past a bundle's broken files, and passes only if they cannot matter", func(ctx context.Context) {
		bundle := GinkgoT().TempDir()
		Expect(os.CopyFS(bundle, os.DirFS("testdata"))).To(Succeed())
		save := func(name, text string) string {
			Expect(os.WriteFile(filepath.Join(bundle, name), []byte(text), 0o600)).To(Succeed())
			return filepath.Join(bundle, name)
		}
		scan := func(code int, preset string, more ...string) string {
			return offline.Exits(ctx, code, append([]string{"scan", "-R", "--from", bundle, "--preset", preset}, more...)...)
		}
		redacted := save("volumes.yaml", "- apiVersion: storage.example.com/v1\n  kind: Volume\n  spec:\n    address: ***HIDDEN***:9500\n")
		save("ping.yaml", "metadata: {namespace: shop, name: ping, resourceVersion: '7'}\nspec: {containers: [{name: collector}]}\nstatus: {phase: Succeeded}\n")
		Expect(scan(0, "dapr")).To(ContainSubstring("Skipped 1 file, not readable as YAML or JSON: " + redacted))
		Expect(scan(1, "vault")).To(haveRow("shop", "deployment/web", "vault", "1/2"))
		Expect(offline.Fails(ctx, "scan", "--from", bundle, "--from", redacted)).To(contain(redacted, "line 4", "not valid YAML"))

		for _, name := range []string{"a\x1b[2J", "b", "c", "d"} {
			save(name+".yaml", pods[:len(pods)/2])
		}
		Expect(os.Symlink("gone", filepath.Join(bundle, "e.json"))).To(Succeed())
		Expect(scan(2, "dapr")).To(And(contain(`may matter: `+bundle+`/a\x1b[2J.yaml: document 1`, "truncated", "2 more files"), Not(ContainSubstring("d.yaml"))))
		Expect(scan(1, "vault")).To(haveRow("shop", "deployment/web", "vault", "1/2"))
		Expect(jsonOf(scan(2, "dapr", "-o", "json"))).To(HaveKeyWithValue("skipped", ContainElement(And(
			HaveKeyWithValue("path", bundle+"/e.json"), HaveKeyWithValue("reason", "damaged"), HaveKeyWithValue("error", ContainSubstring("no such file"))))))
	})

	It("shows an expression that fails, and does not call that fine", func(ctx context.Context) {
		failing := requirementWith(`{when: "object.metadata.labels['absent'] == 'x'", requiredContainer: {name: proxy}}`)
		Expect(offline.Reading(failing).Exits(ctx, 2, "scan", "--from", "testdata", "-f", "-")).To(
			haveRow("meshed", "statefulset/db", "mine", "-", "evaluation failed: spec.when: no such key:"))
	})

	It("never calls nothing fine", func(ctx context.Context) {
		for _, text := range []string{"", "# none\n---\n", "apiVersion: v1\nitems: []\nkind: List\n", namespaces} {
			Expect(offline.Reading(text).Fails(ctx, "scan", "--from", "-")).To(ContainSubstring("standard input: no live pod found"))
		}
		Expect(offline.Fails(ctx, "scan", "--from", "testdata", "-n", "typo")).To(ContainSubstring("no live pod found in namespace typo"))
	})

	It("names the file, document and field of a fault", func(ctx context.Context) {
		const cut = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: cut\n  uid: a\n  resourceVersion: \"1\"\n  creationTimestamp: \"2026-01-01T00:00:00Z\"\n"
		for text, fault := range map[string]string{
			strings.Replace(pods, `inject: "true"`, "inject: true", 1):  "metadata.annotations[vault.hashicorp.com/agent-inject]: must be a string",
			strings.Replace(pods, "initContainers", "initContainer", 1): "spec.initContainer: unknown field; did you mean initContainers?",
			pods[:len(pods)/2]: "truncated",
			cut:                "spec.containers: missing",
			cut + "spec:\n  containers:\n  - image: a\n": "spec.containers[0].name: missing",
			cut + "spec:\n  containers:\n  - name: a\n":  "status.phase: missing",
		} {
			path := command.File(namespaces + "---\n" + text)
			Expect(offline.Fails(ctx, "scan", "--from", path)).To(contain(path+": document 3", fault))
		}
	})

	It("lets no control character through", func(ctx context.Context) {
		const controls = "[\x00-\x09\x0b-\x1f\x7f\u009b\u202e]"
		hostile := offline.Reading(strings.Replace(pods, "name: db\n", `name: "db\e[2J\r\u009b\u202e\x7f"`+"\n", 1) + "---\n" + namespaces)
		Expect(hostile.Exits(ctx, 1, "scan", "--from", "-")).To(And(ContainSubstring(`db\x1b[2J`), Not(MatchRegexp(controls))))
		asJSON := hostile.Exits(ctx, 1, "scan", "--from", "-", "-o", "json")
		Expect(asJSON).NotTo(MatchRegexp(controls))
		Expect(command.ParseScan(asJSON).Workloads[0].Name).To(Equal("db\x1b[2J\r\u009b\u202e\x7f"))
		Expect(offline.Reading("apiVersion: v1\nkind: Pod\n\"\\e[2J\": 1\n").Fails(ctx, "scan", "--from", "-")).To(
			And(ContainSubstring(`\x1b[2J: unknown field`), Not(MatchRegexp(controls))))
	})
})
