package model_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestAPodHasAServiceAccountAtAdmission(t *testing.T) {
	for want, spec := range map[string]corev1.PodSpec{
		"default": {},
		"old":     {DeprecatedServiceAccount: "old"},
		"new":     {ServiceAccountName: "new", DeprecatedServiceAccount: "old"},
	} {
		if got := model.AtAdmission(&metav1.ObjectMeta{}, &spec).ServiceAccount(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
