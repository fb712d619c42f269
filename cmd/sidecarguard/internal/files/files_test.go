package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	podA = `apiVersion: v1
kind: Pod
metadata:
  name: a
  annotations:
    note: "é, it's [not] {a} # comment"
spec:
  containers:
  - name: app
`
	namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"
	podAJSON  = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","annotations":{"note":"é, it's [not] {a} # comment"}},"spec":{"containers":[{"name":"app"}]}}`
	nsJSON    = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`
	clean     = podA + "---\n" + namespace
)

// cutLimits send even the smallest List down the path of a long one.
var cutLimits = func() limits { l := defaultLimits; l.whole = 0; return l }()

func dashed(indent string, documents ...string) string {
	var out strings.Builder
	for _, document := range documents {
		out.WriteString(indent + "- " + strings.ReplaceAll(strings.TrimSuffix(document, "\n"), "\n", "\n  "+indent) + "\n")
	}
	return out.String()
}

func kubectlList(documents ...string) string {
	return "apiVersion: v1\nitems:\n" + dashed("", documents...) + "kind: List\nmetadata:\n  resourceVersion: \"\"\n"
}

func logOf(container, text string) string {
	return fmt.Sprintf("==== START logs for container %s of pod shop/a ====\n%s==== END logs for container %[1]s of pod shop/a ====\n", container, text)
}

// noisyLog has what would end or break a document anywhere else.
var noisyLog = "---\n\x00\xff {[\"\r" + podAJSON + "\n" + logOf("other", "") + "}\n"

func encoded(e encoding.Encoding, text string) string {
	out, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return out
}

// visitAll takes both passes over a text.
func visitAll(text string, l limits, kind string, wrap func(io.Reader) io.Reader, visit func(*Object) error) error {
	return visitFile(&file{name: "f"}, text, l, kind, wrap, visit)
}

func visitFile(f *file, text string, l limits, kind string, wrap func(io.Reader) io.Reader, visit func(*Object) error) error {
	if err := f.index(context.Background(), wrap(strings.NewReader(text)), l); err != nil {
		return err
	}
	return f.each(context.Background(), wrap(strings.NewReader(text)), l, kind, visit)
}

func asIs(r io.Reader) io.Reader { return r }

// decodeAll gives each object as its kind and what it decodes to.
func decodeAll(text string, l limits, kind string, wrap func(io.Reader) io.Reader) ([]string, error) {
	var found []string
	err := visitAll(text, l, kind, wrap, func(o *Object) error {
		var pod corev1.Pod
		if err := o.Decode(&pod); err != nil {
			return err
		}
		pod.APIVersion, pod.Kind = o.APIVersion, o.Kind
		data, err := json.Marshal(pod)
		found = append(found, string(data))
		return err
	})
	return found, err
}

var forms = func() map[string]string {
	list := kubectlList(podA, namespace)
	jsonList := `{"apiVersion":"v1","items":[` + podAJSON + "," + nsJSON + `],"kind":"List"}`
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(jsonList), "", "    "); err != nil {
		panic(err)
	}
	crlf := strings.ReplaceAll(list, "\n", "\r\n")
	untyped := func(document string) string { return strings.SplitN(document, "\n", 3)[2] }
	const other = "apiVersion: example.com/v1\nitems:\n- just text\n- kind: Pod\nkind: Menu\n"
	return map[string]string{
		"kubectl's List":            list,
		"indented List":             "kind: List\napiVersion: v1\n\"items\":  # all\n\n# first\n" + dashed("    ", podA) + "# second\n\n" + dashed("    ", namespace),
		"indented as a whole":       "  " + strings.ReplaceAll(list, "\n", "\n  "),
		"List in a List":            kubectlList(kubectlList(kubectlList(kubectlList(podA))), namespace),
		"typed lists":               "apiVersion: v1\nitems:\n" + dashed("", untyped(podA)) + "kind: PodList\n---\napiVersion: v1\nitems:\n" + dashed("", untyped(namespace)) + "kind: NamespaceList\n",
		"bare sequence":             dashed("", podA, namespace),
		"comments and empties":      "# top\n%YAML 1.2\n---\n---\n# nothing\n--- # here\n" + podA + "...\n---\nnull\n---\n\n" + namespace + "---",
		"other kinds":               other + "---\n" + kubectlList(podA, other, "apiVersion: batch.volcano.sh/v1\nkind: Job\n", namespace),
		"no last line end":          strings.TrimSuffix(clean, "\n"),
		"CRLF":                      crlf,
		"CR":                        strings.ReplaceAll(list, "\n", "\r"),
		"byte-order marks":          "\ufeff" + podA + "\ufeff---\n" + namespace,
		"PowerShell":                encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), crlf),
		"UTF-16BE JSON":             encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), indented.String()),
		"JSON List":                 jsonList,
		"indented JSON List":        indented.String(),
		"cluster-info dump":         podAJSON + "\n" + logOf("a", "") + logOf("b", noisyLog) + nsJSON + "\n" + logOf("c", "no line end"),
		"cluster-info dump -o yaml": podA + logOf("a", noisyLog) + "---\n" + namespace,
		"cluster-info dump, CRLF":   strings.ReplaceAll(podAJSON+"\n"+logOf("a", "up\n")+nsJSON, "\n", "\r\n"),
		"JSON lines":                podAJSON + "\n" + nsJSON + "\n",
		"JSON back to back":         podAJSON + nsJSON,
		"JSON array":                "[" + podAJSON + ",\n" + nsJSON + "]",
		"JSON as YAML documents":    "--- " + podAJSON + " # a\n---\n" + nsJSON,
		"KYAML": `---
{
  apiVersion: "v1", # it's [
  items: [{
    apiVersion: "v1", kind: "Pod",
    metadata: {name: a, annotations: {note: 'é, it''s [not] {a} # comment'}},
    spec: {containers: [{name: "app",}]},
  }, # }
  {apiVersion: v1, kind: Namespace, metadata: {name: shop}},
  ],
  kind: "List",
}`,
		"anchors across items in braces": `{apiVersion: &v v1, kind: List, items: [` + strings.ReplaceAll(podAJSON+","+nsJSON, `"v1"`, " *v ") + "]}",
		"anchors across an array":        "[" + strings.Replace(podAJSON, `"v1"`, " &v v1", 1) + "," + strings.Replace(nsJSON, `"v1"`, " *v ", 1) + "]",
		"anchors across items": `apiVersion: &v v1
items:
- {apiVersion: *v, kind: ConfigMap, metadata: &meta {name: other}, data: {k: &kind Namespace}}
` + dashed("", strings.Replace(podA, "  name: a\n", "  <<: *meta\n  name: a\n", 1)) + `- apiVersion: *v
  kind: *kind
  metadata: {<<: [{name: shop}, *meta]}
kind: List
metadata: *meta
`,
	}
}()

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	want, err := decodeAll(clean, defaultLimits, "", asIs)
	if err != nil || len(want) != 2 || !strings.Contains(want[0], "é, it's [not] {a} # comment") {
		t.Fatalf("the clean file gave %q, %v", want, err)
	}
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			for _, l := range []limits{defaultLimits, cutLimits} {
				for kind, want := range map[string][]string{"": want, "Namespace": want[1:]} {
					got, err := decodeAll(text, l, kind, iotest.OneByteReader)
					if diff := cmp.Diff(want, got); err != nil || diff != "" {
						t.Errorf("whole=%d kind=%q: %v\n%s", l.whole, kind, err, diff)
					}
				}
			}
		})
	}
}

func TestValuesReadAsInKubectl(t *testing.T) {
	for _, value := range []string{
		"yes", "No", "on", "y", `"yes"`, "!!str yes", "True", "~", "", "010", "0x1F", "1_000", "1e3", "1.50", "+1", "12:30", "10.0.0.1",
		"2026-01-02", "2026-01-02T03:04:05Z", "!!binary aGk=", "|\n  a\n  --- b\n", ">-\n  a\n  b", `"\e[2J\u009b\"\\"`, "<<", "=",
		"{<<: {a: 1, b: 1}, a: 2}", "{a: 2, <<: {a: 1}}", "{on: 1, 0x10: 2}", `{on: 1, "on": 2}`, "{<<: {1: a, on: b}, 0x1: c, true: d}", "[{1: a}, {'1': {1: b}}]",
		"|+\n  a\n\n", "//a", "{<<: [{a: 1}, {a: 2, b: 2}]}", strings.Repeat("x", 3*bufferSize),
	} {
		text := namespace + "value: " + value + "\n"
		var got, want map[string]any
		err := visitAll(text, defaultLimits, "", asIs, func(o *Object) error { return json.Unmarshal(o.JSON, &got) })
		err = errors.Join(err, yaml.Unmarshal([]byte(text), &want))
		if err != nil || !cmp.Equal(got, want) {
			t.Errorf("%.40q: got %.40v, want %.40v: %v", value, got["value"], want["value"], err)
		}
	}
}

func TestOrdinaryKeysAreParsedOnce(t *testing.T) {
	p := piece{text: []byte(podA + `x:
  .: {}
  k:{"port":80}: {}
  f:1: {}
  3scale.net/on: true
  applied: '{"1":"a","true":1}'
  port: "80"
`)}
	if _, ok := p.convertPlain(); !ok {
		t.Error("the piece was left to the slow path")
	}
}

func TestErrorsNameTheirPlace(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(podA, old, replacement, 1) }
	stored := edit("  name: a\n", "  name: a\n  resourceVersion: \"7\"\n")
	list := kubectlList(namespace, podA)
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	laughs, merges := []byte("a0: &a0 [x, x]\n"), []byte("m0: &m0 {}\n")
	for i := range 60 {
		laughs = fmt.Appendf(laughs, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		merges = fmt.Appendf(merges, "m%d: &m%[1]d {<<: [*m%d, *m%[2]d]}\n", i+1, i)
	}
	for name, c := range map[string][]string{
		"misspelt field":            {namespace + "---\n" + edit("annotations", "anotations"), "f: document 2, line 6 (Pod a): metadata.anotations: unknown field; did you mean annotations?"},
		"misspelt in a stored one":  {stored + "  initcontainers: []\n", "spec.initcontainers: unknown field; did you mean initContainers?"},
		"misplaced in a stored one": {stored + "  labels: {}\n", "spec.labels: unknown field"},
		"invented field":            {podA + "  sidecars: []\n", "spec.sidecars: unknown field"},
		"unquoted true":             {kubectlList(namespace, edit("note:", "ask: true\n    note:")), "document 1, item 2", "metadata.annotations[ask]: must be a string, but reads as the boolean true: put it in quotes"},
		"unquoted yes":              {edit("name: app", "name: yes"), "spec.containers[0].name: must be a string"},
		"quoted boolean":            {podA + "  hostNetwork: \"true\"\n", "spec.hostNetwork: must be true or false"},
		"bad quantity":              {podA + "    resources: {limits: {cpu: lots}}\n", "spec.containers[0].resources.limits[cpu]"},
		"misspelt kind":             {edit("Pod", "pod"), "did you mean Pod"},
		"wrong apiVersion":          {edit("v1", "apps/v1"), `apiVersion: "apps/v1" is not served for a Pod: write v1`},
		"kind with a space":         {edit("Pod", `" Pod "`), "not the name of a kind"},
		"full-width apiVersion":     {edit("v1", "ｖ1."), "not of the form"},
		"invented kind of ours":     {"apiVersion: sidecarguard.io/v1alpha1\nkind: SidecarPolicy\n", "write SidecarRequirement"},
		"Markdown fence":            {"```yaml\n" + podA + "```\n", "Markdown fence"},
		"no-break space":            {edit("kind: ", "kind:\u00a0"), "no-break space"},
		"tabs":                      {edit("  name", "\tname"), "spaces, not tabs"},
		"comment in JSON":           {"{\n// saved\n" + podAJSON[1:], "JSON cannot have comments"},
		"comment above JSON":        {"// saved\n{\n \"kind\": \"Pod\"\n}\n", "JSON cannot have comments"},
		"misspelt items":            {strings.Replace(list, "items", "itmes", 1), "items: missing"},
		"List cut in an item":       {list[:len(list)-70], "document 1", "truncated"},
		"List cut in its kind":      {"apiVersion: v1\nitems:\n" + dashed("", podA) + "kind: Li", "truncated"},
		"cut in a string":           {strings.Split(podA, "[not]")[0], "line 6", "truncated"},
		"JSON cut":                  {`{"items":[` + nsJSON + ",\n" + podAJSON[:50], "document 1, item 2, line 2", "truncated"},
		"UTF-16 cut":                {encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), podA) + "a", "line 10", "truncated"},
		"UTF-16 without a mark":     {encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), list), "UTF-16 without a byte-order mark", "save as UTF-8"},
		"UTF-32LE":                  {encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), list), "UTF-32", "save as UTF-8"},
		"UTF-32BE":                  {encoded(utf32.UTF32(utf32.BigEndian, utf32.UseBOM), list), "UTF-32", "save as UTF-8"},
		"cut in a log":              {podAJSON + "\n" + logOf("a", noisyLog)[:100], "no END line", "truncated"},
		"one page":                  {strings.Replace(list, `resourceVersion: ""`, "continue: abc", 1), "only one page"},
		"joined without ---":        {podA + namespace, "is given twice; if two files were joined"},
		"Lists joined without ---":  {list + list, "is given twice; if two files were joined"},
		"JSON key twice":            {strings.Replace(podAJSON, `"spec"`, `"spec":{},"spec"`, 1), `duplicate field "spec"`},
		"syntax in an item":         {strings.Replace(list, "name: app", "name: a: b", 1), "line 15", "not valid YAML"},
		"syntax after the items":    {list + "a: b: c\n", "line 19", "not valid YAML"},
		"unknown alias":             {kubectlList(namespace, edit("name: a", "name: *a")), "line 10", "unknown anchor"},
		"template":                  {edit("name: a", "name: {{ .Name }}"), "line 4", "render it first"},
		"a table":                   {"NAME  READY\nweb   1/1\n", "expected a Kubernetes object", "-o yaml"},
		"text after JSON":           {podAJSON + "\nerror: lost", "line 2", "after the bracket"},
		"Latin-1":                   {edit("é", "\xe9"), "line 6", "not UTF-8"},
		"gzip":                      {"\x1f\x8b\x08\x00", "compressed"},
		"binary":                    {"\x00\x00\x00\x00\x00", "zero byte"},
		"large object":              {podA + "x: " + strings.Repeat("x", 8<<20), "limit of 8 MiB"},
		"large JSON item":           {`{"items":["` + strings.Repeat("x", 8<<20), "item 1", "limit of 8 MiB"},
		"deep JSON":                 {nested(20000), "limit of 10000 levels"},
		"deep YAML":                 {"a:\n" + strings.Repeat("- ", 6000) + nested(6000), "limit of 10000 levels"},
		"very deep YAML":            {"a: " + strings.Repeat("[", 20000), "limit of 10000 levels"},
		"alias of itself":           {"a: &a [*a]\n", "line 1", "alias of itself"},
		"merge of itself":           {"a: &a {<<: *a}\n", "line 1", "alias of itself"},
		"long text, often":          {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 200) + "]\n", "aliases expand beyond the limit of 16 MiB"},
		"aliases after ?":           {"a: [?&a " + strings.Repeat("x", 1000) + strings.Repeat(",?*a", 1000) + "]\n", "100 times its size"},
		"many values":               {"a: &a [" + strings.Repeat("x,", 1000) + "]\nb: [" + strings.Repeat("*a,", 1000) + "]\n#" + strings.Repeat("x", 100_000), "that kubectl allows"},
		"merge of text":             {edit("  name: a\n", "  <<: defaults\n"), "line 4", "<< takes a mapping"},
		"key twice beside a merge":  {edit("  name: a\n", "  <<: {name: b}\n  name: a\n  name: c\n"), "line 6", `"name" is given twice`},
		"number and its text":       {edit("    note:", "    1: a\n    \"1\": b\n    note:"), "line 7", `"1" is given twice`},
		"boolean and its text":      {podA + "x:\n  \"true\": a\n  on: b\n", "line 12", `"true" is given twice`},
		"one number in two ways":    {podA + "x: {0x10: a, 16.0: b}\n", "line 10", `"16" is given twice`},
		"one boolean in two ways":   {podA + "x: {no: a, False: b}\n", "line 10", `"false" is given twice`},
		"tagged number and text":    {podA + "x: {!!int '-01': a, '-1': b}\n", "line 10", `"-1" is given twice`},
		"merged number and text":    {podA + "x: &x {1: a}\nz: {<<: [*x], '1': b}\n", "line 11", `"1" is given twice`},
		"key of 2^63":               {podA + "x:\n  9223372036854775808: a\n", "line 11", "too large a number"},
		"null key":                  {podA + "x:\n  ~: a\n", "line 11", "a key must be text"},
		"infinity":                  {podA + "  priority: .inf\n", "line 10", "JSON cannot hold"},
		"placeholder":               {podA + "  priority: <a&b>\n", `is the text "<a&b>"`},
		"less indented than before": {" apiVersion: v1\n kind: Namespace\n" + podA, "line 2", "not valid YAML"},
		"no comma between items":    {"[" + nsJSON + podAJSON + "]", "item 1", "not valid YAML"},
		"comment before a key":      {strings.Replace(podAJSON, `"spec":`, `/* a */ "spec": `, 1), "JSON cannot have comments"},
		"long number, often":        {"a: &a 0x" + strings.Repeat("0", 100_000) + "\nb: [" + strings.Repeat("*a,", 100_000) + "]\n", "aliases expand beyond"},
		"long key, merged often":    {"a: &a\n  ? " + strings.Repeat("k", 100_000) + "\n  : 1\nb: {<<: [" + strings.Repeat("*a,", 100_000) + "]}\n", "aliases expand beyond"},
		"Lists in Lists":            {kubectlList(kubectlList(kubectlList(kubectlList(list)))), "nested deeper than the limit of 4"},
		"billion laughs":            {string(laughs), "aliases expand beyond"},
		"billion merges":            {string(merges), "aliases expand beyond"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, l := range []limits{defaultLimits, cutLimits} {
				_, err := decodeAll(c[0], l, "", asIs)
				for _, want := range c[1:] {
					if err == nil || !strings.Contains(err.Error(), want) {
						t.Errorf("whole=%d: got %.300v, want %q in it", l.whole, err, want)
					}
				}
			}
		})
	}
}

func TestALongLogLineMayRunIntoItsEndLine(t *testing.T) {
	for length := bufferSize - 60; length <= bufferSize; length++ {
		if got, err := decodeAll(logOf("a", strings.Repeat("x", length))+podA, defaultLimits, "", asIs); err != nil || len(got) != 1 {
			t.Errorf("after %d bytes: got %q, %v", length, got, err)
		}
	}
}

func TestAStoredObjectMayHaveNewerFields(t *testing.T) {
	text := strings.Replace(podA, "  name: a\n", "  name: a\n  resourceVersion: \"7\"\n", 1) + "  futureField: 1\n  nodeName: a\n  nodeNames: [a]\n"
	if got, err := decodeAll(text, defaultLimits, "", asIs); err != nil || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestLimitsAcrossItems(t *testing.T) {
	const other = "- {apiVersion: v1, kind: Secret, data: %s}\n"
	big := fmt.Sprintf(other, "&a "+strings.Repeat("x", 20000))
	small := cutLimits
	small.file, small.object, small.sharedAnchors = 1<<20, 1<<16, 1<<16
	for want, items := range map[string]string{
		"for one file": strings.Repeat(fmt.Sprintf(other, "x"), 30000),
		"item 5, line 8: an alias here has no anchor in its own item": strings.Repeat(big, 4) + fmt.Sprintf(other, "*a"),
		"aliases expand beyond": big + strings.Repeat(fmt.Sprintf(other, "[*a, *a]"), 500),
	} {
		if _, err := decodeAll("apiVersion: v1\nkind: List\nitems:\n"+items, small, "", asIs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestAListWhoseItemsShareNoAnchorHasNoLimitOnThem(t *testing.T) {
	small := cutLimits
	small.object, small.sharedAnchors = 1<<10, 1<<11
	pod := podA + "    image: &own app\n    args: [*own, 'ls *other']\n"
	if got, err := decodeAll(kubectlList(slices.Repeat([]string{pod}, 100)...), small, "", asIs); err != nil || len(got) != 100 {
		t.Errorf("got %d objects, %v", len(got), err)
	}
}

// A List far above the limit for one object can only be read item by item.
func TestALongPipeIsReadItemByItemAndTwice(t *testing.T) {
	const items = 300
	padding := strings.Repeat("x", 40000)
	for name, text := range map[string]string{
		"YAML": "apiVersion: v1\nitems:\n" + strings.Repeat(dashed("", podA+"x: "+padding), items) + dashed("", namespace) + "kind: List\n",
		"JSON": `{"apiVersion":"v1","items":[` + strings.Repeat(`{"x":"`+padding+`",`+podAJSON[1:]+",", items) + nsJSON + `],"kind":"List"}`,
	} {
		temp := t.TempDir()
		t.Setenv("TMPDIR", temp)
		set, err := Open(t.Context(), []string{Stdin}, false, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		for kind, want := range map[string]int{"Namespace": 1, "": items + 1} {
			got := 0
			if err := set.Each(t.Context(), kind, func(*Object) error { got++; return nil }); err != nil || got != want {
				t.Errorf("%s, kind %q: got %d objects, want %d: %v", name, kind, got, want, err)
			}
		}
		set.Close()
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func TestASilentPipeCanBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent, w := io.Pipe()
	defer w.Close()
	cancel()
	if _, err := Open(ctx, []string{Stdin}, false, silent); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b.YML", "a.json", "notes.txt", "._a.json", "kustomization.yaml", "sub/c.yaml", ".git/d.yaml"} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for recursive, want := range map[bool]string{false: "/a.json /b.YML", true: "/a.json /b.YML /sub/c.yaml"} {
		var set Set
		var names []string
		err := set.expand([]string{dir, filepath.Join(dir, "a.json")}, recursive, false)
		for _, f := range set.files {
			names = append(names, f.name)
		}
		if got := strings.ReplaceAll(strings.Join(names, " "), dir, ""); err != nil || got != want {
			t.Errorf("recursive=%t: got %q, want %q: %v", recursive, got, want, err)
		}
	}
}
