package study_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/fempde/fempde/validation/study"
)

// Quadratic elements give the kinetic energy to fourth order.
func Example() {
	dir, err := os.MkdirTemp("", "study")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	s, err := study.New(study.Plan{
		Problem: "two-modes",
		Set:     []string{"mesh.degree=2", "time.end=0"},
		Vary:    []study.Axis{{Key: "mesh.cells", Values: []string{"100", "200", "400"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	result, err := s.Run(context.Background(), study.Options{Dir: dir})
	if err != nil {
		log.Fatal(err)
	}
	energy, _ := result.Series[0].Find("frames.0.kinetic_energy")
	fmt.Printf("order %.1f\n", energy.Order)
	// Output: order 4.0
}
