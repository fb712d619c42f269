package files

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// FuzzRead holds the reader to three things on any input: it does not crash,
// each refusal names the file, and cutting a List up never changes what is in it.
// A file in a dump's folder, of which more is let through, must give the same objects too.
func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		read := func(l limits, inFolder bool) (objects []any, err error) {
			l.object = 1 << 16 // so that alias bombs end soon
			err = visitFile(&file{name: "f", mayBeForeign: inFolder}, text, l, "", asIs, func(o *Object) error {
				var object any
				if !json.Valid(o.JSON) {
					t.Fatalf("not JSON: %s", o.JSON)
				}
				_ = json.Unmarshal(o.JSON, &object) // a number out of range is left out on both sides
				_ = o.Decode(&corev1.Pod{})         // any answer will do
				objects = append(objects, o.Kind, object)
				return nil
			})
			if err != nil && !strings.HasPrefix(err.Error(), "f: ") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return objects, err
		}
		small := cutLimits
		small.object = 1 << 16
		_ = visitAll(text, small, AnyKind, asIs, func(o *Object) error { o.Pods(); return nil }) // any answer will do
		whole, errWhole := read(defaultLimits, false)
		inFolder, errInFolder := read(defaultLimits, true)
		if diff := cmp.Diff(whole, inFolder); errWhole == nil && (errInFolder != nil || diff != "") {
			t.Fatalf("named (-) and in a folder (+): %v\n%s", errInFolder, diff)
		}
		cut, errCut := read(cutLimits, false)
		if diff := cmp.Diff(whole, cut); errWhole == nil && errCut == nil && diff != "" {
			t.Fatalf("read whole (-) and item by item (+):\n%s", diff)
		}
	})
}
