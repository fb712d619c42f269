package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

// Decode fills a typed object, and names the wrong field if it cannot.
//
// An unknown field is an error, except in an object that a cluster has stored,
// which may be newer than this binary. There, only one that looks like a slip is.
func (o *Object) Decode(into metav1.Object) error { return o.Wrap(decode(o.JSON, into, o.diagnosis())) }

// CheckLists refuses an object whose lists would be too large in the type that like points to.
func (o *Object) CheckLists(like metav1.Object) error {
	return o.Wrap(checkLists(o.JSON, reflect.TypeOf(like)))
}

// Diagnose looks for a field that does not fit the type that like points to.
func (o *Object) Diagnose(like metav1.Object) error {
	return o.Wrap(o.diagnosis().check(o.JSON, reflect.TypeOf(like), ""))
}

func (o *Object) diagnosis() diagnosis {
	return diagnosis{stored: o.header.Metadata.ResourceVersion != ""}
}

func decode(data []byte, into metav1.Object, d diagnosis) error {
	if err := checkLists(data, reflect.TypeOf(into)); err != nil {
		return err
	}
	if err := unmarshal(data, into, d); err != nil {
		return err
	}
	return checkMeta(into)
}

func unmarshal(data []byte, into metav1.Object, d diagnosis) error {
	// This is three times as fast as Kubernetes' decoder, and stricter. So that one sees only what may be wrong.
	if jsonv2.Unmarshal(data, into, jsonv2.RejectUnknownMembers(true)) == nil {
		return nil
	}
	reflect.ValueOf(into).Elem().SetZero()
	strict, err := kjson.UnmarshalStrict(data, into)
	if err == nil && len(strict) == 0 {
		return nil
	}
	if invalid := d.check(data, reflect.TypeOf(into), ""); invalid != nil {
		return invalid
	}
	for _, invalid := range strict {
		if err == nil && strings.HasPrefix(invalid.Error(), "duplicate field") {
			err = invalid
		}
	}
	return err
}

type diagnosis struct{ stored bool }

func (d diagnosis) check(data json.RawMessage, t reflect.Type, path string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	value := reflect.New(t).Interface()
	if strict, err := kjson.UnmarshalStrict(data, value); err == nil && len(strict) == 0 {
		return nil
	} else if _, ownFormat := value.(json.Unmarshaler); ownFormat && err != nil {
		return fmt.Errorf("%s: %s is not valid here: %w", path, describe(data), err)
	}
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch kind := t.Kind(); {
	case kind == reflect.Struct && json.Unmarshal(data, &members) == nil:
		return d.checkFields(members, fieldsOf(t), path)
	case kind == reflect.Map && json.Unmarshal(data, &members) == nil:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if err := d.check(members[key], t.Elem(), path+"["+key+"]"); err != nil {
				return err
			}
		}
		return nil
	case kind == reflect.Slice && json.Unmarshal(data, &elements) == nil:
		for i, element := range elements {
			if err := d.check(element, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("%s: %w", path, mismatch(data, t.Kind()))
}

func (d diagnosis) checkFields(members map[string]json.RawMessage, fields map[string]reflect.Type, path string) error {
	names := slices.Sorted(maps.Keys(fields))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		at := strings.TrimPrefix(path+"."+name, ".")
		if t, known := fields[name]; known {
			if err := d.check(members[name], t, at); err != nil {
				return err
			}
			continue
		}
		for _, known := range names {
			// A new field may well resemble one beside it, as podIPs does podIP.
			if Resembles(name, known) && (!d.stored || members[known] == nil) {
				return fmt.Errorf("%s: unknown field; did you mean %s?", at, known)
			}
		}
		if !d.stored || name == "labels" || name == "annotations" {
			return fmt.Errorf("%s: unknown field; check its spelling and indentation", at)
		}
	}
	return nil
}

func mismatch(data json.RawMessage, want reflect.Kind) error {
	var wanted string
	switch want {
	case reflect.String:
		if data[0] != '{' && data[0] != '[' {
			return errors.New("must be a string, but reads as " + describe(data) + ": put it in quotes")
		}
		wanted = "a string"
	case reflect.Bool:
		wanted = "true or false, without quotes"
	case reflect.Slice:
		wanted = "a list"
	case reflect.Struct, reflect.Map:
		wanted = "a mapping"
	default:
		wanted = "a whole number in range, without quotes"
	}
	return fmt.Errorf("must be %s, but is %s", wanted, describe(data))
}

// unescapeHTML undoes what encoding/json does to a placeholder such as <name>.
var unescapeHTML = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func describe(data json.RawMessage) string {
	switch data[0] {
	case '{':
		return "a mapping"
	case '[':
		return "a list"
	case '"':
		return fmt.Sprintf("the text %.60s", unescapeHTML.Replace(string(data)))
	case 't', 'f':
		return "the boolean " + string(data)
	}
	return fmt.Sprintf("the number %.60s", data)
}

// fieldsOf gives a struct's fields by their JSON names, with those of inline structs.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}
