package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/coldstart"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/consul"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/explain"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/plan"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/scan"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/status"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/version"
)

// result is what a command prints with -o json, or prints instead with a further flag.
type result struct {
	flag string
	of   reflect.Type
}

var results = map[string][]result{
	"doctor":         {{of: reflect.TypeFor[status.Diagnosis]()}},
	"explain":        {{of: reflect.TypeFor[explain.Explanation]()}},
	"orphans consul": {{of: reflect.TypeFor[consul.Result]()}},
	"plan":           {{of: reflect.TypeFor[plan.Plan]()}, {"--cold-start", reflect.TypeFor[coldstart.Forecast]()}},
	"render":         nil, // Kubernetes' own objects
	"scan":           {{of: reflect.TypeFor[scan.Result]()}},
	"status":         {{of: reflect.TypeFor[status.Status]()}},
	"version":        {{of: reflect.TypeFor[version.Result]()}},
}

// opaque has the structs whose keys need no list.
var opaque = []reflect.Type{
	reflect.TypeFor[time.Time](), reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.LabelSelector](), reflect.TypeFor[v1alpha1.LabelSelector](),
}

// keyLister lists a struct's keys once, and refers to that place afterwards.
type keyLister struct{ places map[reflect.Type]place }

type place struct{ command, path string }

func newKeyLister() keyLister {
	return keyLister{map[reflect.Type]place{
		reflect.TypeFor[v1alpha1.RequirementResult](): {"SidecarReport", "requirements[]"},
	}}
}

func (l keyLister) write(p *page, command string) error {
	found, known := results[command]
	if !known {
		return fmt.Errorf("%s takes -o json: add its result type to keys.go", command)
	}
	for _, r := range found {
		if r.flag != "" {
			p.block("With " + code(r.flag) + ":")
		}
		p.block("```text", strings.Join(merged(l.lines(place{command: command}, r.of)), "\n"), "```")
	}
	return nil
}

// lines gives a line of an object's plain keys, and then the lines of each object within it.
func (l keyLister) lines(at place, object reflect.Type) []string {
	if first, listed := l.places[object]; listed {
		return []string{at.path + ": " + at.reference(first)}
	}
	l.places[object] = at
	var keys, nested []string
	for _, field := range reflect.VisibleFields(object) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		// The page tells of cluster once, and doctor drops an outage's counted.
		if slices.Contains([]string{"", "-", "cluster", "counted"}, key) {
			continue
		}
		element, brackets := elementOf(field.Type)
		if element.Kind() != reflect.Struct || slices.Contains(opaque, element) {
			keys = append(keys, key+brackets)
			continue
		}
		nested = append(nested, l.lines(place{at.command, strings.TrimPrefix(at.path+"."+key+brackets, ".")}, element)...)
	}
	if len(keys) == 0 {
		return nested
	}
	return append([]string{strings.TrimPrefix(at.path+": "+strings.Join(keys, " "), ": ")}, nested...)
}

// merged joins neighbouring lines that differ only in their path.
func merged(lines []string) (joined []string) {
	for _, line := range lines {
		_, keys, _ := strings.Cut(line, ": ")
		if last := len(joined) - 1; last >= 0 && strings.HasSuffix(joined[last], ": "+keys) {
			joined[last] = strings.TrimSuffix(joined[last], ": "+keys) + ", " + line
		} else {
			joined = append(joined, line)
		}
	}
	return joined
}

func (at place) reference(to place) string {
	switch {
	case to.command == at.command:
		return "like " + to.path
	case to.path == at.path:
		return "like " + to.command + "'s"
	}
	return "like " + to.command + "'s " + to.path
}

func elementOf(t reflect.Type) (_ reflect.Type, brackets string) {
	for ; t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice; t = t.Elem() {
		if t.Kind() == reflect.Slice {
			brackets += "[]"
		}
	}
	return t, brackets
}
