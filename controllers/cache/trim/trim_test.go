package trim_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/framer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"github.com/sidecarguard/sidecarguard/controllers/cache/trim"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var codec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// Whoever makes the inventory read a field that is trimmed finds out here.
func TestTheInventoryKeepsTheSameOfATrimmedObject(t *testing.T) {
	check(t, model.NewPod)
	check(t, func(list *corev1.PodList) (pods []*model.Pod) {
		for i := range list.Items {
			pods = append(pods, model.NewPod(&list.Items[i]))
		}
		return pods
	})
	check(t, model.NewNode)
	check[appsv1.Deployment](t, model.NewDeployment)
	check[appsv1.ReplicaSet](t, model.NewReplicaSet)
	check[batchv1.Job](t, model.NewJob)
}

func TestOnlyTheWantedEnvironmentVariablesKeepTheirValues(t *testing.T) {
	for seed := range int64(20) {
		whole := random[corev1.Pod](t, seed)
		var want, got corev1.Pod
		err := runtime.DecodeInto(codec, whole, &want)
		wanted := want.Spec.InitContainers[0].Env[0]
		trimmed, readErr := read(trim.KeepEnv(t.Context(), func(name string) bool { return name == wanted.Name }), runtime.ContentTypeProtobuf, whole)
		if err := errors.Join(err, readErr, runtime.DecodeInto(codec, trimmed, &got)); err != nil {
			t.Fatal(err)
		}
		other := got.Spec.Containers[0].Env[0]
		if kept := got.Spec.InitContainers[0].Env[0]; !reflect.DeepEqual(kept, wanted) || other.Name != wanted.Name && other != (corev1.EnvVar{Name: other.Name}) {
			t.Fatalf("seed %d: kept %+v of %+v, and %+v of another", seed, kept, wanted, other)
		}
	}
}

func TestOtherKindsAndBrokenResponsesAreLeftAlone(t *testing.T) {
	pod := random[corev1.Pod](t, 1)
	for name, encoded := range map[string][]byte{
		"namespace": random[corev1.Namespace](t, 1), "status": random[metav1.Status](t, 1), "cut short": pod[:len(pod)/2], "text": []byte("no"),
	} {
		if !bytes.Equal(through(t, runtime.ContentTypeProtobuf, encoded), encoded) {
			t.Errorf("%s was changed", name)
		}
	}
}

func TestAListThatIsCutShortIsAnError(t *testing.T) {
	list := random[corev1.PodList](t, 1)
	if _, err := read(t.Context(), runtime.ContentTypeProtobuf, list[:len(list)/2]); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want an unexpected EOF", err)
	}
}

func TestADivertedListGivesTheSameItemsAndKeepsItsMetadata(t *testing.T) {
	for seed := range int64(20) {
		encoded := random[corev1.PodList](t, seed)
		var want, got corev1.PodList
		var items []corev1.Pod
		ctx := trim.Divert(t.Context(), func(item []byte) error {
			items = append(items, corev1.Pod{})
			return items[len(items)-1].Unmarshal(item)
		})
		rest, err := read(ctx, runtime.ContentTypeProtobuf, encoded)
		err = errors.Join(err, runtime.DecodeInto(codec, rest, &got), runtime.DecodeInto(codec, through(t, runtime.ContentTypeProtobuf, encoded), &want))
		if err != nil || len(got.Items) > 0 {
			t.Fatalf("seed %d: %d items are left in the list, with error %v", seed, len(got.Items), err)
		}
		got.Items = items
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got\n%+v, want\n%+v", seed, got, want)
		}
	}
}

func TestReplicasThatShareTheirDecodingAreDecodedAsEachAlone(t *testing.T) {
	var list corev1.PodList
	for seed := range int64(10) {
		var pod, other corev1.Pod
		if err := errors.Join(runtime.DecodeInto(codec, random[corev1.Pod](t, seed), &pod), runtime.DecodeInto(codec, random[corev1.Pod](t, seed+100), &other)); err != nil {
			t.Fatal(err)
		}
		other.Labels, other.OwnerReferences, other.Spec.Containers, other.Spec.InitContainers = pod.Labels, pod.OwnerReferences, pod.Spec.Containers, pod.Spec.InitContainers
		relabelled := other
		relabelled.Labels = map[string]string{"other": "label"}
		list.Items = append(list.Items, pod, other, relabelled, corev1.Pod{})
	}
	var pods trim.Pods
	decoded := 0
	_, err := read(trim.Divert(t.Context(), func(item []byte) error {
		var want corev1.Pod
		got, err := pods.Decode(item)
		if err = errors.Join(err, want.Unmarshal(item)); err == nil && !equality.Semantic.DeepEqual(got, &want) {
			t.Errorf("pod %d: got\n%+v, want\n%+v", decoded, got, want)
		}
		decoded++
		return err
	}), runtime.ContentTypeProtobuf, encode(t, &list))
	if err != nil || decoded != len(list.Items) {
		t.Errorf("%d of %d pods were decoded: %v", decoded, len(list.Items), err)
	}
}

func TestOnlyADeploymentsIdleReplicaSetLosesItsTemplate(t *testing.T) {
	for _, c := range []struct {
		replicas      *int32
		version, kind string
		kept          bool
	}{
		{new(int32(0)), "apps/v1", "Deployment", false},
		{new(int32(1)), "apps/v1", "Deployment", true},
		{nil, "apps/v1", "Deployment", true},
		{new(int32(0)), "argoproj.io/v1alpha1", "Rollout", true},
		{new(int32(0)), "example.com/v1", "Deployment", true},
	} {
		var whole, got appsv1.ReplicaSet
		err := runtime.DecodeInto(codec, random[appsv1.ReplicaSet](t, 1), &whole)
		whole.DeletionTimestamp, whole.Spec.Replicas = nil, c.replicas
		whole.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.version, Kind: c.kind, Name: "web", Controller: new(true)}}
		if err := errors.Join(err, runtime.DecodeInto(codec, through(t, runtime.ContentTypeProtobuf, encode(t, &whole)), &got)); err != nil {
			t.Fatal(err)
		}
		if kept := len(got.Spec.Template.Spec.Containers) > 0; kept != c.kept || !reflect.DeepEqual(model.NewReplicaSet(&got), model.NewReplicaSet(&whole)) {
			t.Errorf("%+v: the template is kept: %t; got\n%+v, want\n%+v", c, kept, model.NewReplicaSet(&got), model.NewReplicaSet(&whole))
		}
	}
}

func TestAnItemThatIsRefusedFailsItsList(t *testing.T) {
	refusal := errors.New("refused")
	ctx := trim.Divert(t.Context(), func([]byte) error { return refusal })
	if _, err := read(ctx, runtime.ContentTypeProtobuf, random[corev1.PodList](t, 1)); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the refusal", err)
	}
}

type pointer[T any] interface {
	*T
	runtime.Object
}

func check[T any, P pointer[T], R any](t *testing.T, reduce func(P) R) {
	t.Run(fmt.Sprintf("%T", P(nil)), func(t *testing.T) {
		decode := func(encoded []byte) R {
			object := P(new(T))
			if _, _, err := codec.Decode(encoded, nil, object); err != nil {
				t.Fatal(err)
			}
			return reduce(object)
		}
		var sent, wanted bytes.Buffer
		for seed := range int64(20) {
			whole := random[T, P](t, seed)
			trimmed := through(t, runtime.ContentTypeProtobuf, whole)
			if len(trimmed) >= len(whole) || !reflect.DeepEqual(decode(trimmed), decode(whole)) {
				t.Fatalf("seed %d: %d bytes of %d are left, and give\n%+v, not\n%+v", seed, len(trimmed), len(whole), decode(trimmed), decode(whole))
			}
			if !meta.IsListType(P(new(T))) {
				writeEvent(t, &sent, whole)
				writeEvent(t, &wanted, trimmed)
			}
		}
		if !bytes.Equal(through(t, runtime.ContentTypeProtobuf+";stream=watch", sent.Bytes()), wanted.Bytes()) {
			t.Error("a watch gives other objects than a get")
		}
	})
}

// random encodes an object with every field set, but for its deletion.
func random[T any, P pointer[T]](t *testing.T, seed int64) []byte {
	object := P(new(T))
	randfill.NewWithSeed(seed).NilChance(0).NumElements(1, 2).Fill(object)
	if metadata, ok := any(object).(metav1.Object); ok {
		metadata.SetDeletionTimestamp(nil)
	}
	// Random text would never be what these look for.
	switch o := any(object).(type) {
	case *corev1.Pod:
		o.Status.Conditions[0].Type, o.Status.Conditions[0].Status = corev1.PodReady, corev1.ConditionTrue
		if seed%4 > 1 {
			o.Status.Conditions[0].Type, o.Status.Conditions[0].Status = corev1.PodScheduled, corev1.ConditionFalse
			o.Spec.InitContainers[0].Name, o.Spec.InitContainers[0].RestartPolicy = o.Status.InitContainerStatuses[0].Name, nil
			o.Status.InitContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		}
		o.Status.Phase = []corev1.PodPhase{corev1.PodPending, corev1.PodRunning}[seed%2]
		for _, statuses := range [][]corev1.ContainerStatus{o.Status.ContainerStatuses, o.Status.InitContainerStatuses} {
			statuses[0].RestartCount = int32(seed % 3)
		}
	case *corev1.Node:
		o.Status.Conditions[0].Type, o.Status.Conditions[0].Status = corev1.NodeReady, corev1.ConditionUnknown
		o.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("2")
	case *appsv1.ReplicaSet:
		o.Status.Conditions[0] = appsv1.ReplicaSetCondition{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: "no"}
	}
	return encode(t, object)
}

func encode(t testing.TB, object runtime.Object) []byte {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		t.Fatal(err)
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	return []byte(runtime.EncodeOrDie(codec, object))
}

func writeEvent(t *testing.T, stream io.Writer, object []byte) {
	event, err := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: object}}).Marshal()
	if err == nil {
		_, err = framer.NewLengthDelimitedFrameWriter(stream).Write(event)
	}
	if err != nil {
		t.Fatal(err)
	}
}

type answer struct {
	contentType string
	body        []byte
}

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Header: http.Header{"Content-Type": {a.contentType}}, Body: io.NopCloser(bytes.NewReader(a.body))}, nil
}

func read(ctx context.Context, contentType string, body []byte) ([]byte, error) {
	response, err := trim.Transport(answer{contentType, body}).RoundTrip(new(http.Request).WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func through(t *testing.T, contentType string, body []byte) []byte {
	trimmed, err := read(t.Context(), contentType, body)
	if err != nil {
		t.Fatal(err)
	}
	return trimmed
}
