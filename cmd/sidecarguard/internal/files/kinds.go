package files

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// readKinds gives the apiVersion of each kind that is read. All others are passed over.
var readKinds = func() map[string]string {
	kinds := map[string]string{"List": "v1", "Namespace": "v1", "Pod": "v1", "ServiceAccount": "v1", "SidecarRequirement": v1alpha1.GroupVersion.String()}
	for _, owner := range model.Kinds {
		kinds[owner.Kind] = owner.WithVersion("v1").GroupVersion().String()
	}
	return kinds
}()

var (
	readKindNames  = slices.Sorted(maps.Keys(readKinds))
	kindForm       = regexp.MustCompile(`^[A-Za-z][-A-Za-z0-9]*$`)
	apiVersionForm = regexp.MustCompile(`^([-.A-Za-z0-9]+/)?[-A-Za-z0-9]+$`)
)

var errListWithoutKind = errors.New("kind: missing; kubectl writes it after the items, so the file may be truncated")

func (h header) isRead() bool { return readKinds[h.Kind] == h.APIVersion }

func (h header) isOurAPIVersion() bool {
	return slices.ContainsFunc(readKindNames, func(kind string) bool { return readKinds[kind] == h.APIVersion })
}

// itemKind tells whether this is a list that is read, and the kind of its items if it is a typed one.
func (h header) itemKind() (kind string, isList bool) {
	kind, isList = strings.CutSuffix(h.Kind, "List")
	if !isList || kind != "" && readKinds[kind] != h.APIVersion {
		return "", false
	}
	return kind, true
}

// checkType keeps an object from being passed over as another kind only
// because its kind or apiVersion is misspelt or cut short.
func (h header) checkType() error {
	_, isList := h.itemKind()
	want, isKnown := readKinds[h.Kind]
	switch {
	case h.Kind == "" && h.Items != nil:
		return errListWithoutKind
	case h.Kind == "":
		return errors.New("kind: missing or not text; the field may be misspelt, the file truncated, or this is no Kubernetes object")
	case h.APIVersion == "":
		return errors.New("apiVersion: missing or not text; the field may be misspelt, or the file truncated")
	case !isList && h.isRead() && h.Items != nil:
		return fmt.Errorf("items: unknown field of a %s; a list of objects has the kind List", h.Kind)
	case isList || h.isRead(), h.Kind == "Service": // that is no ServiceAccount cut short
		return nil
	case !kindForm.MatchString(h.Kind):
		return fmt.Errorf("kind: %+q is not the name of a kind, which has only ASCII letters and digits", h.Kind)
	case !apiVersionForm.MatchString(h.APIVersion):
		return fmt.Errorf("apiVersion: %+q is not of the form v1 or group/v1", h.APIVersion)
	case isKnown && (isBuiltIn(h.APIVersion) || h.Kind == "SidecarRequirement"):
		return fmt.Errorf("apiVersion: %q is not served for a %s: write %s", h.APIVersion, h.Kind, want)
	}
	for _, kind := range readKindNames {
		if readKinds[kind] == h.APIVersion && (strings.HasPrefix(kind, h.Kind) || Resembles(h.Kind, kind) || Resembles(h.Kind, kind+"List")) {
			return fmt.Errorf("kind: %s has no %q; did you mean %s, or is the file truncated?", h.APIVersion, h.Kind, kind)
		}
	}
	if h.APIVersion == v1alpha1.GroupVersion.String() && !strings.HasPrefix(h.Kind, "SidecarReport") {
		return fmt.Errorf("kind: %s has no %q: write SidecarRequirement", h.APIVersion, h.Kind)
	}
	return nil
}

// isBuiltIn tells an apiVersion that no custom resource can have, since their groups hold a dot.
func isBuiltIn(apiVersion string) bool { return !strings.Contains(apiVersion, ".") }

// Resembles tells whether a word may be a slip for a known one: the same but
// for letter case and one edit, or two in a long word.
func Resembles(word, known string) bool {
	edits := 1
	if len(known) > 7 {
		edits = 2
	}
	return len(word) <= len(known)+edits && len(word) >= len(known)-edits && withinEdits(strings.ToLower(word), strings.ToLower(known), edits)
}

func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	if edits == 0 {
		return false
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return swapped && withinEdits(a[2:], b[2:], edits-1) ||
		withinEdits(a[1:], b[1:], edits-1) || withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1)
}
