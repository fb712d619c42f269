package model_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestStandsAlone(t *testing.T) {
	for name, c := range map[string]struct {
		apiVersion, kind string
		restart          corev1.RestartPolicy
		alone            bool
	}{
		"a bare pod":                    {alone: true},
		"a ReplicaSet's":                {apiVersion: "apps/v1", kind: "ReplicaSet"},
		"a ReplicationController's":     {apiVersion: "v1", kind: "ReplicationController"},
		"a Job's":                       {apiVersion: "batch/v1", kind: "Job", restart: corev1.RestartPolicyNever},
		"an operator's lasting pod":     {apiVersion: "example.com/v1", kind: "PodSet"},
		"an operator's task":            {apiVersion: "example.com/v1", kind: "PodSet", restart: corev1.RestartPolicyNever, alone: true},
		"the mirror of a static pod":    {apiVersion: "v1", kind: "Node", alone: true},
		"a Deployment makes no pod":     {apiVersion: "apps/v1", kind: "Deployment", alone: true},
		"another group's Job is a task": {apiVersion: "example.com/v1", kind: "Job", restart: corev1.RestartPolicyNever, alone: true},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: c.restart}}
		if c.kind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.apiVersion, Kind: c.kind, Name: "owner", Controller: new(true)}}
		}
		if got := model.NewPod(pod).StandsAlone(); got != c.alone {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
