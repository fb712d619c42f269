package cel

import (
	"fmt"
	"testing"

	celgo "github.com/google/cel-go/cel"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

func namedContainers(count int) *activation {
	containers := make([]any, count)
	for i := range containers {
		containers[i] = fields{"name": fmt.Sprint("c", i), "env": []any{fields{"name": "A"}, fields{"name": "B"}}}
	}
	return &activation{object: fields{"spec": fields{"containers": containers}}}
}

func TestLinearLoopsChangeNoResultAndNoCost(t *testing.T) {
	stock := plugincel.NewCompiler(baseEnv())
	describe := func(program celgo.Program, count int) string {
		value, details, err := program.Eval(namedContainers(count))
		return fmt.Sprint(value, err, *details.ActualCost())
	}
	for _, loop := range []string{
		"exists(c, c.name == 'c7')", "all(c, c.name != 'x' && has(c.env))", "exists_one(c, c.name.startsWith('c1'))",
		"map(c, c.name + '!')", "map(c, c.name != 'c2', c.name).size() + 1", "filter(c, c.name in ['c1', 'c3']).map(c, c.name).join(',')",
		"exists(c, c.?env.orValue([]).exists(e, e.name == c.name) || c.env.all(e, e.name == 'A'))",
		"map(c, c.?image.optMap(i, i + 'x').orValue(c.name == 'c1' ? 'a' : 'b'))", "all(c, c.absent == 1)",
	} {
		source := "object.spec.containers." + loop
		want := stock.CompileCELExpression(anyResult(source), plugincel.OptionalVariableDeclarations{}, environment.NewExpressions)
		got := compileAsAPIServer(source)
		if want.Error != nil || got.Error != nil {
			t.Fatal(loop, want.Error, got.Error)
		}
		for _, count := range []int{0, 1, 20} {
			if got, want := describe(got.Program, count), describe(want.Program, count); got != want {
				t.Errorf("%s over %d: got %s, want %s", loop, count, got, want)
			}
		}
	}
}

// BenchmarkLoops should give the same ns/container at both sizes.
func BenchmarkLoops(b *testing.B) {
	program := compileAsAPIServer("object.spec.containers.exists(c, c.name == 'absent')").Program
	for _, count := range []int{3_000, 30_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			in := namedContainers(count)
			for b.Loop() {
				if _, _, err := program.Eval(in); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/container")
		})
	}
}
