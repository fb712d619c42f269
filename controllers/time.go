package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// CheckWindows returns what would make a requirement InvalidWindow.
func CheckWindows(spec *v1alpha1.SidecarRequirementSpec) error {
	_, err := model.NewWindows(spec.Remediation.Windows)
	return err
}

// visiblePause is the mark on the controller's namespace, or none where the user cannot find or read that.
func visiblePause(ctx context.Context, reader client.Reader) model.Hold {
	var installed v1alpha1.SidecarRequirementList
	if reader.List(ctx, &installed) != nil {
		return 0
	}
	for _, r := range installed.Items {
		var namespace corev1.Namespace
		if name := r.Status.Controller.Namespace; name != "" && reader.Get(ctx, client.ObjectKey{Name: name}, &namespace) == nil {
			return model.HoldOn(&namespace)
		}
	}
	return 0
}
