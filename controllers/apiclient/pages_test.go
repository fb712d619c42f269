package apiclient

import (
	"context"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// expiring serves two pages, and lets the first one's token expire. It offers renewed instead.
type expiring struct {
	client.Reader
	renewed string
}

func (r expiring) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	page, _ := list.(*corev1.PodList)
	switch new(client.ListOptions).ApplyOptions(options).Continue {
	case "":
		page.Continue, page.Items = "old", []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}
	case "new":
		page.Items = []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "b"}}}
	default:
		err := apierrors.NewResourceExpired("too old")
		err.ErrStatus.Continue = r.renewed
		return err
	}
	return nil
}

func TestEachGoesOnAfterAnExpiredPageOnlyIfOffered(t *testing.T) {
	for renewed, want := range map[string][]string{"new": {"a", "b"}, "old": {"a"}, "": {"a"}} {
		var got []string
		err := Each(t.Context(), expiring{renewed: renewed}, &corev1.PodList{}, func(pod *corev1.Pod) { got = append(got, pod.Name) })
		if !slices.Equal(got, want) || (err == nil) != (renewed == "new") {
			t.Errorf("offered %q: got %q and %v, want %q", renewed, got, err, want)
		}
	}
}

func TestEachConsistentFailsOnAnExpiredPage(t *testing.T) {
	var got []string
	_, err := EachConsistent(t.Context(), expiring{renewed: "new"}, &corev1.PodList{}, func(pod *corev1.Pod) { got = append(got, pod.Name) })
	if !slices.Equal(got, []string{"a"}) || !apierrors.IsResourceExpired(err) {
		t.Errorf("got %q and %v, want only the first page, and the expiry", got, err)
	}
}
