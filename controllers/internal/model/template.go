package model

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// HashTemplate identifies a template, apart from what Kubernetes or a restart adds to it.
// Reports store it, so it must never change.
func HashTemplate(template *corev1.PodTemplateSpec) string {
	t := *template
	t.Labels, t.Annotations = maps.Clone(t.Labels), maps.Clone(t.Annotations)
	delete(t.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(t.Annotations, AnnotationRestartedAt)
	encoded, _ := t.Marshal() // generated code, which fails only for types that a template does not hold
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// hashMeaning is the same for templates that a Deployment takes for one,
// such as two that say 1Gi and 1073741824.
func hashMeaning(template *corev1.PodTemplateSpec) string {
	canonical := template.DeepCopy()
	respellQuantities(reflect.ValueOf(&canonical.Spec))
	return HashTemplate(canonical)
}

// respellQuantities goes by type, so that a field that Kubernetes adds later is not missed.
func respellQuantities(value reflect.Value) {
	if value.IsZero() {
		return
	}
	respelled := func(q resource.Quantity) resource.Quantity {
		return *resource.NewDecimalQuantity(*q.AsDec(), resource.DecimalExponent)
	}
	switch value.Kind() {
	case reflect.Pointer:
		respellQuantities(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			respellQuantities(value.Index(i))
		}
	case reflect.Map:
		if list, ok := reflect.TypeAssert[corev1.ResourceList](value); ok {
			for name, q := range list {
				list[name] = respelled(q)
			}
		}
	case reflect.Struct:
		if !value.CanSet() {
			return // it is not exported
		}
		if q, ok := reflect.TypeAssert[*resource.Quantity](value.Addr()); ok {
			*q = respelled(*q)
			return
		}
		for i := range value.NumField() { //nolint:modernize // Fields builds a StructField for each, on every owner of a cold start
			respellQuantities(value.Field(i))
		}
	default:
	}
}
