package scan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

type tree map[string]string

var presets = sync.OnceValue(func() *requirement.Set { return requirement.NewSet(cel.Scope{}) })

// scanTree gives the exit code that the command would, and all that it would print.
func scanTree(t *testing.T, saved tree, recursive bool, from ...string) (int, string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range saved {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if len(presets().Rules()) == 0 {
		if err := errors.Join(presets().AddPreset(t.Context(), "dapr"), presets().AddPreset(t.Context(), "istio")); err != nil {
			t.Fatal(err)
		}
	}
	set, err := files.OpenDump(t.Context(), from, recursive, nil)
	if err != nil {
		return 2, err.Error()
	}
	r, err := scanFiles(t.Context(), set, selection{}, presets().Rules(), terminal.NewProgress(io.Discard))
	if err != nil {
		return 2, err.Error()
	}
	r.origin.Options = Options{From: from, Requirements: &requirement.Source{}}
	var out strings.Builder
	p := terminal.NewPrinter(&out)
	r.Print(p, terminal.Commands{})
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	switch {
	case r.Violated():
		return 1, out.String()
	case r.Incomplete() != nil:
		return 2, out.String() + r.Incomplete().Error()
	}
	return 0, out.String()
}

const (
	plainNamespace  = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`
	meshedNamespace = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop","labels":{"istio-injection":"enabled"}}}`
)

func savedPod(name, uid, asksForDapr, container string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"shop","name":%q,"uid":%q,"annotations":{"dapr.io/enabled":%q}},`+
		`"spec":{"containers":[{"name":%q,"image":"a"}]},"status":{"phase":"Running"}}`, name, uid, asksForDapr, container)
}

func savedList(items ...string) string {
	return `{"apiVersion":"v1","items":[` + strings.Join(items, ",") + `],"kind":"List"}`
}

func expect(t *testing.T, code int, out string, wantCode int, want []string) {
	t.Helper()
	if code != wantCode {
		t.Errorf("exit %d, want %d:\n%s", code, wantCode, out)
	}
	for _, part := range want {
		if !strings.Contains(out, part) {
			t.Errorf("no %q in:\n%s", part, out)
		}
	}
}

func TestDumpsThatShareNames(t *testing.T) {
	good, bad := savedPod("db-0", "1", "true", "daprd"), savedPod("db-0", "2", "true", "app")
	east, west := savedPod("a", "1", "false", "app"), savedPod("b", "2", "false", "app")
	for name, c := range map[string]struct {
		saved tree
		code  int
		want  []string
	}{
		"a pod, violator last":  {tree{"east.json": plainNamespace + good, "west.json": plainNamespace + bad}, 1, []string{"1/2", "lacks daprd (in west.json)", "Pod shop/db-0 in west.json"}},
		"a pod, violator first": {tree{"east.json": plainNamespace + bad, "west.json": plainNamespace + good}, 1, []string{"1/2", "(in east.json)"}},
		"a pod, in one file":    {tree{"all.json": plainNamespace + good + bad}, 1, []string{"1/2"}},
		"pods without UIDs":     {tree{"a.json": plainNamespace + savedPod("a", "", "true", "daprd"), "b.json": savedPod("a", "", "true", "app")}, 1, []string{"1/2"}},
		"a finished pod first":  {tree{"a.json": plainNamespace + strings.Replace(bad, "Running", "Failed", 1), "b.json": bad}, 1, []string{"1/1"}},
		"two violators":         {tree{"a.json": plainNamespace + bad, "b.json": savedPod("db-0", "3", "true", "app")}, 1, []string{"2/2", "(in a.json, b.json)"}},
		"copies of both":        {tree{"a.json": plainNamespace + good + bad, "b.json": bad + good}, 1, []string{"1/2", "Skipped 2 objects that the files repeat"}},
		"true copies":           {tree{"a.json": plainNamespace + bad, "b.json": plainNamespace + bad}, 1, []string{"1/1", "lacks daprd\n", "Skipped 2 objects that the files repeat"}},

		"a Namespace per file": {tree{"east.json": east + plainNamespace, "west.json": west + meshedNamespace}, 1, []string{"pod/b", "(in west.json)", "missing from 1 workload"}},
		"a Namespace per List": {tree{"all.json": savedList(east, meshedNamespace) + savedList(west, plainNamespace)}, 1, []string{"pod/a", "missing from 1 workload"}},
		"a Namespace per folder": {tree{
			"east/ns.json": plainNamespace, "east/shop/pods.json": east, "west/cluster/ns.json": meshedNamespace, "west/shop/pods.json": west,
		}, 1, []string{"pod/b", "missing from 1 workload"}},
		"Namespaces equally near": {tree{"east-ns.json": plainNamespace, "west-ns.json": meshedNamespace, "west.json": west}, 2,
			[]string{"Namespace shop is saved twice and differs (east-ns.json: document 1, line 1; west-ns.json", "different Namespaces of one name"}},
		"equally near and equal": {tree{"east-ns.json": plainNamespace, "west-ns.json": plainNamespace, "west.json": west}, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			code, out := scanTree(t, c.saved, true, ".")
			expect(t, code, out, c.code, c.want)
		})
	}
}

func TestWhatLiesBesideThePodsInABundle(t *testing.T) {
	good := savedPod("web", "1", "true", "daprd")
	kindless := strings.Replace(good, `"apiVersion":"v1","kind":"Pod",`, "", 1)
	stored := strings.Replace(kindless, `"uid":"1"`, `"uid":"7","resourceVersion":"7"`, 1)
	const redacted = "- apiVersion: example.com/v1\n  kind: Volume\n  metadata:\n    address: ***HIDDEN***:9500\n"
	const foreign, unparsed = "not of any Kubernetes kind: other.json", "Skipped 1 file, not readable as YAML or JSON: other.json"
	for name, c := range map[string]struct {
		text string
		code int
		want string
	}{
		"an object":           {`{"members": [{"name": "one"}]}`, 0, "Skipped 1 value, " + foreign},
		"errors":              {`["forbidden", 7, [1]]`, 0, "Skipped 3 values, " + foreign},
		"other items":         {`{"items": [{"id": 1}], "total": 1}`, 0, foreign},
		"items in YAML":       {"items:\n- id: 1\n", 0, foreign},
		"API discovery":       {`[{"kind":"APIResourceList","groupVersion":"v1","resources":[{"kind":"Pod"}]}]`, 0, foreign},
		"crictl":              {`{"containers": [{"id": "a"}]}`, 0, foreign},
		"a Helm chart":        {"apiVersion: v2\nname: shop\n", 0, foreign},
		"a line of text":      {"no such command\n", 0, foreign},
		"broken JSON":         {`{"members": [`, 0, unparsed},
		"broken YAML":         {"a: b: c\n", 0, unparsed},
		"a redacted resource": {redacted, 0, unparsed},
		"one that a pod owns": {redacted + "    ownerReferences:\n    - kind: Pod\n      name: web\n", 0, unparsed},
		"redacted Services":   {"apiVersion: v1\nitems:\n- kind: Service\n  ip: ***HIDDEN***\nkind: List\n", 0, unparsed},
		"a redacted schema":   {redacted + "    containers:\n      type: array\n", 0, unparsed},
		"Events that are cut": {`{"kind":"EventList","apiVersion":"v1","items":[{"involvedObject":{"kind":"Pod","namespace":"a"`, 0, unparsed},
		"a huge value":        {`{"kind":"Metrics","data":"` + strings.Repeat("x", 9<<20) + `"}`, 0, unparsed},
		"a collector's pod":   {stored, 0, "Every workload that asks"},
		"one that violates":   {"[" + strings.Replace(stored, "daprd", "app", 1) + "]", 1, "lacks daprd"},
		"a violator after it": {`{"members": []}` + savedPod("db", "2", "true", "app"), 1, foreign},

		"a JSON List that is cut": {savedList(good)[:100], 2, "truncated"},
		"a YAML List that is cut": {"apiVersion: v1\nitems:\n- apiVersion: v1\n", 2, "truncated"},
		"a List without its kind": {`{"items":[` + good + `]}`, 2, "kind: missing"},
		"the same in YAML":        {"items:\n- " + good + "\n", 2, "kind: missing"},
		"pods without their kind": {`{"metadata":{},"items":[` + kindless + `]}`, 2, "kind: missing"},
		"an array of such":        {"[" + kindless + "]", 2, "kind: missing"},
		"a misspelt kind":         {strings.Replace(good, "Pod", "pod", 1), 2, "did you mean Pod"},
		"a Namespace, no version": {`{"kind":"Namespace","metadata":{"name":"a"}}`, 2, "apiVersion: missing"},
		"text in a PodList":       {`{"kind":"PodList","apiVersion":"v1","items":["a"]}`, 2, "expected a Kubernetes object"},
		"pods behind broken JSON": {"} {\n" + good, 2, "other.json"},
		"Services, and then cut":  {"apiVersion: v1\nitems:\n- kind: Service\n  ip: \"10.", 2, "truncated"},
		"the same, kind first":    {`{"kind":"List","apiVersion":"v1","items":[{"kind":"Service"},`, 2, "truncated"},
		"cut before its kind":     {`{"apiVersion":"v1","ki`, 2, "truncated"},
		"cut after its kind":      {`{"apiVersion":"v1","kind":"Pod",`, 2, "truncated"},
		"a redacted Namespace":    {"kind: Namespace\nmetadata:\n  name: ***HIDDEN***\n", 2, "not valid YAML"},
		"a pod after a huge one":  {`{"data":"` + strings.Repeat("x", 9<<20) + `"}` + good, 2, "limit of 8 MiB"},
		"what may be packed pods": {"\x1f\x8b\x08\x00", 2, "unpack it"},
	} {
		t.Run(name, func(t *testing.T) {
			code, out := scanTree(t, tree{"pods.json": plainNamespace + good, "other.json": c.text}, true, ".")
			expect(t, code, out, c.code, []string{c.want})
			// Whatever the file holds, it hides no violator in another.
			code, out = scanTree(t, tree{"pods.json": plainNamespace + savedPod("api", "3", "true", "app"), "other.json": c.text}, true, ".")
			expect(t, code, out, 1, []string{"pod/api"})
		})
	}
}

func TestAFaultInAFolderCostsOnlyTheObjectThatHasIt(t *testing.T) {
	bad := savedPod("web", "1", "true", "app")
	mistyped := strings.Replace(savedPod("db", "2", "true", "app"), `"true"`, "true", 1)
	for name, text := range map[string]string{
		"a field, in JSON":        savedList(mistyped, bad),
		"a field, in YAML":        "apiVersion: v1\nkind: List\nitems:\n- " + mistyped + "\n- " + bad + "\n",
		"a document":              "kind: Pod\nip: ***HIDDEN***\n---\n" + bad,
		"an item":                 savedList(`{"ip": ***HIDDEN***}`, bad),
		"a List without its kind": `{"apiVersion":"v1","items":[` + bad + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			code, out := scanTree(t, tree{"ns.json": plainNamespace, "pods.json": text}, false, ".")
			expect(t, code, out, 1, []string{"pod/web", "may matter: pods.json: document 1"})
			code, out = scanTree(t, tree{"ns.json": plainNamespace, "pods.json": text}, false, ".", "pods.json")
			expect(t, code, out, 2, []string{"pods.json: document 1"})
		})
	}
}

func TestABundleSaysWhatWasNotOpened(t *testing.T) {
	bad := savedPod("web", "1", "true", "app")
	const log = "==== START logs for container app of pod shop/web ====\nup\n==== END logs for container app of pod shop/web ====\n"
	saved := tree{"ns.json": plainNamespace, "info.txt": bad + "\n" + log + log, "shop/pods.json": bad, "etcd.json": "{}", "notes.txt": "kind regards"}
	for name, c := range map[string]struct {
		recursive bool
		from      []string
		code      int
		want      []string
	}{
		"with -R":              {true, []string{"."}, 1, []string{"Skipped 1 file, not named .yaml, .yml or .json: notes.txt.", "Skipped 2 container logs"}},
		"without -R":           {false, []string{"."}, 1, []string{"Skipped 1 subfolder, which -R would read: shop."}},
		"the text file named":  {false, []string{".", "info.txt"}, 1, []string{"Skipped 1 value", "Skipped 2 container logs"}},
		"a foreign file named": {true, []string{".", "etcd.json"}, 2, []string{"etcd.json: document 1", "kind: missing"}},
	} {
		t.Run(name, func(t *testing.T) {
			code, out := scanTree(t, saved, c.recursive, c.from...)
			expect(t, code, out, c.code, c.want)
		})
	}
}

func TestAFolderIsNotCleanWhileSavedOutputInItHasAViolator(t *testing.T) {
	good, bad := savedPod("api", "1", "true", "daprd"), savedPod("web", "2", "true", "app")
	for name, c := range map[string]struct {
		text string
		code int
	}{
		"cluster-info.txt": {"{\n \"kind\": \"NodeList\",\n \"apiVersion\": \"v1\",\n \"items\": []\n}\n" + bad, 1},
		"pods":             {"\ufeff# saved today\r\n---\r\napiVersion: v1\r\nkind: List\r\nitems:\r\n- " + bad + "\r\n", 1},
		"cut.out":          {bad[:len(bad)-20], 2},
		"audit.log":        {`{"kind":"Event","apiVersion":"audit.k8s.io/v1","requestObject":` + bad + "}", 0},
		"pods.json.bak":    {bad, 0},
	} {
		t.Run(name, func(t *testing.T) {
			code, out := scanTree(t, tree{"ns.json": plainNamespace, "good.json": good, name: c.text}, false, ".")
			expect(t, code, out, c.code, nil)
		})
	}
	code, out := scanTree(t, tree{"ns.json": plainNamespace, "shop/pods.json": bad}, false, ".")
	expect(t, code, out, 2, []string{"no live pod found", "Skipped 1 subfolder, which -R would read: shop."})
}
