package cel

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Input is an object laid out as the API server shows it to CEL. Build it once
// for all rules of its target. It is not safe for concurrent use.
type Input struct {
	subject    Object
	namespace  *Namespace
	activation activation
	// annotations is nil where the object has none.
	annotations *notedMap
	// account has the annotations of the pod's ServiceAccount.
	account      Pairs
	accountKnown bool
}

// NewInput lays out an object of the given target. A nil ns means that nothing
// is known of the namespace but its name; verdicts that turn on it are Undetermined.
func NewInput(target v1alpha1.Target, object Object, namespace string, ns *Namespace) *Input {
	metadata := metadataFields("namespace", namespace, object.Labels, object.Annotations)
	in := &Input{subject: object, namespace: ns, activation: activation{
		object:  fields{"metadata": metadata},
		request: fields{"namespace": namespace, "dryRun": false},
	}}
	in.activation.addSpec = func() {
		spec := object.spec.fields()
		if target == v1alpha1.TargetDeployment {
			spec = fields{"template": fields{"spec": spec}}
		}
		in.activation.object["spec"] = spec
	}
	if annotations, ok := metadata["annotations"].(*pairsMap); ok {
		in.annotations = &notedMap{Mapper: annotations}
		metadata["annotations"] = in.annotations
	}
	if ns != nil {
		in.activation.namespace = fields{"metadata": metadataFields("name", ns.Name, ns.Labels, ns.Annotations)}
		in.account, in.accountKnown = ns.Accounts[object.ServiceAccount()], ns.Accounts != nil
	}
	return in
}

// lacksAnnotation tells that neither the object nor, where it counts, its namespace gives the annotation a value.
func (in *Input) lacksAnnotation(a *v1alpha1.AnnotationOptIn) bool {
	if value, found := in.subject.Annotations.Lookup(a.Key); found {
		in.annotations.note(types.String(a.Key))
		if value != "" {
			return false
		}
	}
	return !a.InheritFromNamespace || in.namespace != nil && in.namespace.Annotations.Get(a.Key) == ""
}

// fields is a JSON object, the form in which CEL takes its variables. Empty
// values are left out, as the API server leaves them out.
type fields = map[string]any

func metadataFields(nameKey, name string, labels, annotations Pairs) fields {
	meta := fields{nameKey: name}
	if labels.sorted != nil {
		meta["labels"] = &pairsMap{labels}
	}
	if annotations.sorted != nil {
		meta["annotations"] = &pairsMap{annotations}
	}
	return meta
}

func (s *podSpec) fields() fields {
	spec := fields{"containers": containerFields(s.containers)}
	if len(s.initContainers) > 0 {
		spec["initContainers"] = containerFields(s.initContainers)
	}
	if s.volumes != "" {
		spec["volumes"] = s.volumes.fields()
	}
	if s.hostNetwork {
		spec["hostNetwork"] = true
	}
	if s.serviceAccountName != "" {
		spec["serviceAccountName"] = s.serviceAccountName
	}
	if s.automountServiceAccountToken != nil {
		spec["automountServiceAccountToken"] = *s.automountServiceAccountToken
	}
	if s.shareProcessNamespace != nil {
		spec["shareProcessNamespace"] = *s.shareProcessNamespace
	}
	return spec
}

func containerFields(containers []container) []any {
	list := make([]any, len(containers))
	for i, c := range containers {
		f := fields{"name": c.name}
		if c.image != "" {
			f["image"] = c.image
		}
		if c.restartPolicy != "" {
			f["restartPolicy"] = c.restartPolicy
		}
		if c.env != "" {
			f["env"] = c.env.fields()
		}
		list[i] = f
	}
	return list
}

func (l nameList) fields() []any {
	return mapped(l.split(), func(name string) any { return fields{"name": name} })
}

type activation struct {
	object, request, namespace fields
	// addSpec completes object at its first use, which is saved where every rule Ignores the object.
	addSpec func()
	// missedNamespace is set when an expression reads a namespace that is not known.
	missedNamespace bool
}

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case plugincel.ObjectVarName:
		if a.addSpec != nil {
			a.addSpec()
			a.addSpec = nil
		}
		return a.object, true
	case plugincel.RequestVarName:
		return a.request, true
	case plugincel.NamespaceVarName:
		if a.namespace == nil {
			a.missedNamespace = true
			return types.NewErr("the namespace is not known"), true
		}
		return a.namespace, true
	}
	return nil, false
}

func (*activation) Parent() interpreter.Activation { return nil }
