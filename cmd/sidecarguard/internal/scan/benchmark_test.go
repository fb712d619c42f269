package scan

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

const benchmarkWorkloads = 1500

// BenchmarkFiles scans ten times the pods in the same workloads. Compare the
// sizes within one run: µs/pod should hold, and peak-MiB barely move.
func BenchmarkFiles(b *testing.B) {
	set := requirement.NewSet(cel.Scope{})
	for _, name := range requirement.PresetNames() {
		check(b, set.AddPreset(b.Context(), name))
	}
	for _, format := range []string{"yaml", "json"} {
		for _, pods := range []int{15_000, 150_000} {
			b.Run(fmt.Sprintf("%s/%d", format, pods), func(b *testing.B) {
				path := writeDump(b, format, pods)
				peak := watchHeap()
				for b.Loop() {
					from, err := files.Open(b.Context(), []string{path}, false, nil)
					check(b, err)
					r, err := scanFiles(b.Context(), from, selection{}, set.Rules(), terminal.NewProgress(io.Discard))
					check(b, err)
					if r.Summary.ViolatingPods != pods || r.Summary.ViolatingWorkloads != benchmarkWorkloads {
						b.Fatalf("got %+v", r.Summary)
					}
				}
				b.ReportMetric(float64(peak())/(1<<20), "peak-MiB")
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*pods), "µs/pod")
			})
		}
	}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// watchHeap samples the live heap until the function that it returns is called.
func watchHeap() func() uint64 {
	result := make(chan uint64)
	go func() {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for peak := uint64(0); ; {
			select {
			case result <- peak:
				return
			case <-time.After(20 * time.Millisecond):
				metrics.Read(sample)
				peak = max(peak, sample[0].Value.Uint64())
			}
		}
	}()
	return func() uint64 { return <-result }
}

// writeDump is the worst case: no two pods are alike, all violate, and their Namespace comes last.
func writeDump(b *testing.B, format string, pods int) string {
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{
		Name: "WORKLOAD-hash-SERIAL", Namespace: "shop", ResourceVersion: "1",
		Labels: map[string]string{"pod-template-hash": "hash"}, Annotations: map[string]string{"example.com/id": "id-SERIAL"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "WORKLOAD-hash", Controller: new(true)}},
	}}
	pod.Spec.Containers = []corev1.Container{{Name: "app", Image: "example.com/app:1"}}
	for i := range 60 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("x", 30)})
	}
	start, end := "apiVersion: v1\nitems:\n", "- NAMESPACE\nkind: List\n"
	item, err := yaml.Marshal([]corev1.Pod{pod})
	if format == "json" {
		start, end = `{"apiVersion": "v1", "items": [`, `NAMESPACE], "kind": "List"}`
		item, err = json.MarshalIndent(pod, "        ", "    ")
		item = append(item, ",\n"...)
	}
	check(b, err)
	f, err := os.Create(filepath.Join(b.TempDir(), "dump."+format))
	check(b, err)
	w := bufio.NewWriter(f)
	fmt.Fprint(w, start)
	for i := range pods {
		fmt.Fprint(w, strings.ReplaceAll(strings.ReplaceAll(string(item), "SERIAL", fmt.Sprint(i)), "WORKLOAD", fmt.Sprint("web", i%benchmarkWorkloads)))
	}
	fmt.Fprint(w, strings.Replace(end, "NAMESPACE", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"istio-injection": "enabled"}}}`, 1))
	check(b, w.Flush())
	check(b, f.Close())
	b.Logf("%d bytes a pod", len(item))
	return f.Name()
}
