package cel

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Mentions has the keys of labels and annotations that these steps of the rule name. Of an expression it takes every
// string literal, so it may hold more than is read. For what the cache must keep, see Annotations.
func (r *Rule) Mentions(steps ...Step) (keys Keys) {
	for _, step := range steps {
		switch step {
		case StepSelector:
			keys = keys.With(selectorKeys(r.spec.Selector))
		case StepNamespaceSelector:
			keys = keys.With(selectorKeys(r.spec.NamespaceSelector))
		case StepAnnotation:
			if a := r.spec.Annotation; a != nil {
				keys = keys.With(KeysOf(a.Key))
			}
		case StepNames:
			keys = keys.With(ptr.Deref(r.clauses.names.literals, Keys{}))
		case StepWhen:
			keys = keys.With(ptr.Deref(r.clauses.when.literals, Keys{}))
		default:
		}
	}
	return keys
}

func selectorKeys(selector *v1alpha1.LabelSelector) (keys Keys) {
	for _, term := range selectorTerms(selector) {
		keys = keys.With(KeysOf(term.Key))
	}
	return keys
}

// literalsOf takes a literal such as 'example.com/' or 'example.com/inject-' for the start of keys.
func literalsOf(tree *ast.AST) Keys {
	var keys Keys
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.LiteralKind)) {
		literal, isString := stringLiteral(e)
		parent, _ := e.Parent()
		switch {
		case !isString, parent != nil && functionOf(parent) == operators.OptSelect: // the parser makes a literal of f in x.?f
		case strings.Contains(literal, "/") && (strings.HasSuffix(literal, "/") || strings.HasSuffix(literal, "-")):
			keys.prefixes = append(keys.prefixes, literal)
		default:
			keys.exact = append(keys.exact, literal)
		}
	}
	return Keys{}.With(keys)
}

// WithDomains adds every key that has the same part before the slash as one in the set.
func (k Keys) WithDomains() Keys {
	var domains Keys
	for _, key := range slices.Concat(k.exact, k.prefixes) {
		if domain, _, found := strings.Cut(key, "/"); found {
			domains.prefixes = append(domains.prefixes, domain+"/")
		}
	}
	return k.With(domains)
}
