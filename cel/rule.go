// Package cel turns a SidecarRequirement into CEL, wraps that in admission
// policy objects, and evaluates the same CEL in process. It uses no client.
package cel

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/traits"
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
	missing *program
	// match repeats the API server's work on a violator, in case it hits a cost limit.
	match *program
	// silenceAsks is what StepAnnotation says where the annotation has no value.
	silenceAsks func() result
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
	r, err := Recompile(name, spec, scope)
	if err == nil {
		err = cmp.Or(checkUntyped(fieldWhen, spec.When), checkUntyped(fieldNames, spec.RequiredContainer.NamesExpression))
	}
	if err != nil {
		return nil, err
	}
	errs := []error{r.match.check(), r.missing.check()}
	for _, s := range r.steps {
		errs = append(errs, s.test.check())
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("the generated CEL does not compile: %w", err)
	}
	return r, nil
}

// Recompile is Compile for a spec that has passed it before. It builds each program at first use, and most are never used.
func Recompile(name string, spec *v1alpha1.SidecarRequirementSpec, scope Scope) (*Rule, error) {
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
	c := &r.clauses
	asks := programOf(c.asks)
	r.steps = slices.DeleteFunc([]step{
		{StepExclusions, programOf(c.included)},
		{StepSelector, programOf(c.selected)},
		{StepNamespaceSelector, programOf(c.namespaceSelected)},
		{StepAnnotation, asks},
		{StepServiceAccount, programOf(accountTest(r.spec))},
		{StepException, programOf(r.exceptions.notExcused(r.spec))},
	}, func(s step) bool { return s.test == nil })
	r.steps = append(r.steps, step{StepNames, programOf(c.names)}, step{StepContainers, programOf(c.lacks)})
	if c.when.cel != "" {
		r.steps = append(r.steps, step{StepWhen, programOf(c.when)})
	}
	r.match, r.missing = programOf(r.mayRefuse()), programOf(c.missing)
	r.silenceAsks = sync.OnceValue(func() result {
		return asks.eval(NewInput(r.spec.Target, Object{spec: &podSpec{}}, "", &Namespace{}))
	})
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

// program is compiled at first use. It is nil for a test that does not apply.
type program struct {
	compiled func() plugincel.CompilationResult
	memo     memo
}

func programOf(e expression) *program {
	if e.cel == "" {
		return nil
	}
	return &program{compiled: sync.OnceValue(func() plugincel.CompilationResult { return compileAsAPIServer(e.cel) })}
}

func (p *program) check() error {
	if p == nil || p.compiled().Error == nil {
		return nil
	}
	return p.compiled().Error
}

// eval runs the program, unless it has on an input that is the same in all that it read.
func (p *program) eval(in *Input) result {
	if earlier := p.memo.recall(in); earlier != nil {
		return earlier.result
	}
	if err := p.check(); err != nil {
		return result{err: err}
	}
	a := in.begin()
	value, _, err := p.compiled().Program.Eval(a)
	r := result{holds: value == types.True, err: err}
	if list, isList := value.(traits.Lister); isList {
		r.names, r.err = distinctNames(list)
	}
	r.missedNamespace = a.missedNamespace
	p.memo.keep(&run{r, a.reads, in.subject, in.namespaceName, in.namespace})
	return r
}

// distinctNames keeps each name once.
func distinctNames(list traits.Lister) (distinct []string, _ error) {
	native, err := list.ConvertToNative(reflect.TypeFor[[]string]())
	names, _ := native.([]string)
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if !seen[name] {
			seen[name] = true
			distinct = append(distinct, name)
		}
	}
	return distinct, err
}

type anyResult string

func (e anyResult) GetExpression() string    { return string(e) }
func (anyResult) ReturnTypes() []*celgo.Type { return []*celgo.Type{celgo.AnyType} }

func sortedSet(lists ...[]string) []string {
	names := slices.DeleteFunc(slices.Concat(lists...), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}
