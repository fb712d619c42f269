package cel

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// annotationsRead finds the annotations of object that a checked expression may read.
// Whatever it does not understand reads every key.
func annotationsRead(tree *ast.AST) (keys Keys) {
	known := knownStrings{}
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.AllMatcher()) {
		// By type, since a loop can give the metadata any name.
		if field, ok := selectedField(e); ok && field == "annotations" && !containsType(e.Children()[0].Type(), isNamespaceMetadata) {
			keys = keys.With(known.keysLookedUp(e))
		}
	}
	return keys
}

func isNamespaceMetadata(t *types.Type) bool { return t.TypeName() == "sidecarguard.NamespaceMetadata" }

// selectedField gives f for x.f, x.?f and has(x.f).
func selectedField(e ast.NavigableExpr) (string, bool) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().FieldName(), true
	}
	if functionOf(e) == operators.OptSelect {
		return stringLiteral(e.Children()[1])
	}
	return "", false
}

// keysLookedUp follows a map, or an optional one, to its use.
func (k knownStrings) keysLookedUp(annotations ast.NavigableExpr) Keys {
	if annotations.Kind() == ast.SelectKind && annotations.AsSelect().IsTestOnly() {
		return Keys{}
	}
	use, ok := annotations.Parent()
	if !ok {
		return everyKey()
	}
	if field, ok := selectedField(use); ok {
		return KeysOf(field)
	}
	operands := use.Children()
	switch functionOf(use) {
	case operators.Index, operators.OptIndex:
		if operands[0].ID() == annotations.ID() {
			return k.stringsIn(operands[1])
		}
	case operators.In:
		if operands[1].ID() == annotations.ID() {
			return k.stringsIn(operands[0])
		}
	case "hasValue":
		return Keys{}
	case "or", "orValue", "value", operators.Conditional:
		return k.keysLookedUp(use)
	}
	return everyKey()
}

// knownStrings remembers stringsIn by expression, or nested loops could take exponential time.
type knownStrings map[int64]Keys

// stringsIn has every string that an expression may give, alone or in lists.
func (k knownStrings) stringsIn(e ast.NavigableExpr) Keys {
	if _, ok := k[e.ID()]; !ok {
		k[e.ID()] = k.derive(e)
	}
	return k[e.ID()]
}

func (k knownStrings) derive(e ast.NavigableExpr) Keys {
	if text, ok := stringLiteral(e); ok {
		return KeysOf(text)
	}
	operands := e.Children()
	switch function := functionOf(e); {
	case e.Kind() == ast.IdentKind:
		return k.stringsBoundTo(e)
	case e.Kind() == ast.ComprehensionKind:
		return k.stringsCollected(e)
	case e.Kind() == ast.ListKind, function == operators.Add && e.Type().Kind() == types.ListKind:
		return k.stringsInAny(operands)
	case function == operators.Add && e.Type().Kind() == types.StringKind:
		start := k.stringsIn(operands[0])
		return Keys{prefixes: start.exact}.With(Keys{prefixes: start.prefixes})
	case function == operators.Conditional:
		return k.stringsInAny(operands[1:])
	}
	return everyKey()
}

func (k knownStrings) stringsInAny(list []ast.NavigableExpr) (keys Keys) {
	for _, e := range list {
		keys = keys.With(k.stringsIn(e))
	}
	return keys
}

// The children of a loop, in order.
const (
	loopRange = iota
	loopStart
	loopCondition
	loopStep
	loopResult
)

// stringsBoundTo looks for the innermost loop that binds a name.
func (k knownStrings) stringsBoundTo(name ast.NavigableExpr) Keys {
	for part := name; ; {
		outer, ok := part.Parent()
		if !ok {
			return everyKey()
		}
		if outer.Kind() == ast.ComprehensionKind {
			loop, parts := outer.AsComprehension(), outer.Children()
			switch place := slices.IndexFunc(parts, func(e ast.NavigableExpr) bool { return e.ID() == part.ID() }); {
			case place == loopRange, place == loopStart:
			case loop.AccuVar() == name.AsIdent(), loop.HasIterVar2():
				return everyKey()
			case loop.IterVar() == name.AsIdent() && place != loopResult:
				return k.stringsIn(parts[loopRange])
			}
		}
		part = outer
	}
}

// stringsCollected knows the loops that map() and filter() become: each turn gives result + [x], perhaps under a condition.
func (k knownStrings) stringsCollected(e ast.NavigableExpr) Keys {
	parts := e.Children()
	isResult := func(x ast.NavigableExpr) bool {
		return x.Kind() == ast.IdentKind && x.AsIdent() == e.AsComprehension().AccuVar()
	}
	step := parts[loopStep]
	if functionOf(step) == operators.Conditional && isResult(step.Children()[2]) {
		step = step.Children()[1]
	}
	if !isResult(parts[loopResult]) || functionOf(step) != operators.Add || !isResult(step.Children()[0]) || parts[loopStart].Kind() != ast.ListKind {
		return everyKey()
	}
	return k.stringsIn(parts[loopStart]).With(k.stringsIn(step.Children()[1]))
}

func stringLiteral(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

// functionOf is empty for anything but a call.
func functionOf(e ast.Expr) string {
	if e.Kind() != ast.CallKind {
		return ""
	}
	return e.AsCall().FunctionName()
}
