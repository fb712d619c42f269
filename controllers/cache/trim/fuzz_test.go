package trim_test

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	appsv1beta2 "k8s.io/api/apps/v1beta2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sidecarguard/sidecarguard/controllers/cache/trim"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// FuzzTrim has the real decoder as its oracle: whatever that accepts must give the
// same records once trimmed, as a response, as a diverted list and as an event.
// Only a list that the real encoder would not write may be refused instead.
func FuzzTrim(f *testing.F) {
	// Short seeds, so that mutations meet the structure.
	metadata := metav1.ObjectMeta{Name: "a", Labels: map[string]string{"b": "c"}, Finalizers: []string{"d"}}
	pod := corev1.Pod{
		ObjectMeta: metadata,
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "e", Env: []corev1.EnvVar{{Name: "f", Value: "g"}}}}, Volumes: []corev1.Volume{{Name: "h"}}},
		Status: corev1.PodStatus{
			Conditions:        []corev1.PodCondition{{Type: corev1.PodScheduled}, {Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}}},
		},
	}
	for _, object := range []runtime.Object{
		&pod, &corev1.PodList{ListMeta: metav1.ListMeta{Continue: "i"}, Items: []corev1.Pod{pod, {}}}, &metav1.Status{},
		&corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}}},
		&appsv1.Deployment{ObjectMeta: metadata}, &appsv1.ReplicaSetList{Items: []appsv1.ReplicaSet{{ObjectMeta: metadata}}}, &batchv1.Job{},
	} {
		f.Add(encode(f, object))
	}
	// A second list or kind replaces the first, and a list may have a field that is a number.
	list := encode(f, &corev1.PodList{Items: []corev1.Pod{pod}})
	f.Add(append(bytes.Clone(list), "\x12\x00"...))
	f.Add(append(bytes.Clone(list), "\x0a\x0a\x12\x08NodeList"...))
	f.Add([]byte("k8s\x00\x0a\x0d\x0a\x02v1\x12\x07PodList\x12\x06\x18\x02\x12\x00\x12\x00"))
	// Another version of a kind has other fields.
	f.Add(encode(f, &appsv1beta2.Deployment{ObjectMeta: metadata}))
	f.Fuzz(func(t *testing.T, whole []byte) {
		want, _, refusal := codec.Decode(whole, nil, nil)
		same := func(how string, trimmed []byte, err error, diverted ...[]byte) {
			if refusal != nil || hasBrokenPair(whole, want) || err != nil && meta.IsListType(want) && !bytes.Equal(encode(t, want), whole) {
				return
			}
			if err != nil {
				t.Fatalf("%s: %v", how, err)
			}
			got, _, err := codec.Decode(trimmed, nil, nil)
			if err != nil {
				t.Fatalf("%s: %v", how, err)
			}
			if got, want := records(t, got, diverted), records(t, want, nil); !reflect.DeepEqual(got, want) {
				t.Fatalf("%s: got\n%+v, want\n%+v", how, got, want)
			}
		}
		trimmed, err := read(t.Context(), runtime.ContentTypeProtobuf, whole)
		same("as a response", trimmed, err)
		if len(trimmed) > len(whole) {
			t.Fatalf("%d bytes grew to %d", len(whole), len(trimmed))
		}

		var items [][]byte
		trimmed, err = read(trim.Divert(t.Context(), func(item []byte) error {
			items = append(items, bytes.Clone(item))
			return nil
		}), runtime.ContentTypeProtobuf, whole)
		same("diverted", trimmed, err, items...)

		const watch = runtime.ContentTypeProtobuf + ";stream=watch"
		var stream bytes.Buffer
		var event metav1.WatchEvent
		writeEvent(t, &stream, whole)
		frame := through(t, watch, stream.Bytes())
		if int(binary.BigEndian.Uint32(frame)) != len(frame)-4 {
			t.Fatal("the frame's length is wrong")
		}
		err = event.Unmarshal(frame[4:])
		same("as an event", event.Object.Raw, err)
		_, _ = read(t.Context(), watch, whole) // any bytes as a stream must end without a panic
	})
}

// hasBrokenPair finds where the decoder is no oracle: it lets a label or an annotation run on into the fields after it.
func hasBrokenPair(whole []byte, decoded runtime.Object) bool {
	var envelope runtime.Unknown
	_ = envelope.Unmarshal(whole[len("k8s\x00"):]) // it has been decoded
	objects := [][]byte{envelope.Raw}
	if meta.IsListType(decoded) {
		objects, _ = valuesOf(objects, 2)
	}
	metadata, _ := valuesOf(objects, 1)
	pairs, _ := valuesOf(metadata, 11, 12)
	_, onlyText := valuesOf(pairs)
	return !onlyText
}

// valuesOf returns these fields of the messages, and whether all their fields are length-delimited and whole.
func valuesOf(messages [][]byte, wanted ...protowire.Number) (values [][]byte, delimited bool) {
	delimited = true
	for _, message := range messages {
		for len(message) > 0 {
			number, kind, size := protowire.ConsumeField(message)
			delimited = delimited && size > 0 && kind == protowire.BytesType
			if size < 0 {
				break
			}
			_, _, tag := protowire.ConsumeTag(message)
			if slices.Contains(wanted, number) {
				value, _ := protowire.ConsumeBytes(message[tag:])
				values = append(values, value)
			}
			message = message[size:]
		}
	}
	return values, delimited
}

// records gives what the cache takes from an object or a list, with the items that were diverted from it.
func records(t *testing.T, object runtime.Object, diverted [][]byte) (all []any) {
	if list, ok := object.(metav1.ListInterface); ok && meta.IsListType(object) {
		all = append(all, list.GetResourceVersion(), list.GetContinue())
		for _, encoded := range diverted {
			items := reflect.ValueOf(object).Elem().FieldByName("Items")
			item, _ := reflect.TypeAssert[interface {
				runtime.Object
				Unmarshal(encoded []byte) error
			}](reflect.New(items.Type().Elem()))
			if err := item.Unmarshal(encoded); err != nil {
				t.Fatal(err)
			}
			all = append(all, records(t, item, nil)...)
		}
		_ = meta.EachListItem(object, func(item runtime.Object) error {
			all = append(all, records(t, item, nil)...)
			return nil
		})
		return all
	}
	if named, ok := object.(metav1.Object); ok {
		all = append(all, named.GetNamespace(), named.GetName(), named.GetResourceVersion())
	}
	switch o := object.(type) {
	case *corev1.Pod:
		return append(all, model.NewPod(o))
	case *corev1.Node:
		return append(all, model.NewNode(o))
	case *appsv1.Deployment:
		return append(all, model.NewDeployment(o))
	case *appsv1.ReplicaSet:
		return append(all, model.NewReplicaSet(o))
	case *batchv1.Job:
		return append(all, model.NewJob(o))
	}
	return append(all, object)
}
