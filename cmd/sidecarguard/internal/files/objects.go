package files

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	kjson "sigs.k8s.io/json"
)

// Position is a place in a file. Counts begin at 1, and 0 means that one does not apply.
type Position struct {
	File string
	// Document counts only those that are not empty.
	Document, Item, Line int
}

func (p Position) String() string {
	var parts []string
	for _, part := range []struct {
		name  string
		count int
	}{{"document", p.Document}, {"item", p.Item}, {"line", p.Line}} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%s %d", part.name, part.count))
		}
	}
	if len(parts) == 0 {
		return p.File
	}
	return p.File + ": " + strings.Join(parts, ", ")
}

func (p Position) wrap(err error) error { return fmt.Errorf("%s: %w", p, err) }

// Object is one object in a file.
type Object struct {
	APIVersion, Kind string
	// Other is set where sidecarguard has no type for it. Its Kind may still be a familiar one, of another API group.
	Other bool
	// JSON lacks apiVersion and kind where a typed list, such as a PodList, gave them.
	JSON []byte
	At   Position

	header header
}

// Wrap puts the object's place and name in front of an error, if there is one.
func (o *Object) Wrap(err error) error {
	if err == nil {
		return nil
	}
	name := o.header.Metadata.Name
	if name == "" {
		return fmt.Errorf("%s (%s): %w", o.At, o.Kind, err)
	}
	if namespace := o.header.Metadata.Namespace; namespace != "" {
		name = namespace + "/" + name
	}
	return fmt.Errorf("%s (%s %.320s): %w", o.At, o.Kind, name, err)
}

// header is what tells objects apart.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name            string `json:"name"`
		Namespace       string `json:"namespace"`
		ResourceVersion string `json:"resourceVersion"`
		Continue        string `json:"continue"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

// foreignList stands for a value that is no Kubernetes object, but has items. With one of ours among them, it is a damaged List.
var foreignList = header{Kind: "List"}

func (h header) isForeignList() bool { return h.Kind == foreignList.Kind && h.APIVersion == "" }

// isTypedList tells a list, such as a PodList, all of whose items must be ours.
func (h header) isTypedList() bool {
	kind, _ := h.itemKind()
	return kind != ""
}

// isOtherList tells a typed list of a kind that is not read.
func (h header) isOtherList() bool {
	_, isList := h.itemKind()
	return !isList && strings.HasSuffix(h.Kind, "List")
}

// readHeader takes the type from the list that holds the object, if that is a typed one.
func readHeader(data []byte, list header) (header, error) {
	var h header
	if data[0] != '{' {
		return h, fmt.Errorf("expected a Kubernetes object, but found %s; save objects with kubectl get -o yaml", describe(data))
	}
	if jsonv2.Unmarshal(data, &h) != nil {
		// A value of the wrong type is left empty, and named when the object is decoded.
		h = header{}
		if repeated, _ := kjson.UnmarshalStrict(data, &h, kjson.DisallowDuplicateFields); len(repeated) > 0 {
			return h, repeated[0]
		}
	}
	if kind, isList := strings.CutSuffix(list.Kind, "List"); isList && kind != "" && h.Kind == "" {
		h.APIVersion, h.Kind = list.APIVersion, kind
	}
	return h, h.checkType()
}

// index goes through a file without parsing most of its objects. It notes the type of each list, and which share anchors.
func (f *file) index(ctx context.Context, r io.Reader, limits limits) error {
	f.lists, f.lastWith = map[int]header{}, map[string]int{"Namespace": 0, "ServiceAccount": 0}
	sharesAnchors, pieces := map[int]Position{}, 0
	err := f.split(ctx, r, limits, func(in *piece) error {
		pieces++
		for kind := range f.lastWith {
			if bytes.Contains(in.text, []byte(kind)) {
				f.lastWith[kind] = pieces
			}
		}
		if in.role == containerLog {
			f.logs++
		}
		_, shares := sharesAnchors[in.at.Document]
		if shares || in.role != envelope && (in.role != item || !hasIndicator(in.text, '*')) {
			return nil
		}
		data, err := in.toJSON(limits)
		if errors.Is(err, errUnknownAnchor) {
			sharesAnchors[in.at.Document] = in.at
			return nil
		}
		if err != nil || in.role == item {
			return err
		}
		list, err := readHeader(data, header{})
		if err != nil && f.mayBeForeign && isForeign(data, list) {
			list, err = foreignList, nil
		}
		if err != nil {
			// In a folder, the items that have a kind of their own can still be read.
			list, err = foreignList, f.tolerateObject(in.at.wrap(err))
		}
		if err != nil {
			return err
		}
		f.lists[in.at.Document] = list
		return nil
	})
	if f.sharesAnchors = sharesAnchors; len(sharesAnchors) > 0 {
		f.lastWith = nil // the file will be cut in other places
	}
	return err
}

// maxNestedLists is low, since each List is parsed again with all that it holds.
const maxNestedLists = 4

type walker struct {
	file  *file
	kind  string
	visit func(*Object) error
	// depth counts the Lists around the current object.
	depth int
}

func (w walker) object(data []byte, at Position, list header) error {
	if string(data) == "null" {
		return nil
	}
	if list.isOtherList() {
		return w.otherItem(data, at, list)
	}
	if data[0] == '[' && at.Item == 0 {
		return w.items(header{Items: data}, at)
	}
	h, err := readHeader(data, list)
	switch {
	case err == nil:
	case w.file.mayBeForeign && isStoredPod(data, h):
		h.APIVersion, h.Kind = readKinds["Pod"], "Pod"
	case w.file.mayBeForeign && !list.isTypedList() && isForeign(data, h):
		return w.skip(h, at)
	default:
		return at.wrap(err)
	}
	if list.isForeignList() && h.isRead() {
		// The object is whole, but others may have been lost.
		if err := w.file.tolerateObject(at.wrap(errListWithoutKind)); err != nil {
			return err
		}
	}
	if _, isList := h.itemKind(); isList {
		return w.items(h, at)
	}
	if w.kind == AnyKind && h.isOtherList() && bytes.HasPrefix(h.Items, []byte("[")) && mayListWorkloads(h.Items) {
		h.Metadata.Continue = "" // a page of other kinds is no fault
		return w.items(h, at)
	}
	if w.kind != AnyKind && (!h.isRead() || w.kind != "" && w.kind != h.Kind) {
		return nil
	}
	return w.visit(&Object{APIVersion: h.APIVersion, Kind: h.Kind, Other: !h.isRead(), JSON: data, At: at, header: h})
}

// mayListWorkloads spares parsing the items of most such lists, which are long ones of Events and their like.
func mayListWorkloads(text []byte) bool {
	for _, key := range []string{`containers:`, `"containers"`, `container:`, `"container"`, `workloadRef`} {
		if bytes.Contains(text, []byte(key)) {
			return true
		}
	}
	return false
}

// otherItem visits an item of a list such as a RolloutList. That may also be a custom resource whose items are no objects.
func (w walker) otherItem(data []byte, at Position, list header) error {
	if h, err := readHeader(data, list); err == nil && !h.isRead() {
		return w.visit(&Object{APIVersion: h.APIVersion, Kind: h.Kind, Other: true, JSON: data, At: at, header: h})
	}
	return nil
}

// skip counts a value that is no Kubernetes object, and makes sure that its items hide none of ours.
func (w walker) skip(h header, at Position) error {
	w.file.foreign++
	if !bytes.HasPrefix(h.Items, []byte("[")) {
		return nil
	}
	list := foreignList
	list.Items = h.Items
	return w.items(list, at)
}

// items visits those that were not cut out of their list.
func (w walker) items(list header, at Position) error {
	var items []json.RawMessage
	switch {
	case w.depth == maxNestedLists:
		return at.wrap(fmt.Errorf("items: Lists are nested deeper than the limit of %d", maxNestedLists))
	case list.Metadata.Continue != "":
		return at.wrap(errors.New("metadata.continue: this is only one page of a list: save it with kubectl get, which fetches all"))
	case list.Items == nil:
		return at.wrap(fmt.Errorf("items: missing from the %s: the field may be misspelt, or the file truncated", list.Kind))
	case json.Unmarshal(list.Items, &items) != nil:
		return at.wrap(fmt.Errorf("items: must be a list, but is %s", describe(list.Items)))
	}
	nested := at.Item > 0
	w.depth++
	for i, data := range items {
		if !nested {
			at.Item, at.Line = i+1, 0
		}
		if err := w.file.tolerateObject(w.object(data, at, list)); err != nil {
			return err
		}
	}
	return nil
}
