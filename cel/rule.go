// Package cel turns a SidecarRequirement into CEL, wraps that in admission
// policy objects, and evaluates the same CEL in process. It uses no client.
package cel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	celgo "github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Scope holds the exclusions that an installation adds to every requirement.
type Scope struct {
	// ControllerNamespace is always excluded. Only an offline check may leave it empty.
	ControllerNamespace string
	// ExcludedNamespaces is the controller's --exclude-namespaces.
	ExcludedNamespaces []string
}

// DefaultExcludedNamespaces is the default of --exclude-namespaces.
func DefaultExcludedNamespaces() []string {
	return []string{"kube-system", "kube-public", "kube-node-lease"}
}

// Rule is a compiled requirement. It is immutable and safe for concurrent use.
type Rule struct {
	name     string
	spec     *v1alpha1.SidecarRequirementSpec
	excluded []string
	clauses  clauses
	steps    []step
	// missing is nil where the required names are fixed.
	missing celgo.Program
	// match repeats the API server's work on a violator, in case it hits a cost limit.
	match celgo.Program
	// patch is the CEL that adds spec.inject to a pod.
	patch string
	// exceptions are no part of the clauses, so that adding or ending one changes no rule that would need verifying.
	exceptions exceptions
	// Under DenyOnceVerified, verified tells that this rule refuses by itself. Until then, last is the one that did, if any.
	verified bool
	last     *Rule
}

// Compile checks and compiles a requirement that has passed the CRD's schema.
// An error names the field at fault, and is meant for the requirement's author.
// Exceptions that have ended are left out, so the rule is good until it Expires.
func Compile(name string, spec *v1alpha1.SidecarRequirementSpec, scope Scope) (*Rule, error) {
	r := &Rule{name: name, spec: spec.DeepCopy()}
	r.spec.Target = cmp.Or(spec.Target, v1alpha1.TargetPod)
	r.spec.Admission.Action = cmp.Or(spec.Admission.Action, v1alpha1.ActionDenyOnceVerified)
	if r.ReadsAccount() {
		// The schema says so too, but the last good spec is compiled under a later one's action.
		r.spec.Admission.Action = v1alpha1.ActionDisabled
	}
	if _, ok := readableEnvs[r.spec.Target]; !ok {
		return nil, fmt.Errorf("spec.target: %q is neither Pod nor Deployment", spec.Target)
	}
	r.excluded = sortedSet(scope.ExcludedNamespaces, spec.ExcludeNamespaces, []string{scope.ControllerNamespace})

	r.exceptions = exceptionsAt(r.spec, time.Now())

	var err error
	if r.clauses, err = newClauses(r.spec, r.excluded); err != nil {
		return nil, err
	}
	if r.spec.Inject != nil {
		if r.patch, err = injectionPatch(r.spec.Inject); err != nil {
			return nil, err
		}
	}
	var errs []error
	program := func(e expression) celgo.Program {
		if e.cel == "" {
			return nil
		}
		result := compileAsAPIServer(e.cel)
		if result.Error != nil {
			errs = append(errs, result.Error)
		}
		return result.Program
	}
	c := &r.clauses
	r.steps = slices.DeleteFunc([]step{
		{StepExclusions, program(c.included)},
		{StepManagedNamespace, program(c.notManaged)},
		{StepSelector, program(c.selected)},
		{StepNamespaceSelector, program(c.namespaceSelected)},
		{StepAnnotation, program(c.asks)},
		{StepServiceAccount, program(accountTest(r.spec))},
		{StepException, program(r.exceptions.notExcused(r.spec))},
	}, func(s step) bool { return s.test == nil })
	r.steps = append(r.steps, step{StepNames, program(c.names)}, step{StepContainers, program(c.lacks)})
	if c.when.cel != "" {
		r.steps = append(r.steps, step{StepWhen, program(c.when)})
	}
	r.match, r.missing = program(r.mayRefuse(nil)), program(c.missing)
	if len(errs) > 0 {
		return nil, fmt.Errorf("the generated CEL does not compile: %w", errors.Join(errs...))
	}
	return r, nil
}

// Name is the requirement's name.
func (r *Rule) Name() string { return r.name }

// Spec is the spec that was compiled. It must not be changed.
func (r *Rule) Spec() *v1alpha1.SidecarRequirementSpec { return r.spec }

// ExcludedNamespaces lists, in order, every namespace that is excluded by name.
func (r *Rule) ExcludedNamespaces() []string { return slices.Clone(r.excluded) }

// admissionCompiler is the API server's own, with its variables and cost limits.
var admissionCompiler = sync.OnceValue(func() plugincel.Compiler {
	envs, err := baseEnv().Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0), EnvOptions: []celgo.EnvOption{celgo.ASTValidators(linearLoops{})},
	})
	if err != nil {
		panic(err) // the options are constant
	}
	return plugincel.NewCompiler(envs)
})

func compileAsAPIServer(source string) plugincel.CompilationResult {
	return admissionCompiler().CompileCELExpression(anyResult(source), plugincel.OptionalVariableDeclarations{}, environment.NewExpressions)
}

type anyResult string

func (e anyResult) GetExpression() string    { return string(e) }
func (anyResult) ReturnTypes() []*celgo.Type { return []*celgo.Type{celgo.AnyType} }

func sortedSet(lists ...[]string) []string {
	names := slices.DeleteFunc(slices.Concat(lists...), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}
