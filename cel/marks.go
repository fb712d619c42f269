package cel

import (
	"fmt"

	celgo "github.com/google/cel-go/cel"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// marks is what a requirement asks an object to have.
type marks struct {
	// lacks holds where the object does not have what it needs.
	lacks expression
	// fixed lists the names, where every object needs the same.
	fixed []string
	// Otherwise names gives those that this object needs, and missing those of them that are absent.
	names, missing expression
}

func newMarks(spec *v1alpha1.SidecarRequirementSpec) (marks, error) {
	required := spec.RequiredContainer
	containers := containersOf(spec)
	switch {
	case len(spec.RequiredAnyOf) > 0:
		return anyOf(choicesOf(spec), containers), nil
	case required.Name != "":
		return marks{lacks: containers.lack(required.Name), fixed: []string{required.Name}}, nil
	}
	names, err := userExpression(spec.Target, fieldNames, required.NamesExpression, celgo.ListType(celgo.StringType))
	if err != nil {
		return marks{}, err
	}
	return allOf(names, containers.names()), nil
}

// allOf is met where each of the names is in the CEL list present.
func allOf(names expression, present string) marks {
	return marks{
		// Nested exists() over a long list of names runs into the cost limit.
		lacks: expression{cel: fmt.Sprintf("!sets.contains(%s, %s)", present, names.cel), readsNamespace: names.readsNamespace},
		names: names,
		// The outer map() binds the present names once; cel.bind is not available.
		missing: expression{cel: fmt.Sprintf("[%s].map(present, %s.filter(name, !(name in present)))[0]", present, names.cel)},
	}
}

// containerLists writes CEL about a pod's containers and init containers.
// It keeps the two apart, since the API server's type check warns of their sum.
type containerLists struct {
	pod string
	// placeholder is the image with which a container counts as absent, if any.
	placeholder string
}

func containersOf(spec *v1alpha1.SidecarRequirementSpec) containerLists {
	return containerLists{pod: specPath(spec.Target), placeholder: spec.RequiredContainer.PlaceholderImage}
}

func (l containerLists) each(macro string) (regular, init string) {
	return l.pod + ".containers." + macro, l.pod + ".?initContainers.orValue([])." + macro
}

func (l containerLists) filledIn() string { return `c.?image.orValue("") != ` + quote(l.placeholder) }

func (l containerLists) lack(name string) expression {
	counts := "c.name == " + quote(name)
	if l.placeholder != "" {
		counts += " && " + l.filledIn()
	}
	return l.none(counts)
}

// none holds where no container c passes the test.
func (l containerLists) none(test string) expression {
	regular, init := l.each("exists(c, " + test + ")")
	return expression{cel: "!" + regular + " && !" + init}
}

// names lists the containers that count as present.
func (l containerLists) names() string {
	macro := "map(c, c.name)"
	if l.placeholder != "" {
		macro = "map(c, " + l.filledIn() + ", c.name)"
	}
	regular, init := l.each(macro)
	return "(" + regular + " + " + init + ")"
}

// declares holds where a container has the name that the CEL gives, whatever its image.
func (l containerLists) declares(name string) string {
	regular, init := l.each("exists(c, c.name == " + name + ")")
	return "(" + regular + " || " + init + ")"
}
