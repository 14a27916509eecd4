package pde_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// Every equation takes Settings, and answers with a Report or with one of two errors.
func Example() {
	problem := transport.Problem{
		Settings: pde.Settings{
			Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}, Tolerance: 1e-6,
			Observables: []pde.Observable{{Name: "mean", Func: pde.Pointwise(func(x, _, _ float64) float64 { return x })}},
		},
		Path: transport.Anneal(
			pde.Pointwise(func(x, _, _ float64) float64 { return -x * x / 2 }),
			pde.Pointwise(func(x, _, _ float64) float64 { return -(x - 3) * (x - 3) / 2 }), 0, 1),
	}
	solution, err := transport.Solve(context.Background(), problem)
	if err != nil {
		panic(err)
	}
	mean, _ := solution.Report().Frames[0].Find("observables.mean")
	fmt.Printf("%.5f %v\n", mean.Value, mean.Error < 1e-6*mean.Scale)

	problem.Time.End = -1
	_, err = transport.Solve(context.Background(), problem)
	if refusal, ok := errors.AsType[*pde.InputError](err); ok {
		fmt.Println(refusal.Key)
	}
	// Output:
	// 3.00000 true
	// time.end
}
