package cel

import (
	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// linearLoops keeps the time of a loop in line with its length. It changes no result and no cost.
//
// cel-go's cost tracker leaves two values on its stack for each turn of a loop, and
// searches the whole stack in each turn. After ||, it drops each operand's ID and all
// above it. So a loop's condition c becomes (true || never) && c, where never has the
// ID of that &&: each turn then drops what the turn before it left.
//
// It is a validator since the API server's compiler shows the checked expression to nothing else.
type linearLoops struct{}

func (linearLoops) Name() string { return "sidecarguard.linearLoops" }

func (linearLoops) Validate(_ *celgo.Env, _ celgo.ValidatorConfig, checked *ast.AST, _ *celgo.Issues) {
	build, next := ast.NewExprFactory(), ast.MaxID(checked)
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind {
			return
		}
		loop := e.AsComprehension()
		and, or, always := next, next+1, next+2
		next += 3
		drop := build.NewCall(or, operators.LogicalOr, build.NewLiteral(always, types.True), build.NewLiteral(and, types.True))
		e.SetKindCase(build.NewComprehensionTwoVar(e.ID(), loop.IterRange(), loop.IterVar(), loop.IterVar2(), loop.AccuVar(), loop.AccuInit(),
			build.NewCall(and, operators.LogicalAnd, drop, loop.LoopCondition()), loop.LoopStep(), loop.Result()))
	}))
}
