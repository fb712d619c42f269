package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// These limits are on one object, and beyond what an API server stores: it takes
// no request over 3 MiB. docs/cli.md states them.
const (
	maxName        = validation.DNS1123SubdomainMaxLength
	maxAnnotations = apivalidation.TotalAnnotationSizeLimitB
	maxLabels      = 3 << 20
	// A stored container takes 50 bytes at least, with its defaults.
	maxContainers = 1 << 16
	// maxDecoded bounds the lists of a Go value, where the three bytes "{}," can become 400.
	maxDecoded = 128 << 20
	// largestEntry is above the size of any Go type that such a list holds.
	largestEntry = 1 << 10
)

// checkMeta refuses what would be compared, walked by CEL or printed again for each pod.
func checkMeta(meta metav1.Object) error {
	for _, field := range []struct {
		name        string
		size, limit int
	}{
		{"name", len(meta.GetName()), maxName},
		{"generateName", len(meta.GetGenerateName()), maxName},
		{"namespace", len(meta.GetNamespace()), maxName},
		{"annotations", sizeOf(meta.GetAnnotations()), maxAnnotations},
		{"labels", sizeOf(meta.GetLabels()), maxLabels},
	} {
		if field.size > field.limit {
			return fmt.Errorf("metadata.%s: %d bytes exceed the limit of %d; no API server stores that", field.name, field.size, field.limit)
		}
	}
	return nil
}

func sizeOf(pairs map[string]string) (size int) {
	for key, value := range pairs {
		size += len(key) + len(value)
	}
	return size
}

// checkLists refuses lists that are too long, before they are decoded into the type t.
func checkLists(data []byte, t reflect.Type) error {
	if entries := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte("[")); entries <= maxContainers && entries*largestEntry <= maxDecoded {
		return nil
	}
	m := listMeter{decoder: json.NewDecoder(bytes.NewReader(data)), fields: map[reflect.Type]map[string]reflect.Type{}}
	m.decoder.UseNumber()
	return m.value(t, "")
}

// listMeter adds up what the lists in a JSON value would take as Go values.
type listMeter struct {
	decoder           *json.Decoder
	fields            map[reflect.Type]map[string]reflect.Type
	bytes, containers int
}

// value goes through the value of a key. A nil type is that of a value that decoding would drop.
func (m *listMeter) value(t reflect.Type, key string) error {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.Kind() != reflect.Struct && t.Kind() != reflect.Slice {
		return m.decoder.Decode(new(json.RawMessage))
	}
	token, err := m.decoder.Token()
	if _, opens := token.(json.Delim); !opens {
		return err
	}
	for err == nil && m.decoder.More() {
		if token == json.Delim('[') {
			err = m.entry(t, key)
		} else {
			err = m.member(t)
		}
	}
	if err == nil {
		_, err = m.decoder.Token()
	}
	return err
}

func (m *listMeter) member(t reflect.Type) error {
	token, err := m.decoder.Token()
	if err != nil {
		return err
	}
	if t.Kind() == reflect.Struct && m.fields[t] == nil {
		m.fields[t] = fieldsOf(t)
	}
	key, _ := token.(string)
	return m.value(m.fields[t][key], key)
}

func (m *listMeter) entry(list reflect.Type, key string) error {
	if list.Kind() != reflect.Slice {
		return m.value(nil, key)
	}
	if list.Elem() == reflect.TypeFor[corev1.Container]() {
		m.containers++
	}
	m.bytes += int(list.Elem().Size())
	switch {
	case m.containers > maxContainers:
		return fmt.Errorf("%s: more than the limit of %d containers; no API server stores that", key, maxContainers)
	case m.bytes > maxDecoded:
		return fmt.Errorf("%s: the object's lists exceed the limit of %d MiB once decoded; no API server stores that", key, maxDecoded>>20)
	}
	return m.value(list.Elem(), key)
}
