package cel

import (
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Input is an object in its namespace. Build it once for all rules of its target. It is not safe for concurrent use.
type Input struct {
	target        v1alpha1.Target
	subject       Object
	namespaceName string
	namespace     *Namespace
	// activation is nil until a program has to run.
	activation *activation
	// account has the annotations of the pod's ServiceAccount.
	account      Pairs
	accountKnown bool
}

// NewInput takes an object of the given target. A nil ns means that nothing
// is known of the namespace but its name; verdicts that turn on it are Undetermined.
func NewInput(target v1alpha1.Target, object Object, namespace string, ns *Namespace) *Input {
	in := &Input{target: target, subject: object, namespaceName: namespace, namespace: ns}
	if ns != nil {
		in.account, in.accountKnown = ns.Accounts[object.ServiceAccount()], ns.Accounts != nil
	}
	return in
}

// lacksAnnotation tells that neither the object nor, where it counts, its namespace gives the annotation a value.
func (in *Input) lacksAnnotation(a *v1alpha1.AnnotationOptIn) bool {
	return in.subject.Annotations.Get(a.Key) == "" && (!a.InheritFromNamespace || in.namespace != nil && in.namespace.Annotations.Get(a.Key) == "")
}

// fields is a JSON object, the form in which CEL takes its variables.
type fields = map[string]any

// activation is an input laid out as the API server shows it to CEL.
type activation struct {
	object, request, namespace fields
	// Both are of the run that is under way.
	reads
	missedNamespace bool
}

// begin gives the activation for one run of a program.
func (in *Input) begin() *activation {
	if a := in.activation; a != nil {
		a.reads, a.missedNamespace = reads{}, false
		return a
	}
	a := &activation{request: fields{"namespace": in.namespaceName, "dryRun": false}}
	a.object = fields{
		"metadata": metadataFields("namespace", in.namespaceName, &pairsSource{in.subject.Labels, &a.labels}, &pairsSource{in.subject.Annotations, &a.annotations}),
		"spec":     view{&specSource{in.subject.spec, &a.spec}},
	}
	if in.target == v1alpha1.TargetDeployment {
		a.object["spec"] = fields{"template": fields{"spec": a.object["spec"]}}
	}
	if ns := in.namespace; ns != nil {
		a.namespace = fields{"metadata": metadataFields("name", ns.Name, &pairsSource{pairs: ns.Labels}, &pairsSource{pairs: ns.Annotations})}
	}
	in.activation = a
	return a
}

func metadataFields(nameKey, name string, labels, annotations *pairsSource) fields {
	meta := fields{nameKey: name}
	if labels.pairs.sorted != nil {
		meta["labels"] = view{labels}
	}
	if annotations.pairs.sorted != nil {
		meta["annotations"] = view{annotations}
	}
	return meta
}

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case plugincel.ObjectVarName:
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
