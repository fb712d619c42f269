package requirement

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	schemacel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/config"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// crd is the embedded CRD, in the forms in which the API server applies it.
type crd struct {
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	// rules take longer to compile than all the rest.
	rules func() *schemacel.Validator
}

var embeddedCRD = sync.OnceValues(func() (*crd, error) {
	data, err := config.CRDs.ReadFile("crd/sidecarguard.io_sidecarrequirements.yaml")
	if err != nil {
		return nil, err
	}
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &definition); err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	err = apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(definition.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil)
	if err != nil {
		return nil, err
	}
	c := &crd{}
	if c.structural, err = schema.NewStructural(&props); err != nil {
		return nil, err
	}
	c.rules = sync.OnceValue(func() *schemacel.Validator { return schemacel.NewValidator(c.structural, true, celconfig.PerCallLimit) })
	c.openAPI, _, err = validation.NewSchemaValidator(&props)
	return c, err
})

// admit takes the API server's steps for a create with strict field
// validation, which is kubectl's default, with the API server's own code.
func admit(ctx context.Context, data []byte) (*v1alpha1.SidecarRequirement, error) {
	return withDefaults(data, func(c *crd, meta *metav1.ObjectMeta, object map[string]any) field.ErrorList {
		if len(data) > longRequirement {
			if errs := firstInvalidEntry(object, c.structural, nil); len(errs) > 0 {
				return errs
			}
		}
		return c.validate(ctx, meta, object)
	})
}

// withDefaults is admit with a validation of the caller's choice.
func withDefaults(data []byte, validate func(*crd, *metav1.ObjectMeta, map[string]any) field.ErrorList) (*v1alpha1.SidecarRequirement, error) {
	c, err := embeddedCRD()
	if err != nil {
		return nil, fmt.Errorf("reading the embedded CRD: %w", err)
	}
	var object map[string]any
	repeated, err := kjson.UnmarshalStrict(data, &object)
	if err = errors.Join(append(repeated, err)...); err != nil {
		return nil, err
	}
	object["apiVersion"], object["kind"] = v1alpha1.GroupVersion.String(), Kind

	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, fmt.Errorf("metadata: %w", err)
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, c.structural, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%s: unknown field", text.Some(unknown, 5))
	}
	if meta == nil || meta.Name == "" {
		return nil, errors.New("metadata.name: missing; the requirement's policy is named after it")
	}
	meta.Namespace, meta.Generation, meta.ManagedFields = metav1.NamespaceNone, 1, nil
	if err := objectmeta.SetObjectMeta(object, meta); err != nil {
		return nil, err
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object, c.structural)
	defaulting.Default(object, c.structural)
	delete(object, "status")

	if errs := validate(c, meta, object); len(errs) > 0 {
		return nil, describe(errs)
	}
	admitted := &v1alpha1.SidecarRequirement{}
	return admitted, runtime.DefaultUnstructuredConverter.FromUnstructured(object, admitted)
}

// Change edits a requirement's spec, unless the schema would refuse the result.
func Change(ctx context.Context, r *v1alpha1.SidecarRequirement, change func(*v1alpha1.SidecarRequirementSpec)) error {
	changed := v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: r.Name}, Spec: *r.Spec.DeepCopy()}
	change(&changed.Spec)
	data, err := json.Marshal(changed)
	if err == nil {
		_, err = admit(ctx, data)
	}
	if err == nil {
		r.Spec = changed.Spec
	}
	return err
}

func (c *crd) validate(ctx context.Context, meta *metav1.ObjectMeta, object map[string]any) field.ErrorList {
	errs := slices.Concat(
		apivalidation.ValidateObjectMeta(meta, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, object, c.openAPI),
		listtype.ValidateListSetsAndMaps(nil, c.structural, object),
	)
	if len(errs) > 0 {
		return errs // the rules rely on the schema's types and bounds
	}
	errs, _ = c.rules().Validate(ctx, nil, c.structural, object, nil, celconfig.RuntimeCELCostBudget)
	return errs
}

// describe sorts the errs, which the validators find in no fixed order.
func describe(errs field.ErrorList) error {
	const maxMessages = 5
	var messages []string
	for _, err := range errs {
		messages = append(messages, strings.TrimPrefix(err.Error(), "<nil>: "))
	}
	slices.Sort(messages)
	messages = slices.Compact(messages)
	if len(messages) > maxMessages {
		messages = append(messages[:maxMessages], fmt.Sprintf("and %d more", len(messages)-maxMessages))
	}
	return errors.New(strings.Join(messages, "; "))
}
