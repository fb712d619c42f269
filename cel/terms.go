package cel

import admissionv1 "k8s.io/api/admissionregistration/v1"

// term is a part of a policy's validation, or of a mutation.
type term struct {
	// variable names it, if it holds a user's CEL. A variable has a cost limit of its own, as each step has in process,
	// and draws no type-check warning. Our own CEL stands in place, since each variable costs every request time.
	variable string
	expression
}

type terms []term

// use gives the CEL that stands for the term.
func (t term) use() expression {
	if t.variable == "" {
		return t.expression
	}
	return expression{cel: "variables." + t.variable}
}

func (ts terms) conjunction() expression { return all(mapped(ts, term.use)...) }

func (ts terms) variables() (variables []admissionv1.Variable) {
	for _, t := range ts {
		if t.variable != "" {
			variables = append(variables, admissionv1.Variable{Name: t.variable, Expression: t.cel})
		}
	}
	return variables
}
