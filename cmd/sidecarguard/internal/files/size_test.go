package files

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func podWith(metadata, spec string) string {
	return `{"apiVersion":"v1","kind":"Pod","metadata":{` + metadata + `},"spec":{` + spec + `}}`
}

func listOf(key, entry string, count int) string {
	return `"` + key + `":[` + strings.Repeat(entry+",", count-1) + entry + "]"
}

func decodePod(text string) error {
	return visitAll(text, defaultLimits, "", asIs, func(o *Object) error { return o.Decode(&corev1.Pod{}) })
}

func TestObjectsThatNoAPIServerStoresAreRefusedBeforeTheyGrow(t *testing.T) {
	pairs := func(key string, size int) string { return `"` + key + `":{"k":"` + strings.Repeat("v", size-1) + `"}` }
	name := func(key string, size int) string { return `"` + key + `":"` + strings.Repeat("n", size) + `"` }
	for _, c := range []struct{ text, want string }{
		{podWith("", listOf("containers", "{}", 2_000_000)), "containers: more than the limit of 65536 containers"},
		{podWith("", listOf("containers", "0", 40_000)+","+listOf("initContainers", "null", 40_000)), "initContainers: more than the limit"},
		{podWith("", listOf("ephemeralContainers", "{}", 2_000_000)), "ephemeralContainers: the object's lists exceed the limit of 128 MiB"},
		{podWith(name("name", 200_000), ""), "metadata.name: 200000 bytes exceed the limit of 253"},
		{podWith(name("generateName", 254), ""), "metadata.generateName"},
		{podWith(name("namespace", 254), ""), "metadata.namespace"},
		{podWith(pairs("annotations", 256<<10+1), ""), "metadata.annotations: 262145 bytes exceed the limit of 262144"},
		{podWith(pairs("labels", 3<<20+1), ""), "metadata.labels"},
		{podWith("", `"containers":[{"resources":[{}],`+listOf("args", `""`, 70_000)+`,"ports":{"a":[1]}}]`), "ports: must be a list"},
		// Each of these is at its limit, or as long as an API server allows.
		{podWith(name("name", 253)+","+pairs("annotations", 256<<10), listOf("containers", "{}", maxContainers)), ""},
		{podWith("", `"containers":[{`+listOf("env", `{"name":"a"}`, 200_000)+"}]"), ""},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := decodePod(c.text)
		runtime.ReadMemStats(&after)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || len(err.Error()) > 1000) {
			t.Errorf("%.90s: got %.1100v, want %q", c.text, err, c.want)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; strings.Contains(c.want, "limit") && allocated > 1<<20+50*uint64(len(c.text)) {
			t.Errorf("%.90s: refusing %d bytes allocated %d", c.text, len(c.text), allocated)
		}
	}
}

// checkLists lets short objects through unmeasured, which is safe only while this holds.
func TestNoListHasLargerEntriesThanAssumed(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(of reflect.Type, path string)
	visit = func(of reflect.Type, path string) {
		if seen[of] {
			return
		}
		seen[of] = true
		switch of.Kind() {
		case reflect.Slice:
			if of.Elem().Size() > largestEntry {
				t.Errorf("%s: entries of %d bytes", path, of.Elem().Size())
			}
			visit(of.Elem(), path)
		case reflect.Pointer, reflect.Map:
			visit(of.Elem(), path)
		case reflect.Struct:
			for name, field := range fieldsOf(of) {
				visit(field, fmt.Sprint(path, ".", name))
			}
		default:
		}
	}
	visit(reflect.TypeFor[struct {
		Pod         corev1.Pod                  `json:"pod"`
		Deployment  appsv1.Deployment           `json:"deployment"`
		Job         batchv1.Job                 `json:"job"`
		Requirement v1alpha1.SidecarRequirement `json:"requirement"`
	}](), "")
	if !seen[reflect.TypeFor[corev1.EnvVar]()] {
		t.Error("the walk did not reach a container's env")
	}
}
