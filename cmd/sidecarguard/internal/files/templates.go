package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxTemplates is for one object. Each takes a dry run.
const maxTemplates = 32

// Pods is what an object of another kind shows of the pods that it makes. It goes by shape alone, so it knows no kind.
type Pods struct {
	Templates []Template
	// Borrowed names the workload whose template it uses, as an Argo Rollout may.
	Borrowed *corev1.ObjectReference
	// Unread says why some of its pods have no template here, if that is so.
	Unread string
}

// Template is a pod template, with its place in the object.
type Template struct {
	Path string
	corev1.PodTemplateSpec
}

// Pods is nil for an object that does not look like a workload.
func (o *Object) Pods() *Pods {
	s := search{data: o.JSON, decoder: jsontext.NewDecoder(bytes.NewBuffer(o.JSON), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	s.value()
	pods := &Pods{Unread: s.unread}
	for _, found := range s.templates {
		template := Template{Path: found.path}
		// A kind may add fields of its own, as Knative does, so only those that look like a slip are refused.
		if err := decode(found.data, &template.PodTemplateSpec, diagnosis{stored: true}); err != nil {
			pods.Unread = fmt.Sprintf("Its pod template cannot be read: %s.%s.", found.path, text.Clip(err.Error(), 500))
		} else {
			pods.Templates = append(pods.Templates, template)
		}
	}
	var ref corev1.ObjectReference
	switch {
	case pods.Unread != "" || len(pods.Templates) > 0:
	case json.Unmarshal(s.workloadRef, &ref) == nil && ref.Name != "":
		pods.Borrowed = &ref
	case s.trace != "":
		pods.Unread = s.trace
	default:
		return nil
	}
	return pods
}

// DecodeMeta reads the type and metadata of an object of another kind.
func (o *Object) DecodeMeta() (*metav1.PartialObjectMetadata, error) {
	var only struct {
		Metadata json.RawMessage `json:"metadata"`
	}
	part, meta := *o, &metav1.PartialObjectMetadata{}
	_ = json.Unmarshal(o.JSON, &only) // it is a mapping, since it has a kind
	part.JSON, _ = json.Marshal(only)
	err := part.Decode(meta)
	meta.APIVersion, meta.Kind = o.APIVersion, o.Kind
	return meta, err
}

// search goes once through an object's JSON, which is valid and compact.
type search struct {
	data    []byte
	decoder *jsontext.Decoder
	// path has a ".key" or an "[index]" for each level.
	path []string
	findings
	workloadRef []byte
}

type findings struct {
	templates []rawTemplate
	// unread tells of the first pods that are in none of them. trace is a weaker sign, which counts only without a template.
	unread, trace string
}

type rawTemplate struct {
	path string
	data []byte
}

// shape is what a value is to the mapping or list around it.
type shape uint

const (
	isText shape = 1 << iota
	// isFilled is a mapping with a key, and holdsFilled a list with such a mapping.
	isFilled
	holdsFilled
	hasImage
	hasReplicas
	hasMatchLabels
	hasSelector
	hasTemplate
	hasKind
	hasAPIVersion
	hasSpec
	// hasContainers makes a pod's spec, and hasPodSpec its template.
	hasContainers
	hasPodSpec
	// lostContainers is a spec whose containers are empty or misspelt.
	lostContainers
	// lostTemplate is a mapping whose template has no spec.
	lostTemplate
)

func (s shape) is(all shape) bool { return s&all == all }

// lacksTemplate tells a mapping that has a workload's other fields.
func (s shape) lacksTemplate() bool {
	return s.is(hasReplicas|hasImage) || s.is(hasReplicas|lostTemplate) || s.is(hasSelector|lostTemplate) || s.is(hasReplicas|hasSelector) && !s.is(hasTemplate)
}

func (s *search) value() shape {
	switch s.decoder.PeekKind() {
	case '{':
		return s.mapping()
	case '[':
		return s.list()
	case '"':
		_ = s.decoder.SkipValue()
		return isText
	default:
		_ = s.decoder.SkipValue()
		return 0
	}
}

// more is false after an error too.
func (s *search) more() bool {
	next := s.decoder.PeekKind()
	return next != '}' && next != ']' && next != 0
}

// list has an image if one of its entries has.
func (s *search) list() (own shape) {
	_, _ = s.decoder.ReadToken()
	for i := 0; s.more(); i++ {
		s.path = append(s.path, "["+strconv.Itoa(i)+"]")
		if entry := s.value(); entry.is(isFilled) {
			own |= holdsFilled | entry&hasImage
		}
		s.path = s.path[:len(s.path)-1]
	}
	_, _ = s.decoder.ReadToken()
	return own
}

func (s *search) mapping() (own shape) {
	_, _ = s.decoder.ReadToken()
	start, before := s.decoder.InputOffset()-1, s.findings
	for s.more() {
		token, _ := s.decoder.ReadToken()
		key := token.String()
		s.path = append(s.path, "."+key)
		own |= isFilled | s.member(key)
		s.path = s.path[:len(s.path)-1]
	}
	_, _ = s.decoder.ReadToken()
	switch {
	case len(s.path) == 0:
	case own.is(hasPodSpec) && len(before.templates) == maxTemplates:
		s.note(&s.unread, "It has more than the limit of "+strconv.Itoa(maxTemplates)+" pod templates, so those from %s on are left out.")
	case own.is(hasPodSpec):
		s.findings = before
		s.templates = append(s.templates, rawTemplate{s.here(), s.data[start:s.decoder.InputOffset()]})
	case own.is(hasKind|hasAPIVersion) && len(s.templates) > len(before.templates):
		// A whole object within another may have parameters, or be meant for another cluster.
		s.findings = before
		s.note(&s.unread, "It wraps a whole workload, at %s. Plan that as it will be applied.")
	case own.lacksTemplate():
		s.note(&s.trace, noTemplate)
	}
	return own
}

// member gives what one key adds to the shape of its mapping.
func (s *search) member(key string) shape {
	switch {
	// An OpenShift Template has objects in place of a spec.
	case len(s.path) == 1 && key != "spec" && key != "objects", describesOthers(key):
		_ = s.decoder.SkipValue()
		return 0
	case len(s.path) == 2 && key == "workloadRef":
		ref, _ := s.decoder.ReadValue()
		s.workloadRef = bytes.Clone(ref)
		return 0
	}
	value := s.value()
	if value.is(hasImage) && slices.Contains([]string{"containers", "container", "script", "steps"}, key) {
		s.note(&s.unread, "It has a container outside of a pod template, at %s, so only its controller knows its pods.")
	}
	if s.atChart(key) {
		s.note(&s.trace, "It installs a Helm chart, at %s. Plan the output of helm template.")
	}
	inTemplate := len(s.path) > 1 && s.path[len(s.path)-2] == ".template"
	if value.is(isFilled) && (key == "podMetadata" || key == "podAnnotations") || inTemplate && key == "spec" && value.is(lostContainers) {
		s.note(&s.trace, noTemplate)
	}
	return shapeOf(key, value)
}

// atChart knows where Flux's HelmRelease and Argo CD's Application name theirs. Elsewhere, "chart" is a common label.
func (s *search) atChart(key string) bool {
	return (key == "chart" || key == "chartRef") && (len(s.path) == 2 || len(s.path) > 2 && len(s.path) <= 4 && strings.HasPrefix(s.path[1], ".source"))
}

// describesOthers knows the keys under which policies, patches, schemas and charts' values look like the pods that they are about.
func describesOthers(key string) bool {
	return slices.Contains([]string{"rules", "openAPIV3Schema", "values", "valuesObject"}, key) || strings.HasPrefix(key, "patch")
}

func shapeOf(key string, value shape) shape {
	switch {
	case key == "image" && value.is(isText):
		return hasImage
	case key == "replicas":
		return hasReplicas
	case key == "matchLabels":
		return hasMatchLabels
	case key == "selector" && value.is(hasMatchLabels):
		return hasSelector
	case key == "kind":
		return hasKind
	case key == "apiVersion":
		return hasAPIVersion
	case key == "containers" && value.is(holdsFilled):
		return hasContainers
	case key == "spec" && value.is(hasContainers):
		return hasSpec | hasPodSpec
	case key == "spec" && value.is(isFilled):
		return hasSpec
	case key == "template" && !value.is(isText) && !value.is(hasSpec):
		return hasTemplate | lostTemplate
	case key == "template":
		return hasTemplate
	case Resembles(key, "containers"):
		return lostContainers
	}
	return 0
}

const noTemplate = "Its %s looks like a workload's, but it has no pod template with containers."

// note keeps the first sentence, with the current place in it.
func (s *search) note(first *string, sentence string) {
	if *first == "" {
		*first = strings.Replace(sentence, "%s", s.here(), 1)
	}
}

// here is short, since it may be asked for at each of thousands of levels.
func (s *search) here() string {
	const maxLevels, maxKeyBytes = 16, 64
	var path strings.Builder
	for _, level := range s.path[:min(len(s.path), maxLevels)] {
		path.WriteString(text.Clip(level, maxKeyBytes))
	}
	return strings.TrimPrefix(path.String(), ".")
}
