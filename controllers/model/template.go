package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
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

// semanticHashOf is the same for templates that the Deployment controller takes for equal, such as
// two that say 1Gi and 1073741824. Most have only canonical quantities, and so keep their own hash.
func semanticHashOf(template *corev1.PodTemplateSpec, hash string) string {
	isCanonical := true
	eachQuantity(reflect.ValueOf(&template.Spec), func(q resource.Quantity, _ func(resource.Quantity)) {
		isCanonical = isCanonical && q.String() == canonical(q).String()
	})
	if isCanonical {
		return hash
	}
	template = template.DeepCopy()
	eachQuantity(reflect.ValueOf(&template.Spec), func(q resource.Quantity, set func(resource.Quantity)) { set(*canonical(q)) })
	return HashTemplate(template)
}

// canonical gives one spelling to all quantities of the same amount.
func canonical(q resource.Quantity) *resource.Quantity {
	milli := resource.NewMilliQuantity(q.MilliValue(), resource.DecimalSI)
	switch {
	case q.Cmp(*milli) != 0: // too large or too fine
		return resource.NewDecimalQuantity(*q.AsDec(), resource.DecimalExponent)
	case q.MilliValue()%(1024*1000) == 0:
		return resource.NewQuantity(q.Value(), resource.BinarySI)
	}
	return milli
}

// eachQuantity goes by type, so that a field that Kubernetes adds later is not missed.
func eachQuantity(value reflect.Value, visit func(q resource.Quantity, set func(resource.Quantity))) {
	switch value.Kind() {
	case reflect.Pointer:
		eachQuantity(value.Elem(), visit)
	case reflect.Slice:
		for i := range value.Len() {
			eachQuantity(value.Index(i), visit)
		}
	case reflect.Map:
		if list, ok := reflect.TypeAssert[corev1.ResourceList](value); ok {
			for name, q := range list {
				visit(q, func(q resource.Quantity) { list[name] = q })
			}
		}
	case reflect.Struct:
		if !value.CanSet() {
			return // it is not exported
		}
		if value.Type() == reflect.TypeFor[resource.Quantity]() {
			field, _ := reflect.TypeAssert[*resource.Quantity](value.Addr())
			visit(*field, func(q resource.Quantity) { *field = q })
			return
		}
		for i := range value.NumField() { //nolint:modernize // Fields builds a StructField for each, on every owner of a cold start
			eachQuantity(value.Field(i), visit)
		}
	default:
	}
}

// ServiceAccountOf names the ServiceAccount that the API server fills in before any policy sees a pod.
func ServiceAccountOf(spec *corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
}

// AtAdmission is what a verdict reads of a pod that has yet to be created.
func AtAdmission(meta *metav1.ObjectMeta, spec *corev1.PodSpec) cel.Object {
	filled := *spec
	filled.ServiceAccountName = ServiceAccountOf(spec)
	return cel.NewObject(meta, &filled)
}
