package cel

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// baseEnv has the libraries of the oldest supported Kubernetes, and so of all.
func baseEnv() *environment.EnvSet { return environment.MustBaseEnvSet(version.MajorMinor(1, 30)) }

// readableEnvs declare only the fields that an expression may read, so that
// CEL's own type checker names any other. The list may only grow.
var readableEnvs = map[v1alpha1.Target]func() (*celgo.Env, error){
	v1alpha1.TargetPod:        sync.OnceValues(func() (*celgo.Env, error) { return readableEnv(v1alpha1.TargetPod) }),
	v1alpha1.TargetDeployment: sync.OnceValues(func() (*celgo.Env, error) { return readableEnv(v1alpha1.TargetDeployment) }),
}

func readableEnv(target v1alpha1.Target) (*celgo.Env, error) {
	type members = map[string]*apiservercel.DeclType
	object := func(name string, m members) *apiservercel.DeclType {
		declared := make(map[string]*apiservercel.DeclField, len(m))
		for field, t := range m {
			declared[field] = apiservercel.NewDeclField(field, t, false, nil, nil)
		}
		return apiservercel.NewObjectType("sidecarguard."+name, declared)
	}
	text, flag := apiservercel.StringType, apiservercel.BoolType
	pairs := apiservercel.NewMapType(text, text, -1)
	containers := apiservercel.NewListType(object("Container", members{
		"name": text, "image": text, "restartPolicy": text,
		"env": apiservercel.NewListType(object("EnvVar", members{"name": text}), -1),
	}), -1)
	spec := object("PodSpec", members{
		"hostNetwork": flag, "serviceAccountName": text, "automountServiceAccountToken": flag,
		"shareProcessNamespace": flag, "containers": containers, "initContainers": containers,
		"volumes": apiservercel.NewListType(object("Volume", members{"name": text}), -1),
	})
	if target == v1alpha1.TargetDeployment {
		spec = object("DeploymentSpec", members{"template": object("PodTemplate", members{"spec": spec})})
	}
	subject := object("Object", members{
		"metadata": object("Metadata", members{"namespace": text, "labels": pairs, "annotations": pairs}),
		"spec":     spec,
	})
	namespace := object("Namespace", members{
		"metadata": object("NamespaceMetadata", members{"name": text, "labels": pairs, "annotations": pairs}),
	})
	set, err := baseEnv().Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions: []celgo.EnvOption{
			celgo.Variable(plugincel.ObjectVarName, subject.CelType()),
			celgo.Variable(plugincel.NamespaceVarName, namespace.CelType()),
		},
		DeclTypes: []*apiservercel.DeclType{subject, namespace},
	})
	if err != nil {
		return nil, err
	}
	return set.Env(environment.NewExpressions)
}

// userExpression checks a user's CEL on its own, and returns it in a form that
// cannot reach beyond its parentheses.
func userExpression(target v1alpha1.Target, field, source string, want *celgo.Type) (expression, error) {
	env, err := readableEnvs[target]()
	if err != nil {
		return expression{}, fmt.Errorf("building the CEL environment: %w", err)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		return expression{}, fmt.Errorf("%s: %s", field, describeIssues(issues, target))
	}
	tree := checked.NativeRep()
	if err := checkNoWholeObjects(tree); err != nil {
		return expression{}, fmt.Errorf("%s: %w", field, err)
	}
	if got := checked.OutputType(); !got.IsExactType(want) {
		return expression{}, fmt.Errorf("%s: must give %s, but gives %s", field, want, got)
	}
	e := expression{cel: "(" + strings.TrimSpace(source) + "\n)", annotations: new(annotationsRead(tree)), literals: new(literalsOf(tree))} // the newline ends a trailing comment
	if !strings.Contains(source, "//") {
		e.cel = "(" + strings.TrimSpace(source) + ")"
	}
	for _, ref := range tree.ReferenceMap() {
		e.readsNamespace = e.readsNamespace || strings.TrimPrefix(ref.Name, ".") == plugincel.NamespaceVarName
	}
	return e, nil
}

// checkUntyped compiles a user's CEL, if any, as the API server does. There the fields of object
// have no type, which is an error where types must be alike, as in a list.
func checkUntyped(field, source string) error {
	if source == "" {
		return nil
	}
	if untyped := compileAsAPIServer(source); untyped.Error != nil {
		detail, _, _ := strings.Cut(strings.TrimPrefix(untyped.Error.Detail, "compilation failed: ERROR: <input>:"), "\n")
		return fmt.Errorf("%s: %s; the API server knows no type for the fields of object, so wrap them in string() or bool()", field, detail)
	}
	return nil
}

func describeIssues(issues *celgo.Issues, target v1alpha1.Target) string {
	const most = 3
	var lines []string
	unreadable := false
	for _, issue := range issues.Errors()[:min(most, len(issues.Errors()))] {
		message := strings.TrimSuffix(issue.Message, " (in container '')")
		lines = append(lines, fmt.Sprintf("line %d, column %d: %s", issue.Location.Line(), issue.Location.Column()+1, message))
		unreadable = unreadable || strings.HasPrefix(message, "undefined field") || strings.HasPrefix(message, "undeclared reference")
	}
	text := strings.Join(lines, "; ")
	if unreadable {
		text += ". An expression may use the CEL of Kubernetes 1.30 and read only: name, labels and annotations of namespaceObject.metadata; " +
			"namespace, labels and annotations of object.metadata; hostNetwork, serviceAccountName, automountServiceAccountToken, " +
			"shareProcessNamespace and volumes[].name of " + specPath(target) + "; and name, image, restartPolicy and env[].name of its containers and initContainers"
	}
	return text
}

// passesObjects lists the functions that hand an object on, or count objects, without looking inside.
var passesObjects = []string{
	operators.Add, operators.Conditional, operators.Index, operators.OptIndex, operators.OptSelect,
	"size", "or", "orValue", "hasValue", "value", "optional.of",
}

// checkNoWholeObjects closes the ways around the type checker: the API server
// holds fields that the controller does not keep, so comparing or printing a
// whole object, or reading it untyped, would give two verdicts.
func checkNoWholeObjects(tree *ast.AST) error {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		function := functionOf(e)
		if function == "dyn" {
			return fmt.Errorf("%s: dyn() hides which fields are read: remove it", position(tree, e))
		}
		children := e.Children()
		if !slices.ContainsFunc(children, func(c ast.NavigableExpr) bool { return containsType(c.Type(), isOurs) }) {
			continue
		}
		againstNull := (function == operators.Equals || function == operators.NotEquals) &&
			slices.ContainsFunc(children, func(c ast.NavigableExpr) bool { return c.Type().Kind() == types.NullTypeKind })
		if containsType(e.Type(), isDyn) || function != "" && !againstNull && !slices.Contains(passesObjects, function) {
			return fmt.Errorf("%s: a whole object is used, which includes fields that may not be read: use single fields, such as name", position(tree, e))
		}
	}
	return nil
}

func position(tree *ast.AST, e ast.Expr) string {
	at := tree.SourceInfo().GetStartLocation(e.ID())
	return fmt.Sprintf("line %d, column %d", at.Line(), at.Column()+1)
}

func containsType(t *types.Type, match func(*types.Type) bool) bool {
	return match(t) || slices.ContainsFunc(t.Parameters(), func(p *types.Type) bool { return containsType(p, match) })
}

func isOurs(t *types.Type) bool { return strings.HasPrefix(t.TypeName(), "sidecarguard.") }

func isDyn(t *types.Type) bool { return t.Kind() == types.DynKind || t.Kind() == types.AnyKind }
