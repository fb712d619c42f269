package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

// kubernetesOwn names the fields whose types Kubernetes documents.
var kubernetesOwn = []string{"selector", "namespaceSelector", "container", "volumes", "conditions"}

// longText is the least maxLength worth stating. Those below it bound names, durations and times.
const longText = 256

// statedDefault ends the first paragraph of a field whose default the schema cannot hold.
var statedDefault = regexp.MustCompile(` Default: (\S+)\.$`)

func fieldsPage(crds string) (*page, error) {
	requirement, requirementErr := readSchema(filepath.Join(crds, "sidecarguard.io_sidecarrequirements.yaml"))
	report, reportErr := readSchema(filepath.Join(crds, "sidecarguard.io_sidecarreports.yaml"))
	if err := errors.Join(requirementErr, reportErr); err != nil {
		return nil, err
	}
	p := newPage("Fields", "api/v1alpha1", "`kubectl explain sreq.spec.FIELD` says more, as do `sreq.status` and `srep.status`.")
	p.heading("SidecarRequirement")
	p.table("Field", "Default", "Meaning")
	writeSpec(p, "", requirement.Properties["spec"])
	p.heading("Requirement status")
	writeStatus(p, requirement.Properties["status"])
	p.heading("SidecarReport")
	writeStatus(p, report.Properties["status"])
	return p, nil
}

func readSchema(path string) (*schema, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(text, &crd); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(crd.Spec.Versions) != 1 {
		return nil, fmt.Errorf("%s: the page has room for exactly one version", path)
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
}

func namesOf(object schema) []string { return slices.Sorted(maps.Keys(object.Properties)) }

// inside gives the object that a field holds, or each of its items is, and the field's name as part of a path.
func inside(name string, field schema) (object schema, step string) {
	object, step = field, name
	if field.Items != nil {
		object, step = *field.Items.Schema, name+"[]"
	}
	if slices.Contains(kubernetesOwn, name) {
		return schema{}, step
	}
	return object, step
}

func writeSpec(p *page, path string, parent schema) {
	for _, name := range namesOf(parent) {
		field := parent.Properties[name]
		meaning, initial := summary(name, field), ""
		switch stated := statedDefault.FindStringSubmatch(meaning); {
		case stated != nil:
			meaning, initial = strings.TrimSuffix(meaning, stated[0]), stated[1]
		case slices.Contains(parent.Required, name):
			initial = "required"
		case field.Default != nil && field.Type != "object":
			initial = code(plain(*field.Default))
		}
		object, step := inside(name, field)
		p.row(code(path+step), initial, withEnum(meaning, field.Enum)+bounds(field))
		writeSpec(p, path+step+".", object)
	}
}

func writeStatus(p *page, status schema) {
	p.table("Status field", "Meaning")
	for _, name := range namesOf(status) {
		field := status.Properties[name]
		meaning := summary(name, field)
		object, step := inside(name, field)
		if nested := nestedNames(object); nested != "" {
			meaning = strings.TrimSuffix(meaning, ".") + ": " + nested + "."
		}
		p.row(code(step), meaning)
	}
}

func nestedNames(parent schema) string {
	var names []string
	for _, name := range namesOf(parent) {
		object, step := inside(name, parent.Properties[name])
		text := code(step)
		if nested := nestedNames(object); nested != "" {
			text += " (" + nested + ")"
		}
		names = append(names, text)
	}
	return strings.Join(names, ", ")
}

// summary is the description's first paragraph, less the field's name, which the row has already.
func summary(name string, field schema) string {
	text := paragraphs(field.Description)[0]
	rest, named := strings.CutPrefix(text, name+" ")
	if !named {
		return text
	}
	return capital(strings.TrimPrefix(strings.TrimPrefix(rest, "is "), "are "))
}

func plain(value apiextensionsv1.JSON) string { return strings.Trim(string(value.Raw), `"`) }

// withEnum marks the values in the text, or lists them after it unless it names them all.
func withEnum(text string, enum []apiextensionsv1.JSON) string {
	var values []string
	marked, namesAll := text, true
	for _, value := range enum {
		values = append(values, plain(value))
		word := regexp.MustCompile(`\b` + regexp.QuoteMeta(plain(value)) + `\b`)
		namesAll = namesAll && word.MatchString(text)
		marked = word.ReplaceAllString(marked, "`$0`")
	}
	if namesAll {
		return marked
	}
	return text + " Values: " + codeList(values) + "."
}

func bounds(field schema) string {
	switch {
	case field.MaxItems != nil:
		return fmt.Sprintf(" Maximum %d.", *field.MaxItems)
	case field.MaxLength != nil && *field.MaxLength >= longText && field.Pattern == "":
		return fmt.Sprintf(" Maximum %d characters.", *field.MaxLength)
	case field.Maximum != nil && *field.Maximum < math.MaxInt32:
		return fmt.Sprintf(" Maximum %.0f.", *field.Maximum)
	case field.Minimum != nil:
		return fmt.Sprintf(" Minimum %.0f.", *field.Minimum)
	}
	return ""
}
